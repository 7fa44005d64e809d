"""The wording that Demur gives to models: Jinja templates, and the built-in tasks as TOML."""

from __future__ import annotations

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

FOLDER = Path(__file__).parent

_templates = Environment(loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, auto_reload=False)


def render(name: str, **values: object) -> str:
    """Fill in `name`.jinja. The values are never read as templates."""
    return _templates.get_template(f"{name}.jinja").render(values)

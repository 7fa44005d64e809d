"""Everything that a user's program can depend on, as lines of text.

`python tests/support/surface.py > tests/fixtures/surface-VERSION.txt` pins a release.
"""

import dataclasses
import inspect
from importlib import import_module

import typer
from serving import serving

from demur.cli.main import app

PACKAGES = ("demur", "demur.answers", "demur.policies", "demur.scorers", "demur.experiments.data")
DOCUMENTED = (
    "demur.answers.extraction:extract_number",
    "demur.answers.choices:extract_choice",
    "demur.answers.choices:extract_letter",
    "demur.answers.choices:listed_options",
)
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def parameters(path, function):
    """A line for each name, each position and each default, so that adding any of them removes no line."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name == "self":
            continue
        yield f"{path}({parameter.name})"
        if parameter.kind in POSITIONAL:
            yield f"{path}({parameter.name}) is argument {place}"
        if parameter.default is not parameter.empty:
            yield f"{path}({parameter.name}) is optional"


def members(path, cls):
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    own = [name for base in cls.__mro__ if base.__module__.startswith("demur") for name in vars(base)]
    for name in sorted({*fields, *own, *getattr(cls, "model_fields", ())}):
        if name.startswith(("_", "model_")):
            continue
        yield f"{path}.{name}"
        if inspect.isroutine(member := getattr(cls, name, None)) and callable(member):  # no cached property
            yield from parameters(f"{path}.{name}", member)


def described(path, value):
    yield path
    if inspect.isfunction(value):
        yield from parameters(path, value)
    elif inspect.isclass(value) and issubclass(value, Exception):
        yield from (f"{path} is a {base.__name__}" for base in value.__mro__[1:-3])
    elif inspect.isclass(value):
        yield from members(path, value)
        if not getattr(value, "_is_protocol", False):
            yield from parameters(path, value)


def library():
    exported = [f"{package}:{name}" for package in PACKAGES for name in import_module(package).__all__]
    for path in (*exported, *DOCUMENTED):
        module, name = path.split(":")
        yield from described(f"{module}.{name}", getattr(import_module(module), name))


def results():
    """The types that calls return, which users reach without importing them."""
    from scripted import Scripted

    import demur

    with demur.Agent(backend=Scripted()) as agent:
        yield from members("Agent.info", type(agent.info))
        yield from members("Result.usage", type(agent.solve("Add 3 and 4.").usage))
    calibrated = inspect.signature(demur.calibrate, eval_str=True).return_annotation
    yield from members("calibrate()", calibrated)


def commands():
    root = typer.main.get_command(app)
    for name, command in {"": root, **root.commands}.items():
        for parameter in command.params:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield " ".join(f"$ demur {name} {flag}".split())


def routes():
    with serving() as served:
        spec = served.http.get("/openapi.json").json()
    for path, methods in spec["paths"].items():
        yield from (f"{method.upper()} {path}" for method in methods)
    for name, schema in spec["components"]["schemas"].items():
        yield from (f"schema {name}.{field}" for field in schema.get("properties", ()))


def plug_ins():
    from demur.policies.registry import BUILT_IN, load_policy
    from demur.scorers.registry import NAMES

    for name in BUILT_IN:
        yield f"policy {name}"
        accepted = inspect.signature(type(load_policy(name, "medium"))).parameters
        yield from (f"policy {name}:{parameter}" for parameter in accepted)
    yield from (f"signal {name}" for name in NAMES)


def surface():
    return {*library(), *results(), *commands(), *routes(), *plug_ins()}


if __name__ == "__main__":
    print("\n".join(sorted(surface())))

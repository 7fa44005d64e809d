"""Write docs/reference/api.md from the docstrings, and docs/reference/commands.md from the commands' flags.

Usage: python scripts/reference.py [--check]

Signatures are copied from the source text, and flags from their declarations and not from `--help`, so the
pages do not change with the terminal's width or with how a library prints a type.
"""

from __future__ import annotations

import argparse
import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
PACKAGES = ("demur", "demur.policies", "demur.scorers", "demur.answers", "demur.testing")
"""A module that one of these exports is documented too."""
RETURNED = (
    ("demur.core.trajectory", "Usage"),
    ("demur.core.trajectory", "Trial"),
    ("demur.core.backend", "ModelInfo"),
    ("demur.datasets", "Problem"),
    ("demur.calibration.procedure", "Calibrated"),
)
"""Types that users receive without importing them."""

WIDTH = 100
GENERATED = "<!-- Written by scripts/reference.py. Edit the source, and run that again. -->"
SECTION = re.compile(r"^(Args|Attributes|Raises|Returns|Yields|Examples?|Notes?):\n", re.MULTILINE)
Function = ast.FunctionDef | ast.AsyncFunctionDef


# Markdown


def one_line(text: str) -> str:
    return " ".join(text.split())


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def fenced(text: str, language: str = "python") -> str:
    return f"```{language}\n{text}\n```"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(one_line(cell).replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def link(heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
    return f"[`{heading}`](#{anchor})"


def page(blocks: Sequence[str]) -> str:
    return "\n\n".join(block for block in blocks if block) + "\n"


# Google-style docstrings


def split_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """The description, and each section's text by its title."""
    description, *rest = SECTION.split(docstring)
    descriptions = [description.strip()]
    sections = {}
    for title, text in zip(rest[::2], rest[1::2], strict=True):
        body, *unindented = re.split(r"^(?=\S)", text, maxsplit=1, flags=re.MULTILINE)
        sections[title] = textwrap.dedent(body).strip()
        descriptions += [paragraph.strip() for paragraph in unindented]
    return "\n\n".join(descriptions), sections


def entries(section: str) -> dict[str, str]:
    """The `name: meaning` lines of a section. An indented line continues the one above."""
    found = {}
    for entry in re.split(r"\n(?=\S)", section) if section else []:
        name, _, meaning = entry.partition(":")
        found[name.strip()] = one_line(meaning)
    return found


def section_blocks(sections: dict[str, str]) -> Iterator[str]:
    for title, text in sections.items():
        if title in ("Args", "Attributes", "Raises"):
            headings = ["Raises", "When"] if title == "Raises" else ["Argument", "Meaning"]
            yield table(headings, [[code(name), meaning] for name, meaning in entries(text).items()])
        elif title.startswith("Example"):
            yield f"**{title}**"
            yield text if "```" in text else fenced(text, "pycon" if ">>>" in text else "python")
        else:
            yield f"**{title}:** {text}"


# The library


@dataclass(frozen=True)
class Source:
    lines: list[bytes]
    """In UTF-8, since a node's columns count bytes."""
    tree: ast.Module

    def quote(self, node: ast.expr | ast.stmt | None) -> str:
        """A node as it is written, on one line."""
        if node is None:
            return ""
        lines = self.lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        written = one_line(b" ".join(lines).decode())
        return re.sub(r"(?<=[(\[]) |,? (?=[)\]])", "", written)


@cache
def source_of(module: str) -> Source:
    text = inspect.getsource(import_module(module))
    return Source(text.encode().splitlines(), ast.parse(text))


def defined_name(node: ast.stmt) -> str | None:
    match node:
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return name
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return None


def find(module: str, name: str) -> tuple[Source, ast.stmt]:
    """A name's definition, following imports. Of several overloads it is the last, which has the body."""
    source = source_of(module)
    for node in reversed(source.tree.body):
        if defined_name(node) == name:
            return source, node
    for statement in ast.walk(source.tree):
        if isinstance(statement, ast.ImportFrom) and statement.module:
            for alias in statement.names:
                if (alias.asname or alias.name) == name:
                    return find(statement.module, alias.name)
    raise SystemExit(f"{module} neither defines nor imports {name}. Import it there, under TYPE_CHECKING.")


def string_after(node: ast.stmt, body: list[ast.stmt]) -> str:
    """The docstring of a field or a constant."""
    match body[body.index(node) + 1 :]:
        case [ast.Expr(value=ast.Constant(value=str(text))), *_]:
            return inspect.cleandoc(text)
    return ""


def decorators(source: Source, node: Function | ast.ClassDef) -> set[str]:
    return {source.quote(decorator).partition("(")[0].rpartition(".")[2] for decorator in node.decorator_list}


def parameters(source: Source, function: Function) -> list[str]:
    def written(argument: ast.arg, default: ast.expr | None = None) -> str:
        text = argument.arg
        if argument.annotation:
            text += f": {source.quote(argument.annotation)}"
        return f"{text} = {source.quote(default)}" if default else text

    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    found = list(map(written, positional, defaults))
    if arguments.posonlyargs:
        found.insert(len(arguments.posonlyargs), "/")
    if arguments.vararg:
        found.append(f"*{written(arguments.vararg)}")
    elif arguments.kwonlyargs:
        found.append("*")
    found += map(written, arguments.kwonlyargs, arguments.kw_defaults)
    if arguments.kwarg:
        found.append(f"**{written(arguments.kwarg)}")
    return [text for text in found if text not in ("self", "cls")]


def signature(name: str, written: list[str], returns: str = "") -> str:
    end = f") -> {returns}" if returns else ")"
    flat = f"{name}({', '.join(written)}{end}"
    if len(flat) <= WIDTH:
        return fenced(flat)
    return fenced("\n".join([f"{name}(", *(f"    {text}," for text in written), end]))


def function_blocks(source: Source, function: Function, name: str) -> Iterator[str]:
    shown = f"async {name}" if isinstance(function, ast.AsyncFunctionDef) else name
    yield signature(shown, parameters(source, function), source.quote(function.returns))
    description, sections = split_docstring(ast.get_docstring(function) or "")
    yield description
    yield from section_blocks(sections)


def field_default(source: Source, value: ast.expr | None) -> str:
    """What a field holds if it is not given, or nothing if it must be."""
    if not (isinstance(value, ast.Call) and source.quote(value.func) in ("field", "Field")):
        return source.quote(value)
    options = {keyword.arg: source.quote(keyword.value) for keyword in value.keywords}
    if "default_factory" not in options:
        return options.get("default", "")
    factory = options["default_factory"]
    return (
        "..." if factory.startswith("lambda") else {"list": "[]", "dict": "{}"}.get(factory, f"{factory}()")
    )


def dataclass_parameters(source: Source, cls: ast.ClassDef) -> list[str]:
    found = []
    for node in cls.body:
        if not isinstance(node, ast.AnnAssign):
            continue
        name = source.quote(node.target)
        annotation = source.quote(node.annotation)
        if annotation == "KW_ONLY":
            found.append("*")
        elif not annotation.startswith("ClassVar") and "init=False" not in source.quote(node.value):
            default = field_default(source, node.value)
            found.append(f"{name}={default}" if default else name)
    return found


def class_blocks(source: Source, cls: ast.ClassDef) -> Iterator[str]:
    description, sections = split_docstring(ast.get_docstring(cls) or "")
    members = {defined_name(node) or "_": node for node in cls.body}
    meanings = entries(sections.pop("Attributes", ""))
    bases = [base for base in map(source.quote, cls.bases) if not base.startswith("_")]
    constructor = members.get("__init__")
    if isinstance(constructor, Function):
        yield signature(cls.name, parameters(source, constructor))
        more, own_sections = split_docstring(ast.get_docstring(constructor) or "")
        description = f"{description}\n\n{more}".strip()
        sections = own_sections | sections
    elif "dataclass" in decorators(source, cls):
        call = f"{cls.name}({', '.join(dataclass_parameters(source, cls))})"
        yield fenced(textwrap.fill(call, WIDTH, subsequent_indent="    ", break_on_hyphens=False))
        meanings |= entries(sections.pop("Args", ""))
    else:
        yield fenced(f"class {cls.name}({', '.join(bases)})" if bases else f"class {cls.name}")
    yield description

    fields = []
    methods = []
    for name, node in members.items():
        if name.startswith("_"):
            continue
        if isinstance(node, ast.AnnAssign):
            meaning = f"{meanings.pop(name, '')} {string_after(node, cls.body)}"
            fields.append([code(name), code(source.quote(node.annotation)), meaning])
        elif isinstance(node, Function) and decorators(source, node) & {"property", "cached_property"}:
            summary, _ = split_docstring(ast.get_docstring(node) or "")
            meaning = f"{meanings.pop(name, '')} {summary}"
            fields.append([code(name), code(source.quote(node.returns)), meaning])
        elif isinstance(node, Function):
            methods.append(node)
    fields += [[code(name), "", meaning] for name, meaning in meanings.items()]

    if "Args" in sections:
        yield from section_blocks({"Args": sections.pop("Args")})
    if fields:
        yield table(["Attribute", "Type", "Meaning"], fields)
    yield from section_blocks(sections)
    for method in methods:
        yield f"#### `{cls.name}.{method.name}`"
        yield from function_blocks(source, method, method.name)


def name_blocks(module: str, name: str) -> Iterator[str]:
    source, node = find(module, name)
    yield f"### `{name}`"
    if isinstance(node, ast.ClassDef):
        yield from class_blocks(source, node)
    elif isinstance(node, Function):
        yield from function_blocks(source, node, name)
    else:
        yield fenced(source.quote(node))
        yield string_after(node, source.tree.body)


def exports(packages: Sequence[str]) -> dict[str, list[str]]:
    """The public names of each package, and of the modules that it exports."""
    found: dict[str, list[str]] = {}
    waiting = list(packages)
    while waiting:
        package = waiting.pop(0)
        module = import_module(package)
        found[package] = []
        for name in module.__all__:
            value = getattr(module, name)
            if not inspect.ismodule(value):
                found[package].append(name)
            elif value.__name__ not in (*found, *waiting):
                waiting.append(value.__name__)
    return found


def api_page(packages: Sequence[str] = PACKAGES, returned: Sequence[tuple[str, str]] = RETURNED) -> str:
    public = exports(packages)
    blocks = [
        "# Python API",
        GENERATED,
        "<!-- fmt:off -->",  # or ruff would lay the signatures out again, and the page would be stale
        "Every public name, with its signature and docstring. [The library](library.md) explains how they "
        "are used\ntogether, and the [glossary](../guide/glossary.md) defines the terms.",
        table(["Module", "Names"], [[link(name), ", ".join(map(link, public[name]))] for name in public]),
    ]
    documented: list[ast.stmt] = []
    for package, names in public.items():
        summary = (ast.get_docstring(source_of(package).tree) or "").partition("\n\n")[0]
        blocks += [f"## `{package}`", summary]
        repeated = [name for name in names if find(package, name)[1] in documented]
        if repeated:
            blocks.append(f"It also exports {', '.join(map(link, repeated))}.")
        for name in names:
            if name not in repeated:
                blocks += name_blocks(package, name)
                documented.append(find(package, name)[1])
    others = [(module, name) for module, name in returned if find(module, name)[1] not in documented]
    if others:
        blocks += ["## Types that calls return", "You receive these, and need not import them."]
    for module, name in others:
        blocks += name_blocks(module, name)
    return page(blocks)


# The commands


def value_word(annotation: Any) -> str:
    """What stands for a flag's value, from its Python type."""
    if get_origin(annotation) is Literal:
        return "|".join(map(str, get_args(annotation)))
    if get_args(annotation):  # Annotated, an optional value, or a list
        return value_word(get_args(annotation)[0])
    return {int: "N", float: "NUMBER", Path: "PATH"}.get(annotation, "TEXT")


def spelling(command: Any, parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return names
    declared = inspect.signature(command.callback, eval_str=True).parameters[parameter.name]
    return f"{names} {parameter.metavar or value_word(declared.annotation)}"


def meaning(parameter: Any) -> str:
    sentences = [parameter.help or ""]
    is_flag = getattr(parameter, "is_flag", False)
    if isinstance(parameter.default, str | int | float) and not is_flag and "Default" not in sentences[0]:
        sentences.append(f"Default: `{parameter.default}`.")
    if parameter.envvar:
        sentences.append(f"Also read from `{parameter.envvar}`.")
    return " ".join(sentences)


def flag_blocks(command: Any) -> Iterator[str]:
    """One table for each group of flags in `--help`."""
    groups: dict[str, list[list[str]]] = {"Argument": [], "Flag": []}
    for parameter in command.params:
        if parameter.hidden:
            continue
        if parameter.param_type_name == "argument":
            group = "Argument"
        else:
            group = f"Flag ({parameter.rich_help_panel.lower()})" if parameter.rich_help_panel else "Flag"
        groups.setdefault(group, []).append([code(spelling(command, parameter)), meaning(parameter)])
    for group, rows in groups.items():
        if rows:
            yield table([group, "Meaning"], rows)


def usage(name: str, command: Any) -> str:
    words = ["demur", name]
    for parameter in command.params:
        word = spelling(command, parameter)
        if parameter.required:
            words.append(word)
        elif parameter.param_type_name == "argument":
            words.append(word if word.startswith("[") else f"[{word}]")
    return " ".join([*words, "[FLAGS]"])


def commands_page() -> str:
    from typer.main import get_command

    from demur.cli.main import app

    root: Any = get_command(app)
    helps = {name: inspect.cleandoc(command.help or "") for name, command in root.commands.items()}
    summaries = [[link(f"demur {name}"), text.partition("\n\n")[0]] for name, text in helps.items()]
    blocks = [
        "# Commands and flags",
        GENERATED,
        "Every command's arguments and flags, as `demur COMMAND --help` gives them. "
        "[The command line](cli.md) has\nexamples, and explains output, exit statuses and logs.",
        table(["Command", "Does"], summaries),
        "Before any command:",
        *flag_blocks(root),
    ]
    for name, command in root.commands.items():
        blocks += [f"## `demur {name}`", helps[name], fenced(usage(name, command), "text")]
        blocks += flag_blocks(command)
    return page(blocks)


def main(arguments: Sequence[str] | None = None, folder: Path = FOLDER) -> int:
    parser = argparse.ArgumentParser(description="Write the generated pages of docs/reference.")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is stale")
    check = parser.parse_args(arguments).check
    status = 0
    for name, text in {"api.md": api_page(), "commands.md": commands_page()}.items():
        path = folder / name
        if path.exists() and path.read_text(encoding="utf-8") == text:
            continue
        if check:
            print(f"{path} is out of date. Run: python scripts/reference.py", file=sys.stderr)
            status = 1
        else:
            path.write_text(text, encoding="utf-8", newline="\n")
            print(f"Wrote {path}")
    return status


if __name__ == "__main__":
    sys.exit(main())

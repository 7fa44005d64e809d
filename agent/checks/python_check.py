"""The check that a reply's Python passes tests."""

from __future__ import annotations

import ast
import codeop
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from textwrap import dedent

from demur.checks import sandbox
from demur.checks.code_blocks import Code, code_in
from demur.checks.python_names import defined_names, definitions_for, free_names, unknown_name
from demur.core.checks import Attempt, CannotCheck, Check, Reject
from demur.errors import InputError

_LANGUAGES = ("python", "py", "python3")
_DEFINES = re.compile(r"^\s*(?:async def|def|class) (\w+)", re.MULTILINE)
_OPENS_AS_CODE = re.compile(r"(?:def \w+\(|class \w+[:(]|import \w+\n|from [\w.]+ import )")
_FUNCTION = re.compile(r"^def \w+", re.MULTILINE)
_UNDEFINED = re.compile(r"NameError: name '(\w+)' is not defined")
_FILE = "<reply>"

warnings.filterwarnings("ignore", module=_FILE)  # the parser's remarks on a model's code are not the user's


def python(tests: str | Sequence[str], *, seconds: float = 2.0, megabytes: int = 256) -> Check:
    """Run the reply's code and then the tests, in a sandbox, and point at the line that failed.

    Syntax errors and unknown names are caught as the lines are written. Code that needs what the sandbox
    lacks, such as `yield` or NumPy, could not be checked: it neither passes nor is rejected.

    Args:
        tests: Assertions, as one string or a list. They may import, and set variables for later ones.
        seconds: The limit on the code, and on each item of the tests. Code that runs longer is rejected.
        megabytes: The limit on memory.

    Returns:
        A check on each step.

    Example:
        >>> agent.solve("Write double(x) in Python.", checks=[checks.python("assert double(2) == 4")]).status
        'answered'
    """
    listed = [tests] if isinstance(tests, str) else list(tests) if isinstance(tests, Sequence) else []
    if not listed or not all(isinstance(test, str) and test.strip() for test in listed):
        raise InputError("checks.python takes assertions, as a string or a list of strings.")
    if not (seconds > 0 and megabytes > 0):
        raise InputError("The limits of checks.python must be above 0.")
    sources = [dedent(test).strip() for test in listed]
    try:
        trees = [ast.parse(source, _FILE) for source in sources]
    except SyntaxError as error:
        raise InputError(f"A test of checks.python is not Python: {error.msg}, in {error.text!r}.") from None
    given = set().union(*map(defined_names, trees))
    tested = set().union(*map(free_names, trees)) - given
    limits = sandbox.Limits(seconds, int(megabytes))
    return Check(_Python(sources, given, tested, limits), on="step", name="python")


@dataclass(frozen=True)
class _Python:
    tests: list[str]
    given: set[str]
    """The names that the tests define."""
    tested: set[str]
    """The names that they use and do not define."""
    limits: sandbox.Limits

    def __call__(self, attempt: Attempt) -> Reject | None:
        blocks = code_in(attempt, _LANGUAGES)
        code = _chosen(blocks, self.tested)
        if code is None or not code.written.strip():
            return Reject("The reply has no Python code.") if attempt.finished else None
        is_program = _DEFINES.search(code.written) if code.fenced else _OPENS_AS_CODE.match(code.written)
        if not (attempt.finished or is_program):
            return None
        try:
            return self._judge(code, blocks[: blocks.index(code)], attempt.finished)
        except (RecursionError, MemoryError):
            raise CannotCheck("the code is nested too deeply to read.") from None

    def _judge(self, code: Code, earlier: list[Code], finished: bool) -> Reject | None:
        try:
            tree = _parse(code)
        except SyntaxError as error:
            line = (error.text or "").strip()
            return Reject(f"SyntaxError: {error.msg}, in `{line}`", at=code.from_line(error.lineno or 1))
        if tree is None:
            return None
        helpers = definitions_for(tree, _readable(earlier))
        rejection = self._read(code, tree, self.given | defined_names(helpers))
        if rejection or not finished:
            return rejection
        return self._run(code, ast.unparse(helpers))

    def _read(self, code: Code, tree: ast.Module, given: set[str]) -> Reject | None:
        name = unknown_name(tree, whole=code.whole, given=given)
        if name is None:
            return None
        message = f"NameError: name '{name.id}' is not defined"
        if _is_module(name.id, tree) and code.written == code.source:
            opening = code.written.strip().partition("\n")[0]
            return Reject(message, at=code.from_line(1), fix=f"import {name.id}\n\n{opening}\n")
        return Reject(message, at=code.from_line(name.lineno))

    def _run(self, code: Code, helpers: str) -> Reject | None:
        failed = sandbox.run(code.source, self.tests, self.limits, before=helpers)
        if failed is None:
            return None
        what = f"`{failed.test}` failed" if failed.test else "The code failed"
        message = f"{what}: {failed.error}"
        if failed.line:
            return Reject(message, at=code.from_line(failed.line))
        wanted = _UNDEFINED.fullmatch(failed.error)
        functions = list(_FUNCTION.finditer(code.written))
        if wanted and len(functions) == 1:  # the one function has another name than the tests call
            return Reject(message, at=code.written[functions[0].start() :].strip(), fix=f"def {wanted[1]}")
        return Reject(message)


def _chosen(blocks: list[Code], tested: set[str]) -> Code | None:
    """The last block that defines what is tested, or else anything. Those after it show its use."""
    defining = [block for block in blocks if _DEFINES.search(block.written)]
    on_test = [block for block in defining if tested.intersection(_DEFINES.findall(block.written))]
    candidates = on_test or defining or blocks[:1]
    return candidates[-1] if candidates else None


def _readable(blocks: list[Code]) -> list[ast.Module]:
    trees = []
    for block in blocks:
        with suppress(SyntaxError):
            trees.append(ast.parse(block.source, _FILE))
    return trees


def _parse(code: Code) -> ast.Module | None:
    """None for unfinished code that may yet come right, but cannot be read as it stands."""
    if code.whole:
        compile(code.source, _FILE, "exec", dont_inherit=True)  # some errors show only past the parser
        return ast.parse(code.source, _FILE)
    source = code.source.rstrip()
    if source.endswith("\\"):
        return None
    codeop.compile_command(code.source, _FILE, "exec")
    try:
        return ast.parse(f"{source} pass" if source.endswith(":") else source, _FILE)
    except SyntaxError:
        return None


def _is_module(name: str, tree: ast.Module) -> bool:
    owners = (node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return name in sys.stdlib_module_names and any(getattr(owner, "id", None) == name for owner in owners)

"""Names that Python code uses and does not define, found without running it."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator

_GIVEN = {*dir(builtins), "__file__"}
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)
_TAKE_FUNCTIONS = {"map", "filter", "reduce", "partial", "cmp_to_key"}


def unknown_name(tree: ast.Module, *, whole: bool, given: set[str]) -> ast.Name | None:
    """The first. In code that is not yet `whole`, a name may wait for a definition that is likely to follow:
    in a function, that of a helper, a class or a constant, or of a variable that its loop sets later."""
    defined = _GIVEN | given | defined_names(tree)
    if "*" in defined:
        return None
    unknown = (name for name, can_wait in _uses(tree) if name.id not in defined and (whole or not can_wait))
    return min(unknown, key=lambda name: (name.lineno, name.col_offset), default=None)


def free_names(tree: ast.AST) -> set[str]:
    """Those that it uses and does not define."""
    return {name.id for name, _ in _uses(tree)} - defined_names(tree)


def definitions_for(tree: ast.Module, earlier: list[ast.Module]) -> ast.Module:
    """The statements of earlier code that define what the tree lacks, and what those lack in turn."""
    statements = [each for module in earlier for each in module.body if isinstance(each, _DEFINITIONS)]
    defined = _GIVEN | defined_names(tree)
    lacking = free_names(tree) - defined
    taken: list[ast.stmt] = []
    while supplier := next((each for each in reversed(statements) if _binds(each) & lacking), None):
        taken.append(supplier)
        defined |= _binds(supplier)
        lacking = (lacking | free_names(supplier)) - defined
    return ast.Module([each for each in statements if each in taken], [])


def _binds(statement: ast.stmt) -> set[str]:
    name = getattr(statement, "name", None)
    return {name} if name else defined_names(statement)


def defined_names(tree: ast.AST) -> set[str]:
    """In any scope."""
    found = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.MatchMapping(rest=str(name)):
                found.add(name)
            case ast.alias(name=name, asname=other):
                found.add(other or name.partition(".")[0])
            case _ if isinstance(getattr(node, "name", None), str):
                found.add(vars(node)["name"])
    return found


def _uses(node: ast.AST, in_function: bool = False, in_loop: bool = False) -> Iterator[tuple[ast.Name, bool]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load):
            may_come_later = _is_function(child, node) or not child.id[0].islower()
            yield child, in_loop or (in_function and may_come_later)
        opens_function = isinstance(child, _SCOPES)
        opens_loop = isinstance(child, _LOOPS)
        yield from _uses(child, in_function or opens_function, in_loop or opens_loop)


def _is_function(name: ast.Name, parent: ast.AST) -> bool:
    """It is called, or handed to something that calls it."""
    match parent:
        case ast.Call(func=called) if called is name:
            return True
        case ast.Call(func=ast.Name(id=taker) | ast.Attribute(attr=taker), args=[first, *_]):
            return first is name and taker in _TAKE_FUNCTIONS
    return isinstance(parent, ast.keyword) and parent.arg == "key"

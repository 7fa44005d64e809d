"""Names that Python code uses and does not define, found without running it."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator

_GIVEN = {*dir(builtins), "__file__"}
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def unknown_name(tree: ast.Module, *, whole: bool, given: set[str]) -> ast.Name | None:
    """The first. In code that is not yet `whole`, a name may wait for a definition that is likely to follow:
    in a function, that of a helper, a class or a constant, or of a variable that its loop sets later."""
    defined = _GIVEN | given | defined_names(tree)
    if "*" in defined:
        return None
    unknown = (name for name, can_wait in _uses(tree) if name.id not in defined and (whole or not can_wait))
    return min(unknown, key=lambda name: (name.lineno, name.col_offset), default=None)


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
            called = isinstance(node, ast.Call) and node.func is child
            yield child, in_loop or (in_function and (called or not child.id[0].islower()))
        yield from _uses(
            child, in_function or isinstance(child, _SCOPES), in_loop or isinstance(child, _LOOPS)
        )

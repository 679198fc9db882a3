"""Rewrites some of Python's syntax as simpler syntax, before anything analyses a function.

    [a, b]                      ->    list((a, b))
    [f(x) for x in xs]          ->    list(f(x) for x in xs)
    {"a": x, **more}            ->    dict((("a", x), *more.items()))
    for k in range(3):          ->    for k in unrolled(range(3)):
        items.append(k)                   items.append(k)
    del a                       ->    a = deleted

A `match` becomes `if` and `elif`, as `matching` shows. Several new nodes may stand at one place in
the source, so each has a `serial` that tells it from the others.
"""

import ast
import copy
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count
from typing import Any

from pumice.language.rewriting import intrinsics, matching
from pumice.language.rewriting.intrinsics import call

_GROWING, _SHRINKING = ("append", "extend", "insert"), ("pop",)
_LISTS = (ast.List, ast.ListComp)
_ALWAYS = (*_LISTS, ast.Dict, ast.DictComp, ast.Match, ast.Delete)


@lru_cache(maxsize=1024)
def simplified(function: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef | ast.Lambda:
    """Return a function in simpler syntax. The tree that is given stays as it is."""
    nodes = ast.walk(function)
    if not any(isinstance(x, _ALWAYS) or _method_of(x) or _objects_indexed(x) for x in nodes):
        return function
    made = _rewritten(function)
    _place(made, function, count())
    return made


def _rewritten(tree: Any) -> Any:
    if isinstance(tree, list):
        results = map(_rewritten, tree)
        return [x for result in results for x in (result if type(result) is list else [result])]
    if not isinstance(tree, ast.AST):
        return tree
    made: Any = copy.copy(tree)
    made.serial = None
    for name, value in ast.iter_fields(tree):
        setattr(made, name, _rewritten(value))
    rule = _RULES.get(type(tree))
    return rule(made, tree) if rule else made


def _place(node: Any, around: ast.AST, serials: Iterator[int]) -> None:
    """Give each new node a serial and, if it has no location, that of the node around it."""
    if isinstance(node, ast.expr | ast.stmt):
        around = node if hasattr(node, "lineno") else ast.copy_location(node, around)
        vars(node).setdefault("serial", f"#{next(serials)}")
    for child in ast.iter_child_nodes(node):
        _place(child, around, serials)


def _list(node: ast.List, _: ast.List) -> ast.expr:
    if not isinstance(node.ctx, ast.Load):
        return node
    return ast.copy_location(call(list, ast.Tuple(node.elts, ast.Load())), node)


def _comprehension(node: ast.ListComp, _: ast.ListComp) -> ast.expr:
    return ast.copy_location(call(list, ast.GeneratorExp(node.elt, node.generators)), node)


def _dict(node: ast.Dict, _: ast.Dict) -> ast.expr:
    def entries(key: ast.expr | None, value: ast.expr) -> ast.expr:
        if key:
            return ast.Tuple([key, value], ast.Load())
        return ast.Starred(ast.Call(ast.Attribute(value, "items", ast.Load()), [], []), ast.Load())

    pairs = ast.Tuple(list(map(entries, node.keys, node.values)), ast.Load())
    return ast.copy_location(call(dict, pairs), node)


def _dict_comprehension(node: ast.DictComp, _: ast.DictComp) -> ast.expr:
    pair = ast.Tuple([node.key, node.value], ast.Load())
    return ast.copy_location(call(dict, ast.GeneratorExp(pair, node.generators)), node)


def _match(node: ast.Match, _: ast.Match) -> list[ast.stmt]:
    return matching.as_branches(node) if matching.can_rewrite(node) else [node]


def _assert(node: ast.Assert, original: ast.Assert) -> ast.stmt:
    """Keep the text that a fault shows as the user wrote it."""
    node.msg = node.msg or ast.Constant(ast.unparse(original.test))
    return node


def _for(node: ast.For, original: ast.For) -> ast.stmt:
    if _resizes_a_list(original):
        node.iter = ast.copy_location(call(intrinsics.unrolled, node.iter), node.iter)
    elif items := _objects_indexed(original):
        made = call(intrinsics.unrolled_for, node.iter, _new_node(items))
        node.iter = ast.copy_location(made, node.iter)
    return node


def _objects_indexed(node: ast.AST) -> ast.expr | None:
    """Return `items` if a node is `for k in range(len(items))`, and they seem to be objects."""
    match node:
        case ast.For(ast.Name(index), ast.Call(ast.Name("range"), bounds), body):
            terms = (y for x in bounds for y in ((x.left,) if type(x) is ast.BinOp else (x,)))
            if not (items := next(filter(None, map(_measured, terms)), None)):
                return None
            inside = (x for statement in body for x in ast.walk(statement))
            item = f"{ast.unparse(items)}[{index}]"
            owners = (x.value for x in inside if isinstance(x, ast.Attribute))
            is_object = any(isinstance(x, ast.Subscript) and ast.unparse(x) == item for x in owners)
            return items if is_object or isinstance(items, ast.Attribute) else None
        case _:
            return None


def _measured(node: ast.expr) -> ast.expr | None:
    """Return the dotted name in a node such as `len(self.bodies)`."""
    match node:
        case ast.Call(ast.Name("len"), [items]) if _is_dotted_name(items):
            return items
        case _:
            return None


def _is_dotted_name(node: ast.expr) -> bool:
    return _is_dotted_name(node.value) if type(node) is ast.Attribute else type(node) is ast.Name


def _new_node(name: Any) -> ast.expr:
    """Return a new node for a dotted name, which will get a serial of its own."""
    if isinstance(name, ast.Name):
        return ast.Name(name.id, ast.Load())
    return ast.Attribute(_new_node(name.value), name.attr, ast.Load())


def _delete(node: ast.Delete, _: ast.Delete) -> list[ast.stmt]:
    parts = [x for target in node.targets for x in ast.walk(target) if isinstance(x, ast.expr)]
    if not all(isinstance(x, ast.Name | ast.Tuple | ast.List) for x in parts):
        return [node]
    targets = (ast.Name(x.id, ast.Store()) for x in parts if isinstance(x, ast.Name))
    made = (ast.Assign([x], intrinsics.constant(intrinsics.deleted)) for x in targets)
    return [ast.copy_location(x, node) for x in made] or [ast.copy_location(ast.Pass(), node)]


def _method_of(node: ast.AST) -> tuple[ast.expr, str] | None:
    """Return the list and the method, if a node seems to change the length of a list."""
    match node:
        case ast.Call(ast.Attribute(owner, name)) if name in (*_GROWING, *_SHRINKING):
            return owner, name
        case ast.AugAssign(owner, ast.Add(), ast.List() | ast.ListComp()):
            return owner, "extend"
        case ast.Assign([ast.Name(name) as owner], ast.BinOp(left, ast.Add(), right)):
            is_own = any(isinstance(x, ast.Name) and x.id == name for x in (left, right))
            is_list = any(isinstance(x, _LISTS) for x in (left, right))
            return (owner, "extend") if is_own and is_list else None
        case _:
            return None


def _resizes_a_list(loop: ast.For) -> bool:
    """Return whether each trip seems to leave a list from before the loop with another length."""
    nodes = [x for statement in loop.body for x in ast.walk(statement)]
    resized = [found for x in nodes if (found := _method_of(x))]
    stored = (x for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
    fresh = {x.id for x in stored if all(x is not owner for owner, _ in resized)}
    growth: dict[str, list[bool]] = {}
    for owner, method in resized:
        growth.setdefault(ast.unparse(owner), []).append(method in _GROWING)
    return any(2 * sum(x) != len(x) for name, x in growth.items() if name not in fresh)


_RULES: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.List: _list,
    ast.ListComp: _comprehension,
    ast.Dict: _dict,
    ast.DictComp: _dict_comprehension,
    ast.Match: _match,
    ast.Assert: _assert,
    ast.For: _for,
    ast.Delete: _delete,
}
"""Each takes a node whose children have been rewritten, and the node as it was."""

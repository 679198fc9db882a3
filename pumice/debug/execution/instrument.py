"""Rewrites a function so that its operations go through hooks, at the same lines and columns.

    y[i] += a * x[i]    ->    y = _pm_.update(site, "Add", _pm_.fetch(site, "Add", y, i),
                                              _pm_.operate(site, "Mult", a, _pm_.read(site, x, i)))

Control flow and variables stay Python's own, which is what lets a debugger follow them.
"""

import ast
import copy
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from pumice.debug.syntax import (
    Variables,
    enters_debugger,
    is_path,
    name_of,
    own_nodes,
    parts_of_raise,
    shared_names,
    site_of,
    split_path,
)
from pumice.language.python import syntax
from pumice.language.python.source import FunctionNode

HOOKS = "_pm_"
"""The variable in each rewritten function's closure that holds the hooks."""


@lru_cache(maxsize=256)
def instrument(node: FunctionNode, original: CodeType, has_lists: bool) -> CodeType:
    """Compile the rewritten function. It has the original's free variables, and `HOOKS`."""
    function: Any = _Rewriter(None if has_lists else shared_names(node)).visit(
        _without_defaults(node)
    )
    module: Any = syntax.parse(f"def outer({', '.join((HOOKS, *original.co_freevars))}): pass")
    if isinstance(function, ast.Lambda):
        function = ast.copy_location(ast.Expr(function), function)
    else:
        function.name = "<rewritten>"  # so that it cannot hide a global of its own name
    module.body[0].body = [function]
    code = compile(
        ast.fix_missing_locations(module), original.co_filename, "exec", dont_inherit=True
    )
    inner = next(codes_in(next(codes_in(code))))
    return inner.replace(co_name=original.co_name, co_qualname=original.co_qualname)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_in(constant)


def _without_defaults(node: FunctionNode) -> FunctionNode:
    """Drop a function's defaults and decorators, which Python has evaluated already."""
    node = _copy(node)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.FunctionDef):
        node.decorator_list = []
    return node


def _copy(tree: Any) -> Any:
    """Copy a syntax tree.

    `deepcopy` would run out of stack on an expression that the compiler can follow.
    """
    if not isinstance(tree, ast.AST):
        return list(map(_copy, tree)) if isinstance(tree, list) else tree
    made = copy.copy(tree)
    for name, value in ast.iter_fields(tree):
        setattr(made, name, _copy(value))
    return made


def _hook(
    name: str, at: ast.AST, *args: Any, keywords: list[ast.keyword] | None = None
) -> ast.Call:
    given = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in args]
    callee = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
    call = ast.copy_location(ast.Call(callee, given, keywords or []), at)
    for part in (callee, callee.value):
        _on_first_line(part, at)
    return call


def _on_first_line(node: Any, at: Any) -> Any:
    node.lineno = node.end_lineno = at.lineno
    node.col_offset = node.end_col_offset = at.col_offset
    return node


def _assign(name: str, value: ast.expr, at: ast.AST) -> ast.stmt:
    return _on_first_line(ast.Assign([ast.Name(name, ast.Store())], value), at)


def _run(value: ast.expr, at: ast.AST) -> ast.stmt:
    return _on_first_line(ast.Expr(value), at)


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _shape(target: ast.expr) -> tuple[Any, ...] | None:
    """Describe how a target unpacks, as `Hooks.fit` takes it, or return `None` if it does not."""
    if not isinstance(target, ast.Tuple | ast.List):
        return None
    inner = (x.value if isinstance(x, ast.Starred) else x for x in target.elts)
    return syntax.star_in(target.elts), *map(_shape, inner)


def _without_stars(target: ast.expr) -> Any:
    if isinstance(target, ast.Tuple | ast.List):
        target.elts = list(map(_without_stars, target.elts))
    return _without_stars(target.value) if isinstance(target, ast.Starred) else target


class _Rewriter(ast.NodeTransformer):
    def __init__(self, cells: set[str] | None) -> None:
        """`cells` has the names whose values any function may change. With `None`, all may be."""
        self._variables: Any = None
        self._loops: list[ast.stmt] = []
        self._cells = cells

    def _block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        rewritten = (self.visit(node) for node in block)
        return [x for nodes in rewritten for x in (nodes if isinstance(nodes, list) else [nodes])]

    def _function(self, node: Any) -> Any:
        for parameter in ast.iter_child_nodes(node.args):
            if isinstance(parameter, ast.arg):
                parameter.annotation = None
        self.generic_visit(node.args)
        outer, self._variables = self._variables, Variables(node)
        if isinstance(node, ast.Lambda):
            node.body = self.visit(node.body)
        else:
            node.body, node.returns = self._block(self._variables.body), None
        self._variables = outer
        if rest := node.args.kwarg:  # for which Python makes a plain dict
            held = _hook("hold", node, _load(rest.arg))
            if isinstance(node, ast.Lambda):
                inner = syntax.parse(f"lambda {rest.arg}: None", "eval").body
                _flatten_location(inner, node).body = node.body
                node.body = ast.Call(inner, [held], [])
            else:
                body: Any = node.body
                node.body = [_flatten_location(_assign(rest.arg, held, node), node), *body]
        return node

    visit_Lambda = _function

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt | list[ast.stmt]:
        decorators, node.decorator_list = node.decorator_list, []
        before: list[ast.stmt] = []
        after: list[ast.stmt] = []
        for k, x in enumerate(decorators):
            call = _hook("call", x, site_of(x, 0), _load(f"_decorator{k}_"), _load(node.name))
            before.append(_assign(f"_decorator{k}_", self.visit(x), x))
            after.insert(0, _assign(node.name, call, x))
        return [*before, self._function(node), *after] if decorators else self._function(node)

    # Expressions

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):
            return node
        is_local = self._variables and node.id in self._variables.local
        value = node if is_local else _hook("admit", node, node)
        # It may have met other values in the branches and loops of any function.
        is_shared = self._cells is None or node.id in self._cells
        return _hook("meet", node, (site_of(node), "read"), value) if is_shared else value

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        value: Any = node.value
        return _hook("intrinsic", node, value.__name__) if callable(value) else node

    def _path(self, node: ast.expr) -> list[ast.expr]:
        root, steps = split_path(node)
        return [self.visit(x) for x in (root, *steps)]

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):  # in a statement that type inference refuses
            return node
        return _hook("read", node, site_of(node), *self._path(node))

    visit_Subscript = visit_Attribute

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        return _hook(
            "slice", node, *(x and self.visit(x) for x in (node.lower, node.upper, node.step))
        )

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        if isinstance(node.ctx, ast.Load):
            node.value = _hook("unpack", node, site_of(node), self.visit(node.value))
        return node

    def _test(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            node.values = list(map(self._test, node.values))
            return node
        return _hook("truth", node, site_of(node), self.visit(node))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            node.operand = self._test(node.operand)
            return node
        return _hook("operate", node, site_of(node), name_of(node.op), self.visit(node.operand))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        operands = self.visit(node.left), self.visit(node.right)
        return _hook("operate", node, site_of(node), name_of(node.op), *operands)

    def _chain(self, node: ast.expr, op: ast.boolop, links: list[ast.expr]) -> ast.expr:
        result = links[0]
        for k, link in enumerate(links[1:], 1):
            if isinstance(node, ast.Compare):  # whose next link needs the operand that is kept
                either = ast.BoolOp(op, [result, link])
            else:
                holds, kept = _hook("truth", node, site_of(node, k), result), _hook("kept", node)
                arms = (link, kept) if isinstance(op, ast.And) else (kept, link)
                either = ast.IfExp(holds, *arms)
            result = _hook("meet", node, (site_of(node), k), ast.copy_location(either, node))
        return result

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._chain(node, node.op, [self.visit(x) for x in node.values])

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        links: list[ast.expr] = []
        for k, (op, operand) in enumerate(zip(node.ops, node.comparators, strict=True)):
            left, right = _hook("kept", node) if k else self.visit(node.left), self.visit(operand)
            right = _hook("keep", node, right) if k + 1 < len(node.ops) else right
            links.append(_hook("operate", node, site_of(node, k), name_of(op), left, right))
        return self._chain(node, ast.And(), links)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        node.test = self._test(node.test)
        node.body, node.orelse = self.visit(node.body), self.visit(node.orelse)
        return _hook("meet", node, (site_of(node), 0), node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if enters_debugger(node):
            return node
        first = [node.args.pop(0)] if node.args and is_path(node.args[0]) else []
        self.generic_visit(node)
        # How a path is read depends on the function, which is evaluated just before it.
        callee = _hook("keep", node, node.func) if first else node.func
        first = [_hook("argument", x, site_of(x), _hook("kept", x), *self._path(x)) for x in first]
        return _hook(
            "call", node, site_of(node), callee, *first, *node.args, keywords=node.keywords
        )

    def visit_Yield(self, node: ast.Yield) -> ast.expr:
        item = self.visit(node.value) if node.value else ast.Constant(None)
        node.value = ast.Tuple([ast.Constant(site_of(node)), item], ast.Load())  # pyright: ignore
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        site = site_of(node.elt)
        self.generic_visit(node)
        node.elt = ast.Tuple([ast.Constant(site), node.elt], ast.Load())  # pyright: ignore
        return _hook("generate", node, node)

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        node.iter = _hook("iterate", node.iter, site_of(node.iter), self.visit(node.iter), False)
        if shape := _shape(node.target):
            node.iter = _hook("fit_each", node.target, site_of(node.target), node.iter, *shape)
            node.target = _without_stars(node.target)
        node.ifs = [self._test(x) for x in node.ifs]
        return node

    # Statements

    def _bind(self, target: ast.expr, value: ast.expr, depth: int = 0) -> list[ast.stmt]:
        if isinstance(target, ast.Name):
            return [_assign(target.id, value, target)]
        if not isinstance(target, ast.Tuple | ast.List):
            return [
                self._store(
                    target, _hook("write", target, site_of(target), value, *self._path(target))
                )
            ]
        star, count = syntax.star_in(target.elts), len(target.elts)
        value = _hook("fit", target, site_of(target), value, star, *[None] * count)
        if all(isinstance(part, ast.Name) for part in target.elts):
            return [_on_first_line(ast.Assign([target], value), target)]
        block = [_assign(name := f"_items{depth}_", value, target)]
        for k, part in enumerate(target.elts):
            item = ast.Subscript(_load(name), ast.Constant(k), ast.Load())
            block += self._bind(
                part.value if isinstance(part, ast.Starred) else part, item, depth + 1
            )
        return block

    def _store(self, target: ast.expr, changed: ast.expr) -> ast.stmt:
        """A record or a vector is a value, so the variable that holds it gets a new one."""
        root = split_path(target)[0]
        if (
            isinstance(root, ast.Name)
            and root.id in self._variables.local | self._variables.nonlocals
        ):
            return _assign(root.id, changed, target)
        return _run(changed, target)

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        value = self.visit(node.value)
        if len(node.targets) == 1:
            return self._bind(node.targets[0], value)
        bindings = (x for target in node.targets for x in self._bind(target, _load("_value_")))
        return [_assign("_value_", value, node), *bindings]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        if node.value is None:
            return [ast.copy_location(ast.Pass(), node)]
        return self._bind(node.target, self.visit(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        target, op, value = node.target, name_of(node.op), self.visit(node.value)
        if isinstance(target, ast.Name):
            old = self.visit(ast.copy_location(_load(target.id), target))
            in_place = ast.keyword("in_place", ast.Constant(True))
            new = _hook("operate", node, site_of(node), op, old, value, keywords=[in_place])
            return _assign(target.id, new, node)
        fetched = _hook("fetch", target, site_of(target), op, *self._path(target))
        return self._store(target, _hook("update", node, site_of(node), op, fetched, value))

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        text = self.visit(node.msg) if node.msg else ast.unparse(node.test)
        failure = _run(_hook("fail", node, site_of(node), text), node)
        return ast.copy_location(ast.If(self._test(node.test), [ast.Pass()], [failure]), node)

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        given = [self.visit(x) for x in parts_of_raise(node)]
        return ast.copy_location(ast.Raise(_hook("raised", node, site_of(node), *given)), node)

    def _meet(self, node: ast.stmt, where: str, at: ast.AST | None = None) -> list[ast.stmt]:
        names = (self._variables.after if where == "after" else self._variables.at_head)[node]
        block: list[ast.stmt] = []
        for name in names:
            convert = _assign(
                name,
                _hook("meet", at or node, (site_of(node), where, name), _load(name)),
                at or node,
            )
            # A variable may have no value yet, on a path that will not read it.
            unbound = ast.ExceptHandler(
                ast.Attribute(_load(HOOKS), "Unbound", ast.Load()), None, [ast.Pass()]
            )
            block.append(_on_first_line(ast.Try([convert], [unbound], [], []), at or node))
        return [_flatten_location(x, at or node) for x in block]

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        node.test = self._test(node.test)
        node.body, node.orelse = self._block(node.body), self._block(node.orelse)
        return [node, *self._meet(node, "after")]

    def _loop(self, node: ast.For | ast.While, first: list[ast.stmt]) -> list[ast.stmt]:
        self._loops.append(node)
        node.body = [*first, *self._block(node.body), *self._meet(node, "head")]
        self._loops.pop()
        node.orelse = node.orelse and [*self._meet(node, "else"), *self._block(node.orelse)]
        return [*self._meet(node, "head"), node, *self._meet(node, "after")]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        may_spin = any(isinstance(x, ast.Break | ast.Return) for x in own_nodes(node.body))
        # The iterable sees the variables as they were before they met the loop's.
        items = _hook("iterate", node.iter, site_of(node.iter), self.visit(node.iter), may_spin)
        # In a loop over a generator, the variables have met in branches and loops of its own.
        start, first = _run(_hook("keep", node.iter, items), node), self._meet(node, "item")
        node.iter = _hook("kept", node.iter)
        if not isinstance(node.target, ast.Name):
            first += self._bind(node.target, _load("_item_"))
            node.target = ast.copy_location(ast.Name("_item_", ast.Store()), node.target)
        return [start, *self._loop(node, first)]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        start = _run(_hook("enter", node.test), node)
        node.test = _hook("again", node.test, self._test(node.test))
        return [start, *self._loop(node, [])]

    def visit_Break(self, node: ast.Break) -> list[ast.stmt]:
        return [_run(_hook("leave", node), node), *self._meet(self._loops[-1], "head", node), node]

    def visit_Continue(self, node: ast.Continue) -> list[ast.stmt]:
        return [*self._meet(self._loops[-1], "head", node), node]


def _flatten_location(tree: Any, at: ast.AST) -> Any:
    """Put added code on one line, so that a debugger passes it in one step."""
    for node in ast.walk(tree):
        _on_first_line(node, at)
    return tree

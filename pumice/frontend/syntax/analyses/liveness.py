"""Which names a function binds, and which it may still read after each statement.

Only live names are merged where paths meet. A name that is reused for another purpose then never
changes type, or faults in a conversion, for the sake of a value that nobody reads.
"""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pumice.frontend.syntax.analyses.backward import BackwardWalk, Jumps
from pumice.language.rewriting.yields import assigned_inside

Names = frozenset[str]

YIELD = "yield"
"""Stands among the bound names for whatever the loop over a generator binds at a `yield`."""

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp, ast.ListComp)
_LOOPS = (ast.For, ast.While)
_NO_JUMPS = Jumps(Names(), Names())


def own_nodes(nodes: Iterable[ast.AST], stop: tuple[type, ...] = _SCOPES) -> Iterator[ast.AST]:
    """Yield the nodes of some trees, without the insides of the nodes of the kinds `stop`."""
    pending = list(nodes)[::-1]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, stop):
            pending += list(ast.iter_child_nodes(node))[::-1]
        elif isinstance(node, _LOOPS):
            pending += node.orelse[::-1]


def bound_names(nodes: Iterable[ast.AST]) -> list[str]:
    """Return the names that are bound, in source order, so that no IR depends on string hashes."""
    names: dict[str, None] = {}
    for node in own_nodes(nodes):
        if isinstance(node, ast.FunctionDef):
            names[node.name] = None
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names[node.id] = None
        elif isinstance(node, ast.Yield | ast.YieldFrom):
            names[YIELD] = None
        elif isinstance(node, _SCOPES):
            names |= dict.fromkeys(assigned_inside([node]))
    return list(names)


def nonlocal_names(nodes: Iterable[ast.AST]) -> list[str]:
    """Return the names that the `nonlocal` statements among some nodes declare."""
    return [name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names]


def defined_names(nodes: Sequence[ast.AST]) -> set[str]:
    """Return the names that are bound only by `def`, or to a `lambda`."""
    balance = Counter[str]()
    for node in own_nodes(nodes):
        match node:
            case ast.FunctionDef(name):
                balance[name] += 0
            case ast.Assign([ast.Name(name)], ast.Lambda()):
                balance[name] -= 1
            case ast.Name(name, ast.Store()):
                balance[name] += 1
            case _:
                pass
    return {name for name, others in balance.items() if not others}


def changed_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield the names at the start of assignment targets such as `body.position[k]`."""
    for node in own_nodes(nodes):
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            while isinstance(node, ast.Attribute | ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                yield node.id


def has_jump(statements: Iterable[ast.AST], kind: type | tuple[type, ...]) -> bool:
    """Return whether a `break` or `continue` leaves these statements, as no inner loop's does."""
    return any(isinstance(node, kind) for node in own_nodes(statements, (*_SCOPES, *_LOOPS)))


def _read(*nodes: ast.AST) -> Names:
    found = (x for node in nodes for x in ast.walk(node) if isinstance(x, ast.Name))
    return frozenset(x.id for x in found if isinstance(x.ctx, ast.Load))


def may_leave(statements: Iterable[ast.AST], raise_leaves: bool = True) -> bool:
    """Return whether these statements hold a jump to the end of their function."""
    kinds = (ast.Return, ast.Raise) if raise_leaves else ast.Return
    return any(isinstance(node, kinds) for node in own_nodes(statements))


class Liveness(BackwardWalk[Names]):
    """The names that a function may still read, at each statement where paths meet."""

    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self.after: dict[ast.stmt, Names] = {}
        """The names that are live after a statement, or where a jump inside it leads."""
        self.at_end: dict[ast.stmt, Names] = {}
        """The names that are live at the end of a statement's list, or where a jump in it leads."""
        self.in_loop: dict[ast.stmt, Names] = {}
        """The names that are live at the head of a loop, or after it."""
        self._exposed: dict[ast.stmt, Names] = {}
        scopes = [node for node in own_nodes(body) if isinstance(node, _SCOPES)]
        inner: list[ast.AST] = [x for x in scopes if isinstance(x, ast.FunctionDef | ast.Lambda)]
        # A generator expression that is returned runs after its function has ended.
        returns = (node for node in own_nodes(body) if isinstance(node, ast.Return))
        inner += (x.value for x in returns if isinstance(x.value, ast.GeneratorExp))
        nested = [x for node in scopes for x in ast.walk(node)]
        self.bound_by_closures = [*nonlocal_names(nested), *assigned_inside(nested)]
        self.read_by_closures = _read(*inner).union(self.bound_by_closures)
        """These names are always live, since an inner function may be called at any time."""
        self.block(body, frozenset(), _NO_JUMPS)

    def block(self, statements: Sequence[ast.stmt], live: Names, jumps: Jumps[Names]) -> Names:
        targets = jumps.at_break | jumps.at_continue
        at_end = live | targets | self.read_by_closures
        for statement in reversed(statements):
            if isinstance(statement, (ast.If, *_LOOPS)):
                jumped = targets if has_jump([statement], (ast.Break, ast.Continue)) else ()
                self.after[statement] = live.union(jumped, self.read_by_closures)
            self.at_end[statement] = at_end
            live = self._statement(statement, live, jumps)
        return live

    def _branch(self, test: ast.expr, then: Names, otherwise: Names) -> Names:
        return _read(test) | then | otherwise

    def _simple(self, node: ast.stmt, live: Names) -> Names:
        match node:
            case ast.Return() | ast.Raise():
                return _read(node)
            case ast.Assign():
                return live.difference(bound_names(node.targets)) | _read(node)
            case ast.AnnAssign(value=ast.expr()):
                return live.difference(bound_names([node.target])) | _read(node)
            case ast.FunctionDef():
                return live.difference([node.name]) | _read(node)
            case ast.AugAssign():
                return live.union(bound_names([node.target]), _read(node))
            case _:
                return live | _read(node)

    def _loop(self, node: ast.For | ast.While, live: Names, jumps: Jumps[Names]) -> Names:
        is_for = isinstance(node, ast.For)
        if node not in self._exposed:
            reads = self.block(node.body, frozenset(), _NO_JUMPS)
            self._exposed[node] = (
                reads.difference(bound_names([node.target])) | _read(node.target)
                if is_for
                else reads | _read(node.test)
            )
        head = self._exposed[node] | self.block(node.orelse, live, jumps) | live
        self.in_loop[node] = head | self.read_by_closures
        self.block(node.body, head, Jumps(live, head))
        return head | _read(node.iter) if is_for else head

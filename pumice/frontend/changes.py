"""Finds the changes to a copy of a record or a vector that are lost.

A value from an array must be stored or returned, which `copies` follows. A change to any value
must also be used:

    r = q[i]
    for k in range(3):
        r.n += 1        # lost: only this statement reads `r.n`
    out[i] = r.mass

It is liveness by parts, in which a read counts only if its own statement matters. It looks at the
source of one function, so a constant condition, or a caller that wants less, makes nothing lost.
"""

import ast
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from pumice.frontend import copies
from pumice.frontend.aggregates import COMPONENTS, METHODS
from pumice.frontend.liveness import bound_names, own_nodes
from pumice.frontend.trace import Trace

Path = tuple[str | int | None, ...]
"""A name, then the fields and positions that lead into it. `None` may be any of them."""
Paths = frozenset[Path]

_FUNCTIONS = (ast.FunctionDef, ast.Lambda)


class ChangeLog:
    """The changes that one call of a function makes to its records and vectors."""

    def __init__(self, t: Trace) -> None:
        self._t = t
        self._names: dict[ast.stmt | ast.expr, str] = {}
        """The name that each target of an assignment changes."""
        self._from_arrays: set[ast.AST] = set()
        self._returned: set[object] = set()
        self._has_effects: dict[ast.stmt, bool] = {}

    def make(self, target: ast.stmt | ast.expr, name: str, old: Any, new: Any) -> Any:
        """Note a change, and give the value that `name` then holds."""
        self._names[target] = name
        new = copies.changed(old, new, target)
        if target in copies.changes_in(new):
            self._from_arrays.add(target)
        return new

    def note_returned(self, value: Any) -> None:
        self._returned.update(copies.changes_in(value))

    def note_statement(self, node: ast.stmt, has_effects: bool) -> None:
        """`has_effects` says whether it has stored, printed or asserted something."""
        self._has_effects[node] = self._has_effects.get(node, False) or has_effects

    def lost(self, body: Sequence[ast.stmt]) -> Iterator[tuple[ast.stmt | ast.expr, str, str]]:
        """The target of each lost change, with a message and a help."""
        if not self._names:
            return
        unkept = self._from_arrays - self._returned - self._t.stored_changes
        self._t.stored_changes -= self._from_arrays  # Another call must store its own.
        quiet = {statement for statement, loud in self._has_effects.items() if not loud}
        used, copied = Uses(body, quiet).used, _copied_names(body)
        for target, name in self._names.items():
            if target in unkept:
                yield target, *_unstored(name)
            elif target not in used and name not in copied:
                yield target, *unused(name)


def _unstored(name: str) -> tuple[str, str]:
    return (
        f"this changes `{name}`, which is a copy from an array, and never stores or returns it",
        "assign through the array, as in `a[i].field = ...`, or store the copy; "
        "to leave the array as it is, read with `.copy()`",
    )


def unused(name: str) -> tuple[str, str]:
    return (
        f"this changes `{name}`, which is a copy, and nothing uses the change afterwards",
        "assign through the array, as in `a[i].field = ...`, or store or return the copy",
    )


def _copied_names(body: Sequence[ast.stmt]) -> set[str]:
    """Those that are assigned as in `r = a[i].copy()`."""
    names: set[str] = set()
    for node in own_nodes(body):
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(_, "copy"))):
                names.add(name)
            case _:
                pass
    return names


class _Jumps(NamedTuple):
    at_break: Paths = frozenset()
    at_continue: Paths = frozenset()


def _key(key: object) -> str | int | None:
    if key in tuple(COMPONENTS):
        return COMPONENTS.index(str(key))
    return key if isinstance(key, str | int) else None


def _chain(node: ast.AST) -> tuple[ast.AST, Path, list[ast.expr]]:
    """What `a.b[k]` starts from, the steps from there, and the expressions in its brackets."""
    steps: Path = ()
    indices: list[ast.expr] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            steps = (_key(node.attr), *steps)
        else:
            keys = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            indices += keys
            steps = (
                *(_key(x.value) if isinstance(x, ast.Constant) else None for x in keys),
                *steps,
            )
            if any(isinstance(x, ast.Slice | ast.Starred) for x in keys):
                steps = ()  # the positions after it have moved
        node = node.value
    return node, steps, indices


def _reads(*nodes: ast.AST) -> Iterator[Path]:
    for node in nodes:
        start, steps, indices = _chain(node)
        yield from _reads(*indices)
        if isinstance(start, ast.Name):
            if start is not node or isinstance(start.ctx, ast.Load):
                yield start.id, *steps
        elif isinstance(start, _FUNCTIONS):
            body = start.body if isinstance(start.body, list) else [start.body]
            parameters = (x.arg for x in ast.iter_child_nodes(start.args) if isinstance(x, ast.arg))
            own = {*parameters, *bound_names(body)}
            yield from _reads(start.args)
            yield from (path for path in _reads(*body) if path[0] not in own)
        elif isinstance(start, ast.GeneratorExp):
            own = bound_names(clause.target for clause in start.generators)
            yield from _reads(start.generators[0].iter)
            yield from (x for x in _reads(start.elt, *start.generators) if x[0] not in own)
        else:
            yield from _reads(*ast.iter_child_nodes(start))


def _overlap(read: Path, written: Path) -> bool:
    if read[0] != written[0]:
        return False
    for a, b in zip(read[1:], written[1:], strict=False):
        if a == "copy" or (a in ("T", *METHODS) and not isinstance(b, str)):
            return True
        if a != b and a is not None and b is not None:
            return False
    return True


def _leaves(targets: Sequence[ast.expr]) -> Iterator[ast.expr]:
    for target in targets:
        if isinstance(target, ast.Tuple | ast.List):
            yield from _leaves(target.elts)
        else:
            yield from _leaves([target.value]) if isinstance(target, ast.Starred) else [target]


class Uses:
    def __init__(self, body: Sequence[ast.stmt], quiet: Container[ast.stmt]) -> None:
        """`quiet` has the statements that are known to store, print and assert nothing."""
        self.used: set[ast.expr] = set()
        """The targets of assignments whose values may be used."""
        self._quiet = quiet
        self._heads: dict[ast.stmt, Paths] = {}
        # An inner function may be called at any time.
        self._always = frozenset(_reads(*(x for x in own_nodes(body) if isinstance(x, _FUNCTIONS))))
        self._block(body, frozenset(), _Jumps())

    def _block(self, statements: Sequence[ast.stmt], live: Paths, jumps: _Jumps) -> Paths:
        for statement in reversed(statements):
            live = self._statement(statement, live, jumps)
        return live

    def _statement(self, node: ast.stmt, live: Paths, jumps: _Jumps) -> Paths:
        match node:
            case ast.If(test, body, orelse):
                arms = (self._block(arm, live, jumps) for arm in (body, orelse))
                return frozenset(_reads(test)).union(*arms)
            case ast.For() | ast.While():
                return self._loop(node, live, jumps)
            case ast.Break():
                return jumps.at_break
            case ast.Continue():
                return jumps.at_continue
            case ast.Return():
                return frozenset(_reads(node))
            case ast.Assign(targets):
                return self._assign(node, targets, live)
            case ast.AugAssign(target) | ast.AnnAssign(target, _, ast.expr()):
                return self._assign(node, [target], live)
            case _:
                return live.union(_reads(node))

    def _assign(self, node: ast.stmt, targets: Sequence[ast.expr], live: Paths) -> Paths:
        is_used, before = self._bind(targets, live)
        binds_more = any(isinstance(x, ast.NamedExpr) for x in ast.walk(node))
        if not is_used and not binds_more and node in self._quiet:
            return before
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            before |= {(node.target.id,)}
        return before.union(_reads(node))

    def _bind(self, targets: Sequence[ast.expr], live: Paths) -> tuple[bool, Paths]:
        """Whether any of the targets is used, and what stays live above them."""
        leaves = list(_leaves(targets))
        for leaf in leaves:
            start, steps, _ = _chain(leaf)
            if not isinstance(start, ast.Name) or any(
                _overlap(read, (start.id, *steps)) for read in live | self._always
            ):
                self.used.add(leaf)
        rebound = {leaf.id for leaf in leaves if isinstance(leaf, ast.Name)}
        return not self.used.isdisjoint(leaves), frozenset(x for x in live if x[0] not in rebound)

    def _loop(self, node: ast.For | ast.While, live: Paths, jumps: _Jumps) -> Paths:
        is_for = isinstance(node, ast.For)
        # Starting from the last answer keeps nested loops from taking exponential time.
        head = self._heads.get(node, frozenset()) | self._block(node.orelse, live, jumps)
        head = head.union(_reads(node.target if is_for else node.test))
        while True:
            body = self._block(node.body, head, _Jumps(live, head))
            body = self._bind([node.target], body)[1] if is_for else body
            if body <= head:
                self._heads[node] = head
                return head.union(_reads(node.iter)) if is_for else head
            head |= body

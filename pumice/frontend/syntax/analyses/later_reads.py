"""Finds whether a function may read one number of a variable, as it is at some place, later on."""

import ast
from collections.abc import Iterable, Sequence

from pumice.frontend.syntax.analyses.backward import BackwardWalk, Jumps
from pumice.frontend.syntax.analyses.liveness import own_nodes
from pumice.frontend.syntax.analyses.paths import inner_reads, leaves, overlap, reads, split_access
from pumice.frontend.values.compound.sharing import Path


def is_read_after(body: Sequence[ast.stmt], place: ast.AST, path: Path, part: str = "") -> bool:
    """Return whether the number at `path` may be read after `place`.

    `place` is an expression that is being evaluated, or a target that is being assigned. If
    the number is in a variable too, `part` names that. After `row = m[k]`, an assignment to `m[k]`
    is then taken to replace the number, whatever `k` is.
    """
    search = _Search(place, path, dict(_origins(body, part)) if part else {})
    search.block(body, False, Jumps(False, False))
    return search.found or search.is_among(inner_reads(body))


def _origins(body: Sequence[ast.stmt], name: str) -> Iterable[tuple[ast.stmt, str]]:
    """Yield each statement that binds a name to a part of a variable, and that part's source."""
    for node in own_nodes(body):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                pairs = zip(targets, values, strict=False)
                yield from ((node, ast.unparse(x)) for to, x in pairs if ast.unparse(to) == name)
            case ast.Assign([ast.Name(bound)], value) if bound == name:
                yield node, ast.unparse(value)
            case ast.For(
                ast.Tuple([ast.Name(index), ast.Name(bound)]),
                ast.Call(ast.Name("enumerate"), [items], []),
            ) if bound == name:
                yield node, f"{ast.unparse(items)}[{index}]"
            case _:
                pass


class _Search(BackwardWalk[bool]):
    """Liveness of one number.

    Each step takes whether it is live below, and returns whether above.
    """

    def __init__(self, place: ast.AST, path: Path, origins: dict[ast.stmt, str]) -> None:
        self._place, self._path, self._origins = place, path, origins
        self._moving_on: set[ast.stmt] = set()
        """The statements such as `row = m[k]`, which read another part on each trip of a loop."""
        self.found = False

    def is_among(self, paths: Iterable[Path]) -> bool:
        return any(overlap(read, self._path) for read in paths)

    def _statement(self, node: ast.stmt, live: bool, jumps: Jumps[bool]) -> bool:
        self.found |= node is self._place and live
        return live if node in self._moving_on else super()._statement(node, live, jumps)

    def _branch(self, test: ast.expr, then: bool, otherwise: bool) -> bool:
        return self._evaluate(test, then or otherwise)

    def _simple(self, node: ast.stmt, live: bool) -> bool:
        match node:
            case ast.Return():
                return self._evaluate(node, False)
            case ast.Assign(targets, value):
                return self._evaluate(value, self._assign(targets, live, value))
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self._evaluate(value, self._assign([target], live))
            case ast.AugAssign(target, _, value):
                live = self._assign([target], live)
                self.found |= self._has_place(value) and self._holds(target)
                return self._evaluate(value, live) or self.is_among([_path_of(target)])
            case _:
                return self._evaluate(node, live)

    def _loop(self, node: ast.For | ast.While, live: bool, jumps: Jumps[bool]) -> bool:
        at_end = self.block(node.orelse, live, jumps)
        moving_on = [x for x in node.body if x in self._origins and _moves_on(node, x)]
        self._moving_on.update(moving_on)

        def trip(at_head: bool) -> bool:
            body = self.block(node.body, at_head, Jumps(live, at_head))
            if isinstance(node, ast.For):
                return self._assign([node.target], body) or at_end
            return self._evaluate(node.test, body or at_end)

        at_head = trip(True) if at_end else trip(False) and trip(True)
        at_head = at_head or self.is_among(reads(*moving_on))
        return self._evaluate(node.iter, at_head) if isinstance(node, ast.For) else at_head

    def _assign(
        self, targets: Sequence[ast.expr], live: bool, value: ast.expr | None = None
    ) -> bool:
        for target in reversed(list(leaves(targets))):
            self.found |= target is self._place and live
            live = live and not self._replaces(target, value)
            for index in reversed(split_access(target)[2]):
                live = self._evaluate(index, live)
        return live

    def _replaces(self, target: ast.expr, value: ast.expr | None) -> bool:
        path = _path_of(target)
        if self._origins and path[0] == self._path[0] and not isinstance(target, ast.Name):
            if ast.unparse(target) in self._origins.values():
                return True
        if None not in path and not any(isinstance(x, ast.Slice) for x in split_access(target)[2]):
            return path == self._path[: len(path)]
        # As in `m[k] = unit(m[k])`: wherever that is, it is the part that was passed.
        given = value.args if value is self._place and isinstance(value, ast.Call) else []
        passed = [ast.unparse(x) for x in given if self.is_among(reads(x))]
        return passed == [ast.unparse(target)]

    def _evaluate(self, node: ast.AST, live: bool) -> bool:
        if self._has_place(node):
            self.found |= live or self._rest_reads(node)
        return live or self.is_among(reads(node))

    def _has_place(self, node: ast.AST) -> bool:
        return any(x is self._place for x in ast.walk(node))

    def _rest_reads(self, node: ast.AST) -> bool:
        """Return whether the number is read by the rest of an expression that holds the place."""
        if node is self._place:
            return self.is_among(reads(*_unfinished(node)))
        children = list(ast.iter_child_nodes(node))
        at = next(n for n, child in enumerate(children) if self._has_place(child))
        later = [] if isinstance(node, ast.IfExp) and at else children[at + 1 :]
        earlier = (x.value if isinstance(x, ast.keyword) else x for x in children[:at])
        return (
            any(map(self._holds, leaves([x for x in earlier if isinstance(x, ast.expr)])))
            or self.is_among(reads(*later))
            or self._rest_reads(children[at])
        )

    def _holds(self, operand: ast.expr) -> bool:
        """Return whether an operand is a record or a vector that holds the number."""
        path = _path_of(operand)
        is_sliced = any(isinstance(x, ast.Slice) for x in split_access(operand)[2])
        return (is_sliced or len(path) < len(self._path)) and self.is_among([path])


def _moves_on(loop: ast.For | ast.While, node: ast.stmt) -> bool:
    """Return whether a statement of a loop's body takes a part at the counter of a `range`."""
    match loop, node:
        case ast.For(ast.Name(counter), ast.Call(ast.Name("range"))), ast.Assign(_, value):
            return any(isinstance(x, ast.Name) and x.id == counter for x in split_access(value)[2])
        case _:
            return False


def _path_of(node: ast.expr) -> Path:
    start, steps, _ = split_access(node)
    return start.id if isinstance(start, ast.Name) else "", *steps


def _unfinished(place: ast.AST) -> Iterable[ast.AST]:
    """Yield the parts of `place` that may still run while the translation is at it."""
    if isinstance(place, ast.JoinedStr):  # whose parts are no places of their own
        yield place
    for node in own_nodes([place]):
        if isinstance(node, ast.GeneratorExp):
            first, *others = node.generators
            started = ast.comprehension(first.target, ast.Constant(None), first.ifs, 0)
            yield ast.GeneratorExp(node.elt, [started, *others])

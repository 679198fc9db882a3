"""Finds the changes to a copy of a record or a vector that are lost.

A value from an array must be stored or returned, which `copies` follows. If something else
shares the value, the change must also be used:

    r = q[i]
    for k in range(3):
        r.n += 1        # lost: only this statement reads `r.n`
    out[i] = r.mass

It is liveness by parts, in which a read counts only if its own statement matters. It looks at the
source of one function, so a constant condition, or a caller that wants less, makes nothing lost.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from typing import Any

from pumice.frontend.syntax.analyses.backward import BackwardWalk, Jumps
from pumice.frontend.syntax.analyses.liveness import own_nodes
from pumice.frontend.syntax.analyses.paths import (
    Paths,
    inner_reads,
    leaves,
    overlap,
    reads,
    split_access,
)
from pumice.frontend.values.compound import copies, sharing
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.trace import Trace
from pumice.language.errors import CompileError, Diagnostic, Location


class ChangeLog:
    """The changes that one call of a function makes to its records and vectors.

    A change is known by its place in the source, with the calls that led there.
    """

    def __init__(self, t: Trace) -> None:
        self._t = t
        self._made: dict[ast.stmt | ast.expr, tuple[Location, str]] = {}
        """For each target of an assignment, its place and the name that it changes."""
        self._shared = Counter[ast.stmt | ast.expr]()
        """For each target, how many of its changes have been to a value that something shares."""
        self._from_arrays: dict[Location, str] = {}
        self._from_calls: dict[Location, str] = {}
        """The changes to copies from arrays that callees have returned, and have not stored."""
        self._unstored: dict[Location, str] = {}
        """The changes that no value carries now. Only a write to their places can keep them."""
        self._receivers = defaultdict[Location, set[ast.expr]](set)
        self._returned: set[Location] = set()
        self._nonlocals: set[str] = set()
        self._has_effects: dict[ast.stmt, bool] = {}

    def make(self, target: ast.stmt | ast.expr, name: str, old: Traced, new: Traced) -> Any:
        """Note a change, while at its target, and return the value that `name` then holds."""
        place, new = self._t.here, sharing.changed(self._t, old, new)
        self._made[target] = place, name
        self._shared[target] += 1
        if place in copies.changes_in(new):
            self._from_arrays[place] = name
        return new

    def note_unshared(self, target: ast.stmt | ast.expr) -> None:
        """Note that no other variable shares what one change at a target changes."""
        self._shared[target] -= 1

    def note_received(self, receiver: ast.expr, value: Traced) -> None:
        """Note where a value goes: to an assigned name, or to an expression that is dropped."""
        for change in self._from_calls.keys() & copies.changes_in(value):
            self._receivers[change].add(receiver)

    def note_nonlocal(self, name: str) -> None:
        """Note that a changed name is another function's, which may use the change."""
        self._nonlocals.add(name)

    def note_returned(self, value: Traced) -> None:
        self._returned.update(copies.changes_in(value))

    def note_statement(self, node: ast.stmt, has_effects: bool) -> None:
        """Note whether a statement has stored, printed or asserted something."""
        self._has_effects[node] = self._has_effects.get(node, False) or has_effects

    def receive_returned(self, change: Location, name: str) -> None:
        """Take over a change to `name` that a callee has returned, and has not stored."""
        self._from_calls[change] = name

    def receive_unstored(self, change: Location, name: str) -> None:
        """Take over a change to `name` that a callee has neither returned nor stored."""
        self._unstored[change] = name

    def close(self, body: Sequence[ast.stmt], caller: "ChangeLog | None") -> None:
        """Refuse a lost change, and leave to the caller those that it may yet keep."""
        if not (self._made or self._from_calls or self._unstored):
            return
        changes = self._from_calls | self._from_arrays
        unkept = {x: name for x, name in changes.items() if not copies.is_kept(self._t, x)}
        self._t.stored_changes -= changes.keys()  # Another call must store its own.
        for change in unkept.keys() & self._returned:
            name = unkept.pop(change)
            if caller:
                caller.receive_returned(change, name)
        quiet = {statement for statement, loud in self._has_effects.items() if not loud}
        used, copied = Uses(body, quiet).used, _copied_names(body) | self._nonlocals
        for target, (place, name) in self._made.items():
            if place in unkept:
                self._unstored[place] = name
            elif target not in used and name not in copied:
                if self._shared[target] or place in self._from_arrays:
                    raise _lost(place, *unused(name))
        for place, name in self._unstored.items():
            if caller:
                caller.receive_unstored(place, name)
            elif not self._t.write_backs.has_replaced(place):
                raise _lost(place, *_unstored(name))
        for change, receivers in self._receivers.items():
            if change in unkept and used.isdisjoint(receivers):
                raise _lost(change, *_dropped(unkept[change]))


def _lost(place: Location, message: str, help: str) -> CompileError:
    return CompileError([Diagnostic("lost-change", message, place, help)])


def _dropped(name: str) -> tuple[str, str]:
    return (
        f"this changes `{name}`, which is a copy from an array, and a caller drops the result",
        "store what is returned, as in `a[i] = f(a[i])`; "
        "to leave the array as it is, read with `.copy()`",
    )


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
    """Return the names that are assigned a copy, as in `r = a[i].copy()`."""
    names: set[str] = set()
    for node in own_nodes(body):
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(_, "copy"))):
                names.add(name)
            case _:
                pass
    return names


class Uses(BackwardWalk[Paths]):
    """Finds the assignments in a function whose values may be used."""

    def __init__(self, body: Sequence[ast.stmt], quiet: Container[ast.stmt]) -> None:
        """`quiet` has the statements that are known to store, print and assert nothing."""
        self.used: set[ast.expr] = set()
        """The targets of assignments whose values may be used."""
        self._quiet = quiet
        self._heads: dict[ast.stmt, Paths] = {}
        self._always = frozenset(inner_reads(body))
        self.block(body, frozenset(), Jumps(Paths(), Paths()))

    def _branch(self, test: ast.expr, then: Paths, otherwise: Paths) -> Paths:
        return then.union(otherwise, reads(test))

    def _simple(self, node: ast.stmt, live: Paths) -> Paths:
        match node:
            case ast.Return():
                return frozenset(reads(node))
            case ast.Assign(targets):
                return self._assign(node, targets, live)
            case ast.AugAssign(target) | ast.AnnAssign(target, _, ast.expr()):
                return self._assign(node, [target], live)
            case _:
                return live.union(reads(node))

    def _assign(self, node: ast.stmt, targets: Sequence[ast.expr], live: Paths) -> Paths:
        is_used, before = self._bind(targets, live)
        binds_more = any(isinstance(x, ast.NamedExpr) for x in ast.walk(node))
        if not is_used and not binds_more and node in self._quiet:
            return before
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            before |= {(node.target.id,)}
        return before.union(reads(node))

    def _bind(self, targets: Sequence[ast.expr], live: Paths) -> tuple[bool, Paths]:
        """Return whether any of the targets is used, and what stays live above them."""
        assigned = list(leaves(targets))
        for leaf in assigned:
            start, steps, _ = split_access(leaf)
            if not isinstance(start, ast.Name) or any(
                overlap(read, (start.id, *steps)) for read in live | self._always
            ):
                self.used.add(leaf)
        rebound = {leaf.id for leaf in assigned if isinstance(leaf, ast.Name)}
        return not self.used.isdisjoint(assigned), frozenset(x for x in live if x[0] not in rebound)

    def _loop(self, node: ast.For | ast.While, live: Paths, jumps: Jumps[Paths]) -> Paths:
        is_for = isinstance(node, ast.For)
        # Starting from the last answer keeps nested loops from taking exponential time.
        head = self._heads.get(node, frozenset()) | self.block(node.orelse, live, jumps)
        head = head.union(reads(node.target if is_for else node.test))
        while True:
            body = self.block(node.body, head, Jumps(live, head))
            body = self._bind([node.target], body)[1] if is_for else body
            if body <= head:
                self._heads[node] = head
                return head.union(reads(node.iter)) if is_for else head
            head |= body

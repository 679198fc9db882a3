"""Writes a function's branches, and its jumps as flags, since `scf` has no jumps.

if c:                    skipping = c
    continue      ->     if not skipping:
rest                         rest
"""

from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass, field

from pumice.frontend.syntax.frames import Frame
from pumice.frontend.values.control.branches import Branch
from pumice.frontend.values.control.scope import FLAGS, Hidden, PartlyBound, content_of
from pumice.frontend.values.layouts import NOTHING
from pumice.frontend.values.parts import pick
from pumice.frontend.values.scalars.conversions import negate
from pumice.frontend.values.scalars.value import Truth, Value


@dataclass
class Jumps:
    """The variables that are bound at each way out of a loop's body."""

    breaks: list[set[Hashable]] = field(default_factory=list)
    continues: list[set[Hashable]] = field(default_factory=list)


class Flow:
    """The control flow of one frame."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.t, self.scope = frame, frame.t, frame.scope
        self.loops: list[Jumps] = []
        """For each of the frame's loops around the place being written."""

    def break_(self) -> None:
        self.loops[-1].breaks.append(self.scope.bound())
        self.scope.set_flags(skipping=True, breaking=True)

    def continue_(self) -> None:
        self.loops[-1].continues.append(self.scope.bound())
        self.scope.set_flags(skipping=True)

    def leave(self, where: Truth = True) -> None:
        """Jump to the end of the function, on the paths where a condition holds."""
        self.scope.set_flags(where, where if self.loops else False, where)

    def branch(
        self,
        test: Truth,
        then: Callable[[], object],
        otherwise: Callable[[], object],
        live: Container[str],
    ) -> None:
        if not isinstance(test, Value):
            then() if test else otherwise()
            return
        branch = Branch(self.t, self.scope, test)
        for taken, write in ((True, then), (False, otherwise)):
            with branch.arm(taken):
                write()
        branch.merge(live)

    def unless(self, flag: Hidden, write: Callable[[], object], live: Container[str]) -> None:
        """Call `write` for the paths on which a jump's flag is not set."""
        scope, is_set = self.scope, self.scope[flag]

        def go_on() -> None:
            scope.set_flags()
            scope.take_jumped()
            write()

        def jump() -> None:
            scope.set_flags(True, *(True if scope[x] is is_set else scope[x] for x in FLAGS[1:]))

        self.branch(negate(self.t, is_set), go_on, jump, live)

    def merge_jumped(self) -> None:
        """Merge the values of the paths that have jumped with those of the other paths."""
        for name, jumped in self.scope.take_jumped().items():
            pair = self.frame.read(jumped, f"`{name}`")
            assert isinstance(pair, tuple)
            has_jumped, left = pair
            binding = self.scope[name]
            if binding is not NOTHING:
                left = pick(
                    self.t, has_jumped, left, self.frame.read(content_of(binding), f"`{name}`")
                )
            self.scope[name] = PartlyBound(left) if isinstance(binding, PartlyBound) else left

    def mark_missing_at_jumps(self, jumps: list[set[Hashable]]) -> None:
        """Mark as partly unbound the variables that a jump lacked, since merges ignore its path."""
        for bound in jumps:
            self.scope.mark_partly_bound(self.scope.bound() - bound)

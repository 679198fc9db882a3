"""Writes loop variables as arithmetic progressions, to show how they depend on the work item.

    for k in range(i, n, size)    ->    k = i + size * trip(k)

`trip(k)` is an atom of its own, which counts the trips of the loop from 0.
"""

from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import BlockArgument

from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.channels import LOOPS, channels_of

FIRST_TRIP_ATOM = 1 << 32
"""The atom that counts the trips of the loop variable with atom `k` is `FIRST_TRIP_ATOM + k`."""


class Progression(NamedTuple):
    start: Polynomial
    step: Polynomial


def progression_of(expressions: Expressions, atom: int) -> Progression | None:
    """Return the start and step of an induction variable, or `None` if the atom is not one.

    An induction variable is a loop's counter, or a variable to which every trip adds the same
    amount, known at launch.
    """
    value = expressions.values[atom] if 0 <= atom < FIRST_TRIP_ATOM else None
    loop = value.block.parent_op() if isinstance(value, BlockArgument) else None
    if not isinstance(loop, LOOPS):
        return None
    if isinstance(loop, scf.ForOp) and value is loop.body.block.args[0]:
        return Progression(expressions.of(loop.operands[0]), expressions.of(loop.operands[2]))
    channel = next(channel for channel in channels_of(loop) if value in channel.values)
    first, following = map(expressions.of, channel.sources)
    step = following - Polynomial.atom(atom)
    return Progression(first, step) if step.terms and max(step.atoms, default=-1) < 0 else None


def in_trips(expressions: Expressions, polynomial: Polynomial) -> Polynomial:
    """Rewrite a polynomial with each induction variable as `start + step * trip`."""
    for atom in sorted(polynomial.atoms, reverse=True):
        if found := progression_of(expressions, atom):
            written_out = found.start + found.step * Polynomial.atom(FIRST_TRIP_ATOM + atom)
            return in_trips(expressions, polynomial.substitute(atom, written_out))
    return polynomial


def in_variables(expressions: Expressions, polynomial: Polynomial) -> Polynomial | None:
    """Undo `in_trips`: rewrite a polynomial in loop variables, with no atoms for trips.

    Return `None` unless each trip count is multiplied by a whole number of its loop's steps.
    """
    while (trips := max(polynomial.atoms, default=0)) >= FIRST_TRIP_ATOM:
        variable = trips - FIRST_TRIP_ATOM
        found, linear = progression_of(expressions, variable), polynomial.split(trips)
        if found is None or linear is None:
            return None
        steps, left_over = linear[0].divide(in_trips(expressions, found.step))
        if left_over.terms:
            return None
        travelled = Polynomial.atom(variable) - in_trips(expressions, found.start)
        polynomial = steps * travelled + linear[1]
    return polynomial

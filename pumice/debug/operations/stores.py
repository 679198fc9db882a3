"""Assigns along a path that may lead through lists, such as `rows[i][j]` or `points[k].x`."""

from collections.abc import Sequence
from typing import Any

from pumice.debug.machine import Machine
from pumice.debug.operations import access, lists, objects, sequences
from pumice.debug.operations.operators import to_unknown
from pumice.debug.values.kinds import Record, Unknown, Vector, to_sample
from pumice.debug.values.lists import List, frozen, holds_list


def assign(m: Machine, owner: Any, steps: Sequence[Any], value: Any) -> Any:
    """Give `owner` as it is afterwards, as `access.write` does. Unknowns may pass through this."""
    if not holds_list(owner):
        return _without_lists(m, owner, tuple(steps), frozen(value))
    step, *rest = steps
    if isinstance(step, slice) and not rest:
        value = sequences.unpack(m, value)
    if rest:
        is_chosen = isinstance(owner, tuple) and isinstance(step, Unknown)
        inner = lists.any_of(m, owner) if is_chosen else access.read(m, owner, [step])
        value = assign(m, inner, rest, value)
        if not isinstance(to_sample(inner), Record | Vector):  # which alone are values
            return owner
    assert isinstance(owner, List)  # The compiler has refused to change a tuple.
    lists.set_item(m, owner, step, value)
    return owner


def _without_lists(m: Machine, owner: Any, steps: tuple[Any, ...], value: Any) -> Any:
    if objects.set_item(m, owner, steps, value):
        return owner
    if not m.is_inferring:
        return access.write(m, owner, steps, value)
    if objects.is_holder(owner):
        return access.write(m, owner, to_sample(steps), to_sample(value))
    return to_unknown(m, access.write(m, *to_sample((owner, steps, value))))

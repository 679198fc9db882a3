"""`pm.global_ids()`, and the unpacking that tells it how many ids a kernel wants."""

import ast
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from xdsl.dialects.builtin import IntAttr, i64

from pumice.dialects.collectives import NthIdOp
from pumice.dialects.types import array_type
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.conversions import constant_index
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language import names
from pumice.language.python.classes import items_of
from pumice.language.signature import INT, MAX_RANK
from pumice.language.stages import DRAWING


def refuse_in_draw(t: Trace) -> None:
    if t.stage and t.stage.kind in DRAWING:
        help = "use `graphics.vertex_id()`, `graphics.frag_coord()` and their like"
        raise t.error("wrong-stage", "a draw has no launch whose axes this could name", help)


def _ids(t: Trace, count: int) -> tuple[Value, ...]:
    if not 0 < count <= MAX_RANK:
        raise t.error("launch-form", f"a launch has 1 to {MAX_RANK} axes, not {count}")
    ops = (t.insert(NthIdOp, (), [i64], axis=IntAttr(n), rank=IntAttr(count)) for n in range(count))
    return tuple(Value(t, op.result, INT) for op in ops)


def _likely_rank(t: Trace) -> int:
    """Guess the rank of a launch that is not known yet: that of the first array's items."""
    arrays = (x for x in t.function.body.block.args if x in t.element_types)
    ranks = (len(array_type(x).shape) - t.element_types[x].ndim for x in arrays)
    return next(filter(None, ranks), 1)


def _global_ids(t: Trace, ndim: Traced = None) -> tuple[Any, ...]:
    refuse_in_draw(t)
    if ndim is not None:
        return _ids(t, constant_index(t, ndim, "the number of axes"))
    return names.Ids(*_ids(t, 3)) if t.block_shape else _ids(t, t.rank or _likely_rank(t))


def fitted(t: Trace, value: Traced, targets: Sequence[ast.expr]) -> Traced:
    """Return what to unpack into `targets`: `value`, or as many ids if it is `pm.global_ids()`.

    So `i, j = pm.global_ids()` means `pm.global_ids(2)`, which `expand-ids` checks on the launch.
    """
    if not isinstance(value, tuple) or type(value) is not (names.Ids if t.block_shape else tuple):
        return value
    items = items_of(value)
    if len(items) == len(targets) or any(isinstance(x, ast.Starred) for x in targets):
        return value
    ops = [x.ssa.owner if isinstance(x, Value) else None for x in items]
    found = [(op.axis.data, op.rank.data) for op in ops if isinstance(op, NthIdOp)]
    are_ids = items and found == [(axis, len(items)) for axis in range(len(items))]
    return _ids(t, len(targets)) if are_ids else value


HANDLERS: dict[Hashable, Callable[..., Any]] = {names.global_ids: _global_ids}

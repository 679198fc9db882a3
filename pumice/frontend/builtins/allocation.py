"""Makes the arrays of `pm.shared`, `pm.dynamic_shared` and `pm.local`."""

from collections.abc import Sequence

from pumice.dialects import kernel
from pumice.dialects.types import ArrayType
from pumice.frontend.values.compound.arrays import ArrayValue, as_dtype
from pumice.frontend.values.scalars.conversions import constant_index
from pumice.frontend.values.trace import Trace
from pumice.language import records
from pumice.language.signature import MAX_RANK


def allocate(t: Trace, kind: type[kernel.Allocation], shape: object, dtype: object) -> ArrayValue:
    extents: Sequence[int | None] = [None]
    if kind.SIZED:
        parts = shape if isinstance(shape, tuple) else (shape,)
        extents = [constant_index(t, part, "an array's extent") for part in parts]
        if len(extents) > MAX_RANK or not all(0 < (n or 0) < 2**31 for n in extents):
            message = f"a shape is up to {MAX_RANK} positive lengths, not {tuple(extents)}"
            raise t.error("shape", message)
    type = ArrayType.get(extents, as_dtype(t, dtype, records.as_element), kind.SPACE)
    return ArrayValue.whole(t, t.insert(kind, (), [type]).result)

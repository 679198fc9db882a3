"""Makes the arrays of `pm.shared`, `pm.dynamic_shared` and `pm.local`."""

from collections.abc import Sequence

from pumice.dialects import kernel
from pumice.dialects.types import ArrayType
from pumice.frontend.values.compound.arrays import ArrayValue, as_dtype
from pumice.frontend.values.scalars.conversions import constant_index
from pumice.frontend.values.trace import Trace
from pumice.language.items import as_item
from pumice.language.signature import MAX_RANK


def allocate(t: Trace, kind: type[kernel.Allocation], shape: object, dtype: object) -> ArrayValue:
    item = as_dtype(t, dtype, as_item)
    extents: Sequence[int | None] = [None]
    if kind.SIZED:
        parts = shape if isinstance(shape, tuple) else (shape,)
        extents = [constant_index(t, part, "an array's extent") for part in parts]
        if len(extents) + item.ndim > MAX_RANK or not all(0 < (n or 0) < 2**31 for n in extents):
            message = f"a shape is up to {MAX_RANK} positive lengths, not {tuple(extents)}"
            raise t.error("shape", message)
    elif item.shape:
        message = "dynamic shared memory holds numbers or records"
        raise t.error("type", message, "use `pm.shared(n, dtype)`, or a struct with a vector in it")
    type = ArrayType.get([*extents, *item.shape], item.base, kind.SPACE)
    return ArrayValue.whole(t, t.insert(kind, (), [type]).result, item)

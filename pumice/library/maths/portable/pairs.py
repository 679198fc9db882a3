"""Products with more digits than a float has, without `fma`.

A rounded product that meets a sum may fuse with it, so its error cannot be known. These are made
of halves, whose products are exact, and the same either way.
"""

from typing import Any

from pumice.language.names import bitcast
from pumice.library.maths.floats import DOUBLE, SINGLE, for_type


def halves(x: Any) -> tuple[Any, Any]:
    """Split `x` into its first 12 or 26 bits, and the rest."""
    form = for_type(x, SINGLE, DOUBLE)
    head = bitcast(bitcast(x, form.integer) & -1 << form.fraction_bits // 2 + 1, form.real)
    return head, x - head


def multiply(x: Any, y: Any) -> tuple[Any, Any]:
    """Return x y to some 34 or 77 bits: an exact part, and one under 2**-10 or 2**-24 of it."""
    (x_head, x_tail), (y_head, y_tail) = halves(x), halves(y)
    return x_head * y_head, x_tail * y + x_head * y_tail

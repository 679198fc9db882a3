"""All of C's maths functions, for a target that has none to trust, such as Vulkan.

They keep to the rules of `pumice.library.maths` where they can, and to these:

- A float32 function uses no float64, and no function uses `fma`. A device may lack either.
- In `divide`, `sqrt`, `rsqrt` and `exp`, that very operation is the device's estimate. Anywhere
  else it is the function here, so a division is dear.
- Arithmetic may flush denormals. `divide`, `sqrt`, `fma`, `fmod`, `cbrt`, `log`, `log2`, `log10`
  and float32's `rsqrt` work on bits. The others may then take or give 0 for a denormal.

The error bounds are measured, and listed, in `tests/library/test_portable_maths.py`.
"""

from collections.abc import Callable
from typing import Any

from pumice.library.maths.portable.arcs import acos, asin, atan, atan2
from pumice.library.maths.portable.division import divide, fmod
from pumice.library.maths.portable.exponentials import cosh, erfc, exp, exp2, expm1, sinh
from pumice.library.maths.portable.fused import fma
from pumice.library.maths.portable.gamma import lgamma, tgamma
from pumice.library.maths.portable.logarithms import acosh, asinh, atanh, log, log1p, log2, log10
from pumice.library.maths.portable.power import pow
from pumice.library.maths.portable.roots import cbrt, hypot, rsqrt, sqrt
from pumice.library.maths.portable.rounding import ceil, floor, roundeven, trunc
from pumice.library.maths.portable.trigonometry import cos, sin, tan
from pumice.library.maths.sigmoids import erf, tanh

PORTABLE: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(divide, fmod, fma, sqrt, rsqrt, cbrt, hypot),
        *(roundeven, floor, ceil, trunc),
        *(exp, exp2, expm1, log, log2, log10, log1p, pow),
        *(sin, cos, tan, asin, acos, atan, atan2),
        *(sinh, cosh, tanh, asinh, acosh, atanh),
        *(erf, erfc, lgamma, tgamma),
    )
}
"""`divide` and `sqrt` take only float32, and the four that round take only float64."""

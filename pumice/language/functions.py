"""The table of in-kernel functions: one record for each elementwise function of numbers.

    Function("expm1", 1, REAL, (np.expm1, math.expm1), "math.expm1",
             portable="maths.portable.exponentials.expm1", on_complex="complexes.expm1")

The front end, validation, the targets' maths libraries and the array operations all derive their
lists from it. The debug device does not: it is the oracle, so it keeps its own meanings.

A function is computed in one of three ways:

- by an `operation` of the IR. Vulkan has no maths library, so a new one needs a `portable` body.
- by a `body` in the kernel language, which the front end inlines for every target.
- by code in the front end: `scalars/instructions.py` has short sequences of instructions, as for
  integers, and `builtins/elementwise.py` has the calls that follow no common convention.

This layer knows neither the IR nor `pumice.library`, so records name their operations and bodies.
"""

import cmath
import math
import operator
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from pumice.language import names

Spelling = Callable[..., Any]

PORTABLE = "portable"
"""As a record's vectorized body: its portable one."""


class As(Enum):
    """The type that a function computes in, given the promoted type of its operands."""

    SAME = auto()
    INTEGER = auto()
    """int8, or `int` for Python's bools."""
    SMALL_FLOAT = auto()
    """The narrowest float that holds the integer."""
    DOUBLE = auto()
    REFUSED = auto()


class Rule(NamedTuple):
    """The type rule of one function, for each kind of promoted operand. The rules are NumPy 2's."""

    on_bools: As = As.SAME
    on_integers: As = As.SAME
    on_floats: As = As.SAME
    gives_bool: bool = False
    is_bitwise: bool = False
    """Python's bools stay bools only in these. Elsewhere they count as `int`."""
    wraps: bool = False
    """The result's low 64 bits need only those of the operands, so a larger constant is fine."""


class Function(NamedTuple):
    """One elementwise function. A body is named by its dotted path inside `pumice.library`."""

    name: str
    """The name of NumPy's ufunc, where there is one."""
    arity: int
    rule: Rule | None
    """`None` if no rule fits, and the front end's handlers choose the types themselves."""
    spellings: tuple[Spelling, ...]
    """What a kernel calls. The module of each decides how it takes its operands:

    NumPy                   as a ufunc, also on vectors; the result is a typed number
    `operator`, built-ins   the same, but Python's numbers stay Python's
    `math`, `pumice`        an integer becomes a Python float, and a typed float keeps its width
    `cmath`                 a real number becomes a complex one
    """
    operation: str | None = None
    """The operation of the IR that computes it on floats, or else on all that it takes.

    "libm.erfc" stands for `kernel.libm "erfc"`: a function of C's that the `math` dialect lacks.
    """
    body: str | None = None
    """A body in `derived` that the front end inlines, for the rule `REAL` or `REAL_TO_BOOL`."""
    portable: str | None = None
    """The body that replaces the operation on a target with no maths library, such as Vulkan."""
    vectorized: str | None = None
    """The body that replaces the operation on the CPU, where C's function takes one lane."""
    rough: str | None = None
    """The body that replaces the vectorized one under `fastmath`."""
    on_complex: str | None = None
    """The body that runs on complex numbers, unless the front end has a formula of its own."""

    def on_cpu(self, fastmath: bool) -> str | None:
        """Return the body that replaces the operation on the CPU, if there is one."""
        body = self.rough if fastmath and self.rough else self.vectorized
        return self.portable if body == PORTABLE else body

    @property
    def ufunc(self) -> np.ufunc | None:
        return next((x for x in self.spellings if isinstance(x, np.ufunc)), None)

    @property
    def operator(self) -> Spelling | None:
        """The function behind the Python operator that spells it, such as `operator.add`."""
        return next((x for x in self.spellings if module_of(x) == "_operator"), None)

    @property
    def libm_name(self) -> str | None:
        """The name of C's function, if the operation is a `kernel.libm`."""
        dialect, _, name = (self.operation or "").partition(".")
        return name if dialect == "libm" else None


def module_of(spelling: Spelling) -> str:
    """Return the name of the top-level module that defines a spelling."""
    return "numpy" if isinstance(spelling, np.ufunc) else spelling.__module__.partition(".")[0]


SAME = Rule()
NO_BOOLS = Rule(As.REFUSED)
BOOLS_AS_INTEGERS = Rule(As.INTEGER)
REAL = Rule(As.SMALL_FLOAT, As.SMALL_FLOAT)
REAL_TO_BOOL = Rule(As.SMALL_FLOAT, As.SMALL_FLOAT, gives_bool=True)
COMPARISON = Rule(gives_bool=True)
BITWISE = Rule(on_floats=As.REFUSED, is_bitwise=True, wraps=True)
SHIFT = Rule(As.INTEGER, on_floats=As.REFUSED)

_MATH_FMA = (vars(math)["fma"],) if hasattr(math, "fma") else ()  # from Python 3.13

# fmt: off
_RECORDS = (
    # Arithmetic
    Function("add", 2, Rule(wraps=True), (np.add, operator.add), "arith.addf"),
    Function("subtract", 2, Rule(As.REFUSED, wraps=True), (np.subtract, operator.sub),
             "arith.subf"),
    Function("multiply", 2, Rule(wraps=True), (np.multiply, operator.mul), "arith.mulf"),
    Function("divide", 2, Rule(As.DOUBLE, As.DOUBLE), (np.divide, operator.truediv), "arith.divf",
             portable="maths.portable.division.divide"),
    Function("negative", 1, NO_BOOLS, (np.negative, operator.neg), "arith.negf"),
    Function("positive", 1, NO_BOOLS, (np.positive, operator.pos)),
    Function("square", 1, BOOLS_AS_INTEGERS, (np.square,)),
    Function("reciprocal", 1, BOOLS_AS_INTEGERS, (np.reciprocal,)),
    Function("fma", 3, REAL, (names.fma, *_MATH_FMA), "math.fma",
             portable="maths.portable.fused.fma"),

    # Quotients and remainders
    Function("floor_divide", 2, BOOLS_AS_INTEGERS, (np.floor_divide, operator.floordiv)),
    Function("remainder", 2, BOOLS_AS_INTEGERS, (np.remainder, operator.mod)),
    Function("divmod", 2, None, (np.divmod, divmod)),
    Function("fmod", 2, BOOLS_AS_INTEGERS, (np.fmod, math.fmod), "libm.fmod",
             portable="maths.portable.division.fmod"),
    Function("ieee_remainder", 2, REAL, (math.remainder,), body="derived.remainder"),

    # Signs
    Function("absolute", 1, SAME, (np.absolute, operator.abs, abs), "math.absf"),
    Function("fabs", 1, REAL, (np.fabs, math.fabs), "math.absf"),
    Function("sign", 1, NO_BOOLS, (np.sign,), on_complex="complexes.sign"),
    Function("copysign", 2, REAL, (np.copysign, math.copysign), "math.copysign"),
    Function("heaviside", 2, REAL, (np.heaviside,), body="derived.heaviside"),

    # Comparisons and choices
    Function("equal", 2, COMPARISON, (np.equal, operator.eq)),
    Function("not_equal", 2, COMPARISON, (np.not_equal, operator.ne)),
    Function("less", 2, COMPARISON, (np.less, operator.lt)),
    Function("less_equal", 2, COMPARISON, (np.less_equal, operator.le)),
    Function("greater", 2, COMPARISON, (np.greater, operator.gt)),
    Function("greater_equal", 2, COMPARISON, (np.greater_equal, operator.ge)),
    Function("isclose", 2, None, (math.isclose, cmath.isclose)),
    Function("minimum", 2, SAME, (np.minimum,)),
    Function("maximum", 2, SAME, (np.maximum,)),
    Function("fmin", 2, SAME, (np.fmin,), "arith.minnumf"),
    Function("fmax", 2, SAME, (np.fmax,), "arith.maxnumf"),
    Function("clip", 3, None, (np.clip,)),
    Function("where", 3, None, (np.where,)),

    # Logic and bits
    Function("logical_and", 2, None, (np.logical_and,)),
    Function("logical_or", 2, None, (np.logical_or,)),
    Function("logical_xor", 2, None, (np.logical_xor,)),
    Function("logical_not", 1, None, (np.logical_not,)),
    Function("bitwise_and", 2, BITWISE, (np.bitwise_and, operator.and_)),
    Function("bitwise_or", 2, BITWISE, (np.bitwise_or, operator.or_)),
    Function("bitwise_xor", 2, BITWISE, (np.bitwise_xor, operator.xor)),
    Function("invert", 1, Rule(on_floats=As.REFUSED), (np.invert, operator.invert)),
    Function("left_shift", 2, SHIFT, (np.left_shift, operator.lshift)),
    Function("right_shift", 2, SHIFT, (np.right_shift, operator.rshift)),
    Function("popcount", 1, None, (names.popcount,), "math.ctpop"),
    Function("bitwise_count", 1, None, (np.bitwise_count,)),
    Function("bitcast", 2, None, (names.bitcast,)),

    # Whole numbers
    Function("gcd", 2, None, (np.gcd, math.gcd)),
    Function("lcm", 2, None, (np.lcm, math.lcm)),
    Function("isqrt", 1, None, (math.isqrt,)),
    Function("floor", 1, SAME, (np.floor, math.floor), "math.floor",
             portable="maths.portable.rounding.floor"),
    Function("ceil", 1, SAME, (np.ceil, math.ceil), "math.ceil",
             portable="maths.portable.rounding.ceil"),
    Function("trunc", 1, SAME, (np.trunc, math.trunc), "math.trunc",
             portable="maths.portable.rounding.trunc"),
    Function("rint", 1, REAL, (np.rint, round), "math.roundeven",
             portable="maths.portable.rounding.roundeven", on_complex="complexes.rint"),
    Function("round", 2, None, (np.round, np.around)),

    # The representation of floats
    Function("isnan", 1, REAL_TO_BOOL, (np.isnan, math.isnan, cmath.isnan)),
    Function("isinf", 1, REAL_TO_BOOL, (np.isinf, math.isinf, cmath.isinf)),
    Function("isfinite", 1, REAL_TO_BOOL, (np.isfinite, math.isfinite, cmath.isfinite)),
    Function("signbit", 1, REAL_TO_BOOL, (np.signbit,)),
    Function("nextafter", 2, REAL, (np.nextafter, math.nextafter), body="derived.nextafter"),
    Function("ulp", 1, REAL, (math.ulp,), body="derived.ulp"),
    Function("modf", 1, REAL, (np.modf, math.modf), body="derived.modf"),
    Function("frexp", 1, REAL, (np.frexp, math.frexp), body="derived.frexp"),
    Function("ldexp", 2, None, (np.ldexp, math.ldexp)),

    # Powers and roots
    Function("power", 2, BOOLS_AS_INTEGERS, (np.power, operator.pow, pow, math.pow), "math.powf",
             portable="maths.portable.power.pow", vectorized="maths.power.pow"),
    Function("float_power", 2, None, (np.float_power,)),
    Function("sqrt", 1, REAL, (np.sqrt, math.sqrt, cmath.sqrt), "math.sqrt",
             portable="maths.portable.roots.sqrt", on_complex="complexes.sqrt"),
    Function("rsqrt", 1, REAL, (names.rsqrt,), "math.rsqrt",
             portable="maths.portable.roots.rsqrt", vectorized="maths.roots.rsqrt",
             rough="maths.roots.rough_rsqrt"),
    Function("cbrt", 1, REAL, (np.cbrt, math.cbrt), "math.cbrt",
             portable="maths.portable.roots.cbrt", vectorized=PORTABLE),
    Function("hypot", 2, REAL, (np.hypot, math.hypot), "libm.hypot",
             portable="maths.portable.roots.hypot", vectorized=PORTABLE),

    # Exponentials and logarithms
    Function("exp", 1, REAL, (np.exp, math.exp, cmath.exp), "math.exp",
             portable="maths.portable.exponentials.exp", vectorized="maths.exponential.exp",
             on_complex="complexes.exp"),
    Function("exp2", 1, REAL, (np.exp2, math.exp2), "math.exp2",
             portable="maths.portable.exponentials.exp2", vectorized=PORTABLE,
             on_complex="complexes.exp2"),
    Function("expm1", 1, REAL, (np.expm1, math.expm1), "math.expm1",
             portable="maths.portable.exponentials.expm1", vectorized=PORTABLE,
             on_complex="complexes.expm1"),
    Function("log", 1, REAL, (np.log, math.log, cmath.log), "math.log",
             portable="maths.portable.logarithms.log", vectorized="maths.logarithm.log",
             on_complex="complexes.log"),
    Function("log2", 1, REAL, (np.log2, math.log2), "math.log2",
             portable="maths.portable.logarithms.log2", vectorized=PORTABLE,
             on_complex="complexes.log2"),
    Function("log10", 1, REAL, (np.log10, math.log10, cmath.log10), "math.log10",
             portable="maths.portable.logarithms.log10", vectorized=PORTABLE,
             on_complex="complexes.log10"),
    Function("log1p", 1, REAL, (np.log1p, math.log1p), "math.log1p",
             portable="maths.portable.logarithms.log1p", vectorized=PORTABLE,
             on_complex="complexes.log1p"),
    Function("logaddexp", 2, REAL, (np.logaddexp,), body="derived.logaddexp"),
    Function("logaddexp2", 2, REAL, (np.logaddexp2,), body="derived.logaddexp2"),

    # Trigonometry
    Function("degrees", 1, REAL, (np.degrees, np.rad2deg, math.degrees)),
    Function("radians", 1, REAL, (np.radians, np.deg2rad, math.radians)),
    Function("sin", 1, REAL, (np.sin, math.sin, cmath.sin), "math.sin",
             portable="maths.portable.trigonometry.sin", vectorized="maths.trigonometry.sin",
             on_complex="complexes.sin"),
    Function("cos", 1, REAL, (np.cos, math.cos, cmath.cos), "math.cos",
             portable="maths.portable.trigonometry.cos", vectorized="maths.trigonometry.cos",
             on_complex="complexes.cos"),
    Function("tan", 1, REAL, (np.tan, math.tan, cmath.tan), "math.tan",
             portable="maths.portable.trigonometry.tan", vectorized=PORTABLE,
             on_complex="complexes.tan"),
    Function("arcsin", 1, REAL, (np.arcsin, math.asin, cmath.asin), "math.asin",
             portable="maths.portable.arcs.asin", vectorized=PORTABLE,
             on_complex="complexes.asin"),
    Function("arccos", 1, REAL, (np.arccos, math.acos, cmath.acos), "math.acos",
             portable="maths.portable.arcs.acos", vectorized=PORTABLE,
             on_complex="complexes.acos"),
    Function("arctan", 1, REAL, (np.arctan, math.atan, cmath.atan), "math.atan",
             portable="maths.portable.arcs.atan", vectorized=PORTABLE,
             on_complex="complexes.atan"),
    Function("arctan2", 2, REAL, (np.arctan2, math.atan2), "math.atan2",
             portable="maths.portable.arcs.atan2", vectorized=PORTABLE),

    # Hyperbolic functions
    Function("sinh", 1, REAL, (np.sinh, math.sinh, cmath.sinh), "math.sinh",
             portable="maths.portable.exponentials.sinh", vectorized=PORTABLE,
             on_complex="complexes.sinh"),
    Function("cosh", 1, REAL, (np.cosh, math.cosh, cmath.cosh), "math.cosh",
             portable="maths.portable.exponentials.cosh", vectorized=PORTABLE,
             on_complex="complexes.cosh"),
    Function("tanh", 1, REAL, (np.tanh, math.tanh, cmath.tanh), "math.tanh",
             portable="maths.sigmoids.tanh", vectorized=PORTABLE,
             on_complex="complexes.tanh"),
    Function("arcsinh", 1, REAL, (np.arcsinh, math.asinh, cmath.asinh), "math.asinh",
             portable="maths.portable.logarithms.asinh", vectorized=PORTABLE,
             on_complex="complexes.asinh"),
    Function("arccosh", 1, REAL, (np.arccosh, math.acosh, cmath.acosh), "math.acosh",
             portable="maths.portable.logarithms.acosh", vectorized=PORTABLE,
             on_complex="complexes.acosh"),
    Function("arctanh", 1, REAL, (np.arctanh, math.atanh, cmath.atanh), "math.atanh",
             portable="maths.portable.logarithms.atanh", vectorized=PORTABLE,
             on_complex="complexes.atanh"),

    # Special functions
    Function("erf", 1, REAL, (math.erf,), "math.erf",
             portable="maths.sigmoids.erf", vectorized="maths.sigmoids.erf"),
    Function("erfc", 1, REAL, (math.erfc,), "libm.erfc",
             portable="maths.portable.exponentials.erfc"),
    Function("gamma", 1, REAL, (math.gamma,), "libm.tgamma",
             portable="maths.portable.gamma.tgamma"),
    Function("lgamma", 1, REAL, (math.lgamma,), "libm.lgamma",
             portable="maths.portable.gamma.lgamma"),

    # Complex numbers
    Function("real", 1, None, (np.real,)),
    Function("imag", 1, None, (np.imag,)),
    Function("conjugate", 1, None, (np.conjugate,)),
    Function("angle", 1, None, (np.angle, cmath.phase)),
    Function("polar", 1, None, (cmath.polar,)),
    Function("rect", 2, None, (cmath.rect,)),
)
# fmt: on

FUNCTIONS = {function.name: function for function in _RECORDS}

"""Arithmetic on run-time numbers. NumPy chooses the types, and its ufuncs compute the results.

A type here is a class: `bool`, `int`, `float` or `complex` for the weak ones, or else NumPy's.
"""

import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np

from pumice.debug.values.kinds import NegativeConstant, Refusal
from pumice.language import dtypes
from pumice.language.dtypes import COMPLEX, KINDS, DType

WEAK: dict[type, type] = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}
"""Python's types from the narrowest up, and what holds each at run time."""

COMPARISONS: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_BITWISE = {
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
}
_WRAPPING: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    **_BITWISE,
}
"""The low 64 bits of their results need only those of their operands, however large."""

OPERATORS: dict[np.ufunc, Callable[..., Any]] = {
    **COMPARISONS,
    **_WRAPPING,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.invert: operator.invert,
    np.absolute: operator.abs,
}
"""The ufunc behind each of Python's operators."""

_ONLY_ON_FLOATS = (np.arctan2, np.hypot, np.copysign, np.nextafter, np.heaviside)
_ONLY_ON_FLOATS += np.logaddexp, np.logaddexp2
_KEEP_INTEGERS = (np.floor, np.ceil, np.trunc)
"""As they do from NumPy 2.1 on."""

# Two of NumPy's classes can share a dtype, as `longlong` and `int64` do.
_CLASSES: dict[DType, type] = {dtype: dtype.type for dtype in (*KINDS, *COMPLEX)}
_KINDS: dict[type, str] = {
    **{dtype.type: kind for dtype, kind in KINDS.items()},
    **{dtype.type: "complex" for dtype in COMPLEX},
    **{bool: "bool", int: "signed", float: "float", complex: "complex"},
}
_SUBCLASSES = {weak: type("Subclass", (weak,), {}) for weak in (int, float, complex)}
"""Each stands for any subclass, where only the launch knows which number of one this is."""
_SUMMED_IN = {"bool": np.int32, "signed": np.int32, "unsigned": np.uint32, "float": np.float32}
_RANGES = {dtype.type: dtypes.integer_range(dtype) for dtype in KINDS if dtypes.is_integer(dtype)}


def is_number(x: object) -> bool:
    if isinstance(x, np.generic):
        return x.dtype in _CLASSES
    return isinstance(x, int | float | complex)


def class_of(x: Any) -> type:
    if type(x) in _KINDS:
        return type(x)
    if not is_number(x):
        raise Refusal("type", f"a number is needed here, not a `{type(x).__name__}`")
    if isinstance(x, np.generic):
        return _CLASSES[x.dtype]
    return next(weak for weak in WEAK if isinstance(x, weak))


def is_of_subclass(x: Any) -> bool:
    """Return whether `x` is of a subclass of Python's numbers, such as an `IntEnum`.

    Such a number is weak among Python's numbers, and typed among NumPy's.
    """
    return (
        type(x) not in _KINDS and type(x) is not NegativeConstant and dtypes.is_subclass_number(x)
    )


def as_subclass(x: Any) -> Any:
    """Convert a Python number to an instance of a subclass. A typed number stays as it is."""
    return _SUBCLASSES[type(x)](x) if type(x) in _SUBCLASSES else x


def kind_of(type: type) -> str:
    """Classify a type as `bool`, `signed`, `unsigned`, `float` or `complex`."""
    return _KINDS[type]


def is_inexact(type: type) -> bool:
    return _KINDS[type] in ("float", "complex")


def dtype_of(type: type) -> DType:
    return np.dtype(WEAK.get(type, type))


def summed(type: type) -> type:
    """Return the type in which numbers of this type are added up."""
    return _SUMMED_IN[kind_of(type)] if dtype_of(type).itemsize < 4 else type


def range_of(type: type) -> range:
    """Return the values that an integer or a bool of this type can have at run time."""
    return _RANGES.get(WEAK.get(type, type), range(2))


def as_index(x: Any, role: str = "an index") -> int:
    if type(x) is int or type(x) is NegativeConstant:
        return x
    if type(x) is bool and role != "an index":  # as an array's index, NumPy takes it for a mask
        return int(x)
    if kind_of(class_of(x)) not in ("signed", "unsigned"):
        raise Refusal("type", f"{role} must be an integer, not a {class_of(x).__name__}")
    return int(x) if role == "an index" else wrap(int(x))


def wrap(x: int) -> int:
    return (x + 2**63) % 2**64 - 2**63


@cache
def _promote(a: type, b: type, float_type: type | None) -> type:
    if a in WEAK and b in WEAK:
        return max(a, b, key=list(WEAK).index)
    if a in WEAK or b in WEAK:
        weak, typed = (a, b) if a in WEAK else (b, a)
        if kind_of(typed) == "float":  # NumPy does not know that ml_dtypes' types are floats
            return _promote(typed, np.complex64, None) if weak is complex else typed
        return _CLASSES[np.result_type(typed, weak())]
    if float_type and is_inexact(a) != is_inexact(b):
        a, b = (x if is_inexact(x) or dtype_of(x).itemsize == 1 else float_type for x in (a, b))
    if a is not b and all(kind_of(x) == "float" and dtype_of(x).itemsize < 4 for x in (a, b)):
        return np.float32  # the versions of ml_dtypes disagree on bfloat16 with float8
    common = _CLASSES[np.add.resolve_dtypes((np.dtype(a), np.dtype(b), None))[-1]]
    if is_inexact(common) and not is_inexact(a) and not is_inexact(b):
        message = f"no integer type holds both {a.__name__} and {b.__name__}"
        raise Refusal("mixed-signs", message, "cast one side, with `pm.uint64(x)` or `pm.int64(x)`")
    return common


@cache
def _operand_type(ufunc: np.ufunc, common: type, float_type: type | None) -> type:
    """Return the operand type of the loop that NumPy picks for operands of the type `common`."""
    if common is bool and ufunc not in _BITWISE:
        common = int
    if ufunc in (np.gcd, np.lcm) and common is np.bool_:  # for which NumPy has no loop
        return np.int8
    if ufunc in _KEEP_INTEGERS and not is_inexact(common):
        return common
    if ufunc is np.float_power and kind_of(common) != "complex":
        return float_type or np.float64
    try:
        loop = ufunc.resolve_dtypes((*[dtype_of(common)] * ufunc.nin, *[None] * ufunc.nout))
    except TypeError:
        raise Refusal("type", f"`{ufunc.__name__}` does not take {common.__name__}") from None
    taken = _CLASSES[loop[0]]
    if is_inexact(common):
        return common
    if is_inexact(taken):
        return float_type or (float if common in WEAK else taken)
    return common if common in WEAK else taken


class Numbers:
    """The arithmetic of one kernel, which has its `float=` option and a way to fault."""

    def __init__(self, float_type: DType | None, fault: Callable[[str, str], None]) -> None:
        self._float_type, self._fault = None if float_type is None else float_type.type, fault
        self._replaced: dict[type, type] = {}
        if self._float_type:
            complex_type = _promote(self._float_type, complex, None)
            self._replaced = {float: self._float_type, complex: complex_type}

    def resolve(self, type: type) -> type:
        """Apply the `float=` option."""
        return self._replaced.get(type, type)

    def type_of(self, x: Any) -> type:
        return self.resolve(class_of(x))

    def promote(self, *types: type) -> type:
        return reduce(lambda a, b: _promote(a, b, self._float_type), types)

    def common_type(self, *numbers: Any) -> type:
        return self.promote(*map(self.type_of, self._as_operands(numbers)))

    def _as_operands(self, numbers: tuple[Any, ...], as_ufunc: bool = False) -> tuple[Any, ...]:
        """Make instances of subclasses typed, if they meet NumPy's numbers or functions."""
        if not any(map(is_of_subclass, numbers)):
            return numbers
        if not as_ufunc and all(self.type_of(x) in WEAK for x in numbers):
            return numbers
        return tuple(
            dtypes.as_numpy_operand(x) if is_of_subclass(x) and self.type_of(x) in WEAK else x
            for x in numbers
        )

    def one_of(self, x: Any, *numbers: Any) -> Any:
        """Convert `x` to the type of a variable that may hold any of these numbers."""
        common = self.common_type(*numbers)
        x = self.adopt(x, common)
        return (
            as_subclass(x)
            if any(is_of_subclass(n) and class_of(n) is common for n in numbers)
            else x
        )

    def cast(self, x: Any, type: type) -> Any:
        """Convert as a store does. It never faults."""
        source = class_of(x)
        if source in self._replaced:
            x, source = _cast(x, source, self._replaced[source]), self._replaced[source]
        return _cast(x, source, type)

    def adopt(self, x: Any, type: type) -> Any:
        """Convert `x` to a type that it is promoted to, and fault where NumPy would raise."""
        if isinstance(x, int):
            if type is int:
                return int(x)
            if type in _RANGES and int(x) not in _RANGES[type]:
                message = f"Python integer {int(x)} is out of range for {type.__name__}"
                self._fault("integer-range", message)
        return self.cast(x, type)

    def operate(self, ufunc: np.ufunc, *operands: Any, as_ufunc: bool = False) -> Any:
        """Apply an operator, under which Python's numbers stay weak, or the ufunc itself."""
        if ufunc in _WRAPPING and not as_ufunc:
            a, b = operands
            if {class_of(a), class_of(b)} in ({int}, {int, bool}):
                return wrap(_WRAPPING[ufunc](a, b))
        operands = self._as_operands(operands, as_ufunc)
        types = [self.type_of(x) for x in operands]
        is_weak = not as_ufunc and all(type in WEAK for type in types)
        if ufunc in COMPARISONS and not any(map(is_inexact, types)):
            holds = COMPARISONS[ufunc](*map(int, operands))
            return holds if is_weak else np.bool_(holds)
        common = self._operands_type(ufunc, types)
        if ufunc is np.power and is_weak and type(operands[1]) is NegativeConstant:
            common = self.promote(common, self.resolve(float))
        taken = _operand_type(
            ufunc, common if is_weak else WEAK.get(common, common), self._float_type
        )
        held = WEAK.get(taken, taken)
        adopted = [self.adopt(x, held) for x in operands]
        if ufunc is np.power and kind_of(held) == "signed" and adopted[1] < 0:
            self._fault("power", f"an integer cannot be raised to the negative power {adopted[1]}")
            adopted = [held(0), held(1)]
        if ufunc in _KEEP_INTEGERS and not is_inexact(held):
            result = adopted[0]
        elif ufunc is np.reciprocal and not is_inexact(held) and adopted[0] == 0:
            result = held(0)  # as `1 // 0` is, where NumPy's depends on the processor
        else:  # the ufunc, unlike the operator, takes `-inf ** 0.5` for a square root
            result = operator.pow(*adopted) if ufunc is np.power else ufunc(*adopted)
        if kind_of(held) == "float" == kind_of(class_of(result)):
            result = _cast(result, class_of(result), held)  # ml_dtypes lacks some loops
        if is_weak and (taken in WEAK or isinstance(result, np.bool_)):
            return result.item()
        return result

    def _operands_type(self, ufunc: np.ufunc, types: list[type]) -> type:
        if ufunc in _ONLY_ON_FLOATS and not any(x in WEAK or is_inexact(x) for x in types):
            # NumPy takes each integer to a float by itself, so their signs never have to meet.
            return max(types, key=lambda type: dtype_of(type).itemsize)
        if ufunc is np.float_power:  # which takes each operand to a float by itself
            return self.promote(*(x if is_inexact(x) else np.float64 for x in types))
        return self.promote(*types)

    def extreme(self, beats: np.ufunc, numbers: tuple[Any, ...]) -> Any:
        """Python's `min` or `max`, in the promoted type. The first wins a tie or a NaN."""
        common = self.common_type(*numbers)
        ranked = [self.adopt(x, common) for x in numbers] if is_inexact(common) else numbers
        best = reduce(lambda best, x: x if self.operate(beats, x, best) else best, ranked)
        return self.one_of(best, *numbers)


def _converts_plainly(x: int | float, held: type) -> bool:
    """Return whether NumPy's constructor, which is much faster, gives the same result as a cast."""
    if held in _RANGES:
        return isinstance(x, int) and int(x) in _RANGES[held]
    return type(x) is float or (abs(x) < 2**53 and held in (np.float32, np.float64))


def _cast(x: Any, source: type, target: type) -> Any:
    if type(x) is target:
        return x
    held = WEAK.get(target, target)
    if kind_of(held) == "complex":
        part = COMPLEX[np.dtype(held)]
        real, imag = (x.real, x.imag) if kind_of(source) == "complex" else (x, 0)
        result = held(complex(dtypes.cast(real, part), dtypes.cast(imag, part)))
    elif held is np.bool_:
        result = np.bool_(bool(x))
    elif kind_of(source) == "complex":
        message = f"a complex number cannot become {target.__name__}"
        raise Refusal("type", message, "take `.real`, `.imag` or `abs(...)`")
    elif source in WEAK and _converts_plainly(x, held):
        result = held(x)
    else:
        result = dtypes.cast(source(x) if source in WEAK else x, np.dtype(held))
    return result.item() if target in WEAK else result

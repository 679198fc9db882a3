"""Random expressions that compile, and whose value the language defines to the bit.

So there is no inexact function here, no product that could fuse with a sum, and nothing that
shows the bits of a computed NaN.
"""

from typing import NamedTuple

import numpy as np
from cases import edge_values
from scopes import TYPED, Array, Function, Kernel, Scope

from pumice.frontend.values.scalars import rules
from pumice.language import dtypes
from pumice.language.signature import BOOLEAN, FLOAT, INT, Scalar

RISK = 0.015
"""How often a guard against a fault is left out."""

# Each is the name of a rule, and the operator that spells it.
ARITHMETIC = [("add", "+"), ("subtract", "-"), ("multiply", "*")] * 2 + [
    *[("divide", "/"), ("floor_divide", "//"), ("remainder", "%")],
    *[(name, None) for name in ("minimum", "maximum", "fmin", "fmax", "fmod")],
]
BITWISE = [("bitwise_and", "&"), ("bitwise_or", "|"), ("bitwise_xor", "^")]
COUNTED = [("left_shift", "<<"), ("right_shift", ">>")] * 2 + [("power", "**")]
UNARY = [("negative", "-"), ("negative", "-"), ("positive", "+"), ("invert", "~")] + [
    (name, None)
    for name in ("absolute", "sign", "square", "floor", "ceil", "trunc", "rint", "sqrt", "fabs")
]
RELATIONS = ["<", "<=", ">", ">=", "==", "!="]


class Number(NamedTuple):
    text: str
    type: Scalar
    is_literal: bool = False

    def __str__(self):
        return self.text

    @property
    def is_float(self):
        return dtypes.is_float(self.type.dtype)


def spell(type: Scalar) -> str:
    """The function that casts to a type."""
    return {INT: "int", FLOAT: "float", BOOLEAN: "bool"}.get(type) or f"pm.{type.dtype.name}"


def cast(x: Number, type: Scalar) -> Number:
    return x if x.type == type else Number(f"{spell(type)}({x})", type)


class Expressions:
    def __init__(self, kernel: Kernel, scope: Scope):
        self.kernel, self.scope, self.chance = kernel, scope, kernel.chance

    def maybe(self, probability: float) -> bool:
        return self.chance.random() < probability

    def risks(self, probability: float = RISK) -> bool:
        """Whether to leave out a guard against a fault."""
        return not self.scope.is_plain and self.maybe(probability)

    def any_type(self) -> Scalar:
        return INT if self.scope.is_plain else self.kernel.any_type()

    def pick(self, *choices):
        return self.chance.choice(choices)

    def number(self, depth: int = 2) -> Number:
        """A run-time number of any type."""
        if depth <= 0:
            return self._leaf()
        if self.scope.is_plain:
            return self._plain(depth - 1)
        weights = {
            self._arithmetic: 10,
            self._bitwise: 2,
            self._counted: 2,
            self._unary: 3,
            self._cast: 3,
            self._choice: 3,
            self._builtin: 2,
            self._bits: 1,
            self.condition: 1,
            self._call: 2 * bool(self.scope.functions),
            self.load: 2 * self.scope.in_kernel,
        }
        return self.chance.choices(list(weights), list(weights.values()))[0](depth - 1)

    def integer(self, depth: int) -> Number:
        x = self.number(depth)
        integers = [type for type in self.kernel.types if dtypes.is_integer(type.dtype)]
        return x if dtypes.is_integer(x.type.dtype) else cast(x, self.pick(INT, *integers))

    def real(self, depth: int) -> Number:
        x = self.number(depth)
        floats = [type for type in TYPED if dtypes.is_float(type.dtype)]
        return x if x.is_float else cast(x, self.pick(*floats))

    def literal(self, type: Scalar) -> Number:
        """A Python number that the type can hold."""
        is_float = dtypes.is_float(type.dtype)
        if (self.maybe(0.3) and not self.scope.is_plain) or type.dtype == dtypes.BOOL:
            value = self.pick(*edge_values(type.dtype))
        else:
            value = self.pick(0, 1, 1, 2, 2, 3, 4, 7, 8, 100, *(0.5, 2.0, 0.1) * is_float)
            value *= -1 if dtypes.KINDS[type.dtype] != "unsigned" and self.maybe(0.25) else 1
        text = f"({value})" if str(value).startswith("-") else str(value)
        return Number(text, self.kernel.python_type(Scalar.of(value)), is_literal=True)

    def fitted(self, x: Number, other: Scalar, risk: float = RISK) -> Number:
        """`x`, changed if need be so that it can meet another type."""
        if self.kernel.promote(x.type, other) is None:
            return cast(x, other)
        may_not_fit = dtypes.is_integer(other.dtype) and other.dtype != dtypes.INT64
        if x.type == INT and may_not_fit and not x.is_literal and not self.maybe(risk):
            return Number(f"({x} {self.pick('& 127', '% 100')})", INT)
        return x

    def pair(self, a: Number, make, depth: int, risk: float = RISK) -> list[Number]:
        """`a` and a number that can meet it, in either order."""
        if self.maybe(0.35):
            b = self.literal(a.type)
            b = cast(b, Scalar(a.type.dtype)) if self.maybe(0.15) else b
        else:
            b = self.fitted(make(self.chance.randint(0, depth)), a.type, risk)
        a = self.fitted(a, b.type, risk)
        return [a, b] if self.maybe(0.7) else [b, a]

    def condition(self, depth: int = 1) -> Number:
        if depth > 0 and self.maybe(0.3):
            a, b = self.condition(depth - 1), self.condition(depth - 1)
            if self.maybe(0.2):
                return Number(f"(not {a})", BOOLEAN)
            return Number(f"({a} {self.pick('and', 'or')} {b})", self._common(a, b))
        a, relation = self.number(depth), self.pick(*RELATIONS)
        if a.is_float and self.maybe(0.15):
            test, module = self.pick("isnan", "isinf", "isfinite"), self.pick("math", "np")
            return Number(f"{module}.{test}({a})", Scalar(dtypes.BOOL, weak=module == "math"))
        # Any two types compare, so these need not be fitted.
        b = self.literal(a.type) if self.maybe(0.5) else self.number(0)
        if not b.is_literal and self.maybe(0.2):
            relation = f"{relation} {b} {self.pick(*RELATIONS)}"
            return Number(f"bool({a} {relation} {self.number(0)})", BOOLEAN)
        return Number(f"({a} {relation} {b})", Scalar(dtypes.BOOL, a.type.weak and b.type.weak))

    def apply(self, name: str, symbol: str | None, *operands: Number) -> Number:
        """An operator or its ufunc, on operands that can meet."""
        is_ufunc = symbol is None or self.maybe(0.1)
        weak = not is_ufunc and all(x.type.weak for x in operands)
        common = Scalar(self._common(*operands).dtype, weak)
        type = rules.computes_in(rules.RULES[name], common, self.kernel.float_type)
        if type is None:
            return self.apply(name, symbol, *(cast(x, Scalar(dtypes.INT32)) for x in operands))
        if is_ufunc:
            result = Number(f"np.{name}({', '.join(map(str, operands))})", type)
        elif len(operands) == 1:
            # Python is withdrawing `~` from its bools.
            result = Number(f"({symbol}{cast(operands[0], type) if weak else operands[0]})", type)
        else:
            result = Number(f"({operands[0]} {symbol} {operands[1]})", type)
        if result.is_float and name in ("multiply", "square"):
            # `lowest` is minus infinity, which no compiler can know: so this product stays apart.
            lowest = Number("lowest", self.kernel.python_type(FLOAT))
            return Number(f"max({result}, {lowest})", self._common(result, lowest))
        if result.is_float and name in ("minimum", "maximum", "fmin", "fmax"):
            return Number(f"({result} + 0)", type)  # NumPy may give either of two zeros
        return result

    def call(self, function: Function, depth: int) -> str:
        arguments = (str(cast(self.number(depth), type)) for type in function.parameters)
        return f"{function.name}({', '.join(arguments)}, lowest=lowest)"

    def load(self, depth: int, array: Array | None = None) -> Number:
        if array is None:
            arrays = self.kernel.arrays + self.scope.arrays
            array = self.pick(*arrays) if arrays and self.maybe(0.8) else self.kernel.input()
        key, guard = self.element(array, depth)
        if guard:
            other = self.literal(array.type)
            return Number(
                f"({array.name}[{key}] if {guard} else {other})",
                self.kernel.promote(array.type, other.type),
            )
        return Number(f"{array.name}[{key}]", array.type)

    def element(self, array: Array, depth: int) -> tuple[str, str]:
        """The indices of an element, and the condition, if any, under which it exists."""
        indices, guards = [], []
        for axis, own in enumerate(array.own):
            extent = f"{array.name}.shape[{axis}]"
            if own and (array.is_written or self.maybe(0.6)):
                indices.append(own)
            elif self.maybe(0.35):
                indices.append(index := self._affine())
                guard = self.pick("0 <= {0} < {1}", "{0} >= 0 and {1} - 1 >= {0}", "-1 < {0} < {1}")
                if self.maybe(4 * RISK):
                    guard = self.pick("0 <= {0} <= {1}", "{0} < {1}", "{0} >= -1 and {0} < {1}")
                guards.append(guard.format(index, extent))
            else:
                index = self._affine() if self.maybe(0.5) else f"int({self.number(depth)})"
                forms = [f"{index} % {extent}", f"min(max({index}, 0), {extent} - 1)"]
                forms += [self.pick("0", "-1"), f"pm.{self.pick('uint8', 'uint64')}({forms[0]})"]
                indices.append(index if self.maybe(RISK) else self.pick(*forms))
        return ", ".join(indices), " and ".join(guards)

    def own(self, array: str) -> str:
        return f"{array}[{', '.join(self.kernel.ids)}]"

    def variable(self, form, value: str, update: str = "") -> tuple[list[str], str]:
        """Give a value to a variable: often an old one, which so passes through control flow."""
        names = [name for name, other in self.scope.aggregates.items() if other == form]
        if names and self.maybe(0.7):
            name = self.pick(*names)
            return [f"{name} {update if update and self.maybe(0.5) else f'= {value}'}"], name
        self.scope.aggregates[name := self.kernel.name("g")] = form
        return [f"{name} = {value}"], name

    def held(self, form) -> str | None:
        names = [name for name, other in self.scope.aggregates.items() if other == form]
        return self.pick(*names) if names and self.maybe(0.6) else None

    def small(self, type: Scalar, limit: int) -> str:
        return f"{spell(type)}(int({self.number(0)}) % {limit} - {limit // 4})"

    def _affine(self) -> str:
        """An index of the kind that range analysis reasons about."""
        x, y = self.chance.choices(self.scope.counters, k=2)
        n = self.chance.randint(1, 4)
        forms = [f"{x} + {n}", f"{x} - {n}", f"{n} * {x} + {y}", f"{x} - {y}", f"{n} - {x}"]
        return f"({self.pick(*forms, f'{x} // {n}', f'({x} - 3) % {n}', f'{x} ^ {n}')})"

    def _common(self, *operands: Number) -> Scalar:
        type = operands[0].type
        for x in operands[1:]:
            type = self.kernel.promote(type, x.type)
        return type

    def _leaf(self) -> Number:
        if self.scope.in_kernel and self.maybe(0.3):
            if self.maybe(0.8):
                return self.load(0)
            type = self.kernel.any_type()
            return Number(self.kernel.scalar(type), type)
        # Later variables are likelier, so that values flow through the whole kernel.
        variables = list(self.scope.variables.items())
        return Number(*self.chance.choices(variables, range(1, len(variables) + 1))[0])

    def _plain(self, depth: int) -> Number:
        if self.scope.functions and self.maybe(0.3):
            return self._call(depth)
        a, b = self.number(depth), self.pick(self.number(0), self.literal(INT))
        return Number(f"(({a} {self.pick('+', '-', '*', '^')} {b}) % 23 - 5)", INT)

    def _arithmetic(self, depth: int) -> Number:
        operands = self.pair(self.number(depth), self.number, depth)
        return self.apply(*self.pick(*ARITHMETIC), *operands)

    def _bitwise(self, depth: int) -> Number:
        return self.apply(
            *self.pick(*BITWISE), *self.pair(self.integer(depth), self.integer, depth)
        )

    def _counted(self, depth: int) -> Number:
        name, symbol = self.pick(*COUNTED)
        a, count = self.integer(depth), self.integer(0)
        if self.maybe(0.5):
            counts = (0, 1, 2, 3, 5) if name == "power" else (0, 1, 4, 7, 8, 31, 32, 63, 64)
            count = Number(str(self.pick(*counts)), INT, is_literal=True)
        elif not self.maybe(4 * RISK if name == "power" else 0.3):
            count = Number(f"({count} & 7)", count.type)
        count = self.fitted(count, a.type)
        return self.apply(name, symbol, self.fitted(a, count.type), count)

    def _unary(self, depth: int) -> Number:
        return self.apply(*self.pick(*UNARY), self.number(depth))

    def _cast(self, depth: int) -> Number:
        type = self.pick(*TYPED) if self.maybe(0.5) else self.kernel.any_type()
        return cast(self.number(depth), type)

    def _choice(self, depth: int) -> Number:
        """One of two numbers, in their promoted type."""
        a, b = self.pair(self.number(depth), self.number, depth, risk=0)
        type = self._common(a, b)
        match self.chance.randrange(6):
            case 0 | 1:
                return Number(f"({a} if {self.condition(0)} else {b})", type)
            case 2:
                return Number(f"np.where({self.condition(0)}, {a}, {b})", Scalar(type.dtype))
            case 3 if a.text.isidentifier() and not a.is_literal:
                return Number(f"({a} {self.pick('and', 'or')} {b})", type)
            case _:
                return Number(f"{self.pick('min', 'max')}({a}, {b})", type)

    def _builtin(self, depth: int) -> Number:
        x = self.real(depth)
        match self.chance.randrange(5):
            case 0:
                name = self.pick("round", "math.floor", "math.ceil", "math.trunc")
                return Number(f"{name}({x})", INT)
            case 1:
                return Number(f"{self.pick('abs', 'math.fabs', 'math.sqrt')}({x})", x.type)
            case 2:
                return Number(f"math.fmod({x}, {cast(self.number(0), x.type)})", x.type)
            case 3:
                return Number(f"math.copysign({x}, {cast(self.integer(0), INT)} % 3 - 1)", x.type)
            case _:
                y, z = (cast(self.number(0), x.type) for _ in range(2))
                return Number(f"pm.fma({x}, {y}, {z})", x.type)

    def _bits(self, depth: int) -> Number:
        x = self.number(depth)
        if x.type.dtype == dtypes.BOOL:
            return Number(f"np.logical_xor({x}, {self.number(0)})", Scalar(dtypes.BOOL))
        if not x.is_float and self.maybe(0.5):
            return Number(f"pm.popcount({x})", INT)
        type = Scalar(np.dtype(f"{self.pick('i', 'u')}{x.type.dtype.itemsize}"))
        # `max` keeps its first argument against a NaN.
        text = f"max({spell(x.type)}(-400), {x})" if x.is_float else x
        return Number(f"pm.bitcast({text}, {spell(type)})", type)

    def _call(self, depth: int) -> Number:
        function = self.pick(*self.scope.functions)
        which = self.chance.randrange(len(function.results))
        suffix = f"[{which}]" if len(function.results) > 1 else ""
        return Number(self.call(function, 0) + suffix, function.results[which])

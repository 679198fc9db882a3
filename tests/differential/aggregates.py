"""Random statements on complex numbers, vectors and records, whose results are defined to the bit.

Each takes numbers from the kernel, and gives one back. Floats are multiplied only where they are
small whole numbers, since such a product is exact whether or not it fuses with a sum.
"""

import numpy as np
from expressions import Expressions, Number, cast, spell
from scopes import Array, Struct, Vec

from pumice.language import dtypes
from pumice.language.signature import FLOAT, Scalar

COMPLEX = [np.dtype(np.complex64), np.dtype(np.complex128)]


class Aggregates(Expressions):
    """Each public method returns lines, and a number that they leave to be read."""

    def complex_statement(self):
        z = self._complex(1)
        lines, name = self.variable("complex", z, f"+= {self._complex(0)}")
        if self.scope.in_kernel and self.maybe(0.4):
            dtype = self.pick(*COMPLEX)
            place = self.own(self.kernel.view("out", self.kernel.shape, dtype))
            lines.append(f"{place} {self.pick('=', '-=')} {name}")
        part = f"{name}.{self.pick('real', 'imag')}"
        read = self.pick(part, part, f"({name} {self.pick('==', '!=')} {self._complex(0)})")
        return lines, Number(f"pm.float64({read})", Scalar(dtypes.FLOAT64))

    def vector_statement(self):
        known = [form for form in self.scope.aggregates.values() if isinstance(form, Vec)]
        type = self.kernel.any_type()
        type = Scalar(dtypes.INT32) if type.dtype == dtypes.BOOL else type
        form = self.pick(*known) if known and self.maybe(0.6) else Vec(type, self.pick(2, 3))
        if self.maybe(0.25):
            return [], self._measure(form)
        lines, name = self.variable(form, self._vector(form, 1))
        if self.scope.in_kernel and self.maybe(0.5):
            x = self.number(0)  # a typed vector casts it, and any other would be promoted
            x = cast(x, form.type) if form.type.weak else x
            lines.append(f"{name}{self._item(form)} = {x}")
            lines.append(self._keep(name, form.type.dtype, form.length))
        return lines, Number(name + self._item(form), form.type)

    def record_statement(self):
        struct = self.kernel.struct or self._new_struct()
        lines, place = self._record_place(struct)
        held = [name for name, form in self.scope.aggregates.items() if form == struct]
        match self.chance.randrange(5):
            case 0 if self.scope.in_kernel:
                copying, place = self.variable(struct, place)
                lines += copying
            case 1 if held:
                lines.append(f"{place} = {self.pick(*held)}")
            case 2 if held:
                place = self.pick(*held)
            case _:
                pass
        path, form = self._path(struct, stops=0.3)
        if isinstance(form, Scalar) and self.maybe(0.4):
            lines.append(f"{place}{path} += {self.fitted(self.number(0), form)}")
        else:
            lines.append(f"{place}{path} = {self._value(form)}")
        if place in self.scope.aggregates:
            lines.append(self._keep(place, struct.dtype))
        path, type = self._path(struct)
        return lines, Number(place + path, type)

    def field_view(self) -> Array | None:
        """A view of one number in each record of a new array."""
        struct = form = self.kernel.struct or self._new_struct()
        path = ""
        while isinstance(form, Struct):
            name, form = self.pick(*form.fields)
            path += self.pick(f".{name}", f"[{name!r}]")
        if isinstance(form, np.dtype):
            path, form = f"{path}.{self.pick('real', 'imag')}", Scalar(dtypes.COMPLEX[form])
        if not isinstance(form, Scalar):
            return None
        array = self.kernel.view("out", self.kernel.shape, struct.dtype)
        return Array(array + path, form, self.kernel.ids, is_written=True)

    def _keep(self, name: str, dtype: np.dtype, *axes: int) -> str:
        """Store a variable that was changed, since a change that nothing uses is refused."""
        return f"{self.own(self.kernel.view('out', self.kernel.shape + axes, dtype))} = {name}"

    # Complex numbers. Any two meet, so their types need not be followed.

    def _complex(self, depth: int) -> str:
        if depth <= 0:
            if name := self.held("complex"):
                return name
            if self.scope.in_kernel and self.maybe(0.4):
                return self.own(self.kernel.view("a", self.kernel.shape, self.pick(*COMPLEX)))
            maker = self.pick("complex", "complex", "pm.complex64", "pm.complex128")
            return f"{maker}({self.number(0)}, {self.pick(self.number(0), 0.1, -2)})"
        z = self._complex(0)
        match self.chance.randrange(7):
            case 0:
                return self.pick(f"(-{z})", f"{z}.conjugate()", f"pm.complex64({z})")
            case 1:
                return f"({z} if {self.condition(0)} else {self._term()})"
            case 2:
                type = self.pick(FLOAT, Scalar(dtypes.FLOAT32))
                w = f"complex({self.small(type, 7)}, {self.pick(0, 1, -2)})"
                power = self.pick(0, 2, 3, f"({self.pick(*self.scope.counters or [4])} % 5)")
                # The order of the factors decides the sign of a zero, and adding 0 hides that.
                return f"({w} {self.pick('* (2 - 1j)', f'** {power}')} + 0)"
            case _:
                return f"({z} {self.pick('+', '-')} {self._term()})"

    def _term(self) -> str:
        return self.pick(lambda: self._complex(0), lambda: str(self.number(0)), lambda: "0.1j")()

    # Vectors

    def _vector(self, form: Vec, depth: int) -> str:
        if depth <= 0:
            if name := self.held(form):
                return name
            items = [self.number(0), self.literal(form.type), self.literal(form.type)][
                : form.length
            ]
            self.chance.shuffle(items)
            return f"pm.vec({', '.join(str(cast(x, form.type)) for x in items)})"
        a, b = self._vector(form, 0), self._vector(form, 0)
        is_float = dtypes.is_float(form.type.dtype)
        symbol = self.pick("+", "-", *(["/"] if is_float else ["*", "//", "^"]))
        forms = [f"({a} {symbol} {b})"] * 2 + [f"({a} {symbol} 3)", f"(-{a})", f"{a}[::-1]"]
        if form.length == 3 and not is_float:
            forms.append(f"pm.cross({a}, {b})")
        return self.pick(*forms) if self.maybe(0.8) else f"({a} if {self.condition(0)} else {b})"

    def _item(self, form: Vec) -> str:
        if self.maybe(0.3):
            return f"[int({self.number(0)}) % {form.length}]"
        return self.pick(".x", ".y", "[0]", "[-1]")

    def _measure(self, form: Vec) -> Number:
        """The products overflow the narrow types, but are exact in float32."""
        items = [self.small(form.type, 128), *["100", "3"][: form.length - 1]]
        a = f"pm.vec({', '.join(items)})"
        text = self.pick(
            f"pm.length({a})", f"pm.dot({a}, {a}[::-1])", f"(pm.mat({a}).T @ {a}[:1]).y"
        )
        return Number(f"pm.float64({text})", Scalar(dtypes.FLOAT64))

    # Records

    def _new_struct(self) -> Struct:
        """The kernel's one record type. It is small, since each number in it costs time."""

        def field():
            type = self.pick(*self.kernel.types)
            return self.pick(type, type, type, Vec(type, 2), self.pick(*COMPLEX))

        inner = self._define(field(), self.pick(*self.kernel.types))
        fields = [field(), self.pick(inner, inner, (inner, 2))]
        self.chance.shuffle(fields)
        self.kernel.struct = self._define(*fields)
        return self.kernel.struct

    def _define(self, *forms) -> Struct:
        struct = Struct(self.kernel.name("R"), tuple((self.kernel.name("m"), x) for x in forms))
        self.kernel.preamble += ["@pm.struct", f"class {struct.name}:"]
        self.kernel.preamble += [f"    {name}: {_annotation(x)}" for name, x in struct.fields]
        return struct

    def _record_place(self, struct: Struct) -> tuple[list[str], str]:
        """A record in global or local memory that is this work item's own."""
        lines, places = [], self.scope.records
        if not places or self.maybe(0.3):
            if self.scope.in_kernel and self.maybe(0.6):
                places.append(self.own(self.kernel.view("out", self.kernel.shape, struct.dtype)))
            else:
                lines.append(f"{(name := self.kernel.name('t'))} = pm.local(2, {struct.name})")
                places.append(name + "[{}]")
            place = places[-1]
        else:
            place = self.pick(*places)
        return lines, place.format(self.pick(0, -1, f"int({self.number(0)}) % 2"))

    def _path(self, form, stops: float = 0) -> tuple[str, object]:
        """The way to a number, or with the probability `stops` at each step, to a larger part."""
        match form:
            case Struct():
                name, part = self.pick(*form.fields)
                step = self.pick(f".{name}", f".{name}", f"[{name!r}]")
            case Vec():
                step, part = self._item(form), form.type
            case (part, length):
                step = f"[{self.pick(0, -1, f'int({self.number(0)}) % {length}')}]"
            case np.dtype() if not stops:
                step, part = self.pick(".real", ".imag"), Scalar(dtypes.COMPLEX[form])
            case _:  # a complex number in a variable cannot be changed in part
                return "", form
        if not isinstance(part, tuple) and self.maybe(stops):
            return step, part
        rest, part = self._path(part, stops)
        return step + rest, part

    def _value(self, form) -> str:
        match form:
            case Struct():
                name, part = self.pick(*form.fields)
                return f"{form.name}({name}={self._value(part)})"
            case Vec():
                return self._vector(form, 0)
            case np.dtype():
                return self._complex(0)
            case _:
                return str(self.number(1))


def _annotation(form) -> str:
    match form:
        case Struct():
            return form.name
        case Vec():
            return f"pm.vec[{spell(form.type)}, {form.length}]"
        case (part, length):
            return f"({_annotation(part)}, {length})"
        case np.dtype():
            return f"pm.{form.name}"
        case _:
            return spell(form)

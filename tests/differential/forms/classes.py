"""Structs, dataclasses and named tuples that have methods, properties and operators."""

from dataclasses import dataclass

import numpy as np
from cases import View
from expressions import spell
from passing import indented

from forms.writer import Writer, form
from pumice.language.signature import Scalar


@dataclass(frozen=True)
class Class:
    name: str
    kind: str
    type: Scalar
    """Of its fields, `x` and `y`."""


HEADERS = {
    "struct": ["@pm.struct", "class {}:"],
    "dataclass": ["@dataclasses.dataclass(frozen=True)", "class {}:"],
    "named tuple": ["class {}(typing.NamedTuple):"],
}


class Classes(Writer):
    def any_class(self) -> Class:
        key = Class, self.scope.is_plain
        if key not in self.kernel.definitions:
            kind = self.pick(
                "dataclass", "named tuple", *["struct"] * 3 * (not self.scope.is_plain)
            )
            type = Scalar(self.any_type().dtype) if kind == "struct" else self.any_type()
            self.kernel.definitions[key] = self._define(kind, type)
        return self.kernel.definitions[key]

    def _method(self, type: Scalar, header: str, result: str, *others: str) -> list[str]:
        """A method with a random body. In `result`, each `{}` becomes a number."""
        variables = dict.fromkeys(("self.x", "self.y", *others), type)
        body = Classes(self.block.function_body(False, {}, variables=variables, depth=3))
        numbers = [body.exactly(type, self.pick(0, 1)) for _ in range(result.count("{}"))]
        lines = [f"return {result.format(*numbers)}"]
        if "lowest" in lines[0]:  # an operator can take no keyword
            self.kernel.arguments["infinities"] = View(np.array([-np.inf]), (slice(0, None, 1),))
            lines.insert(0, "lowest = float(infinities[0])")
        return [f"def {header}:", *indented(lines)]

    def _define(self, kind: str, type: Scalar) -> Class:
        name, other = self.kernel.name("C"), ("other.x", "other.y")
        made, annotation = name + "({}, {})", spell(type) if kind == "struct" else "object"
        members = [
            *(f"{field}: {annotation}" for field in "xy"),
            "__array_ufunc__ = None",
            *self._method(type, "__add__(self, other)", made, *other),
            *self._method(type, "__rmul__(self, factor)", made, "factor"),
            *self._method(type, "__neg__(self)", made),
            *self._method(type, "__lt__(self, other)", "{} < other.x", *other),
            *self._method(type, "__bool__(self)", "bool({} > self.y)"),
            *self._method(type, "mixed(self, p)", "{}", "p"),
            "@property",
            *self._method(type, "size(self)", "{}"),
        ]
        *decorators, header = HEADERS[kind]
        self.kernel.preamble += [*decorators, header.format(name), *indented(members)]
        if kind == "named tuple" or self.maybe(0.5):
            return Class(name, kind, type)
        # The operators of the base make instances of the derived class, so that paths can merge.
        members = [
            *self._method(type, "mixed(self, p)", "super().mixed({})", "p", "super().size"),
            "@property",
            *self._method(type, "size(self)", "{}", "super().size"),
        ]
        base = self.kernel.name("Base")
        lines = [f"{base} = {name}", *decorators, f"class {name}({base}):", *indented(members)]
        self.kernel.preamble += lines
        return Class(name, kind, type)

    def instance(self, cls: Class, depth: int) -> str:
        if depth <= 0:
            x, y = self.exactly(cls.type), self.like(cls.type)
            return self.held(cls) or f"{cls.name}({x}, {self.pick('', 'y=')}{y})"
        a, b, x = self.instance(cls, 0), self.instance(cls, 0), self.exactly(cls.type)
        replaced = {
            "dataclass": f"dataclasses.replace({a}, y={x})",
            "named tuple": f"{a}._replace(x={x})",
        }
        return self.pick(
            f"({a} + {b})",
            f"({x} * {a})",
            f"(-{a})",
            f"({a} if {self.condition(0)} else {b})",
            f"({a} or {b})",
            f"min({a}, {b})",
            replaced.get(cls.kind, f"({b} + {a})"),
        )

    def _read(self, cls: Class, name: str) -> list[str]:
        return self.result(
            f"{name}.{self.pick('x', 'y')}",
            f"{name}.size",
            f"{name}.mixed({self.exactly(cls.type)})",
            f"({name} < {self.instance(cls, 0)})",
            f"({name}.x if {name} else {name}.y)",
        )

    @form(3)
    def variable_of_class(self):
        cls = self.any_class()
        lines, name = self.variable(cls, self.instance(cls, self.pick(0, 1)))

        def update(inner):
            if inner.maybe(0.3):
                return [f"{name} += {inner.instance(cls, 0)}"]
            return [f"{name} = {inner.instance(cls, 1)}"]

        return lines + self.under_control(update) + self._read(cls, name)

    @form()
    def instance_in_a_container(self):
        cls, name = self.any_class(), self.kernel.name("t")
        if cls.kind != "struct":
            items = f"({self.instance(cls, 1)}, {self.instance(cls, 0)})"
            return [f"{name} = {items}", *self._read(cls, f"{name}[{self.index(2)}]")]
        lines = [f"{name} = pm.local(2, {cls.name})"]
        lines += self.under_control(
            lambda inner: [
                f"{name}[{inner.index(2)}] {inner.pick('=', '+=')} {inner.instance(cls, 0)}"
            ]
        )
        return lines + self._read(cls, f"{name}[{self.index(2)}]")

    @form()
    def dictionary(self):
        type, name = self.any_type(), self.kernel.name("d")

        def update(inner):
            x = inner.like(type)
            return [
                f"{name} = " + inner.pick(f"dict({name}, y={x})", f"dict(x={name}['y'], y={x})")
            ]

        lines = [f"{name} = dict(x={self.exactly(type)}, y={self.like(type)})"]
        lines += self.under_control(update)
        return lines + self.result(f"{name}['x']", f"{name}.get('y', 1)", f"max({name}.values())")

"""Members of enums that the run chooses."""

from dataclasses import dataclass

from passing import indented

from forms.matching import match_statement
from forms.writer import Writer, form

VALUES = [
    ("Enum", (0, 1, 2)),
    ("Enum", (7, -2, 300)),
    ("Enum", (0.5, 2.0, -1.5)),
    ("IntEnum", (2, 0, 1)),
    ("IntEnum", (5, -1, 70)),
    ("Flag", (1, 2, 8)),
]
MEMBERS = ("a", "b", "c")


@dataclass(frozen=True)
class Kind:
    name: str
    base: str
    values: tuple


class Enums(Writer):
    def any_kind(self) -> Kind:
        base, values = self.kernel.definitions.setdefault(Kind, self.pick(*VALUES))

        def write(name):
            body = [f"{member} = {x}" for member, x in zip(MEMBERS, values, strict=True)]
            body += ["@property", "def next(self):"]
            body += [f"    return {name}.b if self is {name}.a else {name}.c"]
            body += ["def shifted(self, by):", "    return self.value + by"]
            return [f"class {name}(enum.{base}):", *indented(body)]

        return Kind(self.define(values, write, "E"), base, values)

    def _constant(self, kind: Kind) -> str:
        return f"{kind.name}.{self.pick(*MEMBERS)}"

    def chosen_member(self, kind: Kind) -> str:
        a, b = self.held(kind) or self._constant(kind), self._constant(kind)
        choices = [f"({a} if {self.condition(0)} else {b})"] * 2 + [f"{a}.next"]
        choices.append(f"({a}, {b}, {self._constant(kind)})[{self.below(3)}]")
        if isinstance(kind.values[0], int):
            choices.append(f"{kind.name}({kind.values}[{self.below(3)}] + {int(self.risks())})")
        if kind.base == "Flag":
            choices += [f"({a} {self.pick('|', '&', '^')} {b})"] * 2 + [f"(~{a})"]
        return self.pick(*choices)

    @form()
    def member(self):
        kind = self.any_kind()
        lines, name = self.variable(kind, self.chosen_member(kind))
        lines += self.under_control(lambda inner: [f"{name} = {inner.chosen_member(kind)}"])
        if self.maybe(0.3):
            a, b, c = (f"{kind.name}.{member}" for member in MEMBERS)
            return lines + match_statement(self, name, [a, b, c, f"{a} | {c}", "1"])
        other = self.chosen_member(kind)
        readings = {
            "IntEnum": [f"({name} + {self.small(self.wide_type(), 9)})", f"({name} < {other})"],
            "Flag": [f"({other} in {name})"],
        }
        return lines + self.result(
            f"{name}.value",
            f"{name}.shifted({self.below(3)})",
            f"({name} {self.pick('is', 'is not', '==', '!=')} {other})",
            f"({name} in ({other}, {self._constant(kind)}))",
            f"bool({name})",
            *readings.get(kind.base, []),
        )

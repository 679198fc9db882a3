"""Each kind of value that is more than a number, carried in each way that the run can choose one.

A matrix, an enum or a view is yielded, returned from two places, assigned through `nonlocal`, put
in a list at a run-time index, and so on.
"""

from collections.abc import Callable
from typing import NamedTuple

from passing import indented

from forms.calls import forwarding_decorator
from forms.classes import Classes
from forms.enums import Enums
from forms.matrices import Matrices
from forms.writer import Writer, form


class Cargo(NamedTuple):
    make: Callable[[], str]
    """Returns an expression for a new value. Any two can meet."""
    reading: str
    """What follows a value to give one of its numbers."""


class Carriers(Writer):
    def _cargo(self) -> Cargo:
        kinds = [self._instance, self._member, self._containers, self._containers]
        kinds += [self._matrix] * (not self.scope.is_plain) + [self._view] * self.scope.in_kernel
        return self.pick(*kinds)()

    def _instance(self) -> Cargo:
        cls = (writer := Classes(self.block)).any_class()
        return Cargo(lambda: writer.instance(cls, 0), self.pick(".y", ".size"))

    def _member(self) -> Cargo:
        kind = (writer := Enums(self.block)).any_kind()
        return Cargo(lambda: writer.chosen_member(kind), ".value")

    def _matrix(self) -> Cargo:
        square = (writer := Matrices(self.block)).any_square()
        if self.maybe(0.5):
            return Cargo(lambda: writer.vector(square), f"[{self.index(2)}] + 0")
        return Cargo(lambda: writer.matrix(square, 0), f"[{self.index(2)}, 1] + 0")

    def _view(self) -> Cargo:
        dtype = self.pick(*self.kernel.types).dtype
        a, b = (self.kernel.view("a", (4, 3), dtype) for _ in range(2))
        views = [f"{a}[{self.below(4)}]", f"{b}[::-1, 1]", f"{a}.T[2]", f"{b}.ravel()[2:]"]
        return Cargo(lambda: self.pick(*views), f"[{self.below(3)}]")

    def _containers(self) -> Cargo:
        if self.maybe(0.5):
            inside = self._cargo()
        else:
            type = self.any_type()
            inside = Cargo(lambda: str(self.like(type)), "")
        shape, step = self.pick(
            ("({}, {})", f"[{self.index(2)}]"),
            ("[{}, {}]", f"[{self.index(2)}]"),
            ("dict(x={}, y={})", "['y']"),
        )
        return Cargo(lambda: shape.format(inside.make(), inside.make()), step + inside.reading)

    def _begin(self) -> tuple[Cargo, str, str]:
        """A kind of value, the name of a variable, and the name of a function."""
        return self._cargo(), self.kernel.name("held"), self.kernel.name("carry")

    def _shown(self, cargo: Cargo, value: str) -> list[str]:
        return self.result(f"({value}{cargo.reading})")

    @form()
    def yielded(self):
        cargo, held, function = self._begin()
        body = [f"yield {cargo.make()}", f"for _ in range({self.below(3)}):"]
        body += indented([f"if {self.condition(0)}:", f"    yield {cargo.make()}"])
        lines, x = [f"def {function}():", *indented(body)], self.kernel.name("x")
        match self.chance.randrange(3):
            case 0:
                return lines + self.loop(x, f"{function}()", [f"({x}{cargo.reading})"])
            case 1:
                best = f"max({function}(), key=lambda x: int(x{cargo.reading}) % 5)"
                return lines + self._shown(cargo, best)
            case _:
                loop = self.inner(may_break=True)
                body = loop.among_jumps(lambda: [f"{held} = {x}"])
                lines += [f"{held} = {cargo.make()}", f"for {x} in {function}():", *indented(body)]
                return lines + self._shown(cargo, held)

    @form()
    def returned(self):
        cargo, held, function = self._begin()
        early = [f"if k > 0 and {self.condition(0)}:", f"    return {cargo.make()}"]
        body = [f"for k in range({self.below(3)}):", *indented(early), "return otherwise"]
        lines = [forwarding_decorator(self.kernel)] * self.maybe(0.5)
        lines += [f"def {function}(otherwise):", *indented(body)]
        lines.append(f"{held} = {function}({self.pick('', 'otherwise=')}{cargo.make()})")
        return lines + self._shown(cargo, held)

    @form()
    def assigned_by_a_closure(self):
        cargo, held, function = self._begin()
        body = [f"nonlocal {held}", f"if {self.condition(0)}:", f"    {held} = {cargo.make()}"]
        lines = [f"{held} = {cargo.make()}", f"def {function}():", *indented(body)]
        return lines + self.under_control(lambda _: [f"{function}()"]) + self._shown(cargo, held)

    @form()
    def kept_in_a_list(self):
        cargo, held, _ = self._begin()
        lines = [f"{held} = [{cargo.make()}, {cargo.make()}]"]
        changes = [f"{held}[{self.index(2)}] = {cargo.make()}", f"{held}.reverse()"]
        changes.append(f"{held}.sort(key=lambda x: int(x{cargo.reading}) % 3)")
        lines += self.under_control(lambda _: [self.pick(*changes)])
        return lines + self._shown(cargo, f"{held}[{self.index(2)}]")

    @form()
    def swapped(self):
        cargo, held, other = self._begin()
        lines = [f"{held}, {other} = {cargo.make()}, {cargo.make()}"]
        lines += self.under_control(lambda _: [f"{held}, {other} = {other}, {held}"])
        return lines + self._shown(cargo, self.pick(held, other))

    @form()
    def matched(self):
        cargo, held, _ = self._begin()
        arms = [f"case (0, {held}, _):", "    pass", f"case (1, _, {held}) | (2, {held}, _):"]
        arms += ["    pass", "case _:", f"    {held} = {cargo.make()}"]
        subject = f"{self.below(4)}, {cargo.make()}, {cargo.make()}"
        return [f"match {subject}:", *indented(arms), *self._shown(cargo, held)]

"""`itertools.product`, `np.ndindex`, `in`, and the unpacking of a row."""

from forms.writer import Needs, Writer, form


class Iteration(Writer):
    def _factor(self) -> str:
        return self.pick(
            "range(2)",
            "(-1, 1)",
            f"range({self.below(3)})",
            f"range(2, {self.below(3)}, -1)",
            f"({self.below(5)}, 3)",
        )

    @form(3)
    def nest(self):
        m, n = self.kernel.name("k"), self.kernel.name("k")
        items = self.pick(
            f"itertools.product({self._factor()}, {self._factor()})",
            f"itertools.product({self._factor()}, repeat=2)",
            f"np.ndindex({self.below(3)}, {self.pick(2, self.below(4))})",
            f"np.ndindex((2, {self.below(3)}))",
        )
        if self.maybe(0.25):
            x = self.inner().exactly(self.wide_type())
            return self.result(f"sum({x} if {m} < {n} else 1 for {m}, {n} in {items})")
        return self.loop(f"{m}, {n}", items, [f"(3 * {m} + {n})"], [m, n])

    @form(2)
    def membership(self):
        type, operator = self.any_type(), self.pick("in", "not in")
        x, y, z = (self.ordered(self.pick(type, type, self.any_type())) for _ in range(3))
        step = self.pick(1, 2, 3, -2, f"{self.below(3)} + 1")
        return self.result(
            f"({x} {operator} ({y}, {z}, 1))",
            f"({x} {operator} {{0, 2, 100}})",
            f"({x} {operator} ({y} for _ in range({self.below(2)})))",
            f"(({x}, 1) {operator} (({y}, 1), ({z}, {self.below(2)})))",
            f"({self.below(9)} - 2 {operator} range({self.below(7)} - 1, {self.below(7)}, {step}))",
        )

    @form(1, Needs.ARGUMENTS)
    def membership_of_an_array(self):
        array = self.kernel.input()
        return self.result(f"({self.ordered(array.type)} in {array.name}{self.pick('', '[1:]')})")

    @form(2, Needs.ARGUMENTS)
    def unpacked_row(self):
        type = self.pick(*self.kernel.types)
        rows = self.kernel.view("rows", (5, 3 + self.risks(0.05)), type.dtype)
        x, y, z = (self.kernel.name("x") for _ in range(3))
        if self.maybe(0.4):
            return self.loop(f"{x}, {y}, {z}", f"{rows}[{self.below(3)} :: 2]", [x, z])
        row = self.pick(
            f"{rows}[{self.index(5)}]", f"{rows}[{self.index(5)}, ::-1]", f"{rows}[2:, 1]"
        )
        self.scope.variables |= dict.fromkeys((x, y, z), type)
        return [f"{x}, {y}, {z} = {row}", *self.result(x, y, z)]

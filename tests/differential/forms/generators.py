"""Generator functions and expressions, in loops and in reducers."""

from passing import indented

from forms.writer import Writer, form
from pumice.language.signature import INT, Scalar


class Generators(Writer):
    def _generator(self, type: Scalar, may_delegate: bool = True) -> tuple[list[str], str]:
        """The lines that define a generator here, if any, and an expression that starts it."""
        name, parameter = self.kernel.name("generator"), self.kernel.name("p")
        is_closure, given = self.maybe(0.4), self.any_type()
        block = self.block.function_body(is_closure, {parameter: given}, results=(), yields=type)
        body, lines = Generators(block), []
        if is_closure and self.scope.assignable and self.maybe(0.5):
            lines.append(f"nonlocal {(outer := self.pick(*self.scope.assignable))}")
            lines.append(f"{outer} = {body.exactly(self.scope.variables[outer], 1)}")
            body.scope.assignable.append(outer)
        lines += body.under_control(lambda inner: [f"yield {inner.like(type)}"]) + body.statements()
        if may_delegate and self.maybe(0.3):
            definition, other = body._generator(type, may_delegate=False)
            lines += [*definition, f"yield from {other}"]
        elif self.maybe(0.2):
            lines.append(f"yield from ({body.like(type)}, {body.like(type)})")
        lines = [f"def {name}({parameter}, *, lowest):", *indented(lines)]
        self.kernel.preamble += lines * (not is_closure)
        return lines * is_closure, f"{name}({self.exactly(given)}, lowest=lowest)"

    def _items(self, type: Scalar) -> tuple[list[str], str]:
        k = self.kernel.name("k")
        if self.maybe(0.8):
            lines, items = self._generator(type)
            if self.maybe(0.75):
                return lines, items
            return lines, f"({k} for {k} in {items} if {k} {self.pick('!=', '<')} {self.number(0)})"
        inner = self.inner({k: INT})
        where = f" if {inner.condition(0)}" * self.maybe(0.5)
        return [], f"({inner.exactly(type, 1)} for {k} in range({self.below(4)}){where})"

    @form(3)
    def loop_over(self):
        lines, items = self._items(self.any_type())
        n, x = self.kernel.name("k"), self.kernel.name("x")
        if self.maybe(0.25):
            return lines + self.loop(f"{n}, {x}", f"enumerate({items}, 1)", [n, x], [n])
        return lines + self.loop(x, items, [x])

    @form(2)
    def reducer(self):
        lines, items = self._items(type := self.wide_type())
        extreme, default = self.pick("min", "max"), self.exactly(type)
        if self.maybe(0.3):
            name = self.kernel.name("never_empty")
            lines += [f"def {name}():", f"    yield from {items}", f"    yield {default}"]
            key = self.pick("", ", key=lambda x: int(x) % 3")
            return lines + self.result(f"{extreme}({name}(){key})")
        return lines + self.result(
            f"sum({items})",
            f"sum({items}, {default})",
            f"{self.pick('any', 'all')}({items})",
            f"next({items}, {default})",
            f"sum(1 for _ in {items})",
        )

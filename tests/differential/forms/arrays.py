"""Reductions of arrays, views in another shape or type, and arrays that the run chooses."""

import numpy as np
from cases import draw_small
from expressions import spell
from scopes import WORDS, Array

from forms.writer import Needs, Writer, form
from pumice.language import dtypes
from pumice.language.signature import Scalar

# What makes another view of an array of 4 numbers, and the rank of that.
RESHAPES = {
    ".reshape(2, 2)": 2,
    ".reshape((-1, 2)).T": 2,
    ".reshape(2, -1).T.ravel()": 1,
    "[::-1].reshape(2, 2)[1]": 1,
    ".reshape(2, 2).transpose(1, 0)[:, 1]": 1,
    "[:, None]": 2,
    "[1:].T": 1,
}


class Arrays(Writer):
    def _own_four(self, type: Scalar) -> tuple[list[str], str]:
        """An array of four numbers that only this work item uses."""
        if self.maybe(0.7):
            return [], self.own(self.kernel.output(type, has_rows=True).name)
        name = self.kernel.name("t")
        return [f"{name} = pm.local(4, {spell(type)})", f"{name}[1] = {self.number(0)}"], name

    def _named(self, text: str, type: Scalar, rank: int, is_written: bool = False) -> list[str]:
        array = Array(self.kernel.name("w"), type, (None,) * rank, is_written)
        return [f"{array.name} = {text}", *self.block.use(array)]

    @form(3, Needs.ARGUMENTS)
    def reduction(self):
        type = self.pick(*self.kernel.types)
        if self.maybe(0.4):
            array = self.kernel.view("a", (4, 3), type.dtype)
            names = ["min", "max", "argmin", "argmax", "any", "all"]
            names += ["sum", "prod"] * (not dtypes.is_float(type.dtype))
        else:
            array = self.kernel.view("a", (4, 3), type.dtype, draw_small)
            names = ["sum", "sum", "mean", "max", "argmin", "dot"]
        name, k = self.pick(*names), self.below(3)
        part = array + self.pick("", f"[{k}]", f"[:, {k}]", f"[{k}:]", f"[::-2, {k}:]", ".T")
        if name == "dot":
            texts = f"np.dot({array}[{k}], {array}[-1])", f"({array}[:, {k}] @ {array}[::-1, 0])"
            return self.result(*(f"({x} + 0)" for x in texts), f"(np.trace({array}) + 0)")
        along = f"np.{name}({array}[:, :3], axis=0)[{k}]"
        texts = f"np.{name}({part})", f"{part}.{name}()", along, f"np.count_nonzero({part})"
        return self.result(*(f"({x} + 0)" for x in texts))

    @form(3, Needs.ARGUMENTS)
    def reshaped(self):
        type = self.pick(*self.kernel.types)
        if self.maybe(0.5):
            lines, array = self._own_four(type)
            step, rank = self.pick(*RESHAPES.items())
            lines += self._named(array + step, type, rank, is_written=True)
            return lines + self.result(f"{array}[{self.index(4)}]")
        array = self.kernel.input()
        rank = len(array.own)
        steps = [(".T", rank), (".ravel()", 1), (".reshape(-1)[1:]", 1), (".T.reshape(1, -1)", 2)]
        steps += [(f".reshape({array.name}.shape[::-1])", rank), (".ravel()[:4].reshape(2, 2)", 2)]
        step, rank = self.pick(*steps)
        return self._named(array.name + step, array.type, rank)

    @form(2, Needs.ARGUMENTS)
    def reinterpreted(self):
        """A computed NaN may have any bits, so floats are only viewed as they were given."""
        wanted = Scalar(np.dtype(f"{self.pick('i', 'u')}{self.pick(1, 2, 4, 8)}"))
        if self.maybe(0.5):
            type = self.pick(*(x for x in self.kernel.types if x.dtype != dtypes.BOOL))
            array = self.kernel.view("a", (8,), type.dtype)
            return self._named(f"{array}.view({spell(wanted)})", wanted, 1)
        lines, array = self._own_four(self.pick(*WORDS))
        lines += self._named(f"{array}.view({spell(wanted)})", wanted, 1, is_written=True)
        return lines + self.result(f"int({array}[{self.index(4)}]) % 1000003")

    @form(2, Needs.ARGUMENTS)
    def chosen(self):
        type = self.pick(*self.kernel.types)
        a, b = (self.kernel.view("a", (self.pick(4, 6),), type.dtype) for _ in range(2))
        text = self.pick(
            f"{a} if {self.condition(0)} else {b}",
            f"{a}[1:] if {self.condition(0)} else {b}[::-1]",
            f"({a}, {b}, {a}[::2])[{self.below(3)}]",
        )
        return self._named(text, type, 1)

    @form(2, Needs.ARGUMENTS)
    def swapped(self):
        type = self.pick(*self.kernel.types)
        (first, a), (second, b) = self._own_four(type), self._own_four(type)
        source, target = (Array(self.kernel.name("w"), type, (None,), True) for _ in range(2))
        names = f"{source.name}, {target.name}"

        def step(inner):
            x, operator = inner.load(0, source), inner.pick("=", "+=")
            store = f"{target.name}[{inner.below(4)}] {operator} {x}"
            return [store, f"{names} = {target.name}, {source.name}"]

        lines = [*first, *second, f"{names} = {a}, {b}", *self.under_control(step)]
        return lines + self.block.use(source) + self.result(f"{a}[{self.index(4)}]")

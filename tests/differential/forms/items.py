"""Arrays whose items are vectors or matrices, and atomics on them."""

import numpy as np
from cases import draw_small
from expressions import spell
from scopes import WORDS

from forms.writer import Needs, Writer, form
from pumice.language import dtypes
from pumice.language.signature import Scalar

SHAPES = [(2,), (3,), (3,), (4,), (2, 2), (2, 3)]
EXACT_FLOATS = [Scalar(dtypes.FLOAT32), Scalar(dtypes.FLOAT64)]


class Items(Writer):
    def _value(self, shape: tuple[int, ...], number) -> str:
        """A vector or a matrix, in which `number()` is one of the numbers."""
        if len(shape) == 2:
            return f"pm.mat({', '.join(self._value(shape[1:], number) for _ in range(shape[0]))})"
        items = [str(number()), *map(str, self.chance.sample(range(5), shape[0] - 1))]
        self.chance.shuffle(items)
        return f"pm.vec({', '.join(items)})"

    def _part(self, shape: tuple[int, ...]) -> str:
        indices = [self.index(length) for length in shape]
        named = [".x", ".y"] * (len(shape) == 1)
        return self.pick(f"[{', '.join(indices)}]", f"[{']['.join(indices)}]", *named)

    @form(3, Needs.ARGUMENTS)
    def own_item(self):
        shape = self.pick(*SHAPES)
        type = self.pick(*(x for x in self.kernel.types if x.dtype != dtypes.BOOL))
        item, before = np.dtype((type.dtype, shape)), self.kernel.name("g")
        source = self.kernel.view("vectors", (5,), item)
        if self.maybe(0.3):
            kind = f"pm.{'vec' if len(shape) == 1 else 'mat'}[{spell(type)}, {str(shape)[1:-1]}]"
            lines = [f"{(array := self.kernel.name('t'))} = pm.local(2, {kind})"]
            place = f"{array}[{self.index(2)}]"
        else:
            lines, place = [], self.own(self.kernel.view("vectors", self.kernel.shape, item))

        def update(inner):
            x, operator = inner.exactly(type), inner.pick("=", "=", "+=", "-=")
            values = [f"{source}[{inner.index(5)}]", f"{source}[::-2][{inner.index(3)}]", before, x]
            values.append(inner._value(shape, lambda: x))
            if inner.maybe(0.3):
                return [f"{place}{inner._part(shape)} {operator} {x}"]
            return [f"{place} {operator} {inner.pick(*values)}"]

        lines += [f"{before} = {place}", *self.under_control(update)]
        if self.maybe(0.2):
            x = self.kernel.name("x")
            return lines + self.loop(x, f"{source}[{self.below(3)} : 4]", [x + self._part(shape)])
        return lines + self.result(place + self._part(shape), before + self._part(shape))

    @form(2, Needs.ARGUMENTS)
    def shared_update(self):
        """All the work items update one table, in a way whose order does not matter."""
        shape, type = self.pick(*SHAPES), self.pick(*WORDS, *EXACT_FLOATS)
        table = self.kernel.view("vectors", (3,), np.dtype((type.dtype, shape)), draw_small)
        kinds = ["add", "add", "sub", "min", "max", *["xor", "or_"] * (type in WORDS)]
        kind = self.pick(*kinds, *["+="] * 3 * (not self.kernel.by_blocks))

        def update(inner):
            value = inner._value(shape, lambda: inner.small(type, 16))
            if kind == "+=":
                return [f"{table}[{inner.below(3)}] += {value}"]
            return [f"pm.atomic.{kind}({table}, {inner.index(3)}, {value})"]

        return self.under_control(update)

    @form(1, Needs.ARGUMENTS)
    def atomic_result(self):
        shape, type = self.pick(*SHAPES), self.pick(*WORDS, *EXACT_FLOATS)
        array = self.kernel.view(
            "vectors", self.kernel.shape, np.dtype((type.dtype, shape)), draw_small
        )
        given = self.pick(type, self.wide_type())
        value = self._value(shape, lambda: self.small(given, 3))
        kind, index = self.pick("add", "max", "exchange"), ", ".join(self.kernel.ids)
        return self.result(f"pm.atomic.{kind}({array}, ({index}), {value}){self._part(shape)}")

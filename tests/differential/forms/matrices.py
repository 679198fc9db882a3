"""NumPy's functions of small matrices, and the assignment of their rows and columns.

The numbers are small and whole, so a sum of products is exact in any order. Adding 0 hides the sign
of a zero. A factorization is multiplied out, and rounded to the whole numbers that it must give.
"""

from dataclasses import dataclass

from expressions import spell

from forms.writer import Needs, Writer, form
from pumice.language import dtypes
from pumice.language.signature import FLOAT, INT, Scalar

TYPED = [
    Scalar(x) for x in (dtypes.INT32, dtypes.INT64, dtypes.FLOAT32, dtypes.FLOAT32, dtypes.FLOAT64)
]


@dataclass(frozen=True)
class Square:
    type: Scalar
    size: int


class Matrices(Writer):
    def any_square(self) -> Square:
        known = [x for x in self.scope.aggregates.values() if isinstance(x, Square)]
        narrow = [x for x in self.kernel.types if x.dtype.kind in "iu" or x.dtype == dtypes.FLOAT16]
        type = self.kernel.python_type(self.pick(*TYPED, INT, FLOAT, self.pick(INT, *narrow)))
        return self.pick(*known) if known and self.maybe(0.7) else Square(type, self.pick(2, 2, 3))

    def _entry(self, type: Scalar) -> str:
        return f"{spell(type)}({self.below(5)}{' - 1' * (type.dtype.kind != 'u')})"

    def _row(self, form: Square) -> str:
        items = [
            self._entry(form.type),
            *(str(self.pick(0, 1, 2, 3)) for _ in range(form.size - 1)),
        ]
        self.chance.shuffle(items)
        return f"({', '.join(items)})"

    def vector(self, form: Square) -> str:
        if name := self.held(form):
            k = self.index(form.size)
            return self.pick(f"{name}[{k}]", f"{name}[:, {k}]", f"np.diag({name})")
        return f"pm.vec{self._row(form)}"

    def matrix(self, form: Square, depth: int) -> str:
        n, dtype = form.size, f"pm.{form.type.dtype.name}"
        if depth <= 0:
            rows = ", ".join(self._row(form) for _ in range(n))
            makers = [f"pm.mat({rows})", f"pm.mat({rows})", f"np.array(({rows}), {dtype})"]
            name = self.held(form)
            return (
                f"{name}.copy()"
                if name
                else self.pick(*makers, f"pm.mat[{dtype}, {n}, {n}]({rows})")
            )
        a, b, u, v = (
            self.matrix(form, 0),
            self.matrix(form, 0),
            self.vector(form),
            self.vector(form),
        )
        return self.pick(
            f"({a} @ {b} % 5)",
            f"(np.dot({a}, {b}.T) % 5)",
            f"(np.outer({u}, {v}) % 5)",
            f"(({a} {self.pick('+', '*')} {u}{self.pick('', '[:, None]')}) % 5)",
            f"(({a} + np.{self.pick('eye', 'identity')}({n}, dtype={dtype})) % 5)",
            f"np.diag({u})",
            f"np.{self.pick('tril', 'triu', 'transpose', 'flip', 'ones_like')}({a})",
            f"np.clip({a}, 0, {self.pick(2, u)})",
            f"np.where({a} > 1, {b}, {u})",
            f"{a}.T.reshape(-1).reshape({n}, {n})",
            f"np.stack(({', '.join([u, v, u][:n])}), axis={self.pick(0, 1)})",
            f"({a} if {self.condition(0)} else {b})",
        )

    def _change(self, form: Square, name: str) -> list[str]:
        k, other = self.index(form.size), self.index(form.size)
        value = self.pick(self.vector(form), self._row(form), self._entry(form.type), 1)
        return [
            self.pick(
                f"{name}[{k}] = {value}",
                f"{name}[{k}, :] = {value}",
                f"{name}[:, {k}] = {value}",
                f"{name}[::-1, {k}] = {value}",
                f"{name}[:, {k}] %= 2",
                f"{name}[{k}, {other}] = {self._entry(form.type)}",
                f"{name}[1:, :1] = {self._entry(form.type)}",
                f"{name} = {self.matrix(form, 1)}",
                f"{name} = {self.matrix(form, 1)}",
            )
        ]

    def _reduced(self, form: Square, m: str) -> str:
        k, u = self.index(form.size), self.vector(form)
        reduction = self.pick("sum", "sum", "min", "max", "argmin", "argmax", "any", "all")
        return self.pick(
            f"np.{reduction}({m})",
            f"{m}.{reduction}(axis={self.pick(0, 1, -1)})[{k}]",
            f"{m}.{self.pick('prod', 'mean')}(0)[{k}]",
            f"np.trace({m})",
            f"np.vdot({m}, {m}.T)",
            f"({self.pick(f'{m} @ {u}', f'{u} @ {m}')})[{k}]",
            f"np.cross({m}[0], {u})[{k}]" if form.size == 3 else f"np.dot({m}[0], {u})",
        )

    @form(5, Needs.TYPES)
    def changed_matrix(self):
        form = self.any_square()
        lines, name = self.variable(form, self.matrix(form, self.pick(0, 1)))
        lines += self.under_control(lambda inner: inner._change(form, name))
        if self.scope.in_kernel:
            shape = (*self.kernel.shape, form.size, form.size)
            lines.append(
                f"{self.own(self.kernel.view('out', shape, form.type.dtype))} = {name} + 0"
            )
        return lines + self.result(f"({self._reduced(form, name)} + 0)")

    @form(1, Needs.TYPES)
    def linear_algebra(self):
        form = Square(self.kernel.python_type(self.pick(*TYPED, FLOAT)), self.pick(2, 2, 2, 3))
        m, a, b, c = (self.kernel.name("g") for _ in range(4))
        u, regular = self.vector(form), f"({m} @ {m}.T + np.eye({form.size}))"
        lines, vector = self.pick(
            ([], f"np.linalg.det({m}) * {u}"),
            ([], f"np.linalg.norm({m}) ** 2 * {u}"),
            ([], f"np.linalg.solve({regular}, {regular} @ {u})"),
            ([], f"np.linalg.inv({regular}) @ ({regular} @ {u})"),
            ([f"{a} = np.linalg.cholesky({regular})"], f"{a} @ {a}.T @ {u}"),
            ([f"{a}, {b} = np.linalg.qr({m})"], f"{a} @ np.triu({b}) @ {u}"),
            ([f"{a}, {b} = np.linalg.eigh({m} + {m}.T)"], f"{b} * {a} @ {b}.T @ {u}"),
            ([f"{a}, {b}, {c} = np.linalg.svd({m})"], f"{a} * {b} @ {c} @ {u}"),
        )
        rounded = f"(np.rint({vector})[{self.index(form.size)}] + 0)"
        return [f"{m} = {self.matrix(form, 0)}", *lines, *self.result(rounded)]

"""`round(x, n)`, and the methods of numbers."""

from expressions import cast

from forms.writer import Needs, Writer, form
from pumice.language.signature import INT


class Numbers(Writer):
    @form(3, Needs.TYPES)
    def rounded(self):
        x = self.real(1) if self.maybe(0.7) else self.integer(1)
        places = self.pick(0, 1, 1, 2, 3, 7, -1, -2, f"{self.below(5)} - 2")
        return self.result(
            f"round({x}, {places})", f"round({x}, {places})", f"np.round({x}, {places})"
        )

    @form(2, Needs.TYPES)
    def method(self):
        n, x = self.integer(1), self.number(1)
        return self.result(
            f"({n}).bit_count()",
            f"({cast(n, INT)}).bit_length()",
            f"({self.real(1)}).is_integer()",
            f"({x}).{self.pick('real', 'imag', 'conjugate()')}",
        )

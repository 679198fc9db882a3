"""Functions whose answers plain Python works out while the module loads.

The compiler and the debug device rewrite some syntax, such as `match`, with the same code. Only
Python itself can show a fault in that.
"""

from comparison import NOT_PYTHONS
from passing import indented

from forms.writer import Needs, Writer, form
from pumice.language.signature import INT


class Plain(Writer):
    @form(needs=Needs.ARGUMENTS)
    def checked_function(self):
        from forms import TOPICS

        kernel, topics = self.kernel, self.kernel.topics
        function, answers, n = map(kernel.name, ("f", "answers", "n"))
        body = self.block.function_body(False, {n: INT}, results=(INT,), is_plain=True, depth=0)
        kernel.topics = self.chance.sample(
            [x for x in TOPICS.values() if x(body).forms()], self.pick(1, 2)
        )
        lines = body.sequence(self.pick(3, 4, 5))
        kernel.topics = topics
        terms = (f"{2 * k + 1} * {x}" for k, x in enumerate(body.scope.assignable))
        kernel.preamble += [
            f"def {function}({n}, *, lowest):",
            *indented([*lines, f"return {' + '.join(terms)}"]),
            f"{answers} = pm.constant([{function}(n, lowest=0) for n in range(16)], pm.int64)",
        ]
        call = f"{function}({n}, lowest=lowest)"
        return [
            f"{n} = ({kernel.ids[0]} + {self.below(4)}) % 16",
            f"assert {call} == {answers}[{n}], {NOT_PYTHONS!r}",
        ]

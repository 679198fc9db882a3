"""What the writers of all the topics share."""

from collections.abc import Callable
from enum import Enum, auto

from expressions import Expressions, Number, cast, spell
from passing import indented

from pumice.language import dtypes
from pumice.language.signature import INT, Scalar


class Needs(Enum):
    NOTHING = auto()
    """Plain Python gives the same answer, if the numbers are small integers."""
    TYPES = auto()
    """Typed numbers, or other things that only a kernel has."""
    ARGUMENTS = auto()


def form(weight: float = 1, needs: Needs = Needs.NOTHING):
    """Mark a method that returns the lines of some statements."""

    def mark(method):
        method.weight, method.needs = weight, needs
        return method

    return mark


class Writer(Expressions):
    """Writes the forms of one topic into a block, which is a `statements.Statements`."""

    def __init__(self, block):
        super().__init__(block.kernel, block.scope)
        self.block = block

    def forms(self) -> dict[Callable[[], list[str]], float]:
        """The forms that may stand here, with their weights."""
        met = {Needs.NOTHING: True, Needs.TYPES: not self.scope.is_plain}
        met[Needs.ARGUMENTS] = self.scope.in_kernel
        marked = {name: x for name, x in vars(type(self)).items() if hasattr(x, "needs")}
        return {getattr(self, name): x.weight for name, x in marked.items() if met[x.needs]}

    def inner(self, variables=None, **changes):
        """A writer like this one, for a nested block that may also read some more variables."""
        writer = type(self)(self.block.inner(**changes))
        writer.scope.variables |= variables or {}
        return writer

    def define(self, key, write: Callable[[str], list[str]], prefix: str) -> str:
        """Return the name of a definition, which `write(name)` adds to the preamble once."""
        if key not in self.kernel.definitions:
            name = self.kernel.name(prefix)
            lines = write(name)
            self.kernel.preamble += lines
            self.kernel.definitions[key] = name
        return self.kernel.definitions[key]

    # Numbers

    def wide_type(self) -> Scalar:
        """A type in which a sum may accumulate."""
        type = self.any_type()
        return type if type.dtype.itemsize >= 4 else INT

    def exactly(self, type: Scalar, depth: int = 0) -> Number:
        return cast(self.number(depth), type)

    def like(self, type: Scalar) -> Number:
        """A number that has this type, or a weaker one, once it has met the type."""
        return self.block.absorbed(type) if self.maybe(0.4) else self.exactly(type)

    def ordered(self, type: Scalar) -> str:
        """A number that is no NaN, and that often equals another."""
        if self.maybe(0.5):
            return f"{spell(type)}({self.below(4)})"
        x = self.exactly(type)
        return f"max({spell(type)}(-400), {x})" if x.is_float else str(x)

    def below(self, limit: int | str) -> str:
        return f"(int({self.number(0)}) % {limit})"

    def index(self, length: int) -> str:
        if self.maybe(0.5):
            return self.below(length + self.risks())
        return str(self.chance.randrange(-length, length))

    def probe(self, text: str) -> Number:
        """A number whose type is not followed, as one that shows its value and often its type."""
        if self.scope.is_plain:
            return Number(f"(int({text}) % 1009)", INT)
        if self.maybe(0.2):
            return Number(f"int({text})", INT)
        shown = self.pick(text, f"({text}) + pm.float32(0.1)", f"({text}) / pm.float16(3)")
        return Number(f"pm.float64({shown})", Scalar(dtypes.FLOAT64))

    def result(self, *choices: str) -> list[str]:
        return self.block.bind(self.probe(self.pick(*choices)))

    # Control flow

    def statements(self) -> list[str]:
        """A few statements of any kind, or none."""
        return self.block.sequence(
            self.pick(0, 1, 1, 2) if self.scope.depth < 2 else self.maybe(0.4)
        )

    def under_control(self, write: Callable) -> list[str]:
        """Put the lines of `write(writer)` here, in a branch, or in a loop that has jumps."""
        match self.chance.randrange(5):
            case 0:
                return write(self)
            case 1:
                return [f"if {self.condition(0)}:", *indented(write(self.inner()))]
            case 2:
                then, otherwise = (indented(write(self.inner())) for _ in range(2))
                return [f"if {self.condition(0)}:", *then, "else:", *otherwise]
            case _:
                body = self.inner(may_break=True)
                head = self.block.loop_head(body.scope)
                return head + indented(body.among_jumps(lambda: write(body)))

    def among_jumps(self, write: Callable[[], list[str]]) -> list[str]:
        parts = [write, self.statements, *[self.block.jump] * self.maybe(0.5)]
        self.chance.shuffle(parts)
        return [line for part in parts for line in part()]

    def loop(self, target: str, items: str, shown: list[str], counters=()) -> list[str]:
        """A loop that mixes the numbers `shown` into a result, which depends on their order."""
        body = self.inner(dict.fromkeys(counters, INT), may_break=True)
        body.scope.counters += counters
        total = self.kernel.name("total")
        lines = [line for text in shown for line in body.result(text)]
        terms = " + ".join(body.scope.assignable[-len(shown) :])
        lines += body.among_jumps(lambda: [f"{total} = {terms} - {total} - {total}"])
        otherwise = ["else:", f"    {total} += 5"] * self.maybe(0.3)
        loop = [f"{total} = 0", f"for {target} in {items}:", *indented(lines), *otherwise]
        return loop + self.result(total)

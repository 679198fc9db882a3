"""A kernel while it is being written: its lines, its parameters, and what is in scope."""

import math
import random
import re
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from tests.nests.values import DTYPE_WEIGHTS, Value


@dataclass(frozen=True)
class Index:
    """An integer expression with the least and the greatest value that it can have."""

    text: str
    low: int
    high: int
    has_table_bound: bool = False
    """Whether it is the variable of a loop whose bound is loaded from a table."""

    def __add__(self, other):
        if isinstance(other, Index):
            return Index(f"{self} + {other}", self.low + other.low, self.high + other.high)
        text = f"{self} {'-' if other < 0 else '+'} {abs(other)}" if other else self.text
        return Index(text, self.low + other, self.high + other)

    def __mul__(self, factor):
        return Index(f"{factor} * {self.operand}", factor * self.low, factor * self.high)

    def __str__(self):
        return self.text

    @property
    def operand(self):
        return f"({self})" if " " in self.text else self.text

    @property
    def unsigned(self):
        """This index, moved up if it could be negative."""
        return self + -self.low if self.low < 0 else self

    @property
    def extent(self):
        return max(self.unsigned.high + 1, 0)


@dataclass(eq=False)
class Array:
    """An array parameter. Its extents grow to hold each access that is written."""

    name: str
    dtype: np.dtype
    role: str
    """One of "input", "table" (of indices or bounds), "output" and "atomic"."""
    extents: list[int]
    owners: tuple[str | None, ...] = ()
    """For each axis of an output, the id that always indexes it, or None if any index may."""
    is_flat: bool = False
    """Whether the kernel sees one axis, and computes its own offsets."""
    alias: str | None = None
    """A second parameter over the same elements."""
    contents: np.ndarray | None = None
    """Of a table. Other arrays are filled once their shapes are known."""
    accesses: int = 0
    bounded_axis: int | None = None
    """An axis along which a loop runs as far as a table says."""
    is_viewed: bool = False
    """Whether the kernel takes a row or a slice of it."""


@dataclass(frozen=True)
class Gather:
    """A table whose entries index an axis of an array, in one place."""

    table: Array
    array: Array
    axis: int


@dataclass(frozen=True)
class Scope:
    ids: tuple[Index, ...] = ()
    loops: tuple[Index, ...] = ()
    """The variables of the enclosing loops, the outermost first."""
    windows: dict[str, Index] = field(default_factory=dict)
    """For an id, a position near it that a loop moves, as in a stencil."""
    values: tuple[Value, ...] = ()
    running: tuple[Value, ...] = ()
    """Variables that an enclosing loop is still changing."""
    repeats: int = 1
    """How often this place may run, over all work items."""
    blocks: tuple[str, ...] = ("kernel",)
    """Names for the enclosing blocks. The sources of each are what decides whether it runs."""
    loop_block: str | None = None
    jumps: tuple[str, ...] = ("return",)
    """The statements that may leave this place."""


class Writer:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.main_dtype = self.weighted(DTYPE_WEIGHTS)
        self.has_products = self.maybe(0.7)
        """Without products and maths functions, floats are exact too."""
        self.is_large = self.maybe(0.3)
        self.budget = self.pick(200_000, 800_000) if self.is_large else self.pick(5_000, 10_000)
        """The trips that one loop may make, over all work items."""
        self.is_tidy = self.maybe(0.35)
        """A tidy kernel has few oddities, any one of which could rule out a schedule."""
        self.scope, self.trips = Scope(), 0
        self.lines, self.functions, self.indent = [], [], 1
        self.callers = []
        self.arrays, self.gathers, self.sizes = [], [], {}
        self.sources = defaultdict(set)
        self.unused = []
        """Results that nothing has read yet. Each is stored before its block ends."""
        self._counts = Counter()

    def maybe(self, probability):
        return self.chance.random() < probability

    def oddly(self, probability):
        """Decide on an oddity."""
        return self.maybe(probability / 6 if self.is_tidy else probability)

    def pick(self, *options):
        return self.chance.choice(options)

    def weighted(self, weights):
        return self.chance.choices(list(weights), list(weights.values()))[0]

    def dtype(self):
        return self.main_dtype if self.maybe(0.85) else self.weighted(DTYPE_WEIGHTS)

    def name(self, stem):
        self._counts[stem] += 1
        return f"{stem}{self._counts[stem] - 1}"

    def length(self, limit=300):
        """Draw a launch size or a trip count."""
        usual = 160 if self.is_large else 70
        length = self.chance.randint(1, 300 if self.maybe(0.06) else usual)
        if length > limit:
            length = self.chance.randint(max(limit // 3, 1), max(limit, 1))
        multiple = self.pick(1, 1, 1, 4, 16, 32)
        return length // multiple * multiple or length

    def size(self, value):
        """Return the name of a variable that holds this number throughout the kernel."""
        known = [name for name, own in self.sizes.items() if own == value]
        if known and self.maybe(0.9):
            return known[0]
        self.sizes[name := self.name("n")] = value
        return name

    def array(self, stem, dtype, role, rank, **options):
        self.arrays.append(Array(self.name(stem), dtype, role, [0] * rank, **options))
        return self.arrays[-1]

    def line(self, text):
        self.lines.append("    " * self.indent + text)

    def change_scope(self, **changes):
        self.scope = replace(self.scope, **changes)

    def depends(self, name, *values):
        """Note that a variable, an array or a block is given something made from these values."""
        self.sources[name].update(source for value in values for source in value.sources)
        self.sources[name].update((block, math.inf) for block in self.scope.blocks if block != name)

    def variable(self, stem, value):
        self.line(f"{(name := self.name(stem))} = {value}")
        self.depends(name, value)
        return Value.named(name, value.dtype)

    def publish(self, *values):
        """Offer results to the rest of the block."""
        self.change_scope(values=self.scope.values + values)
        self.unused += values

    @contextmanager
    def block(self, header, *conditions, **changes):
        """Indent what is written meanwhile under a header, and yield the name of the block."""
        outer, name = self.scope, self.name("block")
        self.line(f"{header}:")
        self.depends(name, *conditions)
        self.change_scope(blocks=(*outer.blocks, name), **changes)
        self.indent += 1
        yield name
        self.indent -= 1
        self.scope = outer

    def jump(self, statement):
        """Write a `break`, a `continue` or a `return`, which decides what else runs."""
        self.line(statement)
        left = self.scope.blocks[0] if statement == "return" else self.scope.loop_block
        inner = self.scope.blocks[self.scope.blocks.index(left) + 1 :]
        self.sources[left].update((block, math.inf) for block in inner)

    @contextmanager
    def function(self):
        """Move what is written meanwhile to a function, which returns its outermost variables."""
        outer, lines, indent = self.scope, self.lines, self.indent
        self.lines, self.indent = [], 1
        self.change_scope(jumps=())
        self.callers.append(lines)
        yield
        earlier = "\n".join(line for caller in self.callers for line in caller)
        self.callers.pop()
        body, self.lines, self.indent = "\n".join(self.lines), lines, indent
        self.change_scope(jumps=outer.jumps)

        known = {*re.findall(r"(?<!\.)\b[a-z]+\d+\b", earlier), *self.sizes, *"ijb"}
        known |= {name for x in self.arrays for name in (x.name, x.alias)}
        used = dict.fromkeys(re.findall(r"\b\w+\b(?!\()", body))
        parameters = [name for name in used if name in known or "_pitch" in name]
        call = f"{self.name('walk')}({', '.join(parameters)})"
        results = ", ".join(dict.fromkeys(re.findall(r"^    (\w+) = ", body, re.MULTILINE)))
        leave = f"return {results}".strip()
        if self.maybe(0.5) and body.count("for ") + body.count("while ") == 1:
            body = body.replace("break", leave)
        self.functions.append(f"def {call}:\n{body}\n    {leave}\n")
        self.line(f"{results} = {call}" if results else call)

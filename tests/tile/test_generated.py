"""Random programs of tiles, on each device, against the debug device.

Every value is an integer that its type holds exactly, so no order of summing and no fusing can
change a result. To run many: `python THIS_FILE --device cpu --first 0 --count 500`. A target such
as `--device cuda:sm_90` only compiles them, and `--show` prints them.
"""

import argparse
import math
import random
import runpy
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.debug.values.kinds import Refusal
from pumice.debug.values.numbers import WEAK, Numbers, is_inexact, kind_of, range_of, summed

NARROW = [pm.float16, pm.bfloat16, pm.float8_e4m3fn, pm.float8_e5m2]
INTEGERS = [pm.int8, pm.int16, pm.int32, pm.int64, pm.uint8, pm.uint16, pm.uint32, pm.uint64]
TYPES = [*NARROW, *INTEGERS, pm.bool, pm.float32, pm.float32, pm.float64]
LENGTHS = [1, 2, 4, 8, 16, 16, 32, 32, 64, 64, 128]
FAIR_REFUSALS = {"shared-memory-limit", "tile-too-large"}
TRIPS = 3
"""The kernel's argument `n`."""
NUMBERS = Numbers(None, lambda code, message: None)
HEADER = "import numpy as np\n\nimport pumice as pm\nfrom pumice import tile\n\n\n@pm.kernel\n"

BINARY = {
    "({} + {})": np.add,
    "({} - {})": np.subtract,
    "({} * {})": np.multiply,
    "np.maximum({}, {})": np.maximum,
    "np.minimum({}, {})": np.minimum,
    "({} < {})": np.less,
    "({} != {})": np.not_equal,
}


def spelled(type):
    return type.__name__ if type in WEAK else f"pm.{type.__name__}"


def exact_range(type):
    """The least and greatest of the integers that a type holds without a gap."""
    if not is_inexact(type):
        return range_of(type)[0], range_of(type)[-1]
    most = 2 ** (ml_dtypes.finfo(type).nmant + 1)
    return -most, most


def small_range(type):
    low, high = exact_range(type)
    return max(low, -3), min(high, 3)


@dataclass(frozen=True)
class Term:
    """An expression, and what is known of its value. A number has no axes."""

    text: str
    shape: tuple[int, ...]
    type: type
    low: int
    high: int

    @property
    def size(self):
        return max(-self.low, self.high)

    def lies_in(self, low, high):
        return low <= self.low and self.high <= high

    def fits(self, type):
        return self.lies_in(*exact_range(type))

    def converted(self, type, low, high):
        text = f"{self.text}.astype({spelled(type)})"
        text = text if self.shape else f"{spelled(type)}({self.text})"
        return Term(self.text if type is self.type else text, self.shape, type, low, high)

    def tamed(self, type, low=0, high=2):
        """In a type and a range, by a remainder where need be, which keeps a difference alive."""
        low, high = max(low, exact_range(type)[0]), min(high, exact_range(type)[1])
        if self.lies_in(low, high):
            return self.converted(type, self.low, self.high)
        count, low = min(high - low + 1, 7), max(low, min(-3, high - 6))
        whole = self.converted(pm.int32, low, high).text
        rest = replace(self, text=f"({whole} % {count} + {low})", type=pm.int32)
        return rest.converted(type, low, low + count - 1)

    def cast(self, type):
        if self.fits(type) or is_inexact(type):
            return self.tamed(type, *exact_range(type))
        return self.converted(type, *exact_range(type))  # it wraps or saturates


@dataclass(frozen=True)
class Array:
    """An argument, which is a view of a larger buffer, so that a stray write shows."""

    name: str
    type: type
    shape: tuple[int, ...]
    layout: str

    def buffer(self, rng):
        *outer, last = self.shape
        if self.layout == "transposed":
            outer[-1], last = last, outer[-1]
        last = {"strided": 2 * last, "misaligned": last + 3, "padded": -(-last // 16) * 16}.get(
            self.layout, last
        )
        low, high = small_range(self.type)
        return rng.integers(low, high + 1, (*outer, last)).astype(self.type)

    def view(self, buffer, lib):
        rank, last = len(self.shape), self.shape[-1]
        if self.layout == "transposed":
            return lib.permute_dims(buffer, (*range(rank - 2), rank - 1, rank - 2))
        parts = {
            "strided": slice(None, None, 2),
            "misaligned": slice(1, last + 1),
            "reversed": slice(None, None, -1),
        }
        return buffer[..., parts.get(self.layout, slice(last))]


@dataclass(frozen=True)
class Program:
    seed: int
    source: str
    arrays: tuple[Array, ...]
    blocks: int
    warps: int | None
    stages: int | None

    def __str__(self):
        launch = f"seed {self.seed}: tiles({self.blocks}, warps={self.warps}, stages={self.stages})"
        notes = [f"{x.name}: {x.layout} {x.type.__name__} {x.shape}" for x in self.arrays]
        return "".join(f"# {x}\n" for x in (launch, *notes)) + self.source

    def kernel(self, folder):
        path = Path(folder, f"program_{self.seed}.py")
        path.write_text(str(self))
        return runpy.run_path(str(path))["program"]

    def buffers(self):
        rng = np.random.default_rng(self.seed)
        return [x.buffer(rng) for x in self.arrays]

    def views(self, buffers, lib):
        return [x.view(buffer, lib) for x, buffer in zip(self.arrays, buffers, strict=True)]

    def run(self, kernel, device):
        buffers = [pm.asarray(x, device=device) for x in self.buffers()]
        launch = kernel.tiles(self.blocks, warps=self.warps, stages=self.stages, device=device)
        launch(TRIPS, *self.views(buffers, xp))
        return [x.numpy() for x in buffers]


class Generator:
    def __init__(self, seed, longest=128):
        self.seed, self.r = seed, random.Random(seed)
        r = self.r
        # Some programs keep to what tensor cores and copy engines take, or few would reach them.
        self.is_regular = r.random() < 0.35
        lengths = r.choices([16, 32, 64, 64, 128] if self.is_regular else LENGTHS, k=3)
        self.lengths = [min(n, longest) for n in lengths]
        self.types = [r.choice(NARROW)] if self.is_regular else r.choices(TYPES, k=2)
        self.blocks = r.choice([1, 2, 3])
        self.lines, self.arrays, self.scratch, self.pool, self.unread = [], [], [], [], {}
        self.counters, self.depth = [], 0

    def program(self):
        r = self.r
        self.define(self.load(self.shape()))
        with self.scope():
            self.statements(r.randint(2, 5))
        self.store_unread(self.pool)
        names = ", ".join(["n", *(x.name for x in self.arrays)])
        source = f"{HEADER}def program({names}):\n    b = pm.block_idx.x\n{''.join(self.lines)}"
        options = r.choice([None, None, None, 1, 2, 4, 4, 8, 16]), r.choice([None, 1, 2, 3, 4])
        return Program(self.seed, source, tuple(self.arrays), self.blocks, *options)

    def emit(self, text):
        self.lines.append(f"{'    ' * (self.depth + 1)}{text}\n")

    def define(self, term):
        named = replace(term, text=f"t{len(self.lines)}")
        self.emit(f"{named.text} = {term.text}")
        self.pool.append(named)
        self.unread[named.text] = None
        return named

    @contextmanager
    def scope(self):
        outer = list(self.pool)
        yield
        self.store_unread(self.pool[len(outer) :])
        self.pool = outer

    @contextmanager
    def block(self, header):
        self.emit(header)
        self.depth += 1
        with self.scope():
            yield
        self.depth -= 1

    def store_unread(self, terms):
        for x in terms:
            if x.text in self.unread:
                self.store(self.read(x))

    # Choices

    def type(self):
        return self.r.choice(self.types if self.r.random() < 0.8 else TYPES)

    def shape(self):
        return tuple(self.r.choices(self.lengths, k=1 if self.r.random() < 0.15 else 2))

    def read(self, x):
        self.unread.pop(x.text, None)
        return x

    def some_tile(self):
        tiles = [x for x in self.pool if x.shape]
        return self.read(self.r.choice(tiles[-2:] if self.r.random() < 0.6 else tiles))

    def of_shape(self, shape):
        """Mostly one that there is already, turned or with a new axis if that makes it fit."""
        found = []
        for x in self.pool:
            views = {x.shape: ""}
            if len(x.shape) == 2 and (x.shape != x.shape[::-1] or self.r.random() < 0.4):
                views[x.shape[::-1]] = ".T"
            if len(x.shape) == 1:
                views |= {(1, *x.shape): "[None, :]", (*x.shape, 1): "[:, None]"}
            found += [(x, views[shape])] if shape in views else []
        if found and self.r.random() < 0.7:
            x, suffix = self.r.choice(found[-3:])
            return replace(self.read(x), text=x.text + suffix, shape=shape)
        if not shape:
            return self.r.choice([Term("2", (), int, 2, 2), Term("b", (), int, 0, 2)])
        if math.prod(shape) == max(shape) and self.r.random() < 0.5:
            suffix = "" if len(shape) == 1 else "[None, :]" if shape[0] == 1 else "[:, None]"
            return Term(f"tile.arange({max(shape)}){suffix}", shape, int, 0, max(shape) - 1)
        return self.load(shape)

    def partner(self, x):
        """Something that broadcasts with `x`, and may be the larger of the two."""
        shapes = [x.shape, x.shape, (), x.shape[-1:], (1, x.shape[-1])]
        shapes.append((x.shape[0] if x.shape[1:] else self.r.choice(self.lengths), 1))
        return self.of_shape(self.r.choice(shapes))

    # Memory

    def array(self, shape, type, is_written, trips=1):
        """One that is written has a first axis on which each block finds its own part."""
        r, layouts = self.r, ["dense", "padded", *["transposed"] * (len(shape) > 1)]
        if self.is_regular:
            extents = [max(16, n * trips + r.choice([0, 0, 16, -16])) for n in shape]
        else:
            extents = [max(1, n * trips + r.choice([0, 0, 1, 5, -1, -3])) for n in shape]
        if not self.is_regular or r.random() < 0.1:
            layouts += ["strided", "misaligned", "reversed"]
        outer = [self.blocks] * (r.random() < 0.25 or (is_written and self.blocks > 1))
        array = Array(f"a{len(self.arrays)}", type, (*outer, *extents), r.choice(layouts))
        self.arrays.append(array)
        return array

    def index(self, array, shape, steps=None):
        starts = ["0", "0", "0", "0", "16 * b", "-16"]
        if not self.is_regular or self.r.random() < 0.2:
            starts += ["0", "1", "-1", "-3", "b", "n - 4", "b - 2", *self.counters]
        parts = [self.r.choice(starts if n > 4 else ["0", "0", "0", "b - 1"]) for n in shape]
        for axis, step in (steps or {}).items():
            parts[axis] = step if parts[axis] == "0" else f"{step} + {parts[axis]}"
        parts = ["b"] * (len(array.shape) - len(shape)) + parts
        return f"({', '.join(parts)})" if parts[1:] else parts[0]

    def load(self, shape, type=None, steps=None, array=None):
        r = self.r
        written = [x for x, rank in self.scratch if rank == len(shape) and type in (None, x.type)]
        if array is None and written and r.random() < 0.4:
            array = r.choice(written)
        array = array or self.array(shape, type or self.type(), False, TRIPS if steps else 1)
        fill = r.choice(["", "", "", "", ", 1", ", fill=b"])
        text = f"tile.load({array.name}, {self.index(array, shape, steps)}, {shape}{fill})"
        return Term(text, shape, array.type, *small_range(array.type))

    def store(self, x, array=None):
        if not x.shape:
            x = replace(x, text=f"tile.full(2, {x.text})", shape=(2,))
        if array is None:
            type = self.type() if self.r.random() < 0.3 else WEAK.get(x.type, x.type)
            is_exact = x.fits(type) and kind_of(type) != "bool"
            array = self.array(x.shape, type if is_exact else WEAK.get(x.type, x.type), True)
        self.emit(f"tile.store({array.name}, {self.index(array, x.shape)}, {x.text})")

    def round_trip(self):
        """Later loads may choose this array too, so it must keep to small values."""
        x = self.some_tile()
        known = [array for array, rank in self.scratch if rank == len(x.shape)]
        array = self.r.choice(known) if known else self.array(x.shape, self.type(), True)
        self.scratch.append((array, len(x.shape)))
        shape = self.r.choice([x.shape, x.shape[::-1]])
        if self.r.random() < 0.4:
            self.define(self.load(shape, array=array))
        self.store(x.tamed(array.type, *small_range(array.type)), array)
        self.define(self.load(shape, array=array))

    # Expressions

    def met(self, x, y):
        """The two, changed if need be so that their promoted type holds both, and that type."""
        try:
            common = NUMBERS.promote(x.type, y.type)
        except Refusal:
            return x, y.cast(x.type), x.type
        x, y = (z if z.fits(common) else z.tamed(z.type) for z in (x, y))
        return x, y, common

    def binary(self, x, y):
        form, ufunc = self.r.choice(list(BINARY.items()))
        x = x.cast(pm.int32) if kind_of(x.type) == "bool" else x
        x, y, _ = self.met(x, y)
        type = NUMBERS.type_of(
            NUMBERS.operate(ufunc, x.type(1), y.type(1), as_ufunc=form.startswith("np."))
        )

        def term(x, y):
            pairs = [(a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
            ends = ufunc(*np.array(pairs, object).T)
            low, high = (0, 1) if kind_of(type) == "bool" else (min(ends), max(ends))
            shape = np.broadcast_shapes(x.shape, y.shape)
            return Term(form.format(x.text, y.text), shape, type, low, high)

        if (result := term(x, y)).fits(type):
            return result
        if is_inexact(type):
            return term(x.tamed(x.type), y.tamed(y.type))
        return result.converted(type, *exact_range(type))  # it wraps

    def select(self, x):
        test, (x, y, type) = self.partner(x), self.met(x, self.partner(x))
        form = self.r.choice(
            [
                "tile.where({} > 0, {}, {})",
                "tile.map(lambda c, p, q: p if c > 0 else q, {}, {}, {})",
            ]
        )
        test = test if self.broadcasts(test, x, y) else x
        shape = np.broadcast_shapes(test.shape, x.shape, y.shape)
        text = form.format(test.text, x.text, y.text)
        return Term(text, shape, type, min(x.low, y.low), max(x.high, y.high))

    @staticmethod
    def broadcasts(*terms):
        rows = {x.shape[0] for x in terms if len(x.shape) == 2}
        return len(rows - {1}) < 2

    def reduction(self, x):
        r = self.r
        axis, keeps = r.choice([None, -1, *range(len(x.shape)), 0]), r.random() < 0.5
        shape = np.zeros(x.shape).sum(axis, keepdims=keeps).shape
        options, count = f"axis={axis}, keepdims={keeps}", math.prod(x.shape) // math.prod(shape)
        form = r.choice(
            ["sum({}", "sum({}", "min({}", "max({}", "reduce({}, lambda p, q: max(p, q)"]
        )
        if form.startswith("sum"):
            x = x if x.size * count < 2**24 else x.tamed(x.type)
            x = Term(x.text, x.shape, summed(x.type), x.low * count, x.high * count)
        return replace(x, text=f"tile.{form.format(x.text)}, {options})", shape=shape)

    def product(self, x, y, room=2**24):
        x, y, type = self.met(x, y)
        if x.size * y.size * x.shape[1] > room:
            x, y = x.tamed(x.type, -3, 3), y.tamed(y.type, -3, 3)
        size = x.size * y.size * x.shape[1]
        text = self.r.choice(["({} @ {})", "tile.dot({}, {})"]).format(x.text, y.text)
        low = 0 if min(x.low, y.low) >= 0 else -size
        return Term(text, (x.shape[0], y.shape[1]), summed(type), low, size)

    def dot(self, x):
        if len(x.shape) == 1:
            x = replace(x, text=f"{x.text}[None, :]", shape=(1, *x.shape))
        length, is_left = self.r.choice(self.lengths), self.r.random() < 0.7
        y = self.of_shape((x.shape[1], length) if is_left else (length, x.shape[0]))
        if self.r.random() < 0.75:
            x, y = x.cast(type := self.type()), y.cast(type)
        return self.product(x, y) if is_left else self.product(y, x)

    def expression(self, x):
        match self.r.choice("bbbwwctrrddd"):
            case "b":
                return self.binary(x, self.partner(x))
            case "w":
                return self.select(x)
            case "c":
                return x.cast(self.r.choice(TYPES))
            case "t":
                return replace(x, text=f"{x.text}.T", shape=x.shape[::-1])
            case "r":
                return self.reduction(x)
            case _:
                return self.dot(x)

    # Statements

    def statements(self, count):
        for _ in range(count):
            match self.r.choice("eeeeeeeslllaa"[: (13, 9, 8)[self.depth]]):
                case "e":
                    self.define(self.expression(self.some_tile()))
                case "s":
                    self.round_trip()
                case "l":
                    self.control()
                case _:
                    self.accumulation()

    def condition(self):
        if self.r.random() < 0.3:
            return f"tile.max({self.some_tile().text}) > {self.r.randint(0, 3)}"
        return self.r.choice(["b == 1", "b != 1", "n > 2", *(f"{k} % 2" for k in self.counters)])

    def control(self):
        """A loop or a branch that changes two tiles, which keep their shape, type and range."""
        r, first = self.r, self.some_tile()
        type = first.type if kind_of(first.type) != "bool" else pm.int32
        low, high = (max(exact_range(type)[0], -100), min(exact_range(type)[1], 100))
        starts = first.tamed(type, low, high), self.of_shape(first.shape).tamed(type, low, high)
        p, q = (self.define(replace(x, low=low, high=high)) for x in starts)

        def body():
            self.statements(r.randint(0, 2))
            for action in r.sample(["update", "update", "swap", "replace"], r.randint(1, 2)):
                target = r.choice([p, q])
                if action == "swap":
                    turn = ".T" * (p.shape == p.shape[::-1] and r.random() < 0.4)
                    self.emit(f"{p.text}, {q.text} = {q.text}{turn}, {p.text}")
                    continue
                new = self.of_shape(p.shape)
                new = self.binary(target, new) if action == "update" else new
                self.emit(f"{target.text} = {new.tamed(type, low, high).text}")

        kind, counter = r.choice(["for", "for", "while", "if", "if"]), f"i{len(self.lines)}"
        if kind == "if":
            for header in [f"if {self.condition()}:", "else:"][: r.randint(1, 2)]:
                with self.block(header):
                    body()
        else:
            trips = r.choice(["n", "n", "2", "b", "n + b"])
            headers = {"for": f"for {counter} in range({trips}):"}
            if kind == "while":
                self.emit(f"{counter} = 0")
            with self.block(headers.get(kind, f"while {counter} < {trips}:")):
                self.counters.append(counter)
                if kind == "while":
                    self.emit(f"{counter} += 1")
                body()
                if r.random() < 0.2:
                    with self.block(f"if {self.condition()}:"):
                        self.emit(r.choice(["break", "continue"]))
            self.counters.pop()
        self.unread |= {p.text: None, q.text: None}

    def accumulation(self):
        """A product over a long depth, whose terms may pass through a second product."""
        r, type, counter = self.r, self.type(), f"k{len(self.lines)}"
        rows, depth, columns = r.choices(self.lengths, k=3)
        total, shape, room = f"sum{len(self.lines)}", (rows, columns), 2**20
        held = self.define(self.load((rows, depth), type)) if r.random() < 0.25 else None
        start = Term(f"tile.zeros({shape}, {spelled(summed(type))})", shape, summed(type), 0, 0)
        start = self.of_shape(shape).tamed(summed(type)) if r.random() < 0.3 else start
        self.emit(f"{total} = {start.text}")
        trips = r.choice(["n", "n", "n + 2", "b", "3"])
        with self.block(f"for {counter} in range(0, ({trips}) * {depth}, {depth}):"):
            x = self.read(held) if held else self.load((rows, depth), type, {1: counter})
            y = self.load((depth, columns), type, {0: counter})
            if r.random() < 0.3:
                turned = self.load((depth, depth), type, {0: counter})
                x = self.define(self.product(x, replace(turned, text=f"{turned.text}.T")))
                x = self.read(x).cast(type)
            term = self.product(x, y, room)
            update = r.choice(
                ["{0} += {1}", "{0} += {1}", "{0} = {1} + {0}", "{0} = {0} * 2 + {1}"]
            )
            self.emit(update.format(total, term.text))
            if r.random() < 0.15:
                self.round_trip()
        size = (term.size + 2) * 2 ** (TRIPS + 2)  # each trip may double it
        low = -size if term.low else 0
        self.pool.append(Term(total, shape, summed(type), low, size))
        self.unread[total] = None


def check(program, device, folder):
    """Say how it went, and raise if that is badly. A target's name is only compiled for."""
    kernel = program.kernel(folder)
    try:
        if isinstance(device, str):
            views = program.views(program.buffers(), np)
            kernel.compile(TRIPS, *views, target=device, warps=program.warps, stages=program.stages)
            return "compiled"
        found = program.run(kernel, device)
    except pm.CompileError as error:
        if {x.code for x in error.diagnostics} <= FAIR_REFUSALS:
            return "refused"
        raise
    wanted = program.run(kernel, pm.device("debug"))
    for array, x, y in zip(program.arrays, found, wanted, strict=True):
        x, y = (z.astype(np.float64) if is_inexact(array.type) else z for z in (x, y))
        np.testing.assert_array_equal(x, y, err_msg=f"in `{array.name}`")
    return "agreed"


@pytest.mark.needs("float64")
@pytest.mark.parametrize("seed", range(6))
def test_a_program_of_tiles_computes_what_the_debug_device_does(device, seed, tmp_path):
    # Where a thread holds a hundred elements, NVRTC and lavapipe can take a minute.
    print(program := Generator(seed, longest=32).program())
    if check(program, device, tmp_path) == "refused":
        pytest.skip("this device lacks a capability: shared memory enough for these tiles")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--show", action="store_true")
    options, outcomes = parser.parse_args(), Counter()
    device = options.device if ":sm_" in options.device else pm.device(options.device)
    warnings.simplefilter("ignore", pm.PerformanceWarning)
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.first, options.first + options.count):
            program = Generator(seed).program()
            if options.show:
                print(program, flush=True)
            try:
                outcomes[check(program, device, folder)] += 1
            except Exception as error:
                outcomes["failed"] += 1
                print(f"seed {seed}: {type(error).__name__}: {str(error)[:800]}\n", flush=True)
    print(dict(outcomes))
    return bool(outcomes["failed"])


if __name__ == "__main__":
    sys.exit(main())

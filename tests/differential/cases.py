"""A kernel as Python source, with its launch and arguments: all that is needed to run it again."""

import ast
import dataclasses
import enum
import functools
import itertools
import linecache
import math
import random
import types
import typing
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

import pumice as pm
from pumice.language import dtypes
from tests.denormals import may_be_flushed

MODULES = {x.__name__: x for x in (dataclasses, enum, functools, itertools, math, types, typing)}
MODULES |= {"np": np, "pm": pm}


class BrokenSource(Exception):
    """Python cannot run a case's module, as often happens to one that is being shrunk."""


def edge_values(dtype):
    """Python numbers at which operations on this type, and casts from it, change their ways."""
    if dtype == dtypes.BOOL:
        return [False, True]
    if dtypes.is_integer(dtype):
        valid = dtypes.integer_range(dtype)
        powers = [2**n + d for n in (3, 7, 8, 15, 16, 24, 31, 32, 53, 63) for d in (-1, 0, 1)]
        return [x for x in (0, 1, -1, valid[0], valid[0] + 1, valid[-1], *powers) if x in valid]
    info = ml_dtypes.finfo(dtype)
    sizes = [0.0, 0.1, 0.5, 1.0, 2.5, 127.5, 256.0, 65520.0, 2.0**31, 2.0**63, 2.0**64]
    tiniest = info.smallest_normal, info.smallest_subnormal
    if may_be_flushed(tiniest[1]):  # which the debug device does not do
        tiniest = 2.0**-30, 2.0**-40
    sizes += map(float, (info.max, *tiniest))
    sizes = [x for x in sizes if x <= float(info.max)]
    return [*sizes, *(-x for x in sizes)]


def draw(chance: random.Random, dtype):
    """One number of a type: mostly small, so that comparisons go both ways, and often an edge."""
    kind = chance.random()
    if kind < 0.25 or dtype == dtypes.BOOL:
        return dtypes.cast(chance.choice(edge_values(dtype)), dtype)
    if dtypes.is_integer(dtype):
        return dtypes.cast(chance.getrandbits(64) if kind < 0.4 else chance.randint(-3, 9), dtype)
    if kind < 0.32:
        return dtypes.cast(chance.choice([math.inf, -math.inf, math.nan]), dtype)
    return dtypes.cast(chance.gauss(0, 20) if kind < 0.7 else chance.randint(-8, 8) / 2, dtype)


def draw_small(chance: random.Random, dtype):
    """A whole number, whose sums and products are exact in any order."""
    return dtypes.cast(chance.randint(0 if dtype.kind == "u" else -3, 5), dtype)


def kernel_in(tree: ast.Module) -> ast.FunctionDef:
    return next(x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef) and x.name == "kernel")


def numbers_in(array):
    """Views of real numbers that cover an array of any type, less its padding."""
    if array.dtype.names:
        return [part for name in array.dtype.names for part in numbers_in(array[name])]
    return [array.real, array.imag] if array.dtype.kind == "c" else [array]


@dataclass(frozen=True, eq=False)
class View:
    """An array argument: `memory[key]`, transposed or not. One view may be two arguments."""

    memory: np.ndarray
    key: tuple[slice, ...]
    transposed: bool = False
    item: np.dtype | None = None
    """The type of the items, if they are vectors or matrices."""

    @staticmethod
    def random(chance: random.Random, shape, dtype, draw=draw):
        is_plain = chance.random() < 0.5  # which the fastest variants need
        transposed = len(shape) > 1 and not (is_plain or dtype.shape) and chance.random() < 0.5
        extents, key = [], []
        for extent in shape[::-1] if transposed else shape:
            step = 1 if is_plain else chance.choice([1, 1, 2, 3, -1, -2])
            offset = 0 if is_plain else chance.randint(0, 2)
            extents.append(offset + extent * abs(step))
            key.append(slice(offset if step > 0 else -1 - offset, None, step))
        memory = np.zeros(extents, dtype)
        for part in numbers_in(memory):
            pool = np.array([draw(chance, part.dtype) for _ in range(32)], part.dtype)
            part[...] = pool[chance.choices(range(pool.size), k=part.size)].reshape(part.shape)
        return View(memory, tuple(key), transposed, dtype if dtype.shape else None)

    def of(self, memory):
        return memory[self.key].T if self.transposed else memory[self.key]

    def __repr__(self):
        key = ", ".join(f"{part.start}::{part.step}" for part in self.key)
        items = f", with items of the shape {self.item.shape}" if self.item else ""
        return f"{self.memory.dtype}{list(self.memory.shape)}[{key}]{'.T' * self.transposed}{items}"


@dataclass(frozen=True)
class Case:
    source: str
    """Defines `kernel`: a function, or the bound method of an `@jit`. It may use `MODULES`."""
    arguments: dict[str, Any]
    """The source sees these as globals, and each parameter gets the global of its name."""
    sizes: tuple[int, ...]
    """Of a launch by size, or else the grid and the block."""
    by_blocks: bool = False
    float_type: Any = None
    lanes: int | None = None

    @contextmanager
    def module(self, **given):
        """The globals of the source, which can be found meanwhile, as in a notebook."""
        file, names = "<generated>", {"__name__": "generated", **MODULES, **given}
        linecache.cache[file] = len(self.source), None, self.source.splitlines(True), file
        try:
            try:
                exec(compile(self.source, file, "exec"), names)
            except Exception as error:
                raise BrokenSource(repr(error)) from error
            yield names
        finally:
            linecache.cache.pop(file, None)

    @contextmanager
    def function(self):
        with self.module() as names:
            yield names["kernel"]

    def run(self, device, pipeline=None):
        """Launch on fresh copies, and return all the memory under each array argument."""
        views = {name: x for name, x in self.arguments.items() if isinstance(x, View)}
        memory = {x: pm.asarray(x.memory.copy(), x.item, device=device) for x in views.values()}
        arguments = self.arguments | {name: x.of(memory[x]) for name, x in views.items()}
        jit = partial(pm.kernel, float=self.float_type, lanes=self.lanes, pipeline=pipeline)
        with self.module(jit=jit, **arguments) as names:
            parameters = [x.arg for x in kernel_in(ast.parse(self.source)).args.args]
            if missing := {"kernel", *parameters} - {"self", *names}:
                raise BrokenSource(f"nothing defines {missing}")
            kernel = names["kernel"] if "self" in parameters else jit(names["kernel"])
            launcher = kernel.configure if self.by_blocks else kernel.over
            launcher(*self.sizes, device=device)(*(names[x] for x in parameters if x != "self"))
            pm.device(device).synchronize()
        return {name: memory[x].numpy() for name, x in views.items()}

    def __str__(self):
        launch = list(self.sizes) if self.by_blocks else f".over{self.sizes}"
        option = f", with float={self.float_type}" if self.float_type else ""
        option += f", with lanes={self.lanes}" if self.lanes else ""
        arguments = "".join(f"#   {name} = {x!r}\n" for name, x in self.arguments.items())
        return f"{self.source}# kernel{launch}{option}\n{arguments}"

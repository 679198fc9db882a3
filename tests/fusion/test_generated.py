"""Random programs of views, maps, reductions and updates, fused, against the same in NumPy.

They are on integers, so they must agree exactly. To run many: `python THIS_FILE FIRST COUNT`.
"""

import dataclasses
import math
import random
import sys

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp

SHAPES = [(6,), (5, 5), (3, 40), (40, 3), (2, 3, 4), (20, 300), (300, 20), (17_000,), (2, 1, 64)]


def view(r, x, lib):
    kind = r.choice(["slice", "slice", "transpose", "reshape", "flip", "new", "pick"])
    if not x.ndim or kind == "new":
        return lib.expand_dims(x, r.randint(0, x.ndim)) if x.ndim < 4 else x
    axis = r.randrange(x.ndim)
    if kind == "transpose":
        return lib.permute_dims(x, r.sample(range(x.ndim), x.ndim))
    if kind == "reshape":  # of a copy, since the two may differ in when it is a view
        rows = r.choice([n for n in (1, 2, 3, 4, 5) if x.size % n == 0])
        return lib.reshape(x.copy(), (rows, -1))
    if kind == "pick":
        return x[*[slice(None)] * axis, r.randrange(x.shape[axis]), ...]
    start = r.randrange(min(x.shape[axis], 3))
    part = slice(None, None, -1) if kind == "flip" else slice(start, None, r.choice([1, 1, 2]))
    return x[*[slice(None)] * axis, part]


def partner(r, x, pool, lib):
    """Something that broadcasts to `x`."""

    def fits(y):
        pairs = zip(y.shape[::-1], x.shape[::-1], strict=False)
        return y.ndim <= x.ndim and all(a in (1, b) for a, b in pairs)

    mirrored = [x[::-1], x[:1]] if x.ndim else []
    return r.choice([*filter(fits, pool), *filter(fits, pool), *mirrored, r.randint(1, 9)])


def run(seed, lib, *arrays):
    r, pool = random.Random(seed), list(arrays)
    for _ in range(r.randint(2, 10)):
        x = r.choice(pool[-3:] if r.random() < 0.7 else pool)
        match r.choice("vvmmmrrraauszh"):
            case "v":
                pool.append(view(r, x, lib))
            case "m":
                function = r.choice([lib.add, lib.subtract, lib.multiply, lib.maximum])
                pool.append(lib.asarray(function(x, partner(r, x, pool, lib))))
            case "r":
                axes = tuple(n for n in range(x.ndim) if r.random() < 0.6)
                function, keeps = r.choice([lib.sum, lib.max]), r.random() < 0.8
                pool.append(total := lib.asarray(function(x, axis=axes, keepdims=keeps)))
                pool += [lib.asarray(x - total)] if keeps and r.random() < 0.7 else []
            case "a":
                x += partner(r, x, pool, lib)
            case "u":
                part = view(r, x, lib)
                value = partner(r, part, pool, lib)
                part[...] = value.copy() if lib is np and hasattr(value, "copy") else value
            case "s" if x.ndim and x.shape[0] > 1:
                x[1:] -= x[:-1] * 2
            case "z":
                pool.append(lib.full_like(x, r.randint(0, 1)))
            case "h" if r.random() < 0.3:
                pool.append(lib.asarray(x + int(lib.sum(x)) % 3))
    return [pool[-1], *(x for x in pool if r.random() < 0.2)]


def check(seed):
    r = random.Random(-seed)
    shape = r.choice(SHAPES)
    values = np.random.default_rng(seed).integers(-9, 9, 2 * math.prod(shape))
    hosts = [*values.reshape(2, *shape), values[: shape[-1]].copy()]
    arrays = [pm.asarray(x) for x in hosts]
    found = pm.fuse(run)(seed, xp, *arrays)
    with np.errstate(over="ignore"):
        expected = run(seed, np, *hosts)
    for ours, theirs in zip((*found, *arrays), (*expected, *hosts), strict=True):
        assert type(ours) is pm.Array
        np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.parametrize("seed", range(8))
def test_a_fused_program_gives_numpy_s_values(device, seed):
    check(seed)


@pytest.mark.parametrize("seed", range(8, 16))
def test_so_it_does_with_a_gpu_s_schedules(like_a_gpu, seed):
    check(seed)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    driver = pm.device().driver
    own = driver.properties
    for seed in range(first, first + count):
        driver.properties = dataclasses.replace(own, has_lanes=own.has_lanes and seed % 2 == 0)
        pm.cache.clear()
        print(seed, end=" ", flush=True)
        check(seed)

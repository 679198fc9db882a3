"""Checks that are deferred, hoisted or proven leave every result, and every fault, as it was.

`PUMICE_TEST_SEEDS=500` tries more kernels.
"""

import math
import os
import random
import runpy

import numpy as np
import pytest

import pumice as pm

SEEDS = range(int(os.environ.get("PUMICE_TEST_SEEDS", "6")))
WILD = [-1, 12, 13, 2**31 - 1, -(2**31), 2**32 + 1, 2**62, 2**63 - 1, -(2**63)]


def outcome(device, kernel, size, *arguments):
    """What the first argument then holds, and the fault, if there is one."""
    out, fault = pm.asarray(arguments[0]), None
    try:
        kernel.over(*size)(out, *map(on_device, arguments[1:]))
        device.synchronize()
    except pm.KernelError as error:
        fault = error.line, str(error)
    return out.numpy().tolist(), fault


def on_device(x):
    return pm.asarray(x) if isinstance(x, np.ndarray) else x


def with_and_without(function):
    return pm.kernel(function), pm.kernel(function, pipeline=lambda p: p.without("defer-checks"))


def random_body(choose, names, depth, writes):
    """Lines that read at linear, loaded and guarded indices, in loops with loaded bounds."""
    k, other = names[-1], choose(names)
    linear = [k, k, f"{k} + 1", f"2 * {k}", f"{k} + {other}", f"9 - {k}", f"{k} * n", other]
    index = lambda: choose([*linear, f"int(at[{k}])", f"at[{choose(linear)}]", f"{k} * {k}"])  # noqa: E731
    lines = []
    for _ in range(choose([1, 2, 3])):
        read = choose([f"a[{index()}]", f"b[{index()}, {index()}]", f"b[{index()}][{index()}]"])
        read = choose([read, read, read, f"a[2:][{index()}]"])
        add, new = f"s = s * 3 + {read}", f"k{depth}"
        match choose(["read", "read", "if", "assert", "write", *["for"] * 4 * bool(depth)]):
            case "if":
                lines += [f"if (s + {k}) % 3:", f"    {add}"]
            case "assert":
                lines += [f"assert {read} != 77"]
            case "write" if writes:
                lines += [f"out[{index()}] = s", add]
            case "for":
                start = choose(["0", "1", f"ends[{k}]", f"ends[{k}]", k])
                stop = choose([f"ends[{k} + 1]", f"ends[{k} + 1]", "n + 2", f"{k} + 2"])
                lines += [f"start, stop = int({start}), int({stop})"]
                lines += ["stop = start if (stop >> 1) - (start >> 1) > 20 else stop"]  # to end
                lines += [f"for {new} in range(start, stop, {choose('1112')}):"]
                lines += [f"    {x}" for x in random_body(choose, [*names, new], depth - 1, writes)]
            case _:
                lines += [add]
    return lines


@pytest.mark.parametrize("seed", SEEDS)
def test_a_work_item_keeps_its_first_fault_and_its_results(device, seed, tmp_path):
    choose, rng = random.Random(seed).choice, np.random.default_rng(seed)
    body = random_body(choose, ["i", "k"], 2, writes=seed % 3 == 2)
    lines = ["def kernel(out, a, b, at, ends, n, first, last):", "i, s = pm.global_id(), 0"]
    lines += ["for k in range(first, last):", *(f"    {line}" for line in body), "out[0] = s"]
    (path := tmp_path / "kernel.py").write_text("import pumice as pm\n" + "\n    ".join(lines))
    kernels = with_and_without(runpy.run_path(str(path))["kernel"])
    dtype = choose([np.int32, np.int64])
    for trial in range(24):
        length = 12 if trial % 2 else 40
        a, b = rng.integers(0, 80, length), rng.integers(0, 50, (length, length))
        at, ends = rng.integers(0, 6, length), np.sort(rng.integers(0, 6, length))
        if trial % 3 == 1:
            choose([at, ends])[rng.integers(0, 4)] = choose(WILD)
        arrays = np.zeros(length, np.int64), a, b, at.astype(dtype), ends.astype(dtype)
        numbers = choose([1, 2]), choose([0, 0, 0, 1, -1]), choose([0, 2, 3, 3, 12])
        found, wanted = (outcome(device, x, [1], *arrays, *numbers) for x in kernels)
        assert found == wanted, path.read_text()


def spmv(y, starts, columns, values, x):
    row, total = pm.global_id(), 0
    for k in range(starts[row], starts[row + 1]):
        total += values[k] * x[columns[k]]
    y[row] = total


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_one_bad_row_among_many(device, rng, dtype):
    kernel, line = pm.kernel(spmv), spmv.__code__.co_firstlineno + 3
    starts = np.cumsum(rng.integers(0, 9, 301)).astype(dtype)
    count = int(starts[-1])
    columns, values = rng.integers(0, 50, count).astype(dtype), rng.integers(0, 9, count)
    x, y = rng.integers(0, 9, 50), np.zeros(300, np.int64)

    def run(columns=columns, values=values, x=x):
        return outcome(device, kernel, [300], y, starts, columns, values, x)

    sums = np.concatenate([[0], np.cumsum(values * x[columns])])
    assert run() == (np.diff(sums[starts]).tolist(), None)
    bad = columns.copy()
    bad[700] = -3
    faults = {
        "index -3 is out of range for `x` with shape (50,)": run(columns=bad),
        f"index {count - 1} is out of range for `values` with shape ({count - 1},)": run(
            values=values[:-1]
        ),
        "out of range for `x` with shape (0,)": run(x=x[:0]),
    }
    for message, (_, fault) in faults.items():
        assert fault[0] == line
        assert message in fault[1]


def test_an_index_that_wraps_back_into_range_is_still_a_fault(device):
    def strided(out, a, steps):
        total, step = 0, steps[0]
        for k in range(steps[1]):
            total += a[k * step]
        out[0] = total

    arguments = np.zeros(1, np.int64), np.arange(8), np.array([2**62, 5])
    _, fault = outcome(device, pm.kernel(strided), [1], *arguments)
    assert f"index {2**62} is out of range" in fault[1]


CLAMPS = {
    "python": lambda x, n: int(min(max(x, 0), n - 1)),
    "bounds first": lambda x, n: int(max(0, min(n - 1, x))),
    "numpy": lambda x, n: int(np.clip(x, 0, n - 1)),
    "floor": lambda x, n: math.floor(np.fmin(np.fmax(x, -2.5), pm.float32(n) - 1.25)) + 3,
    "rounded": lambda x, n: int(min(max(x, 1), n - 2) + 0.5),
}


@pytest.mark.parametrize("name", CLAMPS)
def test_clamped_floats_give_the_same_integers(device, name):
    clamp = CLAMPS[name]

    @pm.kernel(float=pm.float32)
    def convert(out, x, n):
        out[pm.global_id()] = clamp(x[pm.global_id()], n)

    x = np.array([math.nan, math.inf, -math.inf, 3e38, -3e38, *np.arange(-4, 12, 0.25)], np.float32)
    for n in 9, 1, 0, -5, 2**24 + 4:
        arguments = [len(x)], np.zeros(len(x), np.int64), x, n
        found = outcome(device, convert, *arguments)
        with pm.device("debug") as debug:
            assert found == outcome(debug, convert, *arguments), n


def test_a_clamped_index_is_not_checked():
    @pm.kernel(float=pm.float32)
    def sample(out, table, x):
        i, last = pm.global_id(), len(table) - 1
        low = int(min(max(x[i], 0), last))
        out[i] = table[low] + table[min(low + 1, last)]
        for k in range(0, len(table) // 4 * 4, 4):
            out[i] += table[k + 3]

    assert "fault" not in sample.compile(*np.zeros((3, 64), np.float32)).source


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_division_by_a_launch_value(device, rng, dtype):
    @pm.kernel
    def divide(out, a, d):
        i = pm.global_id()
        out[i, 0], out[i, 1] = int(a[i]) // d, int(a[i]) % d

    info = np.iinfo(dtype)
    for d in 1, 2, 3, 7, 641, 2**30 - 1, dtype(2**30), 2**30 + 1, 2**40, 0, -3:
        a = rng.integers(info.min, info.max, 200)
        a = np.concatenate([a, [info.min, info.max, 0], *(a // (d or 1) * d + n for n in (-1, 0))])
        a = a.astype(dtype)
        with np.errstate(divide="ignore"):
            wanted = np.stack(np.divmod(a.astype(np.int64), d), axis=1)
        found, _ = outcome(device, divide, [len(a)], np.zeros_like(wanted), a, d)
        assert found == wanted.tolist(), d


def test_periodic_neighbours_at_any_period(device):
    @pm.kernel
    def neighbours(out, n):
        i = pm.global_id()
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = (i - 2) % n, (i + 1) % n, i % n, (i - 2) // n

    for size, n in (9, 9), (9, 20), (9, 5), (9, 4), (1, 1), (2, 2):
        found, _ = outcome(device, neighbours, [size], np.zeros((size, 4), np.int64), n)
        assert found == [[(i - 2) % n, (i + 1) % n, i % n, (i - 2) // n] for i in range(size)]


def test_short_rows_may_be_packed_padded_or_apart(device, rng):
    @pm.kernel
    def gray(out, rgb):
        i = pm.global_id()
        out[i] = rgb[i, 0] + 2 * rgb[i, 1] + 3 * rgb[i, 2]

    for width in 3, 4, 5:
        rgb = rng.integers(0, 40, (70, width), np.uint8)
        found, _ = outcome(device, gray, [70], np.zeros(70, np.uint8), rgb)
        assert found == (rgb[:, :3] @ [1, 2, 3]).tolist()

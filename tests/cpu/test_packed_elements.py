"""Elements that are no plain vector: float16, and records whose fields lie between each other."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice as pm


@pm.kernel
def convert(out, x):
    out[pm.global_id()] = x[pm.global_id()]


def converted(x, dtype):
    convert.over(x.size)(out := np.empty(x.size, dtype), x)
    return out


def test_float16_converts_as_numpy_does_with_or_without_instructions_for_it(processor):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        assert_array_equal(singles := converted(halves, np.float32), halves.astype(np.float32))
        ties = np.append((singles[:-1] + singles[1:]) / 2, np.float32([65520, 1e-40, 1e30]))
        near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        assert_array_equal(converted(near, np.float16), near.astype(np.float16))


def test_each_operation_on_float16_rounds(processor, rng):
    @pm.kernel
    def multiply_add(out, a, b):
        i = pm.global_id()
        out[i] = a[i] * b[i] + a[i]

    a, b = rng.normal(size=(2, 1001)).astype(np.float16)
    multiply_add.over(1001)(out := np.empty_like(a), a, b)
    assert_array_equal(out, a * b + a)


@pm.kernel
def turn(out, x, width: pm.Const[int]):
    i = pm.global_id()
    if x[i, 0] != 7:
        row = tuple(x[i, k] for k in (*range(width),))
        for k in (*range(width),):
            out[i, k] = row[k - 1]


@pytest.mark.parametrize(("width", "dtype"), [(2, np.float64), (3, np.float32), (3, np.uint8)])
def test_short_rows_move_together_and_leave_their_neighbours_alone(processor, rng, width, dtype):
    memory = rng.integers(0, 9, (2, 101 * width + 2)).astype(dtype)
    expected = memory.copy()
    x, out = (row[1:-1].reshape(-1, width) for row in memory)
    chosen = x[:, 0] != 7
    expected[1, 1:-1].reshape(-1, width)[chosen] = np.roll(x, 1, 1)[chosen]
    turn.over(101)(out, x, width)
    assert_array_equal(memory, expected)


def test_the_parts_of_complex_numbers_are_loaded_and_stored_as_whole_vectors():
    numbers = pm.ArraySpec(pm.complex64)
    source = convert.compile(numbers, numbers, target="cpu:x86-64-v4").source
    assert "load <64 x float>" in source
    assert "store <64 x float>" in source
    assert "<63 x" not in source

"""Searching, sorting and sets, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice as pm
import pumice.array as xp
from pumice.array.kernels import searching


def same(found, expected):
    expected = np.asarray(expected)
    assert_array_equal(found.numpy(), expected, strict=True)
    if expected.dtype.kind == "c":  # where any NaN part would pass for another
        assert_array_equal(found.numpy().real, expected.real)
        assert_array_equal(found.numpy().imag, expected.imag)


def sample(rng, shape, dtype):
    """With many ties, and with what is hard to order."""
    if np.dtype(dtype).kind == "c":
        return sample(rng, (*shape, 2), np.float32).view(dtype)[..., 0]
    if np.dtype(dtype).kind == "f":
        return rng.choice([-np.inf, -2, -0.0, 0, 1.5, 3, np.inf, np.nan], shape).astype(dtype)
    return rng.integers(-3, 4, shape).astype(dtype)


@pytest.mark.parametrize(("name", "dtype"), [("argmax", np.float32), ("argmin", np.int8)])
def test_the_first_extreme_is_found_in_row_major_order(device, rng, name, dtype):
    host = sample(rng, (5, 3000), dtype)
    host[:, :100] = 1
    for axis, keepdims in [(None, False), (1, True)]:
        found = getattr(xp, name)(pm.asarray(host).T, axis=axis, keepdims=keepdims)
        same(found, getattr(np, name)(host.T, axis, keepdims=keepdims))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint32, np.int32, np.float16, np.float32, np.int64])
def test_the_first_extreme_is_found_among_the_ends_of_a_dtype(device, rng, dtype):
    if np.dtype(dtype).kind == "f":
        ends = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, *np.finfo(dtype).tiny * np.r_[1, -1]]
    else:
        ends = [0, 1] if dtype is np.bool_ else [np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max]
    host = rng.choice(np.array(ends, dtype), (300, 3))
    for name in ("argmax", "argmin"):
        same(getattr(xp, name)(pm.asarray(host), axis=1), getattr(np, name)(host, 1))


@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_the_first_extreme_is_a_method_too_which_numpy_calls(device, rng, name):
    host = sample(rng, (5, 7), np.int8)
    x, expected = pm.asarray(host), getattr(host, name)(1)
    same(getattr(x, name)(1), expected)
    same(getattr(np, name)(x, axis=1), expected)


@pytest.mark.parametrize("shape", [(3000,), (4, 3, 5), (2, 0)])
def test_nonzero_lists_indices_in_row_major_order(device, rng, shape):
    x = pm.asarray(host := sample(rng, shape, np.float32)).T
    for found, expected in zip(xp.nonzero(x), np.nonzero(host.T), strict=True):
        same(found, expected)
    same(xp.count_nonzero(x, axis=0), np.count_nonzero(host.T, 0))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_sorting_is_stable_and_searching_follows_its_order(device, rng, dtype):
    x = pm.asarray(host := sample(rng, (40, 3), dtype))
    same(xp.sort(x, axis=0), np.sort(host, 0))
    same(xp.argsort(x, axis=0), np.argsort(host, 0, kind="stable"))
    backwards = 39 - np.argsort(host[::-1], 0, kind="stable")[::-1]
    same(xp.argsort(x, axis=0, descending=True), backwards)
    for side in ("left", "right"):
        found = xp.searchsorted(x[:, 0], x.T, side=side, sorter=xp.argsort(x[:, 0]))
        same(found, np.searchsorted(np.sort(host[:, 0]), host.T, side))


def test_a_number_takes_the_dtype_of_the_array_if_it_can(device):
    tenths, small = pm.asarray(np.float32([0.1, 0.7])), pm.asarray(np.int8([-24, 1]))
    same(xp.searchsorted(tenths, 0.7), np.int64(1))
    same(xp.searchsorted(tenths[:0], 0.7), np.int64(0))
    same(xp.isin(0.1, tenths), True)
    same(xp.isin(small, 1000), [False, False])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((7, 9), np.float32), ((50,), np.complex64), ((900,), np.bool_), ((), "f4"), ((0, 2), "f4")],
)
def test_unique_elements_are_sorted_and_each_nan_is_one(device, rng, shape, dtype):
    x = pm.asarray(host := sample(rng, shape, dtype)).T
    expected = dict(
        zip(
            ("values", "indices", "inverse_indices", "counts"),
            np.unique(host.T, True, True, True, equal_nan=False),
            strict=True,
        )
    )
    same(xp.unique_values(x), expected["values"])
    for result in (xp.unique_all(x), xp.unique_counts(x), xp.unique_inverse(x)):
        for name, found in result._asdict().items():
            same(found, expected[name])


@pytest.mark.parametrize("count", [0, 1, 6, 600])
def test_isin_finds_equal_elements(device, rng, count):
    a, b = sample(rng, (6, 7), np.float32), sample(rng, (count,), np.float32)
    for invert in (False, True):
        same(xp.isin(pm.asarray(a).T, pm.asarray(b), invert=invert), np.isin(a.T, b, invert=invert))


def test_isin_compares_signed_and_unsigned_integers_exactly(device):
    a, b = np.uint64([2**62, 2**62 + 1, 2**64 - 1]), np.int64([-1, 2**62 + 1])
    same(xp.isin(pm.asarray(a), pm.asarray(b)), [False, True, False])


@pytest.mark.parametrize("types", [("i1", "i8"), ("u8", "i8"), ("f8", "f2"), ("c8", "c8")])
def test_a_hash_table_finds_equal_elements_of_any_two_types(device, rng, types):
    a, b = (
        rng.integers(-900, 900, size).astype(x) for size, x in zip((2000, 700), types, strict=True)
    )
    if a.dtype.kind in "fc":
        a[:3], b[:3] = (0.0, np.nan, np.inf), (-0.0, np.nan, np.inf)
        b[3:][b[3:] == 0] = 1
    members = set(b.tolist())
    same(xp.isin(pm.asarray(a), pm.asarray(b)), [x in members for x in a.tolist()])


@pytest.mark.parametrize("length", [1, 3000, 3001, 3002, 20_000])
def test_a_search_from_samples_finds_the_same_places(device, rng, length):
    ordered, wanted = (
        np.sort(rng.integers(0, 5000, length, np.int32)),
        np.arange(-2, 5002, dtype="i4"),
    )
    for side in ("left", "right"):
        places = pm.empty(wanted.shape, pm.int64)
        arrays = places, pm.asarray(ordered), pm.asarray(wanted)
        searching.search_from_samples[3, 64](*arrays, searching.precedes, side == "right")
        same(places, np.searchsorted(ordered, wanted, side))


def test_the_runs_of_a_long_array_are_counted_and_numbered(device, rng):
    host = (rng.exponential(9, 20_011) ** 2).astype(np.float32).round()
    for found, expected in zip(xp.unique_all(pm.asarray(host)), np.unique_all(host), strict=True):
        same(found, expected)


def test_bad_arguments_are_named(device):
    x = pm.zeros((2, 3), pm.float32)
    for error, text, call in [
        (np.exceptions.AxisError, "axis -3", lambda: xp.sort(x, axis=-3)),
        (np.exceptions.AxisError, "axis 2", lambda: xp.argmax(x, axis=2)),
        (ValueError, "no elements", lambda: xp.argmin(x[:0])),
        (ValueError, "one axis", lambda: xp.nonzero(x[0, 0])),
        (ValueError, r"\(2, 3\)", lambda: xp.searchsorted(x, x)),
        (ValueError, "middle", lambda: xp.searchsorted(x[0], x, side="middle")),
        (ValueError, "sorter", lambda: xp.searchsorted(x[0], x, sorter=pm.zeros(2, pm.int64))),
        (ValueError, "debug", lambda: xp.isin(x, pm.zeros(2, device="debug"))),
        (TypeError, "list", lambda: xp.isin(x, [1, 2])),
    ]:
        with pytest.raises(error, match=text):
            call()

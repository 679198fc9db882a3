"""Manipulation and creation functions give what NumPy's do, and share memory where those do."""

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp

BASE = np.arange(120, dtype=np.int32).reshape(4, 5, 6)
VIEWS = {
    "dense": lambda a: a,
    "strided": lambda a: a.T[::-2, 1:],
    "empty": lambda a: a[:, :0],
    "thin": lambda a: a[:1, :, 2:3],
}
CALLS = [
    "reshape(x, (-1,))",
    "reshape(x, (x.shape[0], 1, -1))",
    "reshape(x, (1, *x.shape))",
    "reshape(x, x.shape, copy=True)",
    "permute_dims(x, (1, -1, 0))",
    "moveaxis(x, (0, 1), (-1, 0))",
    "expand_dims(x, axis=(-1, 1))",
    "squeeze(x[:, None], axis=-3)",
    "flip(x)",
    "flip(x, axis=(0, -1))",
    "broadcast_to(x[:, :1], (2, *x.shape))",
    "broadcast_arrays(x, x[0])[1]",
    "unstack(x, axis=-1)[-1]",
    "concat([x, x[:, :1]], axis=1)",
    "concat((x, x[0], x[..., :0]), axis=None)",
    "concat([x, x * 0.5])",
    "stack([x, x[::-1]], axis=-2)",
    "roll(x, 7)",
    "roll(x, 0, axis=1)",
    "roll(x, (1, -8, 2), axis=(0, 2, 0))",
    "roll(x, 2, axis=(0, 1))",
    "tile(x, (2,))",
    "tile(x, (2, 1, 0, 1))",
    "tile(x, ())",
    "repeat(x, 2)",
    "repeat(x, 3, axis=1)",
    "repeat(x, asarray([2]), axis=0)",
    "repeat(x, arange(x.shape[1]) % 3, axis=1)",
    "tril(x, k=-1)",
    "triu(x, k=2)",
    "meshgrid(x[0, :, 0], x[:, :1].reshape(-1), x[0, :1].reshape(-1))[1]",
    "meshgrid(x[0, :, 0], x[0, :, 0], indexing='ij')[0]",
    "full_like(x, 2.5)",
    "ones_like(x, dtype=complex64)",
    "zeros_like(x)",
    "astype(x, float32)",
    "astype(x, int32, copy=False)",
    "x.mT",
]


@pytest.mark.parametrize("call", CALLS)
def test_a_function_of_each_view(device, call):
    base = xp.asarray(BASE)
    for view in VIEWS.values():
        expected = eval(call, {**vars(np), "x": view(BASE)})
        found = eval(call, {**vars(xp), "x": view(base)})
        np.testing.assert_array_equal(found.numpy(), expected, strict=True)
        if expected.size:
            assert (found.owner is base.owner) == np.shares_memory(expected, BASE)


@pytest.mark.parametrize(
    "call",
    [
        "arange(5)",
        "arange(7, -9, -3, dtype=int8)",
        "arange(3, 1)",
        "arange(0.5, 3, 0.25)",
        "arange(0.5, 5, 1.5, dtype=int64)",
        "arange(2**64 - 3, 2**64 - 1, dtype=uint64)",
        "arange(4, dtype=complex64)",
        "arange(-1, 1, 0.2)",
        "linspace(-1, 1, 11)",
        "linspace(-0.3, 7, 101, endpoint=False)",
        "linspace(0, 1, 4, endpoint=False, dtype=float32)",
        "linspace(1j, 2, 5)",
        "linspace(-4, 4, 5, dtype=int32, endpoint=False)",
        "linspace(3, 9, 1)",
        "linspace(3, 9, 0)",
        "eye(3)",
        "eye(2, 5, k=2, dtype=bool)",
        "eye(4, 2, k=-3, dtype=int8)",
        "eye(3, 1)",
        "eye(2, k=9)",
        "eye(0)",
        "ones((2, 1))",
        "full(2, asarray(3))",
        "asarray([[asarray(1), 2.5], asarray([3, 4])])",
        "tril(ones((2, 3), dtype=bool), k=-99)",
        "roll(asarray(3), 1)",
        "flip(asarray(3))",
        "tile(asarray(3), (2, 2))",
        "repeat(asarray(3), 2)",
        "tile(arange(2), (1,) * 11 + (2,))",
    ],
)
def test_a_new_array(device, call):
    found, expected = eval(call, {**vars(xp)}), eval(call, {**vars(np)})
    np.testing.assert_array_equal(found.numpy(), expected, strict=True)


def test_linspace_ends_exactly(device):
    assert xp.linspace(0.1, 0.9, 50).numpy()[[0, -1]].tolist() == [0.1, 0.9]


def test_records_move_whole(device):
    host = np.array([(1, 2.5), (3, 4.5)], np.dtype([("a", "i1"), ("b", "f8")], align=True))
    x = xp.asarray(host)
    found = xp.where(xp.asarray([True, False]), xp.roll(x, 1), xp.concat([x[:1], x[:1]]))
    assert found.tolist() == [(3, 4.5), (1, 2.5)]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ("reshape(x, (4, -1))", ValueError, r"\(2, 3\) into \(4, -1\)"),
        ("reshape(x[:0], (0, -1))", ValueError, "cannot reshape"),
        ("broadcast_to(x, (3,))", ValueError, r"\(2, 3\) to \(3,\)"),
        ("broadcast_to(x, (2, 2, 3)).__setitem__(0, 1)", ValueError, "read-only"),
        ("concat([x, x.T])", ValueError, r"\(2, 3\) and \(3, 2\)"),
        ("concat([x, x.to_device('debug')])", ValueError, "and debug"),
        ("concat([])", ValueError, "at least one"),
        ("stack([x, x[0]])", ValueError, r"\(2, 3\) and \(3,\)"),
        ("expand_dims(x, axis=3)", np.exceptions.AxisError, "axis 3"),
        ("flip(x, axis=-3)", np.exceptions.AxisError, "axis -3"),
        ("permute_dims(x, (0, 0))", ValueError, "repeated"),
        ("squeeze(x, axis=0)", ValueError, "not 1"),
        ("repeat(x, asarray([1, -1]), axis=0)", ValueError, "-1 times"),
        ("repeat(x, asarray([1, 1]), axis=1)", ValueError, "3 elements"),
        ("tril(x[0])", ValueError, "no matrix"),
        ("astype(x * 1j, float32)", TypeError, "real"),
        ("flip([1, 2])", TypeError, "pm.asarray"),
        ("arange(0, 1, 0)", ZeroDivisionError, "step"),
        ("arange(2**63 - 1, 2**63 + 1)", OverflowError, "."),
    ],
)
def test_bad_input_is_named(device, call, error, text):
    with pytest.raises(error, match=text):
        eval(call, {**vars(xp), "x": pm.zeros((2, 3))})


@pytest.mark.parametrize("dtype", [np.int32, np.complex64])
def test_random_chains_of_views_copy_and_overlap_as_numpy_s(device, rng, dtype):
    def view(namespace, x, choices):
        order, steps, is_flattened = choices
        x = namespace.permute_dims(x, order)[tuple(slice(None, None, step) for step in steps)]
        return namespace.reshape(x, (-1, x.shape[-1])) if is_flattened else x

    for _ in range(60):
        host = np.arange(64).reshape(4, 4, 4).astype(dtype)
        x = xp.asarray(host)
        choices = rng.permutation(3).tolist(), rng.choice([1, 1, -1, 2, 9], 3), rng.random() < 0.5
        ours, theirs = view(xp, x, choices), view(np, host, choices)
        np.testing.assert_array_equal(ours.copy().numpy(), theirs, strict=True)
        ours[...], theirs[...] = ours[::-1, -1:], theirs[::-1, -1:].copy()
        np.testing.assert_array_equal(x.numpy(), host)

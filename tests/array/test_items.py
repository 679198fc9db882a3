"""On the host, an array of vectors is an ordinary array that remembers its item shape."""

import pickle

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp

VEC3, MAT = pm.vec[pm.float32, 3], pm.mat[pm.int32, 2, 3]


def test_creation(device):
    made = pm.zeros(2, VEC3), xp.ones(2, VEC3), pm.full(2, (1, 2, 3), VEC3), pm.empty(2, VEC3)
    assert {(x.shape, x.dtype.name, x.item_shape) for x in made} == {((2, 3), "float32", (3,))}
    assert [x.tolist()[1] for x in made[:3]] == [[0, 0, 0], [1, 1, 1], [1, 2, 3]]
    assert pm.zeros((4, 5), MAT, mapped=True).shape == (4, 5, 2, 3)
    plain = pm.zeros((2, 3), pm.float32)
    pm.asarray(plain, VEC3)[1] = 5
    assert (plain.tolist()[1], plain.item_shape) == ([5, 5, 5], ())
    with pytest.raises(ValueError, match=r"\(\.\.\., 3\), not \(4,\)"):
        pm.asarray([1, 2, 3, 4], VEC3)
    with pytest.raises(TypeError, match="put these axes in the array's shape"):
        pm.zeros(2, np.dtype((pm.int32, (2, 2, 2))))


def test_what_keeps_the_items(device):
    values = np.arange(18, dtype="f4").reshape(2, 3, 3)
    kept = [
        lambda x: x[1],
        lambda x: x[:, ::-1],
        lambda x: x[None, ..., :],
        lambda x: x[[1, 0]],
        lambda x: x[x[..., 0] > 4],
        lambda x: x[:, 1:].copy(),
        lambda x: x.reshape(-1, 3),
        lambda x: x.__array_namespace__().moveaxis(x, 0, 1),
        lambda x: x.astype(pm.int32),
        lambda x: x + 2 * x[0],
        lambda x: x.__array_namespace__().zeros_like(x),
        lambda x: x.__array_namespace__().concat([x, x]),
        lambda x: x.to_device("cpu"),
        lambda x: pickle.loads(pickle.dumps(x)),
    ]
    dropped = [lambda x: x[..., 0], lambda x: x[..., ::-1], lambda x: x.T, lambda x: x.sum(0)]
    for f in (*kept, *dropped):
        for _ in range(3):  # the last is a replay
            found = f(pm.asarray(values, VEC3))
            assert (found.item_shape, found.tolist()) == ((3,) * (f in kept), f(values).tolist())
    assert (pm.asarray(values) + 2 * pm.asarray(values)[0]).item_shape == ()
    x = pm.asarray(values, VEC3)
    assert xp.roll(x, 1, axis=1).tolist() == np.roll(values, 1, axis=1).tolist()
    assert xp.sort(-x).tolist() == np.sort(-values).tolist()


def test_fused_results_keep_the_items(device):
    x = xp.ones(4, VEC3)
    y = pm.fuse(lambda x: ((x + 1) * xp.ones(4, VEC3))[1:].copy())(x)
    assert (y.item_shape, y.tolist()) == ((3,), [[2, 2, 2]] * 3)

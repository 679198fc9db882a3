"""Runs a function as a kernel and as plain Python, and compares the two."""

import numpy as np
import pytest

import pumice as pm

X = np.random.default_rng(0).uniform(-4, 4, 12).astype(np.float32)
ITEMS = 6


def as_kernel(function):
    @pm.kernel
    def kernel(out, count, x):
        n = pm.global_id()
        results = function(x, n)
        for k, result in enumerate(results):
            out[n, k] = result
        count[n] = len(results)

    return kernel


def launch(function):
    """Return what `function(x, n)` gives in a kernel, for each `n`."""
    out, count = pm.zeros((ITEMS, 64), pm.float32), pm.zeros(ITEMS, pm.int32)
    as_kernel(function).over(ITEMS)(out, count, pm.asarray(X))
    return out.numpy()[:, : count.numpy()[0]]


def agrees(function):
    wanted = np.array([function(X.copy(), n) for n in range(ITEMS)], np.float32)
    np.testing.assert_allclose(launch(function), wanted, rtol=2e-6, atol=1e-6)


def refuses(function, code, match):
    with pytest.raises(pm.CompileError, match=match) as caught:
        launch(function)
    assert caught.value.diagnostics[0].code == code


def faults(function, match):
    with pytest.raises(pm.KernelError, match=match):
        launch(function)

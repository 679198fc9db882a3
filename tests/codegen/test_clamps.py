"""Comparisons of clamped integers, which ptxas before 13.4 gets wrong."""

import numpy as np
import pytest

import pumice as pm
from pumice.codegen.cuda import clamps


def by_functions(a, b):
    return max(min(a, b), 0)


def by_branches(a, b):
    if a > b:
        a = b
    if a < 0:
        a = a - a
    return a


def compare(out, clamped, a, b, clamp):
    i = pm.global_id()
    four = a.dtype.type(4)
    x, y = clamp(a[i], b[i]), clamp(b[i], four)
    clamped[i] = x + y
    out[i] = (a[i] if x == b[i] else 100) + (b[i] if y == 4 else 1000)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
@pytest.mark.parametrize("clamp", [by_functions, by_branches])
@pytest.mark.filterwarnings("ignore:this NVRTC miscompiles")
def test_a_clamp_is_compared_rightly(device, clamp, dtype):
    a, b = np.mgrid[-3:8, -3:8].reshape(2, -1).astype(dtype)
    out, clamped = np.zeros((2, len(a)), dtype)
    pm.kernel(compare).over(len(a))(out, clamped, a, b, clamp)
    is_b = np.maximum(np.minimum(a, b), 0) == b
    assert out.tolist() == (np.where(is_b, a, 100) + np.where(b >= 4, b, 1000)).tolist()


def test_the_bad_instruction_is_found_and_the_kernel_compiled_again(monkeypatch):
    @pm.kernel
    def clamp(x):
        x[0] = max(min(x[1], x[2]), 0)

    binary = bytearray(clamp.compile(pm.ArraySpec(pm.int32)).binary)
    assert not clamps.is_miscompiled(binary)
    for low, high in clamps.instructions_of(binary):
        high[low & 0x1FF == 0x048] &= ~np.uint64(0x7E0000)  # as ptxas 13.0 writes it
    assert clamps.is_miscompiled(binary)

    monkeypatch.setattr("pumice.codegen.cuda.nvrtc.is_miscompiled", lambda code: True)
    with pytest.warns(pm.PerformanceWarning, match="13.4 or later"):
        again = clamp.compile(pm.ArraySpec(pm.int16))
    assert "--ptxas-options=-O0" in again.options

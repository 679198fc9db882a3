"""Annotations mean the same on every version of Python, which evaluates them late from 3.14."""

import sys

import numpy as np
import pytest

import pumice as pm

on_both = pytest.mark.parametrize("device", ["cpu", "debug"], indirect=True)


@on_both
@pytest.mark.parametrize("result", [float, "float", pm.float32, pm.Array[pm.float32]])
def test_a_kernel_annotated_to_return_a_value_is_refused(device, result):
    @pm.kernel
    def kernel(out) -> result:
        out[0] = 1

    with pytest.raises(pm.CompileError, match="is annotated `-> ") as caught:
        kernel.over(1)(np.zeros(1))
    assert caught.value.diagnostics[0].code == "kernel-return"


@pytest.mark.parametrize("result", [None, "None"])
def test_a_kernel_may_be_annotated_to_return_nothing(result):
    def one() -> float:
        return 1.0

    @pm.kernel
    def kernel(out) -> result:
        out[0] = one()

    kernel.over(1)(out := np.zeros(1))
    assert out[0] == 1


def test_an_annotation_has_the_value_that_it_had_at_the_def():
    kernels = []
    for dtype in (pm.uint8, pm.int32):

        @pm.kernel
        def kernel(out, x: dtype):
            out[0] = x + x

        kernels.append(kernel)
    kernels[0].over(1)(out := np.zeros(1), 200)
    assert out[0] == 144


@on_both
@pytest.mark.skipif(sys.version_info < (3, 14), reason="the `def` itself fails before 3.14")
def test_an_undefined_annotation_matters_only_in_one_of_ours(device):
    def double(x: Undefined):  # noqa: F821
        return 2 * x

    @pm.kernel
    def fine(out):
        out[0] = double(1)

    @pm.kernel
    def broken(out: pm.Array[Undefined]):  # noqa: F821
        pass

    fine.over(1)(out := np.zeros(1))
    assert out[0] == 2
    with pytest.raises(pm.CompileError, match="annotation of `out`"):
        broken.over(1)(out)

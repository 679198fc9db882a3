"""What `fastmath` adds: float sums are added up in parts, and narrow products use tensor cores."""

import numpy as np
import pytest

import pumice as pm


def product(c, a, b, bias):
    i, j = pm.global_id(0), pm.global_id(1)
    total = pm.float32(0)
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    c[i, j] = max(total + bias[j], 0.0)


def widened_product(c, a, b, bias):
    i, j = pm.global_id(0), pm.global_id(1)
    total = bias[j]
    for k in range(a.shape[1]):
        total += pm.float32(a[i, k]) * pm.float32(b[k, j])
    c[i, j] = max(total, 0.0)


def row_sums(out, a):
    i = pm.global_id()
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k]
    out[i] = total


def said(function, *arguments, target="cuda:sm_90", **options):
    compiled = pm.kernel(function, **options).compile(*arguments, target=target)
    return compiled, " ".join(f"{x.message}; {x.help}" for x in compiled.remarks)


def specs(dtype):
    narrow = pm.ArraySpec(dtype, 2)
    return pm.ArraySpec(pm.float32, 2), narrow, narrow, pm.ArraySpec(pm.float32, 1)


@pytest.mark.parametrize("function", [product, widened_product])
@pytest.mark.parametrize("dtype", [pm.float16, pm.bfloat16])
def test_narrow_products_reach_the_tensor_cores(function, dtype):
    compiled, remarks = said(function, *specs(dtype), fastmath=True)
    assert "mma.sync" in compiled.assembly
    assert "the tensor cores run this loop" in remarks


def test_without_fastmath_a_remark_says_what_keeps_the_tensor_cores_idle():
    compiled, remarks = said(product, *specs(pm.bfloat16))
    assert "mma.sync" not in compiled.assembly
    assert "in another order; `fastmath=True` would allow that" in remarks


def test_an_old_gpu_gets_no_instruction_that_it_lacks():
    compiled, _ = said(product, *specs(pm.float16), target="cuda:sm_75", fastmath=True)
    assert "mma.sync" not in compiled.assembly


@pytest.mark.parametrize(
    ("m", "n", "k", "dtype", "order"),
    [
        (128, 128, 64, pm.float16, "CC"),
        (77, 100, 45, pm.bfloat16, "CC"),
        (200, 24, 72, pm.bfloat16, "CF"),
        (16, 192, 17, pm.float16, "FC"),
        (1536, 1400, 40, pm.bfloat16, "FF"),
    ],
)
def test_narrow_products_are_right_at_any_size_and_layout(device, m, n, k, dtype, order):
    if m > 1000 and not str(device).startswith("cuda"):
        pytest.skip("this size is for the largest blocks of the tensor cores")
    rng = np.random.default_rng(m)
    # Small integers, whose products and sums are exact in any order.
    a, b = (rng.integers(-4, 5, shape).astype(dtype) for shape in ((m, k), (k, n)))
    bias = rng.integers(-9, 9, n).astype(np.float32)
    given = [
        pm.asarray(x, device=device) if layout == "C" else pm.asarray(x.T.copy(), device=device).T
        for x, layout in zip((a, b), order, strict=True)
    ]
    c = pm.zeros((m, n), pm.float32, device=device)
    pm.kernel(product, fastmath=True).over(m, n)(c, *given, pm.asarray(bias, device=device))
    assert (c.numpy() == np.maximum(a.astype(np.float32) @ b.astype(np.float32) + bias, 0)).all()


@pytest.mark.parametrize("target", ["cuda:sm_90", "vulkan"])
def test_only_fastmath_lets_a_float_sum_be_added_in_parts(target):
    arguments = pm.ArraySpec(pm.float32, 1), pm.ArraySpec(pm.float32, 2)
    assert "its chain runs in order" in said(row_sums, *arguments, target=target)[1]
    remarks = said(row_sums, *arguments, target=target, fastmath=True)[1]
    assert "shared out" in remarks
    assert "its chain runs in order" not in remarks


@pytest.mark.parametrize("shape", [(3, 20_001), (700, 333)])
def test_a_sum_in_parts_is_right(device, shape):
    a = np.random.default_rng(0).integers(-50, 50, shape).astype(np.float32)
    out = pm.zeros(len(a), pm.float32, device=device)
    pm.kernel(row_sums, fastmath=True).over(len(a))(out, pm.asarray(a, device=device))
    assert (out.numpy() == a.sum(axis=1)).all()

"""A pass may be taken out: the kernel then means the same, or does not compile."""

import numpy as np
import pytest

import pumice as pm
from pumice import ir

OPTIONAL = [
    "assume-bounds",
    "unroll",
    "fold",
    "share-expressions",
    "remove-dead-code",
    "remove-checks",
    "hoist-invariants",
    "narrow-conversions",
    "defer-checks",
    "widen",
    "merge-accesses",
    "narrow-indices",
    "interchange-loops",
    "inline-maths",
]
REMOVALS = pytest.mark.parametrize(
    "names", [*([name] for name in OPTIONAL), OPTIONAL], ids=[*OPTIONAL, "all"]
)


def without(names):
    """Some belong to only one target."""
    return lambda p: p.without(*(name for name in names if name in p.names))


def smooth(out, a):
    i = pm.global_id()
    total = 0
    for d in range(-1, 2):
        if 0 <= i + d < a.size:
            total += a[i + d] // 3
    out[i] = total % 7


def block_sums(out, a):
    partial = pm.shared(32, a.dtype)
    t = pm.thread_idx.x
    own = pm.local(1, a.dtype)
    for i in range(pm.global_id(), a.size, pm.global_size()):
        own[0] += a[i] ** 2
    partial[t] = own[0]
    half = 16
    while half > 0:
        pm.barrier()
        if t < half:
            partial[t] += partial[t + half]
        half //= 2
    if t == 0:
        out[pm.block_idx.x] = pm.float16(partial[0]) / 2


@REMOVALS
def test_a_launch_by_size_is_right_without(names, device, rng):
    a, out = rng.integers(-99, 99, (2, 1003), np.int32)
    pm.kernel(smooth, pipeline=without(names)).over(a.size)(out, a)
    np.testing.assert_array_equal(out, np.convolve(a // 3, [1, 1, 1], "same") % 7)


@REMOVALS
def test_a_launch_by_blocks_is_right_without(names, device, rng):
    a, out = rng.integers(-4, 4, 192, np.int32), np.zeros(2, np.float32)
    pm.kernel(block_sums, pipeline=without(names))[2, 32](out, a)
    np.testing.assert_array_equal(out, (a**2).reshape(3, 2, 32).sum((0, 2)) / 2)


@REMOVALS
def test_a_bad_index_still_faults_without(names, device):
    a, out = np.zeros(64, np.int32), np.zeros(63, np.int32)
    with pytest.raises(pm.KernelError, match="index 63 is out of range for `out`"):
        pm.kernel(smooth, pipeline=without(names)).over(64)(out, a)


@pytest.mark.parametrize("name", sorted(set(ir.pipeline("cpu").names) - set(OPTIONAL)))
def test_without_any_other_pass_a_kernel_is_right_or_refused(name, rng):
    a, smoothed = rng.integers(-4, 4, (2, 192), np.int32)
    sums = np.zeros(2, np.float32)
    by_size, by_blocks = (
        pm.kernel(function, pipeline=lambda p: p.without(name)) for function in (smooth, block_sums)
    )
    for launch, out, expected in [
        (by_size.over(192, device="cpu"), smoothed, np.convolve(a // 3, [1, 1, 1], "same") % 7),
        (by_blocks.configure(2, 32, device="cpu"), sums, (a**2).reshape(3, 2, 32).sum((0, 2)) / 2),
    ]:
        try:
            launch(out, a)
        except pm.CompileError as error:
            assert "toolchain" not in {found.code for found in error.diagnostics}
        else:
            np.testing.assert_array_equal(out, expected)

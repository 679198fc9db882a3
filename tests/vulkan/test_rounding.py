"""Rounding to whole numbers is exact, whatever the processor under lavapipe.

As a script, this makes its checks on the Vulkan device of its environment.
"""

import math
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.drivers.vulkan.adapters import usable

ROUNDINGS = np.rint, np.floor, np.ceil, np.trunc
LAVAPIPES = {
    "256 bits without AVX-512": {
        "LP_NATIVE_VECTOR_WIDTH": "256",
        "GALLIUM_OVERRIDE_CPU_CAPS": "avx",
    },
    "128 bits": {"LP_NATIVE_VECTOR_WIDTH": "128"},
}


def rounded(out, x):
    i = pm.global_id()
    out[i] = np.rint(x[i]), np.floor(x[i]), np.ceil(x[i]), np.trunc(x[i])


@pm.kernel
def built_on_rounding(out, x):
    i = pm.global_id()
    out[i] = round(x[i]), math.trunc(x[i]), x[i] // 0.75, np.power(-1.0, x[i])


def hard_cases(real):
    """Ties and their neighbours at every size, and what has no fraction to lose."""
    rng, powers = np.random.default_rng(0), 2.0 ** np.arange(-2, 66)
    ties = np.concatenate([powers + step for step in (-0.5, 0, 0.5, 1, 1.5)]).astype(real)
    sizes = [ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)]
    sizes += [rng.random(1000) * rng.choice(powers, 1000), [0, np.finfo(real).max, np.inf, np.nan]]
    x = np.concatenate(sizes).astype(real)
    x = x[(x == 0) | ~(abs(x) < np.finfo(np.float32).tiny)]
    if real == np.float64:
        x = np.append(x, 5e-324)
    return np.concatenate([x, -x])


def check_roundings(real, fastmath=False):
    x = hard_cases(real)
    x = x[np.isfinite(x) & (abs(x) > 1e-9)] if fastmath else x
    pm.kernel(rounded, fastmath=fastmath).over(x.size)(out := np.zeros((x.size, 4), real), x)
    expected = np.stack([function(x) for function in ROUNDINGS], 1)
    np.testing.assert_array_equal(out, expected)
    if not fastmath:
        np.testing.assert_array_equal(np.signbit(out[x == x]), np.signbit(expected[x == x]))


def check_what_is_built_on_them():
    x = hard_cases(np.float64)
    x = x[(abs(x) < 2.0**62) & (abs(x) > 1e-9)]
    built_on_rounding.over(x.size)(out := np.zeros((x.size, 4)), x)
    with np.errstate(invalid="ignore"):
        expected = np.rint(x), np.trunc(x), x // 0.75, np.power(-1.0, x)
    np.testing.assert_array_equal(out, np.stack(expected, 1))


@pytest.mark.needs("float64")
@pytest.mark.parametrize("fastmath", [False, True])
def test_a_float64_rounds_as_in_numpy(device, fastmath):
    check_roundings(np.float64, fastmath)


def test_no_float64_is_left_to_the_driver_to_round():
    def drivers_roundings(dtype):
        specs = pm.ArraySpec(dtype, 2), pm.ArraySpec(dtype)
        source = pm.kernel(rounded).compile(*specs, target="vulkan").source
        return set(re.findall(r"%glsl (Round\w*|Floor|Ceil|Trunc)", source))

    assert (len(drivers_roundings(pm.float32)), drivers_roundings(pm.float64)) == (4, set())


@pytest.mark.vulkan
@pytest.mark.parametrize("variables", LAVAPIPES.values(), ids=LAVAPIPES)
def test_lavapipe_rounds_rightly_at_each_width(variables):
    if not usable(0).is_software:
        pytest.skip("the first Vulkan device is not lavapipe")
    # With lavapipe's optimizer, which users have and the other tests go without.
    environment = os.environ | variables | {"MESA_SHADER_CACHE_DISABLE": "true", "GALLIVM_PERF": ""}
    command = [sys.executable, __file__]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert 32 * int(done.stdout) == int(variables["LP_NATIVE_VECTOR_WIDTH"])


if __name__ == "__main__":
    with pm.device("vulkan") as chosen:
        check_roundings(np.float32)
        check_roundings(np.float64)
        check_what_is_built_on_them()
        print(chosen.warp_size)

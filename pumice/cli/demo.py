"""`pumice demo`: compile a kernel, check it against NumPy, and time it."""

import statistics
import time
from typing import Any

import numpy as np

from pumice.array import asarray, zeros
from pumice.jit.kernel import kernel
from pumice.language.errors import PumiceError
from pumice.language.names import global_id
from pumice.runtime.device import Device

_ITEMS = 1 << 24
_DEBUG_ITEMS = 64
"""The debug device runs each work item in Python, and would take hours over the full size."""
_LAUNCHES = 20


@kernel
def saxpy(y: Any, x: Any, a: float) -> None:
    i = global_id()
    y[i] += a * x[i]


def demo(device: Device) -> None:
    items = _DEBUG_ITEMS if device.driver.properties.interprets else _ITEMS
    print(
        f"Running on {device} ({device.description}):\n\n"
        f"    y[i] += a * x[i]    over {items:,} float32 items\n"
    )
    host = np.random.default_rng(0).random(items, np.float32)
    x, y = asarray(host, device=device), zeros(items, np.float32, device=device)
    launch = saxpy.over(items)

    def timed(launches: int) -> float:
        start = time.perf_counter()
        for _ in range(launches):
            launch(y, x, 2.0)
        device.synchronize()
        return (time.perf_counter() - start) / launches

    print(f"compiled and ran in {timed(1):.2f} s")
    if not np.array_equal(y.numpy(), 2 * host):
        raise PumiceError("the result differs from NumPy's")
    print("the result matches NumPy's")
    seconds = statistics.median(timed(_LAUNCHES) for _ in range(5))
    print(
        f"a launch takes {seconds * 1e3:.3f} ms, "
        f"which is {3 * x.nbytes / seconds / 1e9:,.0f} GB/s, with index checks on"
    )

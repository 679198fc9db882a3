"""A library of `pumice build` beside the same kernels launched from Python, on the same device."""

import ctypes
import io
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np

import pumice as pm
from benchmarks import costs, exported, timing
from examples.nbody import Body
from pumice.cli.main import main

ROUNDS, BATCH_SECONDS, LEAST_SPEED = 61, 0.02, 0.95
PAUSE_SECONDS = 0.002
"""For the last contender's threads to stop spinning."""


class Buffer(ctypes.Structure):
    _fields_ = ("address", ctypes.c_uint64), ("bytes", ctypes.c_size_t), ("id", ctypes.c_uint64)


class Library:
    """An open context. A call through ctypes takes a few microseconds, which count against it."""

    def __init__(self, target):
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            if main(["build", exported.__file__, "--target", target, "-o", folder]):
                raise RuntimeError(f"the build for {target} failed")
            self._library = ctypes.CDLL(str(Path(folder, "libexported.so")))
        self._library.exported_message.restype = ctypes.c_char_p
        self._context = ctypes.c_void_p()
        self._check(self._library.exported_open(ctypes.byref(self._context), 0))

    def _check(self, status):
        if status:
            raise RuntimeError(self._library.exported_message().decode())

    def call(self, name, *arguments):
        self._check(getattr(self._library, f"exported_{name}")(self._context, *arguments))

    def uploaded(self, host):
        buffer, size = Buffer(), ctypes.c_size_t(host.nbytes)
        self.call("allocate", size, ctypes.byref(buffer))
        self.call("upload", buffer, host.ctypes, size)
        return buffer

    def launcher(self, name, places, hosts):
        shapes = (map(ctypes.c_int64, x.shape) for x in hosts)
        arguments = [
            x for place, shape in zip(places, shapes, strict=True) for x in (place, *shape)
        ]
        return partial(self.call, name, *arguments)


def _timer(launch, wait):
    return timing.batch_timer(launch, BATCH_SECONDS, PAUSE_SECONDS, wait)


def _compare(case, ours, peer, results):
    """Each contender is a launch and a wait. `results` gives what their first launches left."""
    for launch, wait in (ours, peer):
        launch()
        wait()
    found, expected = results()
    if not (expected.any() and abs(found - expected).max() <= 1e-4 * abs(expected).max()):
        raise AssertionError(f"the library and Python differ on {case}")
    timers = {"the library": _timer(*ours)}, {"from Python": _timer(*peer)}
    return list(costs.compare(case, "ms", ROUNDS, *timers, {"the library": 1 / LEAST_SPEED}))


def _resident(case, library, device, kernel, launcher, *hosts):
    buffers, arrays = list(map(library.uploaded, hosts)), [pm.asarray(x, copy=True) for x in hosts]

    def results():
        found = np.empty_like(hosts[0])
        library.call("download", found.ctypes, buffers[0], ctypes.c_size_t(found.nbytes))
        return found, arrays[0].numpy()

    launch = library.launcher(f"{kernel.__name__}_resident", buffers, hosts)
    ours = launch, partial(library.call, "synchronize")
    rows = _compare(case, ours, (partial(launcher(kernel), *arrays), device.synchronize), results)
    for buffer in buffers:
        library.call("free", buffer)
    return rows


def _on_host_memory(case, library, x):
    """Both get the same arrays, since where the pages lie changes the time."""
    out, y = np.zeros_like(x), x.copy()
    ours = library.launcher("added", [out.ctypes, x.ctypes, y.ctypes], [x] * 3)
    peer = partial(exported.added.over(x.size), out, x, y)

    def result(launch):
        out.fill(0)
        launch()
        return out.copy()

    results = partial(map, result, (ours, peer))
    return _compare(case, (ours, lambda: None), (peer, lambda: None), results)


def _random(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def _in_blocks(kernel):
    return kernel.configure(exported.BLOCKS, exported.THREADS, shared_bytes=4 * exported.THREADS)


def cases(kind):
    """A launch lasts some milliseconds, or on the quickest GPUs about one."""
    with pm.device(kind) as device:
        is_gpu = kind != "cpu" and "llvmpipe" not in device.description
        rows, count = (1 << 17, 1 << 16) if is_gpu else (1 << 12, 1 << 12)
        if kind == "vulkan" and not is_gpu:
            rows, count = 1 << 9, 1 << 11
        # As a user would build it, who knows no more of a Vulkan device than that it is one.
        library = Library(device.target if kind == "cuda" else kind)
        x, bodies = _random(rows, 4096), _random(count, 4).view(Body.dtype)[:, 0]
        out, flat, pulls = np.zeros_like(x), x.ravel(), np.zeros((count, 3), np.float32)
        counts, over_all = np.zeros(256, np.int32), lambda k: k.over(x.size)
        races = {
            "add": (exported.added, over_all, out.ravel(), flat, flat),
            "stencil": (exported.diffused, lambda k: k.over(*x.shape), out, x),
            "sum": (exported.summed, _in_blocks, np.zeros(1, np.float32), flat),
            "histogram": (exported.counted, over_all, counts, flat),
            "n-body": (exported.attracted, lambda k: k.over(count), pulls, bodies),
        }
        for name, race in races.items():
            yield from _resident(f"{kind} {name}", library, device, *race)
        yield from _on_host_memory(f"{kind} host add", library, flat[: 1 << 25])
        library.call("close")

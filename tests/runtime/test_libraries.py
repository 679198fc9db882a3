"""torch, CuPy and JAX: sharing memory both ways, and keeping in order with their streams."""

import gc
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import pumice as pm

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")

CYCLES = 100_000_000
"""Far longer than the host takes over what follows, so that a missing wait gives a wrong result."""


@pm.kernel
def add(out, a, k):
    i = pm.global_id()
    out[i] = a[i] + k


class Torch:
    def __init__(self):
        self.module = torch = pytest.importorskip("torch")
        self.array = lambda values: torch.as_tensor(values, device="cuda")
        self.host = lambda x: x.cpu().numpy()
        self.fill = torch.Tensor.fill_
        self.new_stream = lambda: torch.cuda.stream(torch.cuda.Stream())
        self.dawdle = lambda: torch.cuda._sleep(CYCLES)

    @contextmanager
    def capture(self):
        graph = self.module.cuda.CUDAGraph()
        with self.module.cuda.graph(graph):
            yield graph.replay


class CuPy:
    is_blocking = False

    def __init__(self):
        self.module = cupy = pytest.importorskip("cupy")
        self.array, self.host, self.fill = cupy.asarray, cupy.ndarray.get, cupy.ndarray.fill
        self.new_stream = lambda: cupy.cuda.Stream(non_blocking=not self.is_blocking)
        body = f"long long end = clock64() + {CYCLES}; while (clock64() < end);"
        dawdle = cupy.RawKernel(f'extern "C" __global__ void dawdle() {{ {body} }}', "dawdle")
        self.dawdle = lambda: dawdle((1,), (1,), ())

    @contextmanager
    def capture(self):
        with self.new_stream() as stream:
            stream.begin_capture()
            try:
                yield lambda: graph.launch()
            finally:
                graph = stream.end_capture()


class BlockingCuPy(CuPy):
    """While such a stream is captured, CUDA forbids any use of the default stream."""

    is_blocking = True


@pytest.fixture(
    params=[pytest.param(x, marks=pytest.mark.gpu) for x in (Torch, CuPy, BlockingCuPy)]
)
def library(request):
    """With all the code loaded that the tests use, since loading would hide a missing wait."""
    library = request.param()
    library.zeros = lambda: library.array(np.zeros(64, np.int32))
    with pm.device("cuda") as device:
        x = library.zeros()
        library.fill(x, 1)
        library.dawdle()
        add.over(64)(x, library.zeros(), 0)
        device.synchronize()
        yield library
        device.synchronize()


def test_arrays_and_their_views_go_straight_into_a_launch(library):
    out, a = library.zeros(), library.array(np.arange(64, dtype=np.int32))
    for k in (1, 2, 3):
        add.over(32)(out[::2], a[1:33], k)
        assert library.host(out)[:4].tolist() == [1 + k, 0, 2 + k, 0]


def test_memory_is_shared_both_ways(library):
    theirs, ours = library.zeros(), pm.zeros(64, pm.int32)
    imported, exported = pm.from_dlpack(theirs), library.module.from_dlpack(ours)
    add.over(64)(imported, ours, 4)
    assert library.host(theirs)[0] == 4
    library.fill(exported, 9)
    assert ours.numpy()[0] == 9
    ours.close()
    pm.zeros(64, pm.int32)
    assert library.host(exported)[0] == 9


def test_the_cuda_array_interface_shares_memory(library):
    ours = pm.zeros(64, pm.int32)
    library.fill(library.array(ours[::2]), 7)
    assert ours.numpy()[:4].tolist() == [7, 0, 7, 0]


@pytest.mark.parametrize("on_ours", [False, True], ids=["their stream", "our stream"])
def test_a_launch_falls_in_order_on_the_current_stream(library, on_ours):
    out, a, stream = library.zeros(), library.zeros(), pm.device().stream() if on_ours else None
    pm.device().synchronize()
    with library.new_stream():
        for k in (1, 2, 3):
            library.dawdle()
            library.fill(a, 10 * k)
            add.over(64, stream=stream)(out, a, k)
            library.fill(a, -1)
            assert library.host(out)[0] == 11 * k


def test_our_own_array_is_ordered_with_work_on_their_stream(library):
    a, middle, out = library.zeros(), pm.zeros(64, pm.int32), pm.zeros(64, pm.int32)
    pm.device().synchronize()
    with library.new_stream():
        library.dawdle()
        add.over(64)(middle, a, 5)
    add.over(64)(out, middle, 1)
    assert out.numpy()[0] == 6


def test_an_import_follows_their_stream_and_an_export_ours(library):
    theirs, ours, stream = library.zeros(), pm.zeros(64, pm.int32), pm.device().stream()
    pm.device().synchronize()
    with library.new_stream():
        library.dawdle()
        library.fill(theirs, 8)
        add.over(64, stream=stream)(ours, pm.from_dlpack(theirs), 1)
    with library.new_stream():
        assert library.host(library.module.from_dlpack(ours))[0] == 9


def test_a_launch_joins_their_graph_which_keeps_our_array(library):
    out, a, middle = library.zeros(), library.zeros(), pm.zeros(64, pm.int32)
    with library.capture() as replay:
        add.over(64)(middle, a, 1)
        add.over(64)(out, middle, 1)
    middle.close()
    assert library.host(out)[0] == 0
    for value in (10, 20):
        library.fill(a, value)
        replay()
        bystander = pm.zeros(64, pm.int32)
        replay()
        assert (library.host(out)[0], bystander.numpy()[0]) == (value + 2, 0)


def test_work_on_only_our_arrays_joins_their_graph(library):
    a, b, c = (pm.zeros(64, pm.int32) for _ in range(3))
    for _ in range(2):  # The second takes the fast path, and nothing waits for it.
        add.over(64)(b, a, 1)
    with library.capture() as replay:
        add.over(64)(a, b, 1)
        pm.copy(c, a)
        add.over(64)(b, c, 1)
    assert (a.numpy()[0], b.numpy()[0], c.numpy()[0]) == (0, 1, 0)
    for value in (3, 5):
        replay()
        assert b.numpy()[0] == value


def test_the_host_reads_only_what_their_capture_does_not_write(library):
    a, out, theirs = pm.full(64, 4, pm.int32), pm.zeros(64, pm.int32), library.zeros()
    shared = library.module.from_dlpack(a)
    with library.capture() as replay:
        add.over(64)(out, theirs, 1)
        assert a.numpy()[0] == 4
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(a.numpy).result()[0] == 4
        with pytest.raises(pm.LaunchError, match="has not run"):
            out.numpy()
    replay()
    assert (out.numpy()[0], library.host(shared)[0]) == (1, 4)


def test_their_graph_lets_go_of_our_arrays_when_it_goes(library):
    device, theirs = pm.device(), library.zeros()
    gc.collect()
    before = device.memory().in_use
    with library.capture() as replay:
        add.over(64)(pm.empty(64, pm.int32), theirs, 1)
    replay()
    device.synchronize()
    assert device.memory().in_use == before + 256
    del replay
    gc.collect()
    deadline = time.monotonic() + 10  # A thread of CUDA's says that the graph has gone.
    while device.memory().in_use > before and time.monotonic() < deadline:
        device.synchronize()
    assert device.memory().in_use <= before


def test_a_fault_in_their_graph_is_raised_after_each_replay(library):
    @pm.kernel
    def put(out, where):
        out[where[0]] = 1

    out, where = pm.zeros(64, pm.int32), library.zeros()
    put.over(1)(out, where)
    with library.capture() as replay:
        put.over(1)(out, where)
    library.fill(where, 99)
    for _ in range(2):
        replay()
        with pytest.raises(pm.KernelError, match="index 99"):
            out.numpy()
    library.fill(where, 5)
    replay()
    assert out.numpy()[5] == 1


def test_reading_shared_memory_waits_for_their_work(library):
    ours = pm.zeros(64, pm.int32)
    theirs = library.module.from_dlpack(ours)
    pm.device().synchronize()
    with library.new_stream():
        library.dawdle()
        library.fill(theirs, 6)
    assert ours.numpy()[0] == 6


def test_our_graph_holds_their_arrays_and_follows_their_stream(library):
    out, a = library.zeros(), library.zeros()
    with pm.device().stream().capture() as graph:
        add.over(64)(out, a, 1)
    pm.device().synchronize()
    with library.new_stream():
        library.dawdle()
        library.fill(a, 30)
        graph.replay()
        assert library.host(out)[0] == 31


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "int64"])
@pytest.mark.needs("memory that DLPack can share")
def test_torch_s_dtypes_are_ours(device, name):
    torch = pytest.importorskip("torch")
    a = torch.arange(8, device=device.name).to(getattr(torch, name))
    out = torch.zeros_like(a)
    add.over(8)(out, a, 2)
    assert out.tolist() == list(range(2, 10))
    assert torch.from_dlpack(pm.zeros(1, getattr(pm, name))).dtype == a.dtype


@pytest.mark.needs("memory that DLPack can share")
def test_a_tensor_with_a_pending_conjugation_is_refused(device):
    a = pytest.importorskip("torch").tensor([1j], device=device.name)
    with pytest.raises(pm.LaunchError, match="resolve_conj"):
        add.over(1)(a, a.conj(), 0)


@pytest.mark.needs("memory that DLPack can share")
def test_jax_arrays_go_in_read_only_and_ours_go_out(device, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    place = jax.devices(device.name.partition(":")[0])[0]
    a, out = jax.device_put(np.arange(64, dtype=np.int32), place), pm.zeros(64, pm.int32)
    add.over(64)(out, a, 1)
    with pytest.raises(pm.LaunchError, match="`out` is a read-only array"):
        add.over(64)(a, out, 1)
    assert jax.numpy.from_dlpack(out).tolist() == list(range(1, 65))


@pytest.mark.needs("memory that DLPack can share")
def test_pumice_imports_none_of_them(device, tmp_path):
    for name in ("torch", "cupy", "jax"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(f'{__name__} was imported')")
    (tmp_path / "script.py").write_text(
        "import numpy as np, pumice as pm\n"
        f"a = pm.asarray(pm.from_dlpack(np.zeros(4)), device={device.name!r})\n"
        "a[::2] = 1\n"
        "a.__dlpack__(), a.numpy()\n"
    )
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True, timeout=60)

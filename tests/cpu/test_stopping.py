"""Ctrl-C stops a kernel that would never end, and leaves no other half done."""

import ctypes
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.drivers.cpu import driver as cpu_driver
from pumice.runtime.drivers.cpu import stream as cpu_stream
from pumice.runtime.drivers.cpu.launch import Runner
from pumice.runtime.drivers.cpu.stopping import GRACE_SECONDS

FOR_EVER = 1 << 60


@pytest.fixture
def device(open_cpu, monkeypatch):
    """A device with workers, whose streams have a short grace."""
    for module in (cpu_driver, cpu_stream):
        monkeypatch.setattr(module, "GRACE_SECONDS", 0.01)
    with open_cpu(PUMICE_NUM_THREADS="3") as device:
        yield device


@contextmanager
def signalled(handle, when):
    """Run `handle` as a signal handler, once `when` is true."""
    main, is_over = threading.get_ident(), threading.Event()

    def send():
        while not is_over.wait(0.02):
            if when():
                return signal.pthread_kill(main, signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, lambda *_: handle())
    (sender := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        is_over.set()
        sender.join()
        signal.signal(signal.SIGUSR1, before)


def ctrl_c():
    raise KeyboardInterrupt


def interrupt(action, when):
    with signalled(ctrl_c, when), pytest.raises(KeyboardInterrupt):
        action()


def is_waiting_for_a_kernel():
    codes = {thread: frame.f_code for thread, frame in sys._current_frames().items()}
    is_waiting = codes[threading.main_thread().ident] is cpu_stream.Point.wait_for.__code__
    return is_waiting and Runner.run.__code__ in codes.values()


def stop(wait):
    for _ in range(2):
        interrupt(wait, is_waiting_for_a_kernel)


@pm.kernel
def spin(x, n):
    while x[0] != n:
        x[0] = (x[0] + 2) % 4


@pm.kernel
def count(x, n):
    i = pm.global_id()
    for k in range(n):
        x[i] = x[i] * 3 + k


@pm.kernel
def count_in_steps(x, n):
    i = pm.global_id()
    for k in range(0, n, 2 + pm.grid_dim.x):
        x[i] = x[i] * 3 + k


@pm.kernel
def count_by_hand(x, n):
    k = 0
    while k < n:
        x[0] = x[0] * 3 + k
        k += 1


@pm.kernel
def nest_short_loops(x, n):
    for a in range(5000):
        for b in range(5000):
            for c in range(5000):
                for d in range(5000):
                    x[0] = x[0] * 3 + (a ^ b ^ c ^ d)


@pm.kernel
def meet(x, n):
    shared = pm.shared(64, pm.int64)
    for k in range(n):
        shared[pm.thread_idx.x] = k
        pm.barrier()
        x[pm.global_id()] += shared[63 - pm.thread_idx.x]
        pm.barrier()


@pm.kernel
def wait_for_earlier(x, n):
    while pm.atomic.load(x, 0) != pm.block_idx.x + n:
        pm.atomic.add(x, 1, 1)
    pm.atomic.add(x, 0, 1)


@pm.kernel
def tally(x, n):
    pm.atomic.exchange(x, 0, pm.atomic.add(x, 1, 1))


@pm.kernel
def hold(flags):
    """The launcher's own block ends once another has begun, which waits to be let go."""
    pm.atomic.add(flags, 1, 1, scope="system")
    while pm.atomic.load(flags, 0 if pm.block_idx.x else 1, scope="system") < 2:
        pass
    pm.atomic.add(flags, 2, 1, scope="system")


def release(flags):
    """Lets `hold` go, behind the tracker's back."""
    ctypes.c_int32.from_address(flags.address).value = 2


ENDLESS = {
    "while": spin.over(1),
    "for": count[4, 64],
    "counted while": count_by_hand[1, 1],
    "run-time step": count_in_steps[4, 64],
    "constant trips": nest_short_loops[1, 1],
    "barriers": meet[4, 64],
    "waiting blocks": wait_for_earlier[4, 1],
    "huge grid": tally[(1 << 30, 1 << 15), 1],
}


@pytest.mark.parametrize("name", ENDLESS)
def test_a_second_ctrl_c_stops_a_launch_as_a_fault(device, name):
    x, other = pm.zeros(256, pm.int64), pm.zeros(4)
    ENDLESS[name](x, FOR_EVER)
    other += 1
    stop(device.synchronize)
    with pytest.raises(pm.KernelError, match="was interrupted and stopped"):
        device.synchronize()
    assert other.tolist() == [1] * 4


def test_a_stopped_launch_spoils_what_it_wrote_for_other_threads(device):
    x, errors, launch = pm.zeros(256, pm.int64), [], count.over(256)
    for n in (1, 1, FOR_EVER):  # so that the last is made the short way
        launch(x, n)
    copy = x + 1
    stop(x.numpy)

    def read():
        with pytest.raises(pm.KernelError) as caught:
            copy.numpy()
        errors.append(caught.value)

    (reader := threading.Thread(target=read)).start()
    reader.join()
    assert "`count`" in str(errors[0])
    with pytest.raises(pm.KernelError):
        x.numpy()
    x[...] = 1
    launch(x, 2)
    assert (x.numpy() == 10).all()


def test_a_graph_is_stopped_and_replays_afterwards(device):
    x, stream = pm.asarray([1]), device.stream()
    with stream.capture() as graph:
        spin.over(1)(x, 2)
    graph.replay()
    stop(x.numpy)
    with pytest.raises(pm.KernelError):
        x.numpy()
    x[...] = 0
    graph.replay()
    assert x.tolist() == [2]


def test_ctrl_c_reaches_the_stream_that_is_waited_for_and_no_other(device):
    flags, x = pm.zeros(3, pm.int32), pm.zeros(1, pm.int64)
    with device.stream():
        hold[2, 1](flags)
    with device.stream():
        spin.over(1)(x, 5)
    stop((x + 1).numpy)
    release(flags)
    with pytest.raises(pm.KernelError, match="`spin`"):
        x.numpy()
    assert flags.tolist() == [2, 2, 2]


def test_ctrl_c_twice_within_the_grace_stops_nothing(device, monkeypatch):
    monkeypatch.setattr(cpu_stream, "GRACE_SECONDS", 1000)
    hold[2, 1](flags := pm.zeros(3, pm.int32))
    stop(device.synchronize)
    release(flags)
    assert flags.tolist() == [2, 2, 2]


def test_one_ctrl_c_stops_a_launch_on_both_kinds_of_array(device):
    @pm.kernel
    def churn(x, y):
        while y[0] == 0:
            pm.atomic.store(x, 0, pm.atomic.load(x, 0) + 1)

    x = np.zeros(1, np.int64)
    interrupt(lambda: churn[3, 1](x, pm.zeros(1)), x.any)
    left = x.copy()
    with pytest.raises(pm.KernelError):
        device.synchronize()
    assert x == left


@pytest.mark.parametrize("name", ["for", "waiting blocks"])
def test_nothing_writes_a_numpy_array_after_its_launch_is_stopped(device, name):
    x = np.zeros(256, np.int64)
    interrupt(lambda: ENDLESS[name](x, FOR_EVER), x.any)
    left = x.copy()
    time.sleep(0.02)
    device.synchronize()
    assert (x == left).all()
    count[4, 64](x, 1)
    assert (x == left * 3).all()


def test_any_handlers_exception_stops_the_workers_after_the_launcher_is_done(device):
    def time_out():
        raise TimeoutError

    flags = np.zeros(3, np.int32)
    with signalled(time_out, lambda: flags[2]), pytest.raises(TimeoutError):
        hold[2, 1](flags)
    assert flags.tolist() == [0, 2, 1]


def test_a_launch_that_ends_within_the_grace_is_whole(device):
    def release_and_raise():
        flags[0] = 2
        ctrl_c()

    flags = np.zeros(3, np.int32)
    with signalled(release_and_raise, lambda: flags[2]), pytest.raises(KeyboardInterrupt):
        hold[2, 1](flags)
    assert flags[2] == 2


def test_a_handler_that_returns_stops_nothing_and_may_launch(device):
    def handle():
        count[64, 64](x, 2)
        threading.Timer(1.5 * GRACE_SECONDS, flags.put, [0, 2]).start()

    flags, x = np.zeros(3, np.int32), np.ones(4096, np.int64)
    with signalled(handle, lambda: flags[2]):
        hold[2, 1](flags)
    assert flags[2] == 2 and (x == 10).all()


def test_a_handlers_launch_neither_gets_nor_clears_the_fault_of_the_one_that_it_interrupts(device):
    @pm.kernel
    def fetch(flags, place):
        pm.atomic.store(flags, 1, flags[place] + 1, scope="system")
        for _ in range(FOR_EVER * flags[2]):
            pm.atomic.add(flags, 3, 1, scope="system", order="release")

    def handle():
        fetch[1, 1](other, 0)
        ran.append(other[1])
        ctrl_c()

    flags, other, ran = np.array([0, 0, 1, 0]), np.zeros(4, np.int64), []
    fetch[1, 1](other, 0)
    with signalled(handle, lambda: flags[3]), pytest.raises(KeyboardInterrupt):
        fetch[1, 1](flags, 4)
    assert ran == [1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore")
def test_a_child_whose_fork_did_not_wait_reads_no_unfinished_work(device):
    hold[2, 1](flags := pm.zeros(3, pm.int32))
    with signalled(ctrl_c, is_waiting_for_a_kernel):
        if not (child := os.fork()):
            try:
                flags.numpy()
            finally:
                os._exit(not isinstance(sys.exception(), pm.DeviceError))
    release(flags)
    assert os.waitpid(child, 0)[1] == 0


def test_ctrl_c_stops_the_debug_device():
    x = np.zeros(1, np.int64)
    with pm.device("debug"):
        interrupt(lambda: spin.over(1)(x, 5), x.any)
        spin.over(1)(x, 2)
    assert x[0] == 2


@pytest.mark.parametrize("waits", [False, True])
def test_ctrl_c_ends_a_process_whose_kernel_is_endless(tmp_path, waits):
    program = f"""
        import signal, sys, threading, time, pumice as pm
        signal.signal(signal.SIGINT, signal.default_int_handler)

        @pm.kernel
        def churn(x):
            while True:
                x[pm.global_id()] += 1

        churn.over(1 << 20)(x := pm.zeros(1 << 20, pm.int64, device="cpu"))

        def ctrl_c(main):
            while sys._current_frames()[main].f_code.co_name != "wait_for":
                time.sleep(0.01)
            signal.pthread_kill(main, signal.SIGINT)

        threading.Thread(target=ctrl_c, args=[threading.get_ident()], daemon=True).start()
        {"x.numpy()" if waits else ""}
    """
    (path := tmp_path / "script.py").write_text(textwrap.dedent(program))
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, timeout=120)
    assert done.returncode == (-signal.SIGINT if waits else 1), done.stderr


@pytest.mark.parametrize("lanes", [1, 32])
def test_a_loop_that_asks_on_its_way_makes_each_trip_once(lanes):
    @pm.kernel(lanes=lanes)
    def fold(out, start, stop):
        for step in (1, 4, 7):
            total = np.uint64(0)
            for k in range(start, stop, step):
                total = total * np.uint64(3) + np.uint64(k)
            out[step // 3] = total

    for start, stop in (5, 5), (9, 2), (0, 1), (3, 2_000_003), (2**62, 2**62 + 1_500_001):
        fold.over(1)(out := np.zeros(3, np.uint64), start, stop)
        for step, found in zip((1, 4, 7), out, strict=True):
            trips = np.arange(start, stop, step, dtype=np.int64).astype(np.uint64)
            powers = np.uint64(3) ** np.arange(len(trips), dtype=np.uint64)[::-1]
            assert found == (trips * powers).sum()


@pytest.mark.parametrize("lanes", [8, 32])
def test_vectors_keep_their_values_while_a_loop_asks(processor, lanes):
    @pm.kernel(lanes=lanes)
    def climb(out, limits):
        i = pm.global_id()
        level, total = np.float32(0), np.int32(0)
        while level < limits[i]:
            level += np.float32(1)
            total += np.int32(i)
        out[i] = total + np.int32(level)

    limits = np.arange(1_000_000, 1_000_032, dtype=np.float32)
    climb.over(32)(out := np.zeros(32, np.int32), limits)
    assert (out == limits.astype(np.int32) * np.arange(1, 33)).all()

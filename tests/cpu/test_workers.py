"""The threads that run launches. Whatever counts them, forks or exits has a process of its own."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm

needs_linux = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")

SPINNING = """
@pm.kernel
def spin(flags):
    pm.atomic.add(flags, 1, 1, scope="system")
    while pm.atomic.load(flags, 0, scope="system") == 0:
        pass

def spinning(blocks, **options):
    "Starts a thread, and returns when that many blocks of its launch run at once."
    flags = np.zeros(2, np.int32)
    thread = threading.Thread(target=spin[blocks, 1], args=[flags], **options)
    thread.start()
    while flags[1] < blocks:
        time.sleep(0.001)
    return thread, flags
""".replace("\n", "\n        ")


def test_blocks_run_side_by_side_without_the_gil_on_more_threads_than_cores(script):
    text = """
        for blocks in (1, 24):
            thread, flags = spinning(blocks)
            fills()  # though every worker may be taken
            flags[0] = 1
            thread.join()
        assert len(workers()) == 23
        for k in range(8):
            fills(200_000 + k, k)
        """
    script(SPINNING + text, PUMICE_NUM_THREADS="24")


@needs_linux
def test_small_launches_start_no_thread_and_idle_workers_use_no_time(script):
    text = """
        before = threading.active_count()
        fills(100)
        a = pm.empty(100, pm.int32)
        for k in range(5):
            fill.over(100)(a, k)
        assert a.numpy()[1] == 4 and threading.active_count() == before and not workers()

        fills()
        clocks = [time.pthread_getcpuclockid(x.ident) for x in workers()]
        assert len(clocks) == 2

        def used():
            time.sleep(0.05)
            return [time.clock_gettime_ns(x) for x in clocks]

        assert any(used() == used() for _ in range(100))
        """
    script(text, PUMICE_NUM_THREADS="3")


@needs_linux
def test_the_number_of_threads_follows_affinity_and_then_the_variable(script):
    script("""
        os.sched_setaffinity(0, cores := {min(os.sched_getaffinity(0))})
        fills()
        assert pm.device("cpu").multiprocessors == 1 and not workers()
        for count in (2, 4):
            pm.device("cpu").close()
            os.environ["PUMICE_NUM_THREADS"] = str(count)
            fills()
            assert pm.device("cpu").multiprocessors == count == len(workers()) + 1
        assert all(os.sched_getaffinity(x.native_id) == cores for x in workers())
        """)


@pytest.mark.parametrize("given", ["0", "-1", "two", "1.5", "1025", "²"])
def test_a_bad_number_of_threads_is_refused(open_cpu, given):
    with pytest.raises(pm.DeviceError, match="PUMICE_NUM_THREADS must be from 1 to 1024"):
        open_cpu(PUMICE_NUM_THREADS=given)


def test_a_number_that_goes_bad_once_the_device_is_open_does_not_stall_a_stream(script):
    text = """
        a = pm.empty(1 << 20, pm.int32)
        os.environ["PUMICE_NUM_THREADS"] = "many"
        threading.excepthook = lambda _: os._exit(1)
        fill.over(a.size)(a, 2)
        assert a.numpy()[-1] == 2 * (a.size - 1)
        """
    script(text, PUMICE_NUM_THREADS="2")


@pm.kernel
def shift(out, a, by):
    i = pm.global_id()
    out[i] = a[i + by] + 1


@pytest.mark.parametrize("n", [100, 400_000])
def test_threads_that_launch_at_once_get_their_own_results_and_faults(open_cpu, n):
    device, start = open_cpu(PUMICE_NUM_THREADS="3"), threading.Barrier(4)

    def work(own):
        a, launch = np.arange(n + 10), shift.over(n, device=device)
        start.wait()
        for trip in range(40):
            if (own + trip) % 4:
                launch(out := np.zeros(n, np.int64), a, own)
                assert (out == a[own:][:n] + 1).all()
            else:
                with pytest.raises(pm.KernelError, match=rf"index {own + 1}\d{{7}} "):
                    launch(np.zeros(n, np.int64), a, (own + 1) * 10**7)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    device.synchronize()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_starts_its_own_workers(script):
    text = """
        def in_child(count):
            if not (child := os.fork()):
                os.environ["PUMICE_NUM_THREADS"] = str(count)
                fills()
                fill.over(a.size)(a, 5)
                os._exit(int(a.numpy()[-1] != 5 * (a.size - 1) or len(workers()) != count - 1))
            assert os.waitpid(child, 0)[1] == 0

        fill.over(1 << 20)(a := pm.empty(1 << 20, pm.int32), 1)
        in_child(1)
        thread, flags = spinning(3)
        in_child(3)
        flags[0] = 1
        thread.join()
        fills()
        """
    script(SPINNING + text, PUMICE_NUM_THREADS="3")


def test_a_process_exits_with_work_in_flight(script):
    text = """
        spinning(2, daemon=True)
        threading.Thread(target=lambda: [fills() for _ in iter(int, 1)], daemon=True).start()
        a = pm.empty(1 << 22, pm.int32)
        for k in range(20):
            fill.over(a.size)(a, k)
        """
    assert script(SPINNING + text, PUMICE_NUM_THREADS="3").stderr == ""


def test_each_block_of_an_uneven_grid_runs_once(open_cpu):
    @pm.kernel
    def mark(seen):
        at = pm.block_idx
        seen[at.z, at.y, at.x] += 1

    with open_cpu(PUMICE_NUM_THREADS="5"):
        for shape in ((1, 1, 1), (7, 11, 1009), (65535, 3, 1), (1, 65535, 2)):
            mark[shape[::-1], 1](seen := np.zeros(shape, np.int32))
            assert (seen == 1).all()


def test_a_launch_may_have_over_four_billion_items():
    @pm.kernel
    def find(out, wanted):
        if pm.global_id() >= wanted:
            out[pm.global_id() - wanted] = pm.global_id()

    n = (1 << 32) + 77
    find.over(n)(out := np.zeros(100, np.int64), n - 100)
    np.testing.assert_array_equal(out, np.arange(n - 100, n))

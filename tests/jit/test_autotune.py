import gc
import io
import os
import runpy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.jit import trials, tuning

SLOW = 30_000

pytestmark = pytest.mark.usefixtures("empty_cache")


@pm.kernel
def churn(y, x, ROUNDS: pm.Const[int]):
    i = pm.global_id()
    value = x[i]
    for _ in range(ROUNDS):
        value = (value ^ (value >> 7)) * 31 + 1
    y[i] = value


@pm.kernel
def bump(x, STEP: pm.Const[int]):
    x[pm.global_id()] += 1


def tuned_bump(steps=(1, 2)):
    return pm.autotune(bump, {"STEP": steps}, lambda x: bump.over(len(x)))


@pytest.fixture
def races(monkeypatch):
    """The labels of each tuning's candidates that ran, the fastest first."""
    results = []

    def recorded(*args):
        ranked = trials.race(*args)
        results.append([x.label for x in ranked])
        return ranked

    monkeypatch.setattr(tuning, "race", recorded)
    return results


@pytest.fixture
def clock(monkeypatch):
    """Trials still run, and take the seconds that `clock.of(label)` gives."""

    class Clock:
        def __init__(self):
            self.of, self.asked = lambda label: 1e-4, []

    found, time = Clock(), trials._Bench.time

    def pretend(bench, trial, work):
        time(bench, trial, work)
        found.asked.append(trial.label)
        return found.of(trial.label)

    monkeypatch.setattr(trials._Bench, "time", pretend)
    return found


@pytest.mark.parametrize("rounds", [(SLOW, 1), (1, SLOW)])
def test_the_candidate_with_far_less_work_wins(device, rng, rounds):
    x = rng.integers(0, 1000, 8192, np.int32)
    y = pm.zeros(x.shape, pm.int32)
    tuned = pm.autotune(churn, {"ROUNDS": rounds}, lambda y: churn.over(y.size))
    assert tuned.best(y, pm.asarray(x)) == {"ROUNDS": 1}
    assert not y.numpy().any()
    tuned(y, pm.asarray(x))
    np.testing.assert_array_equal(y.numpy(), (x ^ (x >> 7)) * 31 + 1)


def test_rounds_interleave_and_the_median_decides(device, clock):
    lucky = iter([1.0, 1.0, 0.1] + [1.2] * 20)
    unlucky = iter([1.0, 1.0, 50.0] + [1.1] * 20)
    times = {"STEP=1": lucky.__next__, "STEP=2": unlucky.__next__, "STEP=3": lambda: 9.0}
    clock.of = lambda label: times[label]() / 1000
    assert tuned_bump((1, 2, 3)).best(pm.zeros(8, pm.int32)) == {"STEP": 2}
    assert "".join(x[-1] for x in clock.asked).startswith("112233" + "12" + "21" + "12")
    assert clock.asked.count("STEP=3") == 2


def test_keys_go_to_the_kernel_the_launcher_or_both(device, clock, races):
    @pm.kernel
    def mark(out, A: pm.Const[int], base=100, *, B: pm.Const[int], more=0):
        out[pm.global_id()] = base + more + A + B * pm.block_dim.x

    clock.of = lambda label: 1e-4 if label == "A=2, B=3, block=16" else 1.0
    candidates = {"A": [1, 2], "B": [3], "block": [8, 16]}
    tuned = pm.autotune(mark, candidates, lambda block, out, B: mark[out.size // block, block])
    out = pm.zeros(32, pm.int32)
    tuned(out)
    assert out.numpy().tolist() == [150] * 32
    tuned(more=1, base=0, out=out)
    assert out.numpy().tolist() == [51] * 32
    assert [len(x) for x in races] == [4]
    with pytest.raises(pm.LaunchError, match=r"tuned `mark\(out, base, more\)`.*'A'"):
        tuned(out, A=1)


@pytest.mark.parametrize("place", [pm.asarray, np.array], ids=["device", "numpy"])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[1::3], np.s_[::-1]], ids=str)
def test_a_kernel_in_place_runs_once(device, place, part):
    expected = np.arange(100, dtype=np.int16)
    x = place(expected)
    tuned_bump()(x[part])
    expected[part] += 1
    np.testing.assert_array_equal(pm.asarray(x).numpy(), expected)


@pytest.mark.parametrize("place", [pm.asarray, np.array], ids=["device", "numpy"])
def test_every_trial_sees_the_given_values_and_their_overlap(device, place):
    @pm.kernel
    def append(out, alias, count, N: pm.Const[int]):
        assert pm.atomic.add(count, 0, 1) == 5
        assert alias[0] == 1
        out[1] = 7
        assert alias[0] == 7

    x, count = place(np.arange(4, dtype=np.int32)), place(np.array([5], np.int32))
    pm.autotune(append, {"N": [1, 2]}, lambda: append.over(1))(x, x[1:], count)
    assert pm.asarray(x).numpy().tolist() == [0, 7, 2, 3]
    assert pm.asarray(count).numpy().tolist() == [6]


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_another_librarys_array_is_written_once(device, name, races):
    library, is_gpu = pytest.importorskip(name), device.name.startswith("cuda")
    if name == "cupy" and not is_gpu:
        pytest.skip("CuPy's arrays are on a GPU")
    x = library.arange(64, **({"device": "cuda"} if name == "torch" and is_gpu else {}))
    tuned = tuned_bump()
    tuned(x)
    tuned(x)
    assert (x.tolist(), len(races)) == (list(range(2, 66)), 1)


def test_the_copies_are_given_back(device, held):
    x = pm.zeros(1 << 16, pm.int32)
    tuned_bump()(x)
    device.synchronize()
    assert held() == x.nbytes


@pm.kernel
def staged(x, WORDS: pm.Const[int]):
    words = pm.shared(WORDS, pm.int32)
    words[pm.thread_idx.x] = x[pm.thread_idx.x]
    pm.barrier()
    x[pm.thread_idx.x] = words[7 - pm.thread_idx.x]


TOO_MUCH_MEMORY, TOO_MANY_THREADS = {"WORDS": 1 << 20, "block": 8}, {"WORDS": 8, "block": 4096}


def test_candidates_that_do_not_fit_are_skipped(device, races):
    candidates = [TOO_MANY_THREADS, TOO_MUCH_MEMORY, {"block": 8, "WORDS": 8}]
    x = pm.asarray(np.arange(8, dtype=np.int32))
    pm.autotune(staged, candidates, lambda block: staged[1, block])(x)
    assert x.numpy().tolist() == [7, 6, 5, 4, 3, 2, 1, 0]
    assert races == [["block=8, WORDS=8"]]


def test_a_candidate_that_the_driver_refuses_is_skipped(device, monkeypatch, races):
    launch = trials._Bench.launch

    def refuse_one(bench, trial):
        if trial.label == "STEP=1":
            raise pm.DeviceError("too many resources")
        launch(bench, trial)

    monkeypatch.setattr(trials._Bench, "launch", refuse_one)
    assert tuned_bump().best(pm.zeros(8, pm.int32)) == {"STEP": 2}


@pytest.mark.parametrize("skipped", [TOO_MANY_THREADS, TOO_MUCH_MEMORY, {"WORDS": 9, "block": 8}])
def test_skipping_a_candidate_keeps_no_array_for_the_collector(device, monkeypatch, held, skipped):
    launch = trials._Bench.launch

    def refuse_one(bench, trial):
        if "WORDS=9" in trial.label:
            raise pm.DeviceError("too many resources")
        launch(bench, trial)

    monkeypatch.setattr(trials._Bench, "launch", refuse_one)
    tuned = pm.autotune(staged, [skipped, {"WORDS": 8, "block": 8}], lambda block: staged[1, block])
    gc.disable()
    try:
        tuned(pm.zeros(1 << 16, pm.int32))
        device.synchronize()
        assert held() == 0
    finally:
        gc.enable()


def test_if_none_fits_the_error_gives_each_reason(device):
    tuned = pm.autotune(staged, [TOO_MANY_THREADS, TOO_MUCH_MEMORY], lambda block: staged[1, block])
    with pytest.raises(pm.LaunchError, match="no candidate of `staged`") as caught:
        tuned(pm.zeros(8, pm.int32))
    _, threads, memory = str(caught.value).split("\n\nwith ")
    assert threads.startswith("WORDS=8, block=4096") and "1024" in threads
    assert memory.startswith("WORDS=1048576, block=8") and "shared" in memory


def test_an_error_of_every_candidate_is_raised_itself(device):
    @pm.kernel
    def wrong(x, N: pm.Const[int]):
        x[0] = nowhere  # noqa: F821

    with pytest.raises(pm.CompileError, match="nowhere"):
        pm.autotune(wrong, {"N": [1, 2]}, lambda: wrong.over(1))(pm.zeros(1, pm.int32))


def test_a_fault_is_raised_and_leaves_the_arguments(device):
    @pm.kernel
    def shift(x, BY: pm.Const[int]):
        x[pm.global_id() + BY] = 1

    x = pm.zeros(8, pm.int32)
    with pytest.raises(pm.KernelError) as caught:
        pm.autotune(shift, {"BY": [0, 1]}, lambda x: shift.over(x.size))(x)
    assert caught.value.__notes__ == ["note: while tuning, with BY=1"]
    assert not x.numpy().any()


def test_sizes_are_rounded_and_types_and_layouts_count(device, races):
    tuned = tuned_bump()
    for size in (65, 100, 128, 65):
        tuned(pm.zeros(size, pm.int32))
    assert len(races) == 1
    whole = pm.zeros(256, pm.int32)
    for count, x in enumerate([whole, pm.zeros(100, pm.float32), whole[::2], whole[1:100]], 2):
        tuned(x)
        assert len(races) == count


def test_only_constants_and_the_integers_that_the_launcher_names_count(device, races):
    @pm.kernel
    def fill(x, n, seed, K: pm.Const[int], N: pm.Const[int]):
        x[pm.global_id()] = seed + K

    tuned, x = pm.autotune(fill, {"N": [1, 2]}, lambda n: fill.over(n)), pm.zeros(64, pm.int32)
    for args, count in [((8, 1, 0), 1), ((7, 999, 0), 1), ((64, 1, 0), 2), ((64, 1, 1), 3)]:
        tuned(x, *args)
        assert len(races) == count


def test_a_size_that_the_winner_refuses_takes_the_next_best(device, clock, races):
    def launcher(x, STEP):
        if x.size % STEP:
            raise pm.LaunchError("the step must divide the size")
        return bump.over(x.size)

    clock.of = lambda label: {"STEP=1": 3e-4, "STEP=2": 2e-4, "STEP=4": 1e-4}[label]
    tuned = pm.autotune(bump, {"STEP": [1, 2, 4]}, launcher)
    assert [tuned.best(pm.zeros(n, pm.int32))["STEP"] for n in (16, 14, 15)] == [4, 2, 1]
    assert len(races) == 1


def test_an_empty_launch_never_wins_and_an_empty_call_does_nothing(device):
    tuned = pm.autotune(bump, {"STEP": [9, 1]}, lambda x, STEP: bump.over(x.size // STEP))
    assert tuned.best(pm.zeros(8, pm.int32)) == {"STEP": 1}
    tuned(pm.zeros(0, pm.int32))


def test_a_captured_value_of_any_candidate_counts(device, races):
    amount = 1

    @pm.kernel
    def add(x, USES: pm.Const[bool]):
        if USES:
            x[0] += amount

    tuned, x = pm.autotune(add, {"USES": [False, True]}, lambda: add.over(1)), pm.zeros(1, pm.int32)
    for amount, count in [(1, 1), (2, 2), (1, 2)]:  # noqa: B007
        tuned(x)
        assert len(races) == count


def test_the_disk_remembers_until_it_is_cleared_or_damaged(device, races, empty_cache, clock):
    clock.of = lambda label: 1e-4 if label == "STEP=2" else 1.0
    tuned, x = tuned_bump(), pm.zeros(8, pm.int32)
    tuned(x)
    pm.cache.clear()
    assert (tuned.best(x), tuned_bump().best(x), len(races)) == ({"STEP": 2}, {"STEP": 2}, 1)
    for count, edit in enumerate([(b"[1,0]", b"[0,1]"), (b"pumice cache ", b"pumice cache 9")], 2):
        (path,) = (p for p in empty_cache.glob("*/*.entry") if b'{"order"' in p.read_bytes())
        path.write_bytes(path.read_bytes().replace(*edit))
        pm.cache.clear()
        assert (tuned.best(x), len(races)) == ({"STEP": 2}, count)
    pm.cache.clear(disk=True)
    tuned(x)
    assert len(races) == 4


def test_other_candidates_launchers_and_hardware_tune_again(device, races, monkeypatch):
    x = pm.zeros(8, pm.int32)
    tuned_bump()(x)
    tuned_bump((2, 1))(x)
    pm.autotune(bump, {"STEP": (1, 2)}, lambda x: bump.over(len(x) // 2))(x)
    monkeypatch.setattr(device, "description", "another model")
    tuned_bump()(x)
    assert len(races) == 4


SCRIPT = """
import sys
import numpy as np
import pumice as pm

def helper(value):
    return value + {amount}

@pm.kernel
def add(x, N: pm.Const[int]):
    x[pm.global_id()] = helper(x[pm.global_id()])

x = np.zeros(8, np.int32)
pm.autotune(add, dict(N=[1, 2, 3]), lambda x: add.over(x.size))(x)
stats = pm.cache.stats()
print(x[0], stats.compiles, stats.disk_hits, "xdsl" in sys.modules)
"""


def test_another_process_loads_only_the_winner_and_no_compiler(device, tmp_path):
    def run(text):
        (tmp_path / "script.py").write_text(text)
        done = subprocess.run(
            [sys.executable, tmp_path / "script.py"],
            env=os.environ | {"PUMICE_DEVICE": device.name},
            capture_output=True,
            text=True,
            check=True,
        )
        assert "tuning" not in done.stderr
        return done.stdout.split()

    assert run(SCRIPT.format(amount=1)) == ["1", "3", "0", "True"]
    assert run("# moved\n" + SCRIPT.format(amount=1)) == ["1", "0", "1", "False"]


def test_an_edit_to_a_function_that_the_kernel_calls_tunes_again(device, tmp_path, races):
    for number, (amount, count) in enumerate([(1, 1), (2, 2), (1, 2)]):
        (path := tmp_path / f"script{number}.py").write_text(SCRIPT.format(amount=amount))
        assert (runpy.run_path(str(path))["x"][0], len(races)) == (amount, count)


def test_a_kernel_from_the_builder_is_tuned_in_memory(device, races):
    b = ir.KernelBuilder("double")
    array, i = b.array("x", pm.int32, ndim=1), b.global_id()
    array[i] = array[i] * 2
    double, x = b.build(), pm.full(64, 1, pm.int32)
    tuned = pm.autotune(double, {"block": [32, 64]}, lambda block: double[64 // block, block])
    tuned(x)
    tuned(x)
    assert (x.numpy().tolist(), len(races)) == ([4] * 64, 1)


@pytest.mark.parametrize("is_named", [False, True])
def test_a_capture_takes_a_known_winner_and_refuses_to_tune(device, is_named):
    x, stream = pm.zeros(8, pm.int32), device.stream()
    named = stream if is_named else None
    tuned = pm.autotune(bump, {"STEP": [1, 2]}, lambda: bump.over(8, stream=named))
    with pytest.raises(pm.LaunchError, match="tuned during a capture"), stream.capture():
        tuned(x)
    tuned.best(x)
    pm.cache.clear()
    with stream.capture() as graph:
        tuned(x)
    graph.replay()
    graph.replay()
    assert x.numpy().tolist() == [2] * 8


def test_a_fused_function_can_call_it(device):
    tuned = tuned_bump()

    @pm.fuse
    def step(x):
        y = x * 2
        tuned(y)
        return y * 3

    for _ in range(3):
        assert step(pm.full(8, 1, pm.int32)).numpy().tolist() == [9] * 8


def test_the_debug_device_times_nothing(races):
    candidates = [TOO_MANY_THREADS, {"WORDS": 8, "block": 8}, {"WORDS": 16, "block": 8}]
    tuned = pm.autotune(staged, candidates, lambda block: staged[1, block])
    x = np.arange(8, dtype=np.int32)
    with pm.device("debug"):
        tuned(x)
    assert (x.tolist(), races) == ([7, 6, 5, 4, 3, 2, 1, 0], [])
    with pm.device("cpu"):
        tuned(x)
    assert len(races) == 1


def test_a_launcher_may_take_the_whole_candidate(device):
    seen = []

    def launcher(x, **candidate):
        seen.append(candidate)
        return bump.over(len(x))

    x = pm.zeros(8, pm.int32)
    pm.autotune(bump, {"STEP": [2], "block": [8]}, launcher)(x)
    assert (x.numpy().tolist(), seen[-1]) == ([1] * 8, {"STEP": 2, "block": 8})


def test_threads_share_one_tuning(device, races):
    tuned, arrays = tuned_bump(), [pm.zeros(8, pm.int32) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tuned, arrays))
    assert ([x.numpy().tolist() for x in arrays], len(races)) == ([[1] * 8] * 4, 1)


def test_candidates_compile_at_once(device, monkeypatch):
    both, prepare = threading.Barrier(2, timeout=30), trials.Trial.prepare
    met = []

    def meet(trial):
        if len(met) < 2:
            met.append(both.wait())
        prepare(trial)

    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(trials.Trial, "prepare", meet)
    tuned_bump()(pm.zeros(8, pm.int32))
    assert sorted(met) == [0, 1]


def test_a_call_after_tuning_only_launches(device, driver_calls, monkeypatch):
    tuned, x = tuned_bump(), pm.zeros(8, pm.int32)
    tuned(x)
    monkeypatch.setattr(tuning, "Site", None)
    driver_calls.clear()
    tuned(x)
    assert driver_calls == []
    assert x.numpy().tolist() == [2] * 8


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_on_a_terminal(monkeypatch, is_terminal):
    monkeypatch.setattr(sys, "stderr", stderr := io.StringIO())
    stderr.isatty = lambda: is_terminal
    tuned_bump()(np.zeros(8, np.int32))
    text = stderr.getvalue()
    assert "tuning bump: compiled 2 of 2" in text if is_terminal else not text
    assert not text.removesuffix("\r").rpartition("\r")[2].strip()


def test_it_pickles_after_use():
    tuned, x = tuned_bump(), np.zeros(8, np.int32)
    tuned(x)
    cloudpickle.loads(cloudpickle.dumps(tuned))(x)
    assert x.tolist() == [2] * 8


@pytest.mark.parametrize(
    ("candidates", "launcher", "message"),
    [
        ([], lambda: None, "at least one"),
        ({"STEP": []}, lambda: None, "at least one"),
        ({"STEP": 4}, lambda: None, "list of values"),
        ([4], lambda: None, "is a dict"),
        ([{"STEP": 1}, {"STEP": 1, "block": 2}], lambda block: None, "same keys"),
        ([{"x": np.zeros(1)}], lambda: None, "cannot hold an array"),
        ({"STEPS": [1]}, lambda: None, "neither `bump` nor the launcher takes `STEPS`"),
        ({"STEP": [1]}, lambda y: None, "takes `y`, which is none of x, STEP"),
        ({"STEP": [1]}, bump.over(8), "must make the launcher"),
        ({"STEP": [1]}, lambda x: (1, 8), "must return what `bump.over"),
        ({"STEP": [1]}, lambda x: churn.over(8), "must return what `bump.over"),
    ],
)
def test_mistakes_are_named(candidates, launcher, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pm.autotune(bump, candidates, launcher)(np.zeros(8, np.int32))

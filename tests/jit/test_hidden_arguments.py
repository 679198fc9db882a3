"""What a kernel reads through `self`, and the arrays that it captures, are read at each launch."""

import gc
import pickle
import subprocess
import sys
import warnings
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG


def mean_of_pair(holder):
    return (holder.pair[0][0] + holder.pair[1][0]) / 2


class Ball:
    gravity = 3
    axes: pm.Const[int] = 2

    def __init__(self, n=2):
        self.height = pm.zeros(n, pm.float64)
        self.air = SimpleNamespace(drag=0.5, owner=self)
        self.pair = [pm.array.ones(1, dtype=pm.float64), pm.full(1, 3.0, pm.float64)]
        self.mode = "plain"
        self.frames = [np.zeros(1)] * 1000  # which no kernel reads

    @property
    def count(self):
        return len(self.height.tolist())

    def force(self):
        return self.gravity - self.air.drag

    @pm.kernel
    def step(self, dt):
        size = len(pm.local(self.axes, pm.int8)) if self.mode == "plain" else self.absent
        self.height[pm.global_id()] += dt * self.force() + mean_of_pair(self) + size + self.count

    @pm.kernel
    def step_twice(self, dt):
        self.step(dt)
        self.step(dt)


class Balloon(Ball):
    lift = 10

    def force(self):
        return super().force() - self.lift


@WITH_DEBUG
def test_a_method_reads_its_instance_at_each_launch(device):
    ball, balloon = Ball(), Balloon()
    ball.step.over(2)(2.0)
    balloon.step.over(2)(2.0)
    assert (ball.height.tolist(), balloon.height.tolist()) == ([11, 11], [-9, -9])
    ball.height, ball.gravity, ball.air.drag = pm.zeros(2, pm.float64), 5, 1.0
    ball.pair[1] = pm.array.ones(1, dtype=pm.float64)
    ball.step_twice.over(2)(1.0)
    assert ball.height.tolist() == [18, 18]


def test_instances_share_code_and_the_fast_path_and_are_not_kept(monkeypatch):
    with pm.device("cpu"):
        Ball().step.over(2)(1.0)
        Ball(3).step.over(2)(1.0)
        balls = [Ball(n) for n in (2, 3, 2)]
        monkeypatch.setattr("pumice.jit.launcher.Call", None)
        for ball in balls:
            ball.air.drag = float(len(ball.height))
            ball.step.over(2)(1.0)
            assert ball.height.tolist()[:2] == [7, 7]
    gone = weakref.ref(ball)
    del ball, balls
    gc.collect()
    assert gone() is None


def test_an_instance_may_hide_a_method():
    ball = Ball()
    ball.step.over(2)(1.0)
    ball.height, ball.force = pm.zeros(2, pm.float64), lambda: 100
    ball.step.over(2)(1.0)
    assert ball.height.tolist() == [106, 106]


def test_mistakes_with_a_method_are_named():
    ball = Ball()
    ball.mode = "other"
    with pytest.raises(pm.CompileError, match="this `Ball` has no attribute `absent`"):
        ball.step.over(2)(1.0)
    with pytest.raises(pm.LaunchError, match="missing a required argument: 'dt'"):
        ball.step.over(2)()

    class Sized:
        n = 3

        @pm.kernel
        def make(self):
            pm.local(self.n, pm.int8)

    with pytest.raises(pm.CompileError, match=r"annotate it `pm.Const`"):
        Sized().make.over(1)()


def test_a_class_may_hold_a_kernel_that_is_no_method():
    class Holder:
        @pm.kernel
        def fill(out):
            out[0] = 1

    Holder().fill.over(1)(out := np.zeros(1))
    assert out[0] == 1


def test_a_method_in_a_graph(device):

    class Counter:
        def __init__(self):
            self.count, self.by = pm.zeros(1, pm.int32), 2

        @pm.kernel
        def bump(self):
            self.count[0] += self.by

    counter = Counter()
    with device.stream() as stream:
        with stream.capture() as graph:
            counter.bump.over(1, stream=stream)()
        graph.replay()
        graph.replay()
    assert counter.count.tolist() == [4]


def test_tuning_leaves_hidden_arrays_as_one_launch_would():
    calls = np.zeros(1)

    def count_call():
        calls[0] += 1

    class Adder:
        def __init__(self):
            self.total = np.zeros(1)

        @pm.kernel
        def add(self, x, counts: pm.Const[int]):
            self.total[0] += x
            if counts > 0:
                count_call()

        tuned = pm.autotune(add, {"counts": [0, 1, 2]}, lambda self: self.add.over(1))

    adder = Adder()
    best = adder.tuned.best(5.0)
    assert (adder.total[0], calls[0]) == (0, 0)
    adder.tuned(5.0)
    pm.autotune(adder.add, {"counts": [0, 0]}, lambda: adder.add.over(1))(1.0)
    assert (adder.total[0], calls[0]) == (6, best["counts"] > 0)


def test_a_method_pickles_with_its_instance():
    class Local(Balloon):
        @pm.kernel
        def reset(self):
            self.height[0] = super().force() + Local.lift

    import cloudpickle

    with pm.device("cpu"):
        assert pickle.loads(pickle.dumps(Ball.step)) is Ball.step
        launch = pickle.loads(cloudpickle.dumps(Local().reset))
        launch.over(1)()
    assert launch.__self__.height.tolist() == [2.5, 0]


@WITH_DEBUG
def test_captured_arrays_are_read_at_each_launch(device):
    out, table = pm.zeros(2, pm.float64), pm.asarray([1.0, 2.0])
    options = SimpleNamespace(offsets={"all": (pm.asarray([10.0]), 2)})

    def other_table(table):
        return lambda i: table[i]

    look_up = other_table(pm.asarray([100.0, 200.0]))

    @pm.kernel
    def gather():
        offsets, times = options.offsets["all"]
        out[pm.global_id()] = table[pm.global_id()] + offsets[0] * times + look_up(pm.global_id())

    gather.over(2)()
    assert out.tolist() == [121, 222]
    table[0] = 5
    out, options.offsets = pm.zeros(2, pm.float64), {"all": (pm.asarray([20.0]), 1)}
    gather.over(2)()
    assert out.tolist() == [125, 222]
    table, look_up = pm.constant(np.zeros(2)), other_table(np.array([7.0, 8.0]))
    gather.over(2)()
    assert out.tolist() == [27, 28]


def test_a_captured_array_takes_the_fast_path(monkeypatch):
    with pm.device("cpu"):
        out = pm.zeros(1, pm.int32)

        @pm.kernel
        def bump():
            out[0] += 1

        bump.over(1)()
        monkeypatch.setattr("pumice.jit.launcher.Call", None)
        first, out = out, pm.zeros(1, pm.int32)
        bump.over(1)()
    assert (first.tolist(), out.tolist()) == ([1], [1])


def test_an_array_with_no_lasting_place_is_refused():
    class Maker:
        @property
        def fresh(self):
            return SimpleNamespace(table=np.zeros(1))

    maker = Maker()

    @pm.kernel
    def read(out):
        out[0] = maker.fresh.table[0]

    with pytest.raises(pm.CompileError, match="captured-mutable"):
        read.over(1)(np.zeros(1))


def test_a_method_from_the_disk_cache_needs_no_compiler(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
import sys, pumice as pm
class Sim:
    def __init__(self): self.x, self.k = pm.asarray([1], device="cpu"), int(sys.argv[1])
    def scaled(self): return self.x[0] * self.k
    @pm.kernel
    def step(self): self.x[0] = self.scaled()
sim = Sim()
sim.step.over(1)()
print(sim.x.tolist(), "xdsl" in sys.modules)
""")
    runs = [subprocess.check_output([sys.executable, script, k], text=True) for k in "23"]
    assert runs[1] == "[3] False\n"


def test_a_captured_number_that_keeps_changing_is_warned_of_once():
    dt, steps = 0.0, 1

    @pm.kernel
    def store(out):
        out[0] = dt * steps

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for n in range(10):
            dt, steps = n / 2, 1 + n % 2
            store.over(1)(out := np.zeros(1))
    assert out[0] == 9
    (warning,) = (x for x in caught if x.category is pm.PerformanceWarning)
    assert "values of `dt`" in str(warning.message)


def test_a_number_that_a_factory_keeps_changing_is_warned_of():
    def stepper(dt):
        @pm.kernel
        def store(out):
            out[0] = dt

        return store

    with pytest.warns(pm.PerformanceWarning, match="values of `dt`") as caught:
        for n in range(7):
            stepper(n / 2).over(1, device="cpu")(np.zeros(1))
    assert len(caught) == 1


class Queue:
    def __init__(self):
        self.count, self.items = np.zeros(1, int), np.zeros(3)

    @property
    def size(self):
        return self.count[0]

    def fill(self):
        for item in (1, 2, 3):
            self.items[self.size] = item
            self.count[0] += 1

    fill_kernel = pm.kernel(fill)


@WITH_DEBUG
def test_a_property_sees_what_the_kernel_has_written(device):
    own, captured = Queue(), Queue()
    own.fill_kernel.over(1)()
    pm.kernel(lambda: captured.fill()).over(1)()
    assert own.items.tolist() == captured.items.tolist() == [1, 2, 3]


def test_the_arrays_of_a_closure_that_was_passed_are_not_kept():
    @pm.kernel
    def apply(out, field):
        out[0] = field(0)

    def field_of(values):
        return lambda i: values[i]

    out, watched = np.zeros(1), []
    for n in range(4):
        values = np.full(1, float(n))
        apply.over(1, device="cpu")(out, field_of(values))
        assert out[0] == n
        watched.append(weakref.ref(values))
    gc.collect()
    assert [x() for x in watched[:-1]] == [None] * 3


def test_a_methods_launcher_pickles():
    queue = Queue()
    queue, launch = pickle.loads(pickle.dumps((queue, queue.fill_kernel.over(1))))
    launch()
    assert queue.items.tolist() == [1, 2, 3]

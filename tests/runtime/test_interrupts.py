"""Ctrl-C may land anywhere in the runtime. The work before it is kept, and none is repeated."""

import gc
import random
import signal
import sys
from contextvars import copy_context
from itertools import count

import numpy as np
import pytest

import pumice as pm
from tests.cpu.test_interrupts import is_interrupted


@pm.kernel
def increment(x, step):
    x[pm.global_id()] += step[step[0]]  # an index that could fault


class Counter:
    """An array that each action adds 1 to."""

    def __init__(self, device, size=64):
        self.x, self.step = pm.zeros(size, pm.int32), pm.full(2, 1, pm.int32)
        self.device, self.stream, self.count = device, device.stream(), 0
        with self.stream.capture() as self.graph:
            self.launch()

    def launch(self, stream=None):
        increment.over(self.x.size, stream=stream)(self.x, self.step)

    def on_another_stream(self):
        self.launch(self.stream)

    def replay(self):
        self.graph.replay()

    def with_temporaries(self):
        step, _ = pm.asarray(np.ones(2, np.int32)), pm.zeros(1000)
        increment.over(self.x.size)(self.x, step)

    def and_read(self):
        self.launch()
        self.x.numpy()
        self.device.synchronize()

    def check(self, whole, partial):
        """After so many whole actions, and so many that were interrupted."""
        self.launch()
        values, least = self.x.numpy(), self.count + whole + 1
        assert least <= values.min() == values.max() <= least + partial
        self.count = int(values[0])


ACTIONS = ["launch", "on_another_stream", "replay", "with_temporaries", "and_read"]


@pytest.mark.parametrize("name", ACTIONS)
def test_an_interrupt_at_each_call_in_turn_loses_no_work_and_no_memory(fresh, name):
    action = getattr(counter := Counter(fresh), name)
    action(), action()
    counter.check(2, 0)
    before = fresh.memory().in_use
    for at in count():
        was_interrupted = is_interrupted(action, at)
        counter.check(not was_interrupted, was_interrupted)
        if not was_interrupted:
            break
    gc.collect()
    fresh.synchronize()
    fresh.trim()
    assert at > 5 and fresh.memory().in_use == before
    assert fresh.memory().reserved == counter.x.owner.memory.size + 256


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("device", ["cpu"], indirect=True)  # No driver has a part in it.
def test_an_interrupted_capture_ends(fresh):
    def capture():
        with counter.stream.capture():
            counter.launch()

    counter = Counter(fresh)
    for at in count():
        was_interrupted = copy_context().run(is_interrupted, capture, at)
        counter.on_another_stream()
        counter.check(1, 0)
        if not was_interrupted:
            break
    assert at > 5


@pytest.mark.skipif(sys.platform == "win32", reason="it has no timer that signals")
@pytest.mark.parametrize("size", [64, 400_000])
def test_random_interrupts_of_a_launch_loop_lose_and_repeat_nothing(fresh, size, trials=100):
    counter, rng = Counter(fresh, size), random.Random(0)
    actions = [getattr(counter, name) for name in ACTIONS]
    for action in actions * 2:
        action()
    counter.check(2 * len(actions), 0)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(trials):
            action, done = rng.choice(actions), 0
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.0001, 0.0008))
                while done < 10_000:
                    action()
                    done += 1
                pytest.fail("the interrupt was lost")
            except KeyboardInterrupt:
                counter.check(done, 1)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)

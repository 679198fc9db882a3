"""Random sequences of work on several streams and threads, against NumPy doing it all in order."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)

import pumice as pm
from pumice.runtime.ordering.timeline import Timeline

LENGTH, SLOTS, STREAMS, THREADS = 64, 4, 3, 2


@pm.kernel
def mix(out, a, k):
    i = pm.global_id()
    out[i] = out[i] * 3 + a[i] + k


@pm.kernel
def dawdle(cell, trips):
    for _ in range(trips):
        pm.atomic.exchange(cell, 0, pm.atomic.load(cell, 0) + 1)


slots, kinds = st.integers(0, SLOTS - 1), st.sampled_from([pm.empty, pm.empty, pm.pinned])
places = st.tuples(st.integers(0, STREAMS - 1), st.integers(0, THREADS - 1), st.booleans())
"""A stream, a thread, and whether the stream is held up first."""
keys = st.sampled_from([np.s_[:32], np.s_[16:48], np.s_[32:], np.s_[::2], np.s_[63:0:-2]])
values = st.integers(1, 99)


class Machine(RuleBasedStateMachine):
    def __init__(self, device):
        super().__init__()
        self.device, self.arrays, self.models, self.graphs = device, {}, {}, []
        self.streams = [device.default_stream, *(device.stream() for _ in range(STREAMS - 1))]
        self.cells = [pm.zeros(1, pm.int32, device=device) for _ in self.streams]
        self.threads = [ThreadPoolExecutor(1) for _ in range(THREADS)]

    def at(self, place, work):
        stream, thread, is_late = place

        def run():
            with self.streams[stream]:
                if is_late:
                    trips = 200_000 if self.device.name == "cpu" else 15_000  # some milliseconds
                    dawdle.over(1)(self.cells[stream], trips)
                return work()

        return self.threads[thread].submit(run).result()

    @initialize()
    def fill(self):
        for slot in range(SLOTS):
            self.allocate(slot, pm.empty, slot, (slot % STREAMS, 0, False), False)

    @rule(slot=slots, kind=kinds, value=values, place=places, closes=st.booleans())
    def allocate(self, slot, kind, value, place, closes):
        """The array that was in the slot is dropped first, so its memory is likely to be reused."""
        old = self.arrays.pop(slot, None)
        if closes and old is not None:
            old.close()
        del old
        self.models[slot] = np.arange(LENGTH, dtype=np.int32) * value
        self.arrays[slot] = self.at(place, lambda: kind(LENGTH, pm.int32))
        self.at(place, lambda: pm.copy(self.arrays[slot], self.models[slot]))

    def _step(self, to, key, source, source_key, k):
        """A launch, and the same in NumPy. One array is used only as both arguments at once."""
        source_key = key if to == source else source_key
        out, a = self.arrays[to][key], self.arrays[source][source_key]
        model, read = self.models[to][key], self.models[source][source_key]
        return lambda: mix.over(32)(out, a, k), lambda: np.copyto(model, model * 3 + read + k)

    @rule(to=slots, key=keys, source=slots, source_key=keys, k=values, place=places)
    def launch(self, to, key, source, source_key, k, place):
        launch, model = self._step(to, key, source, source_key, k)
        for _ in range(1 + k % 2):  # the second goes the short way
            self.at(place, launch)
            model()

    @rule(to=slots, key=keys, source=slots, source_key=keys, place=places)
    def copy(self, to, key, source, source_key, place):
        self.at(place, lambda: pm.copy(self.arrays[to][key], self.arrays[source][source_key]))
        # NumPy itself smears a 1-D overlap whose two steps differ.
        self.models[to][key] = self.models[source][source_key].copy()

    @rule(slot=slots, key=keys, value=values, place=places)
    def assign(self, slot, key, value, place):
        self.at(place, lambda: self.arrays[slot].__setitem__(key, value))
        self.models[slot][key] = value

    @rule(source=slots, k=values)
    def launch_on_all_threads_at_once(self, source, k):
        def work(n):
            with self.streams[n % STREAMS]:
                for _ in range(3):
                    launch, model = self._step(
                        (source + 1 + n) % SLOTS, np.s_[:32], source, np.s_[32:], k
                    )
                    launch()
                    model()

        for done in [thread.submit(work, n) for n, thread in enumerate(self.threads)]:
            done.result()

    @rule(to=slots, key=keys, source=slots, k=values, place=places)
    def capture(self, to, key, source, k, place):
        launch, model = self._step(to, key, source, key, k)
        with self.streams[place[0]].capture() as graph:
            launch()
        self.graphs.append((graph, model))

    @rule(place=places)
    def replay(self, place):
        for graph, model in self.graphs[-2:]:
            self.at(place, lambda graph=graph: graph.replay(self.streams[place[0]]))
            model()

    @rule(place=places)
    def replace_a_stream(self, place):
        if place[0]:
            self.streams[place[0]] = self.device.stream()

    @rule(place=places, waiter=st.integers(0, STREAMS - 1), on_host=st.booleans())
    def synchronize(self, place, waiter, on_host):
        event = self.at(place, self.streams[place[0]].record)
        event.synchronize() if on_host else self.streams[waiter].wait(event)

    @rule(slot=slots, key=keys, place=places)
    def read(self, slot, key, place):
        found = self.at(place, lambda: self.arrays[slot][key].numpy().tolist())
        assert found == self.models[slot][key].tolist()

    def teardown(self):
        for thread in self.threads:
            thread.shutdown()
        found = {slot: array.numpy().tolist() for slot, array in self.arrays.items()}
        self.device.synchronize()
        assert found == {slot: model.tolist() for slot, model in self.models.items()}


def explore(device):
    chosen = settings(
        max_examples=40,
        stateful_step_count=40,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(device), settings=chosen)


def test_any_sequence_gives_what_numpy_gives_and_frees_its_memory(fresh, settle):
    explore(fresh)
    settle()
    assert fresh.memory().in_use == 0


def test_it_fails_without_the_waits_between_streams(fresh, monkeypatch):
    monkeypatch.setattr(Timeline, "follow", lambda *_: None)
    # A race need not come back when hypothesis tries it again, and then it reports that instead.
    with pytest.raises((AssertionError, ExceptionGroup, Flaky)):
        explore(fresh)

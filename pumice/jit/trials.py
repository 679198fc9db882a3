"""Compiles the candidates of a tuning, and times them on copies of the arrays that they write."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import copy_context
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from pumice.jit.call import Call
from pumice.jit.geometry import Geometry
from pumice.jit.launcher import Launcher
from pumice.jit.variants.variant import Variant
from pumice.language.captures import Captures
from pumice.language.dtypes import UINT8
from pumice.language.errors import CompileError, DeviceError, KernelError, LaunchError, PumiceError
from pumice.runtime.device import Device
from pumice.runtime.graph import Graph
from pumice.runtime.stream import Stream
from pumice.runtime.views import transfers
from pumice.runtime.views.staging import Staging, overlapping_groups
from pumice.runtime.views.view import View

if TYPE_CHECKING:
    from pumice.jit.kernel import Kernel

UNFIT = (CompileError, LaunchError, DeviceError)
"""What a candidate is skipped for."""

_SAMPLE_SECONDS, _MAX_BATCH = 1e-3, 64
"""A sample is a graph of enough launches that the host's share of its time is small."""
_MIN_ROUNDS, _MAX_ROUNDS = 3, 9
_ENOUGH_SECONDS = 2.0
"""Past the first rounds, timing ends once the samples add up to this."""
_HOPELESS, _BEHIND = 4.0, 1.5
"""How many times slower than the leader a candidate is dropped at: at once, and after rounds."""
_ALIGNMENT = 256


class Failures:
    """Why each candidate that was skipped could not run, by its label."""

    def __init__(self) -> None:
        self._errors: dict[str, PumiceError] = {}

    def add(self, label: str, error: PumiceError) -> None:
        """A traceback would lead back here, and keep its frames' arrays alive in that cycle."""
        link: BaseException | None = error
        while link is not None and link.__traceback__ is not None:
            link.__traceback__, link = None, link.__context__
        self._errors[label] = error

    def refusal(self, kernel: Kernel[...]) -> PumiceError:
        """Return the error for when no candidate is left. If all fail alike, none is at fault."""
        errors, self._errors = self._errors, {}
        if len(set(map(str, errors.values()))) == 1:
            return next(iter(errors.values()))
        reasons = "".join(f"\n\nwith {label}:\n{error}" for label, error in errors.items())
        return LaunchError(f"no candidate of `{kernel.__name__}` can run{reasons}")


class Site:
    """Where a call runs, with each of its arrays as a view there."""

    def __init__(
        self, kernel: Kernel[...], launcher: Launcher, stream: Stream | None, *rows: Sequence[Any]
    ) -> None:
        """Each of `rows` has the kernel's arguments for a candidate, which may capture arrays."""
        call, *others = [Call(kernel, launcher.geometry, launcher.asked, stream, x) for x in rows]
        arrays = {name: x for other in (*others, call) for name, x in other.arrays.items()}
        self.kernel, self.device, self.specs = kernel, call.device, call.passed.specs
        device, timeline = self.device, self.device.timeline_for(stream)
        self.is_captured = (
            timeline.recording is not None
            or call.foreign_graph(timeline) is not None
            or any(
                device.foreign_streams.timeline(find()) is None for find in call.streams_of_others()
            )
        )
        self.arrays = {n: x for n, x in arrays.items() if isinstance(x, View)}
        """By their names."""
        self.staging = None
        hosts = {n: x for n, x in arrays.items() if isinstance(x, np.ndarray)}
        if hosts and not device.driver.properties.sees_host_memory:
            self.staging = Staging(device, hosts, timeline)
            self.arrays |= self.staging.views
        else:
            self.arrays |= {n: View.of_host(device, x) for n, x in hosts.items()}


class Trial:
    """One candidate, with the arguments of one call."""

    def __init__(self, site: Site, label: str, geometry: Geometry, values: Sequence[Any]) -> None:
        self._site, self.label, self.geometry, self._values = site, label, geometry, values
        self.variant: Variant | None = None
        self.captures = Captures()
        self.samples: list[float] = []

    def call(self, arrays: Mapping[str, View], stream: Stream | None = None) -> Call:
        site = self._site
        return Call(site.kernel, self.geometry, site.device, stream, self._values, (), arrays)

    def prepare(self) -> None:
        """Find or compile its code, and raise what a launch would. Nothing runs."""
        device, call = self._site.device, self.call(self._site.arrays)
        specialization = call.specialization()
        if not (self.geometry.is_empty or device.driver.properties.interprets):
            call.flatten(specialization)
            self.variant, _ = call.choose(specialization)
            self.captures = specialization.captures


class _Bench:
    """A stream, and copies of the written arrays. They overlap and are aligned as the originals."""

    def __init__(self, site: Site, variants: Sequence[Variant]) -> None:
        device, self._arrays = site.device, dict(site.arrays)
        if site.staging:
            site.staging.upload()
        for view in site.arrays.values():
            device.tracker.await_access(view, False)
        device.synchronize()  # Earlier work would be timed, and its faults blamed on a candidate.
        self._stream = device.stream()
        self._changing: list[tuple[View, View]] = []
        """Each copy whose values matter to a launch, with its original."""
        written = {x.tree.leaves[n].label for x in variants for n in x.written}
        read = {x.tree.leaves[n].label for x in variants for n in x.read}
        filled = {n: x for n, x in site.arrays.items() if x.layout.span}
        for group in overlapping_groups(filled):
            if written.intersection(group):
                pair = self._duplicate(device, group)
                self._changing += [pair] if read.intersection(group) else []

    def _duplicate(self, device: Device, group: Sequence[str]) -> tuple[View, View]:
        first = self._arrays[group[0]]
        low, on_host = first.low_address, first.owner.memory.on_host
        size = max(self._arrays[n].high_address for n in group) - low
        whole = View.allocate(device, UINT8, [size + _ALIGNMENT], self._stream.timeline, on_host)
        shift = whole.address + (low - whole.address) % _ALIGNMENT - low
        for n in group:
            address, layout = self._arrays[n].address + shift, self._arrays[n].layout
            self._arrays[n] = whole.alias(address, layout.spec.dtype, layout.shape, layout.steps)
        original = first.alias(low, UINT8, [size], None)
        return whole.alias(low + shift, UINT8, [size], None), original

    def _reset(self) -> None:
        for copy, original in self._changing:
            transfers.copy(copy, original, self._stream.timeline)

    def launch(self, trial: Trial) -> None:
        trial.call(self._arrays, self._stream).run()

    def graph(self, trial: Trial, launches: int, resets_first: bool = False) -> Graph:
        """Each launch finds the values that the call was given."""
        with self._stream.capture() as graph:
            for number in range(launches):
                if number or resets_first:
                    self._reset()
                self.launch(trial)
        return graph

    def time(self, trial: Trial, work: Callable[[], None]) -> float:
        self._reset()
        try:
            start = self._stream.record()
            work()
            return start.elapsed(self._stream.record())
        except KernelError as error:
            error.add_note(f"note: while tuning, with {trial.label}")
            raise

    def close(self) -> None:
        self._stream.close()


def race(site: Site, trials: Sequence[Trial], failures: Failures) -> list[Trial]:
    """Return the trials that ran, the fastest first. The others' errors are added to `failures`."""
    with _progress(site.kernel.__name__) as show:
        _compile(trials, failures, show)
        variants = {x: x.variant for x in trials if x.variant}
        if not variants:
            return []
        with closing(_Bench(site, list(variants.values()))) as bench:
            once: dict[Trial, float] = {}
            for number, trial in enumerate(variants, 1):
                show(f"warming up {number} of {len(variants)}")
                try:
                    cold = bench.time(trial, partial(bench.launch, trial))
                    graph = bench.graph(trial, 1, resets_first=True)
                except UNFIT as error:
                    failures.add(trial.label, error)
                else:
                    once[trial] = min(cold, bench.time(trial, graph.replay))
            if len(once) > 1:
                _sample(bench, once, show)
    return sorted(once, key=lambda x: (-len(x.samples), float(np.median(x.samples or once[x]))))


def _compile(trials: Sequence[Trial], failures: Failures, show: Callable[[str], None]) -> None:
    """In threads: the passes take turns, and the toolchains run beside them."""
    from concurrent.futures import ThreadPoolExecutor  # which would slow `import pumice`

    show(f"compiling {len(trials)} candidates")
    # Threads that import the same modules at once can see them half made.
    for module in ("jit.compiler", "frontend.translate"):
        import_module(f"pumice.{module}")
    pool = ThreadPoolExecutor(os.cpu_count(), "pumice tuning")
    try:
        jobs = {x: pool.submit(copy_context().run, x.prepare) for x in trials}
        for number, (trial, job) in enumerate(jobs.items(), 1):
            try:
                job.result()
            except UNFIT as error:
                failures.add(trial.label, error)
            show(f"compiled {number} of {len(trials)}")
    finally:
        pool.shutdown(cancel_futures=True)


def _sample(bench: _Bench, once: Mapping[Trial, float], show: Callable[[str], None]) -> None:
    """In rounds, so that a change in the clock or the load falls on all alike."""
    least = max(min(once.values()), _SAMPLE_SECONDS / _MAX_BATCH)
    batch = math.ceil(_SAMPLE_SECONDS / least)
    graphs = {x: bench.graph(x, batch) for x in once if once[x] <= _HOPELESS * least}
    for number in range(1, _MAX_ROUNDS + 1):
        if len(graphs) < 2:
            return
        show(f"timing {len(graphs)} candidates, round {number}")
        for trial in graphs if number % 2 else reversed(graphs):
            trial.samples.append(bench.time(trial, graphs[trial].replay))
        if number >= _MIN_ROUNDS:
            if sum(sum(x.samples) for x in once) > _ENOUGH_SECONDS:
                return
            leader = min(float(np.median(x.samples)) for x in graphs)
            graphs = {x: graphs[x] for x in graphs if min(x.samples) <= _BEHIND * leader}


@contextmanager
def _progress(name: str) -> Iterator[Callable[[str], None]]:
    """One line on a terminal, which is gone at the end."""
    shown = ""

    def write(text: str) -> None:
        nonlocal shown
        if sys.stderr and sys.stderr.isatty():
            print(f"\r{text.ljust(len(shown))}\r", end="", file=sys.stderr, flush=True)
            shown = text

    try:
        yield lambda text: write(f"tuning {name}: {text}")
    finally:
        write("")

"""The slow way from a call to the driver, which serves every launch and explains every refusal."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pumice.jit.arguments import blaming
from pumice.jit.geometry import Geometry
from pumice.jit.hidden import Passed
from pumice.jit.specialization import Specialization
from pumice.jit.variants.fast_launch import FastLaunch, make_fast_launch
from pumice.jit.variants.variant import Variant
from pumice.language.errors import LaunchError, Misuse
from pumice.language.python.forking import no_fork
from pumice.language.signature import Fixed, Parameter
from pumice.runtime import devices
from pumice.runtime.device import Device
from pumice.runtime.drivers.cpu.stopping import in_handler
from pumice.runtime.drivers.driver import REPORT_WORDS, Launch
from pumice.runtime.faults.delivery import Reports
from pumice.runtime.faults.records import OwnRecord
from pumice.runtime.foreign_graphs import ForeignGraph
from pumice.runtime.interop import autograd, foreign, libraries
from pumice.runtime.interop.libraries import Library
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.stream import Stream
from pumice.runtime.views.staging import Staging
from pumice.runtime.views.transfers import refuse_in_capture
from pumice.runtime.views.view import View

if TYPE_CHECKING:
    from pumice.jit.kernel import Kernel

_OURS = (View, np.ndarray, int, float, np.generic, dict)


class Call:
    """One launch, with its arguments taken in as `passed`. It may raise `hidden.Learned`."""

    def __init__(
        self,
        kernel: Kernel[...],
        geometry: Geometry,
        asked: str | Device | None,
        stream: Stream | None,
        given: Sequence[Any],
        stand_ins: Sequence[Any] = (),
        substitutes: Mapping[str, View] | None = None,
    ) -> None:
        """`substitutes` are arrays to use in place of the caller's, by their names."""
        self._stand_ins, self._substitutes = stand_ins or given, substitutes or {}
        self._kernel, self._geometry, self._stream = kernel, geometry, stream
        self._values: list[Any] = []
        """After `flatten`, an array or a number for each leaf of the arguments' tree."""
        self._originals: list[Any] = []
        """After `flatten`, each leaf as the caller gave it."""
        self._libraries: dict[int, Library] = {}
        """For each array of torch's or CuPy's, by its `id`."""
        self._producers: list[int | None] = []
        """For each array that came through a protocol, its library's stream if that is known."""
        self.arrays: dict[str, View | np.ndarray] = {}
        """By the name of each, such as `out` or `grid.cells`."""
        self.passed = Passed(kernel.hidden, kernel.definition.parameters, given, self._take_in)
        self._asked, self.device = asked, self._device_for(asked)

    def _take_in(self, parameter: Parameter, value: Any) -> Any:
        value = self._substitutes.get(parameter.name, value)
        if not isinstance(value, _OURS) and parameter.kind is not Fixed:
            with blaming(parameter):
                value = self._adopt(value)
        if isinstance(value, View | np.ndarray):
            self.arrays[parameter.name] = value
        return value

    def _adopt(self, value: Any) -> Any:
        if autograd.is_tensor(value):
            autograd.refuse_tracing()
            autograd.admit(value)
        if library := libraries.library_of(value):
            self._libraries[id(value)] = library
            view: Any = library.view(value)
            view.owner.obstacles.clear()  # Since an old fault, the library may have written it.
            return view
        if not foreign.is_array(value):
            return value
        if foreign.is_on_host(value):
            return foreign.to_numpy(value)
        view, producer = foreign.adopt(View, value, self._stream)
        self._producers.append(producer)
        return view

    def _device_for(self, asked: str | Device | None) -> Device:
        device, reason = asked and devices.device(asked), "the launch asks for"
        if self._stream and not device:
            device, reason = self._stream.device, "the stream is of"
        for name, value in self.arrays.items():
            if isinstance(value, View):
                if not device:
                    device, reason = value.home_device, f"`{name}` is on"
                elif value.home_device is not device:
                    raise Misuse(f"`{name}` is on {value.home_device}, but {reason} {device}")
        if not device and self.arrays:
            return devices.chosen() or devices.device("cpu")
        return device or devices.device()

    def run(self) -> FastLaunch | None:
        """Launch, and return a fast launch for launches like this one, if they can have one."""
        device, geometry = self.device, self._geometry
        timeline = device.timeline_for(self._stream)
        specialization, passed = self.specialization(), self.passed
        if device.driver.properties.interprets:
            with no_fork():
                from pumice.jit.interpreted import interpret

            refuse_in_capture(timeline, f"a launch on {device}", "on another device")
            # Which of them it will write is not known.
            autograd.note_writes(specialization.tree.split(passed.given))
            with passed.learning():
                interpret(self._kernel.definition, specialization, passed, geometry, device)
            return None
        self.flatten(specialization)
        device.faults.check()
        if geometry.is_empty:
            return None
        if hosts := {n: x for n, x in enumerate(self._values) if isinstance(x, np.ndarray)}:
            return self._run_on_host_arrays(specialization, timeline, hosts)
        variant, launch = self.choose(specialization)
        self._note_writes(variant)
        is_ordinary = self._submit(variant, launch, timeline)
        if self._producers:
            device.resources.collect()  # so that their arrays are held no longer than need be
        elif is_ordinary and (self._asked or any(isinstance(x, View) for x in self._values)):
            return self._fast_launch(specialization, variant, launch)
        return None

    def specialization(self) -> Specialization:
        form, passed = self._geometry.form, self.passed
        return self._kernel.specialization(self.device, form, passed.specs, passed.captured)

    def flatten(self, specialization: Specialization) -> None:
        """Take the arguments apart into leaves. A number that is out of range is refused here."""
        tree, passed = specialization.tree, self.passed
        self._values = tree.flatten(passed.values)
        self._originals = tree.split(passed.values if self._substitutes else passed.given)

    def _fast_launch(
        self, specialization: Specialization, variant: Variant, launch: Launch
    ) -> FastLaunch | None:
        if self._substitutes:
            return None
        captures, library = specialization.captures, next(iter(self._libraries.values()), None)
        args, captured, geometry = self._stand_ins, self.passed.captured, self._geometry
        return make_fast_launch(
            variant, captures, captured, args, self._values, geometry, launch, library
        )

    def choose(
        self, specialization: Specialization, frozen: Sequence[int] = ()
    ) -> tuple[Variant, Launch]:
        """Select the variant and prepare its launch. The leaves in `frozen` are read-only."""
        with self.passed.learning():
            variant, prepared = specialization.select(self._values, self._geometry, self.device)
        variant.check(prepared, self._geometry)
        for number in variant.written:
            if number in frozen or not self._values[number].layout.is_writable:
                name = variant.tree.leaves[number].label
                hint = self._values[number].read_only_hint
                raise LaunchError(
                    f"`{name}` is a read-only array, and the kernel writes to it{hint}"
                )
        return variant, variant.ready(prepared, self._geometry)

    def _note_writes(self, variant: Variant) -> None:
        autograd.note_writes([self._originals[n] for n in variant.written])

    def _run_on_host_arrays(
        self, specialization: Specialization, timeline: Timeline, hosts: dict[int, np.ndarray]
    ) -> FastLaunch | None:
        """Launch on NumPy arrays, which hold the result when this returns."""
        refuse_in_capture(timeline, "a launch on NumPy arrays", "one on `pm.Array`s")
        device, staging = self.device, None
        is_mixed = any(isinstance(value, View) for value in self._values)
        if device.driver.properties.sees_host_memory:
            views = {n: View.of_host(device, array) for n, array in hosts.items()}
        else:
            staging = Staging(device, hosts, timeline)
            views = staging.views
        for number, view in views.items():
            self._values[number] = view
        frozen = [n for n, array in hosts.items() if not array.flags.writeable]
        variant, launch = self.choose(specialization, frozen)
        self._note_writes(variant)
        if staging:
            staging.upload()
        elif not is_mixed and not variant.plan.prints:
            return self._run_here(specialization, variant, launch, views)
        self._submit(variant, launch, timeline, waits=True)
        try:
            device.after_waiting([self._values[n] for n in variant.written])
        finally:  # after a fault too, as on the CPU
            if staging:
                staging.download([n for n in variant.written if n in hosts])
        return None

    def _run_here(
        self,
        specialization: Specialization,
        variant: Variant,
        launch: Launch,
        views: dict[int, View],
    ) -> FastLaunch | None:
        """Run on the calling thread, so that several threads' launches run side by side."""
        device = self.device
        own = OwnRecord() if in_handler else device.faults.own  # which is in use in that case
        for number, view in views.items():
            device.tracker.await_access(view, number in variant.written)
        device.after_waiting()
        if variant.reporter:
            words = *own.words, variant.reporter.token
            struct.pack_into(REPORT_WORDS, launch.arguments, variant.words_offset, *words)
        assert launch.here is not None
        own.run(launch.here, bytes(launch.arguments))
        if not all(isinstance(self._originals[n], np.ndarray) for n in views):
            return None  # it came through DLPack
        return self._fast_launch(specialization, variant, launch)

    def _submit(
        self, variant: Variant, launch: Launch, timeline: Timeline, waits: bool = False
    ) -> bool:
        """Submit the launch, and return whether it went as a fast launch would send it."""
        device, tracker = self.device, self.device.tracker

        def command(handle: Any) -> None:
            if status := launch.on(handle)():
                launch.recover(status)
            tracker.postponed.allow_fast_launches()

        def arm(reports: Reports) -> Reports:
            words = reports.words(variant.reporter_of(launch))
            struct.pack_into(f"{len(words)}s", launch.arguments, variant.words_offset, words)
            return reports

        streams = self.streams_of_others()
        handles = [find() for find in streams]
        if graph := self.foreign_graph(timeline):
            if waits or variant.plan.prints:
                raise Misuse("another library's graph cannot hold a `print`, or NumPy arguments")
            arm(graph.reports)
            graph.add(command, *self._accesses(variant), variant.module)
            return False
        is_ordinary = timeline.recording is None and len(set(self._libraries.values())) < 2
        if self._libraries:
            if timeline is tracker.default and is_ordinary:
                timeline = device.foreign_streams.timeline(handles[0]) or timeline
            else:
                is_ordinary = False
                self._hold_library_arrays()
        if timeline.recording is not None:
            timeline.recording.libraries.update(streams)
            handles = []
        reports = arm(device.faults.for_submission(timeline))
        reads, writes = self._accesses(variant)
        with device.foreign_streams.between(timeline, handles):
            device.faults.submit(
                timeline, command, reads, writes, reports, holds=variant.module, waits=waits
            )
        return is_ordinary

    def _accesses(self, variant: Variant) -> tuple[list[View], list[View]]:
        return [self._values[n] for n in variant.read], [self._values[n] for n in variant.written]

    def foreign_graph(self, timeline: Timeline) -> ForeignGraph | None:
        """Return the graph that another library is capturing, if this launch belongs in one."""
        if self._libraries or timeline is self.device.tracker.default:
            return self.device.foreign_graphs.current()
        return None

    def streams_of_others(self) -> list[Callable[[], int]]:
        """Return a function for each other library's stream that the arrays are ordered on."""
        index = self.device.driver.properties.cuda_index or 0
        current = [partial(x.stream.handle, index) for x in dict.fromkeys(self._libraries.values())]
        return [*current, *(partial(int, x) for x in self._producers if x is not None)]

    def _hold_library_arrays(self) -> None:
        """Off its own stream, a library's allocator does not know that an array is in use."""
        for number, (view, owner) in enumerate(zip(self._values, self._originals, strict=True)):
            if id(owner) not in self._libraries or not isinstance(view, View):
                continue
            layout = view.layout
            self._values[number] = View.borrow(
                self.device, owner, view.address, layout.spec.dtype, layout.shape, layout.steps
            )
            autograd.watch_writes(self._values[number], owner)  # for a graph's replays

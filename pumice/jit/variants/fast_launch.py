"""The fast path from a call to the driver, generated from the arguments' tree and a variant's plan.

A launch that went the slow way leaves a function behind, called a fast launch. That serves any
later launch of the same size whose arrays have the same layouts and whose other arguments have the
same types, wherever the arrays are and whatever the numbers. All that the plan asks of sizes and
layouts is settled, so a fast launch does only the rest: captured values, overlap, conditions on
numbers, tracking and packing. If anything is out of the ordinary it does nothing and returns false.
"""

import struct
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pumice.cache.layers import counts
from pumice.jit.variants import libraries
from pumice.jit.variants.guards import Given, Guards, given_as
from pumice.jit.variants.plan_code import LaunchSize, as_guarded_view, as_numpy_array
from pumice.jit.variants.script import Script, listed
from pumice.jit.variants.variant import Variant
from pumice.language.captures import Captured, Captures
from pumice.plan.formulas import LEAVES, Formula
from pumice.runtime import choice, devices
from pumice.runtime.drivers.cpu.stopping import in_handler
from pumice.runtime.drivers.driver import Launch
from pumice.runtime.interop import autograd
from pumice.runtime.interop.libraries import Library
from pumice.runtime.ordering import library_streams
from pumice.runtime.ordering.journal import caller
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.views.view import ALIGNMENT

FastLaunch = Callable[[Sequence[Any], Timeline | None], bool]


class _Case(NamedTuple):
    """All that the source of a fast launch depends on, besides its variant."""

    given: tuple[Given, ...]
    library: Library | None
    reports: bool
    """Whether each launch has a fault record."""
    imported: tuple[bool, ...]
    """Which of the libraries with streams of their own have been imported."""


def make_fast_launch(
    variant: Variant,
    captures: Captures,
    captured: Sequence[Captured],
    args: Sequence[Any],
    values: Sequence[Any],
    geometry: LaunchSize,
    launch: Launch,
    library: Library | None,
) -> FastLaunch | None:
    """Return a fast launch for launches like this one, or `None` if they cannot have one.

    `args` are the launch's arguments as given, and `values` has a view or a number for each leaf.
    """
    plan, tree = variant.plan, variant.tree
    leaves = tree.split([*args, *(x.read() for x in captured)])
    given: tuple[Given, ...] = (*map(given_as, tree.leaves, leaves),)
    if "unguarded" in given or plan.prints:
        return None
    if library and autograd.is_tracing():
        return None
    is_on_host = "numpy array" in given
    # A launch on the caller's thread that is stopped raises at once, and records nothing.
    reports = bool(plan.messages if is_on_host else variant.reporter_of(launch))
    imported = tuple([x.module in sys.modules for x in library_streams.ALL])
    case = _Case(given, library, reports, imported)
    if (make := variant.fast_launch_makers.get(case)) is None:
        if any(map(_varies, plan.grid)):
            return None
        script = Script()
        script.use(module=variant.module)  # which stays loaded while a fast launch may run it
        Guards(script, tree, given, variant.written).write(captures, captured, library)
        (_HostWriter if is_on_host else _StreamWriter)(script, variant, case).write()
        make = variant.fast_launch_makers[case] = script.finish()
    return make(args, values, geometry, launch)


def _varies(formula: Formula) -> bool:
    """Return whether launches of one size, on arrays of the same layouts, can differ in this."""
    if formula.head in LEAVES:
        return formula.head in ("scalar", "address", "apart")
    left, right = formula.args
    if (formula.head, left.head, right.head) == ("%", "address", "number"):
        return ALIGNMENT % right.args[0] != 0
    return _varies(left) or _varies(right)


def _for_each(numbers: Iterable[int], text: str) -> list[str]:
    """Return `text` for each of these leaves, with the leaf's variable in place of `{0}`."""
    return [text.format(f"a{n}") for n in numbers]


class _Writer:
    """Writes the part of a fast launch that follows the guards."""

    def __init__(self, script: Script, variant: Variant, case: _Case) -> None:
        self.script, self.variant, self.case = script, variant, case
        access = as_numpy_array if "numpy array" in case.given else as_guarded_view
        self.device, self.code = variant.device, variant.code._replace(access=access)
        script.use(
            counts=counts,
            current_stream=self.device.current_timeline.get,
            encoders=variant.encoders,
            tracker=self.device.tracker,
        )
        script.setup(f"[{listed(self.code.variables)}] = values")

    def require_plan(self) -> None:
        """Check those of the plan's conditions that the guards have not settled."""
        self.script.require(*self.code.is_right(_varies), *self.code.is_fastest(_varies))

    def packed(self) -> list[str]:
        """Return the values to pack. Those that the guards have settled are computed once."""

        def slot(n: int) -> str:
            if _varies(self.variant.plan.slots[n].formula):
                return self.code.slot(n)
            self.script.setup(f"slot{n} = {self.variant.code.slot(n)}")
            return f"slot{n}"

        return self.code.packed(slot)

    def is_fault_due(self) -> str:
        """Return a condition: that an earlier launch has a fault for this thread to raise."""
        faults, journal = self.device.faults, self.device.tracker.journal
        self.script.use(
            caller=caller,
            entries=journal.entries,
            foreign_fault=faults.foreign.words,
            in_foreign_graphs=faults.in_foreign_graphs,
            journal=journal,
            owed=journal.owed,
        )
        return (
            "(entries and journal.latest[0]) or (owed and caller.thread in owed) "
            "or (in_foreign_graphs and foreign_fault[0])"
        )


class _HostWriter(_Writer):
    """For NumPy arrays on the CPU. The work is done on return, so there is nothing to track."""

    def write(self) -> None:
        script, variant = self.script, self.variant
        self.require_plan()
        self._require_same_device()
        script.use(in_handler=in_handler)
        is_refused = "not (timeline or current_stream()).accepts"
        script.decline_if(is_refused, self.is_fault_due(), "in_handler")
        script.decline_if("tracker.foreign.is_used and tracker.has_foreign_work()")
        script.add("counts.memory_hits += 1")
        script.setup("run = launch.here")
        if self.case.reports and variant.reporter:
            pack = struct.Struct(variant.whole_layout).pack
            script.use(pack=pack, own=self.device.faults.own, token=variant.reporter.token)
            script.add(f"own.run(run, pack({listed(self.packed())}*own.words, token))")
        else:
            script.use(pack=struct.Struct(variant.layout).pack)
            script.add(f"run(pack({listed(self.packed())}))")

    def _require_same_device(self) -> None:
        """NumPy arrays have no device, so a `with` block or the environment may choose another."""
        self.script.use(current_blocks=choice.current_blocks, read_variable=devices.read_variable)
        self.script.setup("blocks, named = current_blocks(), read_variable()")
        self.script.decline_if(
            "current_blocks() != blocks", "(not blocks and read_variable() != named)"
        )


class _StreamWriter(_Writer):
    """For arrays on a device. The launch is submitted to a stream, and its accesses are tracked."""

    def write(self) -> None:
        script, tracker, library = self.script, self.device.tracker, self.case.library
        script.use(default_stream=tracker.default)
        script.add("if timeline is None: timeline = current_stream()")
        libraries.decline_if_capturing(script, library, self.device)
        if library:
            libraries.join_stream(script, library, self.device)
        # This is `with tracker.lock:`, less the calls.
        script.use(acquisitions=tracker.lock.acquisitions, release=tracker.lock.release)
        script.add("for _ in acquisitions: break")
        with script.block("try:"):
            self._require_clear_way()
            self._aim()
            self._pack()
            if self.case.reports:
                self._take_fault_record()
            self._track()
            self._add_to_journal()
            self._tell_owners()
            if self.device.driver.properties.needs_barriers:
                self._place_barrier()
            script.add("if status := fire(): launch.recover(status)")
        script.add(
            "finally: release()",
            "counts.memory_hits += 1",
            "if number >= timeline.due: tracker.checkpoint(timeline)",
        )

    def _leaves(self, *kinds: Given) -> list[int]:
        return [n for n, given in enumerate(self.case.given) if given in kinds]

    def _require_clear_way(self) -> None:
        """Decline if the stream is busy otherwise, a fault is due, or an array has an obstacle."""
        script, written = self.script, self.variant.written
        script.use(thread=self.device.tracker.thread)
        script.decline_if("not (timeline.accepts and thread.may_hurry)", self.is_fault_due())
        if arrays := self._leaves("view", "library array"):
            has_obstacles = " or ".join(_for_each(arrays, "{0}.owner.obstacles"))
            reads = listed(f"a{n}" for n in arrays if n not in written)
            writes = listed(f"a{n}" for n in written)
            may_pass = f"tracker.postponed.lets_pass([{reads}], [{writes}])"
            script.decline_if(f"({has_obstacles}) and not {may_pass}")

    def _aim(self) -> None:
        """Make `fire` the call that starts the kernel on this launch's stream."""
        script = self.script
        script.setup("aimed = fire = None")
        script.add("nonlocal aimed, fire")
        with script.block("if timeline is not aimed:"):
            script.require("timeline in tracker.timelines")
            script.add("aimed = None", "fire, aimed = launch.on(timeline.handle), timeline")

    def _pack(self) -> None:
        """Check the plan and pack, unless the launch before had the very same inputs.

        They are compared by identity, which tells 0.0 from -0.0, and numbers cannot be changed.
        """
        script = self.script
        inputs = _for_each(self._leaves("view", "library array"), "{0}.address")
        inputs += _for_each(self._leaves("number"), "{0}")
        kept = {f"packed{n}": x for n, x in enumerate(inputs or ["True"])}
        script.use(pack=struct.Struct(self.variant.layout).pack_into)
        script.setup("arguments = launch.arguments", f"{' = '.join(kept)} = None")
        script.add(f"nonlocal {', '.join(kept)}")
        with script.block(f"if {' or '.join(f'{x} is not {old}' for old, x in kept.items())}:"):
            self.require_plan()
            script.add("packed0 = None")  # in case of Ctrl-C
            script.add(f"pack(arguments, 0, {listed(self.packed())})")
            script.add(*(f"{old} = {x}" for old, x in kept.items()))

    def _take_fault_record(self) -> None:
        """The words for the log and the kernel's token stay as the first launch left them."""
        free_records, offset = self.device.faults.records.free, self.variant.words_offset
        self.script.use(free_records=free_records, pack_record=struct.Struct("3P").pack_into)
        self.script.add(
            "try: record = free_records.pop()",
            "except IndexError: return False",
            "journal.latest = record.words",
            f"pack_record(arguments, {offset}, record.address, record.claim, record.flag)",
        )

    def _track(self) -> None:
        """Give the launch its `number` on the stream, and order it after other streams' work."""
        script, reads, writes = self.script, self.variant.only_read, self.variant.written
        is_ours = _for_each(writes, "{0}.latest_use.may_write is timeline")
        is_ours += _for_each(reads, "{0}.latest_use.may_read is timeline")
        stamps = ["timeline.submitted", "number", *_for_each(writes, "{0}.latest_use.written")]
        stamps += _for_each(reads, "{0}.latest_use.read")
        with script.block(f"if {' and '.join(is_ours) or True}:"):
            script.add(f"{' = '.join(stamps)} = timeline.submitted + 1")
        with script.block("else:"):
            read, written = (listed(_for_each(x, "{0}")) for x in (reads, writes))
            script.add(f"number = tracker.claim(timeline, [{read}], [{written}])")

    def _add_to_journal(self) -> None:
        """Append the fields of a journal's `Entry`."""
        extent = "{0}.owner.obstacles, {0}.low_address, {0}.high_address"
        reads, writes = (
            listed(_for_each(x, extent)) for x in (self.variant.read, self.variant.written)
        )
        self.script.use(reporter=self.variant.reporter)
        record = "record, reporter" if self.case.reports else "None, None"
        add = f"entries.append((timeline, number, {record}, caller.thread, ({reads}), ({writes})))"
        self.script.add(add if self.case.reports else f"if entries: {add}")

    def _tell_owners(self) -> None:
        """Tell torch which tensors are written, directly or through a `pm.Array`."""
        written = self.variant.written
        ours = [n for n in self._leaves("view") if n in written]
        self.script.add(*_for_each(ours, "(tell := {0}.owner.memory.on_write) and tell()"))
        if library := self.case.library:
            libraries.bump_versions(self.script, library, [n for n in written if n not in ours])

    def _place_barrier(self) -> None:
        extent = "({0}.owner.memory, {0}.low_address, {0}.high_address)"
        reads, writes = (
            listed(_for_each(x, extent)) for x in (self.variant.only_read, self.variant.written)
        )
        self.script.add(f"timeline.hazards.admit(({reads}), ({writes}))")

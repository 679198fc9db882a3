"""The short way from a call to the driver, generated from a variant's plan.

A launch that went the long way leaves a function behind, called a fast launch. That serves any
later launch of the same size whose arrays have the same layouts and whose other arguments have the
same types, wherever the arrays are and whatever the numbers. All that the plan asks of sizes and
layouts is settled, so a fast launch does only the rest: captured values, overlap, conditions on
numbers, tracking and packing. If anything is out of the ordinary it does nothing and returns false.
"""

import ctypes
import struct
import sys
from collections.abc import Callable, Sequence
from keyword import iskeyword
from typing import Any

import numpy as np

from pumice.cache.layers import counts
from pumice.jit import fast_launch_libraries
from pumice.jit.geometry import Geometry
from pumice.jit.specialization import Specialization
from pumice.jit.variant import HOST_LEAVES, VIEW_LEAVES, Variant, compiled, python_for
from pumice.language.captures import MISSING, Record, contents
from pumice.language.signature import FLOAT, Fixed, Scalar
from pumice.plan.formulas import LEAVES, Formula
from pumice.runtime import choice, devices
from pumice.runtime.drivers.cpu.stopping import in_handler
from pumice.runtime.drivers.driver import Launch
from pumice.runtime.interop import autograd
from pumice.runtime.interop.libraries import Library
from pumice.runtime.ordering import library_streams
from pumice.runtime.ordering.journal import caller
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.views.view import ALIGNMENT, View

FastLaunch = Callable[[Sequence[Any], Timeline | None], bool]

_TEMPLATE = """
def make(given, a, g, launch):
    {settled}
    arguments, aimed, fire = launch.arguments, None, None
    {forget}

    def fast_launch(args, timeline):
        nonlocal aimed, fire, {packed}
        try:
            {unpack}
            {views}
            if not ({alike}) or not (({unchanged}) or captures.current()):
                return False
        except Exception:
            return False
        {convert}
        if timeline is None:
            timeline = current_stream()
        if timeline is default_stream and ({is_captured}):
            return False
        {join_library_stream}
        for _ in acquisitions:  # as `with` a `Lock`, less the calls
            break
        try:
            if not (timeline.accepts and thread.may_hurry) or {is_fault_due} or {obstacles}:
                return False
            if timeline is not aimed:
                if timeline not in tracker.timelines:
                    return False
                aimed = None
                fire, aimed = launch.on(timeline.handle), timeline
            if {differs}:
                if not ({conditions}):
                    return False
                packed0 = None  # in case of Ctrl-C
                pack(arguments, 0, {slots})
                {remember}
            {take_record}
            if {is_clear}:
                timeline.submitted = {stamps} = timeline.submitted + 1
            else:
                number = tracker.claim(timeline, [{reads}], [{writes}])
            {journal}
            {tell_owners}
            {barrier}
            if status := fire():
                launch.recover(status)
        finally:
            release()
        counts.memory_hits += 1
        if number >= timeline.due:
            tracker.checkpoint(timeline)
        return True

    return fast_launch
"""

# For NumPy arrays on the CPU. The work is done when it returns, so there is nothing to track.
_HOST_TEMPLATE = """
def make(given, a, g, launch):
    {settled}
    run, blocks, named = launch.here, current_blocks(), read_variable()

    def fast_launch(args, timeline):
        try:
            {unpack}
            if not ({alike}) or not (({unchanged}) or captures.current()):
                return False
        except Exception:
            return False
        {convert}
        if not ({conditions}):
            return False
        if current_blocks() != blocks or (not blocks and read_variable() != named):
            return False
        if not (timeline or current_stream()).accepts or {is_fault_due} or in_handler:
            return False
        if tracker.foreign.is_used and tracker.has_foreign_work():
            return False
        counts.memory_hits += 1
        {run}pack_whole({slots}))
        return True

    return fast_launch
"""

_HOST_ARRAY = (
    "a{0}.shape == shape{0} and a{0}.strides == strides{0} and a{0}.dtype == dtype{0} "
    "and (a{0}_address := word_at(id(a{0}) + DATA).value) % ALIGNMENT == a{0}_layout.misalignment"
)
_DATA = object.__basicsize__
"""Where NumPy's C interface fixes an array's address. `.ctypes.data` takes as long as a launch."""

_IS_FAULT_DUE = (
    "(entries and journal.latest[0]) or (owed and caller.thread in owed) "
    "or (in_foreign_graphs and foreign_fault[0])"
)
_TAKE_RECORD = """
            try:
                record = free_records.pop()
            except IndexError:
                return False
            journal.latest = record.words
            pack_record(arguments, words_offset, record.address, record.claim, record.flag)
"""
"""The other words, of the log and the kernel, stay as the first launch left them."""

_CAPTURES = {
    "name": "owner{0}[name{0}] is seen{0}",
    "attribute": "getattr(owner{0}, name{0}) is seen{0}",
    "cell": "owner{0}.cell_contents is seen{0}",
}
_MISSING_CAPTURES = {
    "name": "name{0} not in owner{0}",
    "attribute": "getattr(owner{0}, name{0}, MISSING) is MISSING",
    "cell": "contents(owner{0}) is MISSING",
}


def _varies(formula: Formula) -> bool:
    """Return whether launches of one size, on arrays of the same layouts, can differ in this."""
    if formula.head in LEAVES:
        return formula.head in ("scalar", "address", "apart")
    left, right = formula.args
    if (formula.head, left.head, right.head) == ("%", "address", "number"):
        return ALIGNMENT % right.args[0] != 0
    return _varies(left) or _varies(right)


def make_fast_launch(
    specialization: Specialization,
    variant: Variant,
    given: Sequence[Any],
    values: Sequence[Any],
    geometry: Geometry,
    launch: Launch,
    library: Library | None,
) -> FastLaunch | None:
    """Return a fast launch for launches like this one, or `None` if they cannot have one.

    `given` are the launch's arguments, and `values` are what they were converted to.
    """
    if len(values) > len(given) or variant.plan.prints or any(map(_varies, variant.plan.grid)):
        return None
    if library and autograd.is_tracing():
        return None
    is_on_host = any(isinstance(x, np.ndarray) for x in given)
    # A launch on the caller's thread that is stopped raises at once, and records nothing.
    reports = bool(variant.plan.messages if is_on_host else variant.reporter_of(launch))
    key = library, reports, *((isinstance(x, View), isinstance(x, np.ndarray)) for x in given)
    key += tuple(x.module in sys.modules for x in library_streams.ALL)
    if key not in variant.fast_launch_makers:
        variant.fast_launch_makers[key] = _generate(
            specialization, variant, given, library, reports
        )
    return variant.fast_launch_makers[key](given, values, geometry, launch)


def _generate(
    specialization: Specialization,
    variant: Variant,
    given: Sequence[Any],
    library: Library | None,
    reports: bool,
) -> Callable[..., FastLaunch]:
    """Return a function that makes fast launches. With `reports`, each has a fault record."""
    plan, names, device = variant.plan, variant.names, variant.device
    is_on_host = any(isinstance(x, np.ndarray) for x in given)
    packing = struct.Struct(variant.whole_layout if reports and is_on_host else variant.layout)
    scope: dict[str, Any] = {
        "MISSING": MISSING,
        "Fixed": Fixed,
        "acquisitions": device.tracker.lock.acquisitions,
        "captures": specialization.captures,
        "contents": contents,
        "counts": counts,
        "current_stream": device.current_timeline.get,
        "default_stream": device.tracker.default,
        "encoders": variant.encoders,
        "module": variant.module,  # which stays loaded for as long as a fast launch may run it
        "pack": packing.pack_into,
        "release": device.tracker.lock.release,
        "thread": device.tracker.thread,
        "tracker": device.tracker,
        **_fault_scope(variant),
    }
    leaves = HOST_LEAVES if is_on_host else VIEW_LEAVES
    settled: list[str] = []
    alike: list[str] = []
    convert: list[str] = []
    arrays: list[int] = []
    converters = dict(specialization.converters)
    for n, spec in enumerate(specialization.specs):
        if isinstance(spec, Fixed):
            scope[f"fixed{n}"] = spec
            alike.append(f"(a{n} is fixed{n}.value or Fixed(a{n}) == fixed{n})")
            continue
        if not isinstance(given[n], View):
            settled.append(f"type{n} = type(given[{n}])")
            alike.append(f"type({'args[{}]' if library else 'a{}'}) is type{n}".format(n))
        if isinstance(spec, Scalar):
            scope[f"convert{n}"] = converters[n]
            is_ready = f"a{n} if type{n} is float else " * (spec == FLOAT)
            convert.append(f"a{n} = {is_ready}convert{n}(a{n})")
        elif is_on_host:
            settled.append(f"a{n}_layout, dtype{n} = a[{n}].layout, given[{n}].dtype")
            settled.append(f"shape{n}, strides{n} = given[{n}].shape, given[{n}].strides")
            alike += [_HOST_ARRAY.format(n), *[f"a{n}.flags.writeable"] * (n in variant.written)]
        else:
            settled.append(f"layout{n} = a[{n}].layout")
            alike.append(f"a{n}.layout is layout{n}")
            arrays.append(n)

    theirs = [n for n in arrays if not isinstance(given[n], View)]
    views = fast_launch_libraries.views(library, theirs, scope, settled) if library else ""
    unchanged = [_is_unchanged(*x, scope) for x in enumerate(specialization.captures.records)]

    slots = variant.tensor_maps("a{}")
    for n, slot in enumerate(plan.slots):
        slots.append(variant.slot(n, "a{}", leaves) if _varies(slot.formula) else f"slot{n}")
        settled += [] if _varies(slot.formula) else [f"slot{n} = {variant.slot(n)}"]

    if is_on_host:
        scope |= _host_scope(packing)
        slots += ["*own.words, token"] * reports

    # With the very addresses and numbers of the launch before, the arguments are packed already.
    inputs = [*(f"a{n}.address" for n in arrays), *(f"a{n}" for n in converters)] or ["fast_launch"]
    packed = [f"packed{n}" for n in range(len(inputs))]
    conditions = [python_for(x, names, "a{}", leaves) for x in plan.requires if _varies(x)]
    conditions += [f"not {python_for(x, names, 'a{}', leaves)}" for x in plan.lacks if _varies(x)]
    uses = [(n, "write", "written") for n in variant.written]
    uses += [(n, "read", "read") for n in variant.only_read]
    reads, writes = ("".join(f"a{n}, " for n in x) for x in (variant.only_read, variant.written))
    extents = (
        "".join(f"(a{n}.owner.memory, a{n}.low_address, a{n}.high_address), " for n in numbers)
        for numbers in (variant.only_read, variant.written)
    )
    barrier = "timeline.hazards.admit(({}), ({}))".format(*extents)
    text = (_HOST_TEMPLATE if is_on_host else _TEMPLATE).format(
        settled="; ".join(settled) or "pass",
        unpack=f"[{', '.join(f'a{n}' for n in range(len(given)))}] = args",
        views=views,
        alike=" and ".join(alike) or "True",
        convert="; ".join(convert),
        unchanged=" and ".join(unchanged) or "True",
        conditions=" and ".join(conditions) or "True",
        packed=", ".join(packed),
        forget=" = ".join([*packed, "None"]),
        differs=" or ".join(map("{} is not {}".format, inputs, packed)),
        remember="; ".join(map("{} = {}".format, packed, inputs)),
        is_captured=fast_launch_libraries.is_captured(device, library, scope),
        join_library_stream=fast_launch_libraries.join_stream(library, device, scope),
        is_fault_due=_IS_FAULT_DUE,
        take_record=_TAKE_RECORD.strip() if reports else "",
        journal=_journal(variant, reports),
        tell_owners=_tell_owners(variant, theirs, library, scope),
        run="own.run(run, " if reports else "run(",
        obstacles=_is_obstructed(arrays, variant),
        slots=", ".join(slots),
        is_clear=" and ".join(f"a{n}.latest_use.may_{how} is timeline" for n, how, _ in uses)
        or "True",
        stamps=" = ".join(["number", *(f"a{n}.latest_use.{field}" for n, _, field in uses)]),
        reads=reads,
        writes=writes,
        barrier=barrier * device.driver.properties.needs_barriers,
    )
    exec(compiled(text, "<fast launch>", "exec"), scope)
    return scope.pop("make")


def _is_unchanged(n: int, record: Record, scope: dict[str, Any]) -> str:
    """A condition, which may raise: whether a captured value is the very one that was seen."""
    kind, owner, name, seen = record
    scope |= {f"owner{n}": owner, f"name{n}": name, f"seen{n}": seen}
    is_plain = name.isascii() and name.isidentifier() and not iskeyword(name)
    if kind == "attribute" and is_plain and seen is not MISSING:
        return f"owner{n}.{name} is seen{n}"
    return (_MISSING_CAPTURES if seen is MISSING else _CAPTURES)[kind].format(n)


def _is_obstructed(arrays: Sequence[int], variant: Variant) -> str:
    """A condition: whether one of these arguments has an obstacle that concerns this launch."""
    has_any = " or ".join(f"a{n}.owner.obstacles" for n in arrays) or "False"
    reads = ", ".join(f"a{n}" for n in arrays if n not in variant.written)
    writes = ", ".join(f"a{n}" for n in arrays if n in variant.written)
    return f"(({has_any}) and not tracker.postponed.lets_pass([{reads}], [{writes}]))"


def _journal(variant: Variant, reports: bool) -> str:
    """Return the line that adds a launch to the journal, with the fields of an `Entry`."""
    reads, writes = (
        "".join(f"a{n}.owner.obstacles, a{n}.low_address, a{n}.high_address, " for n in numbers)
        for numbers in (variant.read, variant.written)
    )
    record = "record, reporter" if reports else "None, None"
    add = f"entries.append((timeline, number, {record}, caller.thread, ({reads}), ({writes})))"
    return add if reports else f"if entries: {add}"


def _tell_owners(
    variant: Variant, theirs: Sequence[int], library: Library | None, scope: dict[str, Any]
) -> str:
    """Return the line that tells torch which tensors are written, directly or through a view."""
    ours = [n for n in variant.written if n not in theirs]
    calls = [f"(tell := a{n}.owner.memory.on_write) and tell()" for n in ours]
    written = [n for n in variant.written if n in theirs]
    return "; ".join(calls + fast_launch_libraries.bump_versions(library, written, scope))


def _fault_scope(variant: Variant) -> dict[str, Any]:
    faults, journal = variant.device.faults, variant.device.tracker.journal
    return {
        "caller": caller,
        "entries": journal.entries,
        "foreign_fault": faults.foreign.words,
        "free_records": faults.records.free,
        "in_foreign_graphs": faults.in_foreign_graphs,
        "journal": journal,
        "owed": journal.owed,
        "own": faults.own,
        "pack_record": struct.Struct("3P").pack_into,
        "reporter": variant.reporter,
        "token": variant.reporter and variant.reporter.token,
        "words_offset": variant.words_offset,
    }


def _host_scope(packing: struct.Struct) -> dict[str, Any]:
    return {
        "ALIGNMENT": ALIGNMENT,
        "DATA": _DATA,
        "current_blocks": choice.current_blocks,
        "in_handler": in_handler,
        "pack_whole": packing.pack,
        "read_variable": devices.read_variable,
        "word_at": ctypes.c_size_t.from_address,
    }

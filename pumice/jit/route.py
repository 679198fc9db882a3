"""The short way from a call to the driver, generated from a variant's plan.

A launch that went the long way leaves a route. It serves any later launch of the same size whose
arrays have the same layouts and whose other arguments the same types, wherever the arrays are and
whatever the numbers. All that the plan asks of sizes and layouts is settled, so a route does only
the rest: captured values, overlap, conditions on numbers, tracking and packing. If anything is out
of the ordinary it does nothing and returns false.
"""

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pumice.cache.layers import counts
from pumice.jit.geometry import Geometry
from pumice.jit.specialization import Specialization
from pumice.jit.variant import HOST_LEAVES, VIEW_LEAVES, Variant, compiled, python_for
from pumice.language.captures import MISSING, contents
from pumice.language.formulas import LEAVES, Formula
from pumice.language.signature import FLOAT, Fixed, Scalar
from pumice.runtime import choice, devices
from pumice.runtime.driver import Launch
from pumice.runtime.foreign import Library
from pumice.runtime.timeline import Timeline
from pumice.runtime.view import ALIGNMENT, View

Route = Callable[[Sequence[Any], Timeline | None], bool]

_TEMPLATE = """
def make(given, a, g, launch):
    {settled}
    arguments, aimed, fire = launch.arguments, None, None

    def route(args, timeline):
        nonlocal aimed, fire
        try:
            {unpack}
            if not ({alike}):
                return False
        except Exception:
            return False
        {convert}
        if not (({unchanged}) or captures.current()) or not ({conditions}):
            return False
        if timeline is None:
            timeline = current_stream()
        {visit}
        with lock:
            if not (timeline.accepts and thread.may_hurry) or fault[0] or {obstacles}:
                return False
            if timeline is not aimed:
                if timeline not in tracker.timelines:
                    return False
                aimed = None
                fire, aimed = launch.on(timeline.handle), timeline
            pack(arguments, 0, {slots})
            if {is_clear}:
                timeline.submitted = {stamps} = timeline.submitted + 1
            else:
                number = tracker.claim(timeline, [{reads}], [{writes}])
            {barrier}
            if status := fire():
                launch.recover(status)
        counts.memory_hits += 1
        if number >= timeline.due:
            tracker.checkpoint(timeline)
        return True

    return route
"""

# For NumPy arrays on the CPU. The work is done when it returns, so there is nothing to track.
_HOST_TEMPLATE = """
def make(given, a, g, launch):
    {settled}
    run, blocks, named = launch.here, current_blocks(), variable()

    def route(args, timeline):
        try:
            {unpack}
            if not ({alike}):
                return False
        except Exception:
            return False
        {convert}
        if not (({unchanged}) or captures.current()) or not ({conditions}):
            return False
        if current_blocks() != blocks or variable() != named:
            return False
        if not (timeline or current_stream()).accepts or fault[0]:
            return False
        if tracker.foreign.is_used and tracker.has_foreign_work():
            return False
        run(pack_with_words({slots}))
        counts.memory_hits += 1
        if own.record[0]:
            faults.check_own()
        return True

    return route
"""

_HOST_ARRAY = (
    "a{0}.shape == shape{0} and a{0}.strides == strides{0} and a{0}.dtype == dtype{0} "
    "and (a{0}_address := word_at(id(a{0}) + DATA).value) % ALIGNMENT == a{0}_layout.misalignment"
)
_DATA = object.__basicsize__
"""Where NumPy's C interface fixes an array's address. `.ctypes.data` takes as long as a launch."""

_VISIT = """
        if timeline is not tracker.default:
            return False
        if handle := library.stream(index):
            if (timeline := visitors.timeline(handle)) is None:
                return False
"""

_CAPTURES = {
    "name": "owner{0}.get(name{0}, MISSING) is seen{0}",
    "attribute": "getattr(owner{0}, name{0}, MISSING) is seen{0}",
    "cell": "contents(owner{0}) is seen{0}",
}


def _varies(formula: Formula) -> bool:
    """Whether launches of one size, on arrays of the same layouts, can differ in this."""
    if formula.head in LEAVES:
        return formula.head in ("scalar", "address", "apart")
    left, right = formula.args
    if (formula.head, left.head, right.head) == ("%", "address", "number"):
        return ALIGNMENT % right.args[0] != 0
    return _varies(left) or _varies(right)


def make_route(
    specialization: Specialization,
    variant: Variant,
    given: Sequence[Any],
    values: Sequence[Any],
    geometry: Geometry,
    launch: Launch,
    library: Library | None,
) -> Route | None:
    """`given` are a launch's arguments, and `values` what they became."""
    if len(values) > len(given) or variant.plan.prints or any(map(_varies, variant.plan.grid)):
        return None
    key = library, *((isinstance(x, View), isinstance(x, np.ndarray)) for x in given)
    if key not in variant.routes:
        variant.routes[key] = _generate(specialization, variant, given, library)
    return variant.routes[key](given, values, geometry, launch)


def _generate(
    specialization: Specialization, variant: Variant, given: Sequence[Any], library: Library | None
) -> Callable[..., Route]:
    plan, names, device = variant.plan, variant.names, variant.device
    scope: dict[str, Any] = {
        "MISSING": MISSING,
        "Fixed": Fixed,
        "captures": specialization.captures,
        "contents": contents,
        "counts": counts,
        "current_stream": device._current.get,
        "encoders": variant.encoders,
        "fault": device._faults.record,
        "index": device._driver.properties.dlpack_device[1],
        "library": library,
        "lock": device._tracker.lock,
        "module": variant.module,  # which stays loaded for as long as a route may launch it
        "pack": struct.Struct(variant.layout).pack_into,
        "thread": device._tracker.thread,
        "tracker": device._tracker,
        "view_of": library and library.view,
        "visitors": device._visitors,
    }
    is_on_host = any(isinstance(x, np.ndarray) for x in given)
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
            alike.append(f"type(a{n}) is type{n}")
        if isinstance(spec, Scalar):
            scope[f"convert{n}"] = converters[n]
            is_ready = f"a{n} if type{n} is float else " * (spec == FLOAT)
            convert.append(f"a{n} = {is_ready}convert{n}(a{n})")
        elif is_on_host:
            settled.append(f"a{n}_layout, dtype{n} = a[{n}]._layout, given[{n}].dtype")
            settled.append(f"shape{n}, strides{n} = given[{n}].shape, given[{n}].strides")
            alike += [_HOST_ARRAY.format(n), *[f"a{n}.flags.writeable"] * (n in variant.written)]
        else:
            view = f"a{n}" if isinstance(given[n], View) else f"(a{n} := view_of(a{n}))"
            settled.append(f"layout{n} = a[{n}]._layout")
            alike.append(f"{view}._layout is layout{n}")
            arrays.append(n)

    unchanged: list[str] = []
    for n, (kind, owner, name, seen) in enumerate(specialization.captures.records):
        scope |= {f"owner{n}": owner, f"name{n}": name, f"seen{n}": seen}
        unchanged.append(_CAPTURES[kind].format(n))

    slots = variant.tensor_maps("a{}")
    for n, slot in enumerate(plan.slots):
        slots.append(variant.slot(n, "a{}", leaves) if _varies(slot.formula) else f"slot{n}")
        settled += [] if _varies(slot.formula) else [f"slot{n} = {variant.slot(n)}"]

    if is_on_host:
        scope |= _host_scope(variant)
        slots += ["*own.words", "token"] * bool(plan.messages)

    conditions = [python_for(x, names, "a{}", leaves) for x in plan.requires if _varies(x)]
    conditions += [f"not {python_for(x, names, 'a{}', leaves)}" for x in plan.lacks if _varies(x)]
    uses = [(n, "write", "written") for n in variant.written]
    uses += [(n, "read", "read") for n in variant.only_read]
    reads, writes = ("".join(f"a{n}, " for n in x) for x in (variant.only_read, variant.written))
    extents = (
        "".join(f"(a{n}._owner.memory, a{n}._low, a{n}._high), " for n in numbers)
        for numbers in (variant.only_read, variant.written)
    )
    barrier = "timeline.hazards.admit(({}), ({}))".format(*extents)
    text = (_HOST_TEMPLATE if is_on_host else _TEMPLATE).format(
        settled="; ".join(settled) or "pass",
        unpack=f"[{', '.join(f'a{n}' for n in range(len(given)))}] = args",
        alike=" and ".join(alike) or "True",
        convert="; ".join(convert),
        unchanged=" and ".join(unchanged) or "True",
        conditions=" and ".join(conditions) or "True",
        visit=_VISIT.strip() if library else "",
        obstacles=" or ".join(f"a{n}._owner.obstacles" for n in arrays) or "False",
        slots=", ".join(slots),
        is_clear=" and ".join(f"a{n}._use.may_{how} is timeline" for n, how, _ in uses) or "True",
        stamps=" = ".join(["number", *(f"a{n}._use.{field}" for n, _, field in uses)]),
        reads=reads,
        writes=writes,
        barrier=barrier * device._driver.properties.needs_barriers,
    )
    exec(compiled(text, "<route>", "exec"), scope)
    return scope.pop("make")


def _host_scope(variant: Variant) -> dict[str, Any]:
    faults = variant.device._faults
    return {
        "ALIGNMENT": ALIGNMENT,
        "DATA": _DATA,
        "current_blocks": choice.current_blocks,
        "faults": faults,
        "own": faults.own,
        "pack_with_words": struct.Struct(variant.layout + "5Q" * bool(variant.plan.messages)).pack,
        "token": faults.register(variant.plan)[-1],
        "variable": devices.variable,
        "word_at": ctypes.c_size_t.from_address,
    }

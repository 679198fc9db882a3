"""Turns a seed into a loop nest that has no data race."""

import math
import re
from contextlib import nullcontext

from tests.nests import accesses, loops, terms, values
from tests.nests.arguments import make_arguments
from tests.nests.cases import Nest
from tests.nests.writer import Index, Scope, Writer


def generate(seed):
    writer = Writer(seed)
    passes = writer.weighted({0: 0.5, 1: 7, 2: 2.5, 3: 0.7})
    launch = _launch_size(writer, has_loops=passes > 0)
    _write_body(writer, launch, passes)
    views, pitches, bad_index = make_arguments(writer)
    numbers, definitions = _define_sizes(writer, writer.sizes | pitches, views, launch)

    header = f"def kernel({', '.join([*views, *numbers])}):"
    kernel = "\n".join([header, *definitions, *writer.lines, ""])
    inexact = values.tolerances(writer.sources)
    tolerances = {
        name: inexact[x.name]
        for x in writer.arrays
        for name in (x.name, x.alias)
        if name and x.name in inexact
    }
    source = "\n".join([*writer.functions, kernel])
    return Nest(
        source,
        views | numbers,
        launch,
        trips=writer.trips,
        tolerances=tolerances,
        bad_index=bad_index,
    )


def _launch_size(writer, has_loops):
    """Draw sizes, and cut them down until the budget has room for a loop of some length."""
    sizes = [writer.length() for _ in range(writer.weighted({1: 4, 2: 5, 3: 1.5}))]
    if writer.maybe(0.15):
        sizes[-1] = sizes[0]
    trips = writer.pick(8, 20, 40, 70) if has_loops else 1
    while math.prod(sizes) * trips > writer.budget:
        axis = writer.chance.choices(range(len(sizes)), sizes)[0]
        sizes[axis] = writer.length(sizes[axis] * 3 // 4)
    return tuple(sizes)


def _write_body(writer, launch, passes):
    names = {1: "i", 2: "ij", 3: "bij"}[len(launch)]
    ids = [Index(name, 0, size - 1) for name, size in zip(names, launch, strict=True)]
    for axis, name in enumerate(names):
        writer.line(f"{name} = pm.global_id({axis})")
    if writer.maybe(0.15):
        writer.chance.shuffle(ids)
    writer.change_scope(ids=tuple(ids), repeats=math.prod(launch))
    writer.trips = math.prod(launch)

    with loops.launch_guard(writer) if writer.maybe(0.2) else nullcontext():
        for _ in range(passes):
            if writer.maybe(0.15):
                writer.publish(writer.variable("x", terms.operand(writer, writer.dtype())))
            with loops.guard(writer) if writer.maybe(0.07) else nullcontext():
                loops.write_loop(writer)
        if not passes or writer.maybe(0.25):
            accesses.store(writer, terms.term(writer, writer.dtype()))
        accesses.store_unused(writer, Scope())


def _define_sizes(writer, sizes, views, launch):
    """Make each size a parameter, a constant, an array's extent or the launch's own size.

    Return the parameters with their values, and the lines that define the others.
    """
    parameters, lines, body = {}, [], "\n".join(writer.lines)
    for name, size in sizes.items():
        if not re.search(rf"\b{name}\b", body):
            continue
        extents = [
            f"{array}.shape[{axis}]"
            for array, view in views.items()
            for axis, extent in enumerate(view.shape)
            if extent == size
        ]
        extents += [f"pm.global_size({axis})" for axis, own in enumerate(launch) if own == size]
        if extents and writer.maybe(0.55):
            lines.append(f"    {name} = {writer.pick(*extents)}")
        elif writer.maybe(0.2):
            lines.append(f"    {name} = {size}")
        else:
            parameters[name] = size
    return parameters, lines

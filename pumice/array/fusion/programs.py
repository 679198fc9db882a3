"""A graph's kernels: found in the caches or compiled, and launched."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pumice.array.array import Array
from pumice.array.fusion import planning
from pumice.array.fusion.deferred import Node, Outdated
from pumice.array.fusion.graphs import Graph, Operation
from pumice.array.fusion.requests import Request
from pumice.array.fusion.views import MustStore
from pumice.array.kernels.variadic import launcher
from pumice.cache.layers import BoundedCache
from pumice.cache.lookup import DataLookup
from pumice.jit.definitions import TextDefinition
from pumice.jit.kernel import Kernel
from pumice.language.captures import Captures
from pumice.language.python.forking import no_fork
from pumice.language.python.lazy import cached_property
from pumice.language.signature import Fixed
from pumice.runtime.device import Device


class Program:
    """It serves any lengths of its axes that give the same graph."""

    def __init__(
        self, data: dict[str, Any], captures: Captures, modules: Sequence[Any] = ()
    ) -> None:
        self.temporaries, self.launches = data["temporaries"], data["launches"]
        self.captures, fresh = captures, iter(modules)
        self.kernels = [_kernel(launch, next(fresh, None)) for launch in self.launches]


_kernels: weakref.WeakValueDictionary[str, Kernel[...]] = weakref.WeakValueDictionary()


def _kernel(launch: dict[str, Any], module: Any) -> Kernel[...]:
    """Graphs that differ only in how long their rows are often have the same one."""
    definition = TextDefinition(
        launch["name"], launch["text"], launch["parameters"], launch["files"], module
    )
    return _kernels.setdefault(launch["text"], Kernel(definition))


def _plain(x: Any) -> Any:
    return tuple(map(_plain, x)) if isinstance(x, tuple) else x


def _compile(graph: Graph) -> Program:
    # The caches know a function by what it captures now.
    functions = (x.function for x in graph.values if isinstance(x, Operation))
    lookup = None if any(isinstance(x, Outdated) for x in functions) else DataLookup(_plain(graph))
    if lookup and (found := lookup.find()):
        return Program(*found)
    from pumice.array.fusion.lowering import Lowered

    lowered = Lowered(graph, captures := Captures())
    if lookup:
        lookup.keep(lowered.data, captures)
    return Program(lowered.data, captures, lowered.modules)


_programs, _plans = BoundedCache(), BoundedCache()


class Plan:
    """A program with the lengths of its axes, and the views that are its parameters."""

    def __init__(self, planned: planning.Planned) -> None:
        self.graph, self._bindings, self._lengths = planned
        self._ready: tuple[Program, list[Any], list[Any]] | None = None

    @cached_property
    def _graph_key(self) -> Fixed:
        return Fixed(self.graph)

    def parameters(self, arguments: Sequence[Any]) -> list[Any]:
        return [
            Array(x.owner, x.address + offset, layout)
            if layout and (offset or layout is not x.layout)
            else x
            for n, offset, layout in self._bindings
            for x in [arguments[n]]
        ]

    def steps(self, program: Program) -> tuple[list[Any], list[Any]]:
        """The dtype and shape of each temporary. For each kernel: its launcher, the numbers of its
        arguments, and the lengths that follow those."""
        lengths, launches = dict(self._lengths), list[Any]()
        for kernel, x in zip(program.kernels, program.launches, strict=True):
            kept, along = (tuple(lengths[axis] for axis in x[key]) for key in ("kept", "along"))
            if x["into"]:
                lengths[x["into"]] = -(-math.prod(along) // x["piece"])
            launch = launcher(kernel, x["threads"], x["piece"], kept, math.prod(along))
            launches.append((launch, x["arguments"], (*kept, *along)))
        temporaries = [
            (np.dtype(self.graph.values[like].type), [lengths[axis] for axis in axes])
            for like, axes in program.temporaries
        ]
        return temporaries, launches

    def run(self, device: Device, arguments: Sequence[Any]) -> None:
        if (ready := self._ready) is None or not ready[0].captures.current():
            program = _programs.get(self._graph_key)
            if program is None or not program.captures.current():
                with no_fork():
                    program = _programs.keep(self._graph_key, _compile(self.graph))
            ready = self._ready = program, *self.steps(program)
        values, timeline = self.parameters(arguments), device.current_timeline.get()
        values += [Array.allocate(device, dtype, shape, timeline) for dtype, shape in ready[1]]
        for launch, numbers, lengths in ready[2]:
            launch(*[values[n] for n in numbers], *lengths)


def plan_for(request: Request) -> Plan | Node:
    """Or else a node that must be in memory first."""
    if (known := _plans.get(key := request.key)) is None:
        functions: list[Callable[..., Any]] = [node.function for node in request.nodes]
        try:
            found = Plan(planning.plan(key, functions))
        except MustStore as refusal:
            (found,) = refusal.args
        known = _plans.keep(key, (found, functions))  # which the key knows only by their ids
    return known[0] if isinstance(known[0], Plan) else list(request.nodes)[known[0]]

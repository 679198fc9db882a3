"""A graph's kernels: found in the caches or compiled, and launched."""

from __future__ import annotations

import math
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from pumice.array.core.base import BaseArray
from pumice.array.programs import planning
from pumice.array.programs.graphs import Graph, Operation
from pumice.array.programs.nodes import Node, Outdated
from pumice.array.programs.requests import Request
from pumice.array.programs.views import MustStore
from pumice.cache.layers import BoundedCache
from pumice.cache.lookup import DataLookup
from pumice.jit import geometry
from pumice.jit.definitions import TextDefinition
from pumice.jit.kernel import Kernel
from pumice.jit.launcher import Launcher
from pumice.language.captures import Captures
from pumice.language.dtypes import DType
from pumice.language.python.forking import no_fork
from pumice.language.python.lazy import cached_property
from pumice.language.signature import Fixed
from pumice.runtime import tracing
from pumice.runtime.views import workspaces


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
    from pumice.array.programs.lowering import Lowered

    lowered = Lowered(graph, captures := Captures())
    if lookup:
        lookup.keep(lowered.data, captures)
    return Program(lowered.data, captures, lowered.modules)


def _is_ours(function: Any) -> bool:
    """Return whether a function is Pumice's or built in, so that what it captures stays."""
    if isinstance(function, partial):
        return all(map(_is_ours, filter(callable, (function.func, *function.args))))
    if isinstance(function, FunctionType):
        return str(function.__module__).startswith("pumice.")
    return isinstance(function, np.ufunc | type(len)) or function in np.ScalarType


@dataclass(frozen=True)
class Launch:
    launcher: Launcher
    arguments: Sequence[int]
    """Their places among the parameters and the temporaries."""
    lengths: Sequence[np.int64]
    needs: workspaces.Needs | None
    """If the launch is chained: its counters, and the temporaries that it alone uses."""

    def given(self, values: Sequence[Any]) -> list[Any]:
        """`values` has `None` for each temporary that is left to a launch."""
        given = [values[n] for n in self.arguments]
        if not self.needs:
            return [*given, *self.lengths]
        device = next(x.home_device for x in given if isinstance(x, BaseArray))
        borrowed = iter(workspaces.borrow(device, self.needs))
        return [*(next(borrowed) if x is None else x for x in given), *self.lengths, *borrowed]


@dataclass(frozen=True)
class Steps:
    """A program, for some lengths of its axes."""

    program: Program
    temporaries: Sequence[tuple[DType, Sequence[int]] | None]
    launches: Sequence[Launch]


_programs, _plans = BoundedCache(), BoundedCache(4096)


class Plan:
    """A graph with the lengths of its axes, and the views that are its parameters."""

    def __init__(self, planned: planning.Planned) -> None:
        self.graph, self._bindings, self._lengths = planned
        self._steps: Steps | None = None

    @cached_property
    def _graph_key(self) -> Fixed:
        return Fixed(self.graph)

    @cached_property
    def _may_change(self) -> bool:
        return not all(_is_ours(x.function) for x in self.graph.values if isinstance(x, Operation))

    def values(self, steps: Steps, arguments: Sequence[Any]) -> list[Any]:
        """Return the program's parameters, and then its temporaries."""
        values: list[Any] = []
        for number, offset, layout in self._bindings:
            x = arguments[number]
            is_view = layout and (offset or layout is not x.layout)
            values.append(x.array_class(x.owner, x.address + offset, layout) if is_view else x)
        like = next(x for x in values if isinstance(x, BaseArray))
        return values + [x and like.new(*x) for x in steps.temporaries]

    def steps(self, program: Program) -> Steps:
        lengths, launches = dict(self._lengths), list[Launch]()
        for x in (x for x in program.launches if x["into"]):
            lengths[x["into"]] = -(-math.prod(lengths[axis] for axis in x["along"]) // x["piece"])
        temporaries: dict[int, Any] = {
            n: (np.dtype(self.graph.values[like].type), [lengths[axis] for axis in axes])
            for n, (like, axes) in enumerate(program.temporaries, len(self._bindings))
        }
        uses = Counter(n for x in program.launches for n in x["arguments"])
        for kernel, x in zip(program.kernels, program.launches, strict=True):
            size, needs = tuple(lengths[axis] for axis in x["axes"]) or (1,), None
            if x["is_chained"]:
                own = [n for n in x["arguments"] if n in temporaries and uses[n] == 1]
                rows = math.prod(size) // lengths[x["into"]]
                needs = workspaces.Needs([temporaries[n] for n in own], rows)
                temporaries |= dict.fromkeys(own)
            # A launcher that others used too would keep losing its fast launch.
            launcher = Launcher(kernel, geometry.by_size(size), None)
            loose = [np.int64(lengths[axis]) for axis in x["loose"]]
            launches.append(Launch(launcher, x["arguments"], loose, needs))
        return Steps(program, list(temporaries.values()), launches)

    def run(self, arguments: Sequence[Any]) -> None:
        steps = self._steps
        if steps is None or (self._may_change and not steps.program.captures.current()):
            program = _programs.get(self._graph_key)
            if program is None or not program.captures.current():
                with no_fork():
                    program = _programs.keep(self._graph_key, _compile(self.graph))
            steps = self._steps = self.steps(program)
        if self._may_change:
            tracing.require(steps.program.captures.current)
        values = self.values(steps, arguments)
        for launch in steps.launches:
            launch.launcher.launch(*launch.given(values))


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

"""From a graph to the `array` dialect, and on to kernels. Importing this imports xDSL."""

import linecache
from collections.abc import Iterator
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, LocationAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from pumice.array.programs import graphs
from pumice.array.programs.monoids import identity_of
from pumice.array.programs.nodes import Outdated, Place
from pumice.dialects import array
from pumice.dialects.array_types import Along, AlongAttr, Elements, NumberType, elements, of
from pumice.dialects.function import kernels
from pumice.dialects.locations import location_of, to_attribute
from pumice.dialects.text import new_module, print_module
from pumice.dialects.writer import Writer, name_value, number_attribute
from pumice.explain.sources import calls
from pumice.frontend.regions import region_of
from pumice.language.captures import Captures
from pumice.language.errors import Diagnostic, Location
from pumice.passes.base import Compilation
from pumice.passes.pipeline import Watch
from pumice.passes.pipelines.arrays import array_pipeline
from pumice.passes.rewriting import find


def _location(place: Place) -> Location:
    line = linecache.getline(*place).rstrip()
    return Location(*place, len(line) - len(line.lstrip()) + 1, line.lstrip())


def _attribute(place: Place) -> LocationAttr:
    return to_attribute(_location(place))


def _identity(reduction: graphs.Operation) -> ArrayAttr[Any] | None:
    if (numbers := identity_of(reduction.function, reduction.type)) is None:
        return None
    return ArrayAttr(map(number_attribute, numbers, Elements(reduction.type, ()).parts))


def module_of(graph: graphs.Graph, captures: Captures) -> ModuleOp:
    body, values, targets = Block(), list[SSAValue](), {x.target for x in graph.stores}
    for number, x in enumerate(graph.values):
        if isinstance(x, graphs.Parameter):
            dtype = np.dtype(x.type)
            type = NumberType(Elements(dtype, ())) if x.axes is None else of(dtype, x.axes)
            values.append(body.insert_arg(type, len(body.args)))
            name_value(values[-1], "out" if number in targets else "x")
            continue
        if isinstance(x, graphs.Places):
            w = Writer(body, _attribute(graph.stores[0].place))
            values.append(w.insert(array.PlaceOp, (), [of(x.type, x.axes)]).result)
            continue
        kind, properties = array.MapOp, dict[str, Any]()
        types = [graph.values[n].type for n in x.operands]
        if x.along:
            kind, properties["along"] = array.ReduceOp, AlongAttr(Along(*x.along))
            properties["identity"] = _identity(x)
            types *= 2
        function, seen = x.function, captures
        if isinstance(function, Outdated):
            function, seen = function.function, function.captured
        region = region_of(function, types, x.type, _location(x.place), seen)
        operands, w = [values[n] for n in x.operands], Writer(body, _attribute(x.place))
        values.append(w.insert(kind, operands, [of(x.type, x.axes)], [region], **properties).result)
    for value, target, overlaps, place in graph.stores:
        operands = [values[n] for n in (value, target, *overlaps)]
        Writer(body, _attribute(place)).insert(array.StoreOp, operands)
    properties = {"sym_name": StringAttr(graph.name)} | (
        {"fastmath": UnitAttr()} if graph.fastmath else {}
    )
    where = _attribute(graph.stores[0].place)
    return new_module(
        array.FuncOp.create(properties=properties, regions=[Region(body)], location=where)
    )


class Lowered:
    """A program's kernels, and the rest of it as the data that `Program` reads."""

    def __init__(self, graph: graphs.Graph, captures: Captures, watch: Watch | None = None) -> None:
        module, context = module_of(graph, captures), Compilation()
        context.remarks = {} if watch else None
        if watch:
            watch("", module)
        array_pipeline(graph.has_lanes, graph.chains_blocks).run(module, context, watch)
        self.remarks: list[Diagnostic] = list(context.remarks or ())
        (function,) = array.functions(module)
        temporaries = [op.result for op in find(function, array.EmptyOp)]
        self._values = [*function.body.block.args, *temporaries]
        self.modules = [new_module(_detached(op)) for op in kernels(module)]
        dtypes = [np.dtype(x.type) for x in graph.values]
        self.data = {
            "temporaries": [[dtypes.index(x.dtype), x.axes] for x in map(elements, temporaries)],
            "launches": list(map(self._launch, find(function, array.LaunchOp), self.modules)),
        }

    def _launch(self, op: array.LaunchOp, module: ModuleOp) -> dict[str, Any]:
        (kernel,), along = kernels(module), op.rows
        return {
            "name": kernel.sym_name.data,
            "text": print_module(module, locations=True),
            "files": sorted(set(_files(kernel))),
            "parameters": _parameter_names(op),
            "arguments": [self._values.index(x) for x in op.arguments],
            "axes": op.launch_axes,
            "loose": op.loose_axes,
            "along": along.axes if along else (),
            "into": along and along.into,
            "piece": along.piece if along else 0,
            "is_chained": bool(op.is_chained),
        }


def _parameter_names(op: array.LaunchOp) -> list[str]:
    """The kernel itself has more parameters if an argument is a complex number or a record."""
    names = [f"x{n}" for n in range(len(op.arguments))] + [f"length_{x}" for x in op.loose_axes]
    return [*names, "counters"] if op.is_chained else names


def _detached(op: Operation) -> Operation:
    op.detach()
    return op


def _files(kernel: Operation) -> Iterator[str]:
    located = {op.location: op for op in kernel.walk()}
    return (x.file for op in located.values() for x in calls(location_of(op)))

"""Pipelines that trace rays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pumice.array import Array
from pumice.cache.layers import BoundedCache
from pumice.graphics import placement
from pumice.graphics.calls import MAX_LINKED, Call
from pumice.graphics.placement import Place
from pumice.graphics.scenes import Boxes, Scene
from pumice.graphics.stages import Parameters, StageFunction
from pumice.graphics.textures import Sampler, Texture
from pumice.jit.geometry import Geometry, by_size
from pumice.language.dtypes import DType
from pumice.language.errors import DeviceError, LaunchError
from pumice.language.signature import Options
from pumice.language.stages import Kind
from pumice.runtime.device import Device
from pumice.runtime.drivers.vulkan.tracing import Group, Table, Tracing
from pumice.runtime.stream import Stream

Function = Callable[..., Any]

MAX_DEPTH = 31


@dataclass(frozen=True)
class HitGroup:
    """What happens where a ray meets a shape. Each may be left out.

    closest_hit: takes the payload, and gives it back changed. It runs once, for the nearest hit.
    any_hit: takes the payload, and gives whether this hit counts, or that and the payload.
    intersection: for `Boxes`, which need one. It calls `graphics.report_hit` for what it finds.
    """

    closest_hit: Function | None = None
    any_hit: Function | None = None
    intersection: Function | None = None


class _Group(NamedTuple):
    closest_hit: StageFunction | None
    any_hit: StageFunction | None
    intersection: StageFunction | None


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, tuple | list) else [given]


def _unchanged(payload: Any) -> Any:
    return payload


class RayPipeline:
    """Functions that make rays and say what they find. It is compiled when it is first launched.

    generation: runs for each work item, as a kernel does, and calls `graphics.trace`.
    hit: a `HitGroup` or a closest-hit function for all of a scene's shapes, or one for each.
    miss: takes and gives the payload of a ray that hit nothing. With a list, `trace` chooses.
    depth: how deeply traces may nest. With 1, only the generation stage traces.
    The rest are the options of `pm.kernel`, but that `float` is float32 unless it is `None`.
    """

    def __init__(
        self,
        generation: Function,
        hit: HitGroup | Function | Sequence[HitGroup | Function] = (),
        miss: Function | Sequence[Function] = (),
        *,
        depth: int = 1,
        fastmath: bool = False,
        checked: bool = True,
        float: Any = np.float32,
    ) -> None:
        options = Options.of(fastmath, checked, float, None, False)

        def stage(kind: Kind, function: Function | None) -> StageFunction | None:
            return None if function is None else StageFunction(kind, function, options)

        hits, misses = _as_list(hit), _as_list(miss)
        groups = [x if isinstance(x, HitGroup) else HitGroup(x) for x in hits or [None]]
        self._generation = StageFunction("generation", generation, options)
        self._groups = [
            _Group(
                stage("closest-hit", x.closest_hit),
                stage("any-hit", x.any_hit),
                stage("intersection", x.intersection),
            )
            for x in groups
        ]
        self._misses = [StageFunction("miss", x, options) for x in misses or [_unchanged]]
        self._depth = placement.in_range("depth", depth, 1, MAX_DEPTH)
        self._role = {
            "depth": self._depth,
            "misses": len(self._misses),
            "is_opaque": not any(x.any_hit for x in self._groups),
        }
        others = (x for group in self._groups for x in group if x)
        self._parameters = Parameters([self._generation, *others, *self._misses])
        self._linked = BoundedCache(MAX_LINKED)

    def over(
        self, *sizes: int | tuple[int, ...], stream: Stream | None = None, device: Place = None
    ) -> Callable[..., None]:
        """A function that takes the stages' arguments, and runs work items along 1 to 3 axes."""
        if len((geometry := by_size(sizes)).size) > 3:
            raise LaunchError(f"rays are launched over 1 to 3 axes, not {len(geometry.size)}")

        def run(*args: Any, **keywords: Any) -> None:
            given = self._parameters.bind(args, keywords)
            placed = (x.device for x in given.values() if isinstance(x, Scene | Texture | Sampler))
            arrays = {name: x for name, x in given.items() if isinstance(x, Array)}
            chosen = placement.device_for(device or next(placed, None), **arrays)
            if stream is not None:
                chosen.check_own("stream", stream, Stream)
            with stream or nullcontext():
                self._launch(chosen, geometry, given)

        return run

    def _launch(self, device: Device, geometry: Geometry, given: dict[str, Any]) -> None:
        context = placement.ready(device, "ray tracing")
        _check_limits(context.adapter.says, device, geometry.size, self._depth)
        if geometry.is_empty:
            return
        call, table = Call(device, geometry, given), Table(0, (), 0, self._depth)
        if (payload := call.add(self._generation, None, **self._role)) is not None:
            for miss in self._misses:
                call.add(miss, self._generation, takes=payload, **self._role)
            groups = tuple(self._add_group(call, x, payload) for x in self._groups)
            table = Table(len(self._misses), groups, self._records(call.scenes), self._depth)
        link = partial(Tracing, context, table=table, heap=placement.driver_of(device).heap)
        call.submit(self._linked, table, link, partial(Tracing.trace, size=geometry.size))

    def _add_group(self, call: Call, group: _Group, payload: DType) -> Group:
        places: dict[str, int] = {}
        role = self._role | {"on_boxes": group.intersection is not None}
        if group.intersection:
            places["intersection"] = call.count
            role["attributes"] = call.add(group.intersection, None, on_boxes=True)
        for name, function in (("closest_hit", group.closest_hit), ("any_hit", group.any_hit)):
            if function:
                places[name] = call.count
                call.add(function, self._generation, takes=payload, **role)
        return Group(**places)

    def _records(self, scenes: Sequence[Scene]) -> int:
        """How many the binding table needs. Vulkan may crash if one does not suit its shape."""
        groups = self._groups
        for scene in scenes:
            if len(groups) not in (1, len(scene.shapes)):
                raise LaunchError(
                    f"the scene has {len(scene.shapes)} shapes, and the pipeline {len(groups)} hit "
                    "groups: give one for each shape, or one for all"
                )
            for number, shape in enumerate(scene.shapes):
                has_stage = groups[number % len(groups)].intersection is not None
                if has_stage != isinstance(shape, Boxes):
                    what = (
                        "a mesh, so its hit group takes no" if has_stage else "boxes, which need an"
                    )
                    raise LaunchError(f"shape {number} of the scene is {what} intersection stage")
        most = max((len(x.shapes) for x in scenes), default=1)
        return len(groups) if len(groups) > 1 else 1 << (most - 1).bit_length()


def _check_limits(says: Any, device: Device, size: tuple[int, ...], depth: int) -> None:
    if depth > (deepest := says["maxRayRecursionDepth"]):
        raise DeviceError(f"`depth` is {depth}, and {device.description} allows {deepest}")
    axes = zip(says["maxComputeWorkGroupCount"], says["maxComputeWorkGroupSize"], strict=True)
    limits = tuple(groups * threads for groups, threads in axes)[: len(size)][::-1]
    most = says["maxRayDispatchInvocationCount"]
    if math.prod(size) > most or any(n > limit for n, limit in zip(size, limits, strict=True)):
        raise LaunchError(
            f"a launch over {size} is past {device}'s limits: {limits}, {most} in all"
        )

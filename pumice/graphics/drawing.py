"""Pipelines that draw."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pumice.array import Array
from pumice.cache.layers import BoundedCache
from pumice.graphics import placement
from pumice.graphics.calls import MAX_LINKED, Call
from pumice.graphics.framebuffers import Framebuffer
from pumice.graphics.placement import in_range, one_of
from pumice.graphics.stages import Parameters, StageFunction
from pumice.jit.geometry import by_size
from pumice.language import stages
from pumice.language.dtypes import FLOAT32
from pumice.language.errors import DeviceError, LaunchError
from pumice.language.signature import Options
from pumice.runtime.drivers.vulkan import rendering
from pumice.runtime.drivers.vulkan.rendering import Drawing, Indices, Raster
from pumice.runtime.stream import Stream

Function = Callable[..., Any]

MAX_COUNT = 2**31 - 1
_INDEX_TYPES = ("uint16", "uint32", "int32")
_CORNERS = {"points": 1, "lines": 2, "line_strip": 2, "triangles": 3, "triangle_strip": 3}


@dataclass(frozen=True)
class Tessellation:
    """Cuts each `patch` of so many vertices into small triangles, or into lines.

    control: takes a tuple of the vertices, and gives a struct with the levels `outer` and `inner`.
    evaluation: takes that struct, and gives the vertex at `graphics.tess_coord()`.
    domain: "triangle", "quad" or "isolines".
    spacing: "equal", or "even" or "odd" for levels that change smoothly.
    """

    control: Function
    evaluation: Function
    patch: int = 3
    domain: str = "triangle"
    spacing: str = "equal"

    def __post_init__(self) -> None:
        in_range("patch", self.patch, 1, stages.MAX_PATCH_VERTICES)
        one_of("domain", self.domain, stages.DOMAINS)
        one_of("spacing", self.spacing, stages.SPACINGS)


@dataclass(frozen=True)
class Geometry:
    """Replaces each primitive. `function` takes a tuple of its vertices, and emits others.

    emits: "points", "line_strip" or "triangle_strip".
    """

    function: Function
    emits: str = "triangle_strip"
    max_vertices: int = 4

    def __post_init__(self) -> None:
        one_of("emits", self.emits, stages.STRIPS)
        in_range("max_vertices", self.max_vertices, 1, stages.MAX_EMITTED_VERTICES)


class Pipeline:
    """Functions that make vertices and colour fragments. It is compiled when it first draws.

    topology: "triangles", "triangle_strip", "lines", "line_strip" or "points".
    cull: `None`, or "back" or "front" to leave out the triangles that face so.
    depth: how a fragment's depth must compare with the framebuffer's, or `None` to leave depth be.
    blend: `None`, "alpha", "premultiplied", "add", "multiply", "min" or "max".
    flat: the float fields of a vertex that are not interpolated. Other types never are.
    The rest are the options of `pm.kernel`, but that `float` is float32 unless it is `None`.
    """

    def __init__(
        self,
        vertex: Function,
        fragment: Function,
        *,
        topology: str = "triangles",
        cull: str | None = None,
        depth: str | None = "less",
        depth_write: bool = True,
        blend: str | None = None,
        flat: str | tuple[str, ...] = (),
        tessellation: Tessellation | None = None,
        geometry: Geometry | None = None,
        fastmath: bool = False,
        checked: bool = True,
        float: Any = np.float32,
    ) -> None:
        for given, kind in ((tessellation, Tessellation), (geometry, Geometry)):
            if not isinstance(given, kind | None):
                name = kind.__name__
                raise TypeError(f"`{name.lower()}` takes a `graphics.{name}`, not {given!r}")
        corners = _CORNERS[one_of("topology", topology, rendering.TOPOLOGIES)]
        if tessellation and topology != "triangles":
            raise ValueError("with tessellation the vertices make patches: leave out `topology`")
        self._raster = Raster(
            topology,
            int(tessellation.patch) if tessellation else 0,
            one_of("cull", cull, rendering.CULLING),
            one_of("depth", depth, rendering.DEPTH_TESTS),
            bool(depth_write),
        )
        self._blend = one_of("blend", blend, rendering.BLENDS)
        self._flat = (flat,) if isinstance(flat, str) else tuple(sorted(flat))

        options = Options.of(fastmath, checked, float, None, False)
        self._stages: list[tuple[StageFunction, dict[str, Any]]] = []
        """Those that make vertices, each with the fields of its `Stage`."""

        def add(kind: stages.Kind, function: Function, **role: Any) -> None:
            self._stages.append((StageFunction(kind, function, options), role))

        add("vertex", vertex)
        if tessellation:
            cutting = {"domain": tessellation.domain, "spacing": tessellation.spacing}
            add("control", tessellation.control, vertices=self._raster.patch, **cutting)
            add("evaluation", tessellation.evaluation, **cutting)
            corners = 2 if tessellation.domain == "isolines" else 3
        if geometry:
            strips = {"emits": geometry.emits, "max_vertices": int(geometry.max_vertices)}
            add("geometry", geometry.function, vertices=corners, **strips)
            corners = _CORNERS[geometry.emits]
        made = "points" if corners == 1 else "lines or triangles"
        self._stages[-1][1].update(rasterizes=made, flat=self._flat)
        self._fragment = StageFunction("fragment", fragment, options)
        self._parameters = Parameters([*(x for x, _ in self._stages), self._fragment])
        self._linked = BoundedCache(MAX_LINKED)

    def draw(
        self, frame: Framebuffer, vertices: Any, instances: int = 1, *, stream: Stream | None = None
    ) -> Callable[..., None]:
        """A function that takes the stages' arguments, and draws into a framebuffer.

        `vertices` is their number, or an array of their indices: uint16, uint32 or int32.
        """
        if not isinstance(frame, Framebuffer):
            raise TypeError(f"a pipeline draws into a `graphics.Framebuffer`, not {frame!r}")
        if stream is not None:
            frame.device.check_own("stream", stream, Stream)
        if isinstance(vertices, list | tuple):
            raise TypeError("`vertices` is a number, or an array of indices, and not a sequence")
        if not isinstance(vertices, Array | np.ndarray):
            in_range("vertices", vertices, 0, MAX_COUNT)
        elif vertices.dtype.name not in _INDEX_TYPES:
            message = f"indices are {', '.join(_INDEX_TYPES)}, not {vertices.dtype.name}"
            raise TypeError(f"{message}: use `astype`")
        else:
            in_range("the number of indices", vertices.size, 0, MAX_COUNT)
        raster, copies = self._raster_for(frame), in_range("instances", instances, 0, MAX_COUNT)

        def run(*args: Any, **keywords: Any) -> None:
            with stream or nullcontext():
                self._draw(frame, raster, vertices, copies, self._parameters.bind(args, keywords))

        return run

    def _raster_for(self, frame: Framebuffer) -> Raster:
        """Return the rasterizer's state for a framebuffer. Integer colours are never blended."""
        blends = [self._blend if x.storage.texel.dtype == FLOAT32 else None for x in frame.colors]
        for texture, blend in zip(frame.colors, blends, strict=True):
            if blend or (self._blend and not any(blends)):
                texture.storage.require("blend")
        says = placement.driver_of(frame.device).context.adapter.says
        if len(set(blends)) > 1 and not says["independentBlend"]:
            raise DeviceError(f"{frame.device.description} blends all the colours or none")
        colors = tuple(zip((x.storage.image.format for x in frame.colors), blends, strict=True))
        return self._raster._replace(colors=colors, has_depth=frame.depth is not None)

    def _draw(
        self, frame: Framebuffer, raster: Raster, vertices: Any, copies: int, given: dict[str, Any]
    ) -> None:
        device, is_indexed = frame.device, isinstance(vertices, Array | np.ndarray)
        count, indices = vertices.size if is_indexed else int(vertices), None
        if not count or not copies:
            return
        call = Call(device, by_size((copies, count)), given)
        takes, previous = None, None
        for function, role in self._stages:
            own = {"takes": takes} if previous else {"is_indexed": is_indexed}
            takes, previous = call.add(function, previous, **role, **own), function
            if takes is None:
                help = "a geometry stage calls `graphics.emit`, and any other returns a struct"
                raise function.refuse(f"this {function.kind} stage gives nothing", help)
        colors = tuple(x.storage.texel for x in frame.colors)
        call.add(self._fragment, previous, takes=takes, flat=self._flat, colors=colors)
        for texture in filter(None, (*frame.colors, frame.depth)):
            if name := call.sampled.get(texture):
                raise LaunchError(
                    f"`{name}` is being drawn into, so the same draw cannot sample it"
                )
            call.writes.append(texture.storage.view)
        if is_indexed:
            array = placement.on_device("vertices", vertices, device)
            call.reads.append(array := array if array.layout.is_dense else array.copy())
            indices = Indices(array.address, array.dtype.itemsize)
        link = partial(Drawing, placement.driver_of(device).context, raster=raster)
        run = partial(
            Drawing.draw, target=frame.target, count=count, copies=copies, indices=indices
        )
        call.submit(self._linked, raster, link, run)

"""One draw or one launch of rays: its stages' code and arguments, and what it reads and writes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pumice.cache.layers import BoundedCache
from pumice.graphics import placement
from pumice.graphics.framebuffers import Framebuffer
from pumice.graphics.scenes import Scene, Shape
from pumice.graphics.stages import StageFunction
from pumice.graphics.textures import Sampler, Texture
from pumice.jit.arguments import spec_of
from pumice.jit.geometry import Geometry
from pumice.jit.states import map_parts
from pumice.language.dtypes import DType
from pumice.language.errors import DeviceError, LaunchError
from pumice.language.signature import Fixed, Parameter
from pumice.language.stages import TRACING, Binding, Kind, Stage
from pumice.runtime.device import Device
from pumice.runtime.drivers.vulkan import linking
from pumice.runtime.drivers.vulkan.linking import Descriptor, Part
from pumice.runtime.drivers.vulkan.recorder import ARGUMENT_ALIGNMENT, Recorder
from pumice.runtime.memory.resources import Lease, Resource
from pumice.runtime.views.view import View

MAX_BINDINGS = 16
"""Every Vulkan device lets a stage have so many textures."""
MAX_LINKED = 64
"""How many of the driver's linked pipelines one `Pipeline` or `RayPipeline` keeps."""

_FEATURES = {
    "Geometry": "geometryShader",
    "Tessellation": "tessellationShader",
    "GeometryPointSize": "shaderTessellationAndGeometryPointSize",
}
"""What a device needs for those of SPIR-V's capabilities that it may lack."""

Linker = Callable[[Sequence[Part], Sequence[int]], linking.Linked]


class Call:
    """Collects the stages of one draw or launch, and submits it to the device's current stream."""

    def __init__(self, device: Device, geometry: Geometry, given: dict[str, Any]) -> None:
        self.device, self._geometry, self._given = device, geometry, given
        self.reads: list[View] = []
        self.writes: list[View] = []
        self.scenes: list[Scene] = []
        self.sampled: dict[Texture, str] = {}
        self._parts: list[tuple[Kind, Lease[Resource], int]] = []
        self._sources: list[str] = []
        self._block = bytearray()
        self._bindings: dict[tuple[str, int], Binding] = {}
        self._descriptors: list[Descriptor] = []
        self._uploads: dict[int, View] = {}
        self._holds: list[object] = []
        device.faults.check()
        self._reports = device.faults.for_submission(device.timeline_for(None))

    @property
    def count(self) -> int:
        """The number of stages that have been added so far."""
        return len(self._parts)

    def add(
        self, function: StageFunction, previous: StageFunction | None, **role: Any
    ) -> DType | None:
        """Add a stage, whose `role` is fields of a `Stage`. Return the record that it outputs."""
        given = {name: self._given.get(name, x) for name, x in function.defaults.items()}
        bindings = tuple(filter(None, (self._bind(function.kind, *x) for x in given.items())))
        kernel = function.kernel(Stage(function.kind, bindings=bindings, **role), previous)
        parameters, device = kernel.definition.parameters, self.device
        values = [map_parts(self._to_device, x, given[x.name]) for x in parameters]
        specs = tuple(map(spec_of, parameters, values))
        specialization = kernel.specialization(device, self._geometry.form, specs)
        tree = specialization.tree
        values, originals = tree.flatten(values), tree.split([given[x.name] for x in parameters])
        variant, prepared = specialization.select(values, self._geometry, device)
        for number in variant.written:
            name = tree.leaves[number].label
            if isinstance(originals[number], np.ndarray):
                raise LaunchError(f"a stage writes to `{name}`, so it must be a `pm.Array`")
            if not values[number].layout.is_writable:
                raise LaunchError(f"`{name}` is a read-only array, and a stage writes to it")
        self.reads += (values[n] for n in variant.read)
        self.writes += (values[n] for n in variant.written)
        self._check_features(function.kind, variant.artifact.source)
        self._parts.append((function.kind, variant.module, len(self._block)))
        self._block += variant.arguments(prepared) + self._reports.words(variant.reporter)
        self._block += bytes(-len(self._block) % ARGUMENT_ALIGNMENT)
        return variant.plan.gives

    def _check_features(self, kind: Kind, source: str) -> None:
        says = placement.driver_of(self.device).context.adapter.says
        for capability, feature in _FEATURES.items():
            if not says[feature] and f"OpCapability {capability}\n" in source:
                name = self.device.description
                raise DeviceError(f"{name} lacks {feature}, which this {kind} stage needs")

    def _to_device(self, parameter: Parameter, value: Any) -> Any:
        if parameter.kind is Fixed:
            return value
        name = parameter.name
        if isinstance(value, Texture | Sampler | Scene):
            raise LaunchError(f"`{name}` cannot be in a state: give it a parameter of its own")
        if isinstance(value, np.ndarray):
            if id(value) not in self._uploads:
                self._uploads[id(value)] = placement.on_device(name, value, self.device)
            return self._uploads[id(value)]
        if isinstance(value, View):
            placement.check_device(name, value, self.device)
        return value

    def _bind(self, kind: Kind, name: str, value: Any) -> Binding | None:
        if isinstance(value, Shape):
            raise LaunchError(f"`{name}` is a bare shape: pass `graphics.Scene({name})`")
        if isinstance(value, Framebuffer):
            raise LaunchError(f"`{name}` is a framebuffer: pass its `.color` or its `.depth`")
        if not isinstance(value, Texture | Sampler | Scene):
            return None
        if isinstance(value, Scene) and kind not in TRACING:
            raise LaunchError(f"`{name}` is a scene, which only a `graphics.RayPipeline` can trace")
        if (key := (name, id(value))) not in self._bindings:
            placement.check_device(name, value, self.device)
            if (slot := len(self._descriptors)) == MAX_BINDINGS:
                raise LaunchError(f"a pipeline takes at most {MAX_BINDINGS} textures and scenes")
            if isinstance(value, Scene):
                self._bindings[key] = self._bind_scene(name, slot, value)
            else:
                self._bindings[key] = self._bind_texture(name, slot, value)
        return self._bindings[key]

    def _bind_scene(self, name: str, slot: int, scene: Scene) -> Binding:
        self._descriptors.append(Descriptor(linking.SCENE, scene.tree.structure.handle))
        self.scenes.append(scene)
        self._holds.append(scene)  # or its shapes' refits would pass it by
        scene.tree.catch_up()
        self.reads += (x.tree.view for x in (scene, *scene.shapes))
        return Binding(name, slot)

    def _bind_texture(self, name: str, slot: int, value: Texture | Sampler) -> Binding:
        if isinstance(value, Texture):
            texture, lease = value, value.storage.default_sampler
        else:
            texture, lease = value.texture, value.lease
        image, sampler = texture.storage.image, lease.held.handle
        self._descriptors.append(Descriptor(linking.TEXTURE, image.view, sampler.handle))
        self.sampled[texture] = name
        self.reads.append(texture.storage.view)
        self._holds.append(lease)
        return Binding(name, slot, texture.storage.texel, image.levels > 1)

    def submit(
        self,
        kept: BoundedCache,
        state: Hashable,
        link: Linker,
        run: Callable[[Any, Recorder], None],
    ) -> None:
        """Submit the call. Equal stages with an equal `state` share one linked pipeline."""
        device, types = self.device, tuple(x.type for x in self._descriptors)
        if (lease := kept.get(key := (*self._parts, types, state))) is None:
            parts = [Part(kind, module.held.handle, at) for kind, module, at in self._parts]
            lease = kept.keep(key, placement.shared(device, key, partial(link, parts, types)))
        linked, block, descriptors = lease.held.handle, bytes(self._block), self._descriptors
        prints = self._reports.prints

        def command(recorder: Recorder) -> None:
            if prints:  # so that lines come in the order of their launches
                recorder.barrier()
            linked.bind(recorder, block, descriptors)
            run(linked, recorder)
            recorder.start_if_idle()

        timeline, holds = device.timeline_for(None), (lease, *self._holds)
        device.faults.submit(timeline, command, self.reads, self.writes, self._reports, holds=holds)

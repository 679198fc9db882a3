"""One compiled form of a kernel on one device, and the Python that its plan becomes."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pumice.jit.variants.plan_code import LaunchSize, PlanCode
from pumice.jit.variants.script import compiled, listed
from pumice.language import dtypes
from pumice.language.errors import LaunchError
from pumice.language.python.lazy import cached_property
from pumice.language.signature import MAX_GRID, Dim3
from pumice.plan.arguments import ArgumentTree
from pumice.plan.artifact import Artifact, Slot
from pumice.plan.residency import check_blocks
from pumice.runtime.device import Device
from pumice.runtime.drivers.cuda import tensor_maps
from pumice.runtime.drivers.driver import REPORT_WORDS, Launch
from pumice.runtime.faults.reporters import Reporter
from pumice.runtime.memory.resources import Lease, Resource


class Prepared(NamedTuple):
    grid: Dim3
    arguments: bytes
    work: int | None
    """What `Plan.work` comes to."""


def check_shared_bytes(own_bytes: int, geometry: LaunchSize, device: Device) -> None:
    """Refuse a launch that needs too much. `own_bytes` is what the kernel's shared arrays take."""
    if own_bytes + geometry.shared_bytes > device.max_shared_bytes:
        raise LaunchError(
            f"`shared_bytes` is {geometry.shared_bytes} and the kernel's shared arrays take "
            f"{own_bytes}, but a block on {device} has {device.max_shared_bytes}"
        )


def _encoding(slot: Slot) -> tuple[str, Callable[[Any], int] | None]:
    """Return a slot's code for `struct`, and a function that gives its bits if `struct` cannot."""
    dtype = slot.dtype
    if dtype in (dtypes.BOOL, dtypes.FLOAT32, dtypes.FLOAT64):
        return dtype.char, None
    code = {1: "b", 2: "h", 4: "i", 8: "q"}[dtype.itemsize]
    if dtypes.is_float(dtype):
        return code, lambda x: int(np.asarray(dtypes.cast(x, dtype)).view(f"i{dtype.itemsize}"))
    if slot.formula.head == "scalar":  # it may be unsigned
        mask = (1 << 8 * dtype.itemsize) - 1
        return code.upper(), mask.__and__
    return "P" if dtype == dtypes.UINT64 else code, None  # which packs quicker than "Q"


class Variant:
    """A compiled kernel that is ready to launch. It knows arguments by their leaves' numbers."""

    def __init__(self, artifact: Artifact, tree: ArgumentTree, device: Device) -> None:
        self.artifact, self.tree, self.device = artifact, tree, device
        self.plan = plan = artifact.plan
        self.written = [n for name, n in tree.numbers.items() if name in plan.writes]
        self.read = [n for name, n in tree.numbers.items() if name in plan.reads]
        self.only_read = [n for n in self.read if n not in self.written]
        self.fast_launch_makers: dict[object, Callable[..., Any]] = {}
        """For each mixture of kinds of argument, the generated maker of fast launches."""

        encodings = [_encoding(slot) for slot in plan.slots]
        maps = f"{tensor_maps.BYTES}s" * len(plan.tensor_maps)
        self.layout = "@" + maps + "".join(code for code, _ in encodings)
        """The `struct` format of any tensor maps, and of the slots."""
        can_fault = plan.messages or device.driver.properties.stops_kernels
        self.reporter = Reporter(artifact) if can_fault else None
        self.whole_layout = self.layout + (REPORT_WORDS if self.reporter else "")
        self.words_offset = struct.calcsize(self.layout + ("0Q" if self.reporter else ""))
        self.encoders: list[Any] = [encode for _, encode in encodings]
        self.encoders += (tensor_maps.describer(device.driver, x) for x in plan.tensor_maps)
        self.code = PlanCode(plan, tree, self.encoders)
        self._prepare = self._generate_prepare()

    def _generate_prepare(self) -> Callable[..., Prepared | None]:
        code = self.code
        grid = listed(map(code.expression, self.plan.grid))
        is_fastest = " and ".join(code.is_fastest()) or "True"
        suits = " and ".join([*code.is_right(), f"(not best or {is_fastest})"])
        work = self.plan.work and code.expression(self.plan.work)
        text = (
            f"lambda geometry, best, {listed(code.variables)}: "
            f"Prepared(({grid}), pack({listed(code.packed())}), {work}) if {suits} else None"
        )
        scope = {
            "pack": struct.Struct(self.layout).pack,
            "encoders": self.encoders,
            "Prepared": Prepared,
        }
        return eval(compiled(text, "<plan>", "eval"), scope)

    def prepare(self, values: Sequence[Any], geometry: LaunchSize, best: bool) -> Prepared | None:
        """Return the grid and the packed arguments, given a view or a number for each leaf.

        Return `None` if this variant is not right for the launch or, with `best`, not the fastest.
        """
        return self._prepare(geometry, best, *values)

    def reporter_of(self, launch: Launch) -> Reporter | None:
        """Return `None` if a launch needs no fault record: it can neither fault nor be stopped."""
        is_needed = self.plan.messages or (self.reporter and not launch.is_small)
        return self.reporter if is_needed else None

    def check(self, prepared: Prepared, geometry: LaunchSize) -> None:
        plan, device = self.plan, self.device
        if any(count > limit for count, limit in zip(prepared.grid, MAX_GRID, strict=True)):
            asked = f"over {geometry.size}" if geometry.size else f"of {geometry.grid} blocks"
            raise LaunchError(
                f"a launch {asked} needs a grid past {MAX_GRID} on {device}, "
                f"where it becomes {tuple(prepared.grid)}"
            )
        check_shared_bytes(plan.shared_bytes, geometry, device)
        if (most := self.max_blocks(geometry)) is not None:
            check_blocks(geometry.grid or (), plan.block, most, device)

    def max_blocks(self, geometry: LaunchSize) -> int | None:
        """Return how many blocks fit on the device at once, if the kernel needs them all to."""
        if (plan := self.plan).max_blocks is None:
            return None
        needs = math.prod(plan.block), plan.pool_bytes + geometry.shared_bytes
        resident = self.device.driver.resident_blocks(self.module.held.handle, *needs)
        return plan.max_blocks if resident is None else min(plan.max_blocks, resident)

    @cached_property
    def module(self) -> Lease[Resource]:
        return self.device.load(self.artifact)

    def arguments(self, prepared: Prepared) -> bytes:
        """Return the packed arguments, padded for the words of `Reports.words` to follow."""
        return prepared.arguments.ljust(self.words_offset, b"\0")

    def ready(self, prepared: Prepared, geometry: LaunchSize) -> Launch:
        plan, pool_bytes = self.plan, self.plan.pool_bytes + geometry.shared_bytes
        arguments = prepared.arguments.ljust(struct.calcsize(self.whole_layout), b"\0")
        return self.device.driver.prepare(
            self.module.held.handle, prepared.grid, plan.block, pool_bytes, arguments, prepared.work
        )

"""One compiled form of a kernel on one device, and the Python that its plan becomes."""

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pumice.jit.geometry import Geometry
from pumice.language import dtypes
from pumice.language.errors import LaunchError
from pumice.language.python.lazy import cached_property
from pumice.language.signature import MAX_GRID, Dim3
from pumice.plan.artifact import Artifact, Slot
from pumice.plan.formulas import Formula
from pumice.runtime.device import Device
from pumice.runtime.drivers.cuda import tensor_maps
from pumice.runtime.drivers.driver import REPORT_WORDS, Launch
from pumice.runtime.faults.reporters import Reporter
from pumice.runtime.memory.resources import Lease, Resource

# How each leaf of a formula is read from an argument, or from the geometry `g`. Only numbers go
# into these, never a name or any other text.
VIEW_LEAVES = {
    "number": "{}",
    "scalar": "{}",
    "shape": "{}.layout.shape[{}]",
    "stride": "{}.layout.steps[{}]",
    "address": "{}.address",
    "span": "{}.layout.span",
    "apart": "({0}.high_address <= {1}.low_address or {1}.high_address <= {0}.low_address)",
    "size": "g.size[{}]",
    "grid": "g.grid[{}]",
    "shared_bytes": "g.shared_bytes",
}
HOST_LEAVES = VIEW_LEAVES | {
    "shape": "{}_layout.shape[{}]",
    "stride": "{}_layout.steps[{}]",
    "address": "{}_address",
    "span": "{}_layout.span",
    "apart": "({0}_address + {0}_layout.above <= {1}_address + {1}_layout.below "
    "or {1}_address + {1}_layout.above <= {0}_address + {0}_layout.below)",
}
"""The same, where each array's address and layout are variables of their own."""

Prepared = tuple[Dim3, bytes]

compiled = lru_cache(maxsize=1024)(compile)


def python_for(
    formula: Formula,
    names: Sequence[str],
    argument: str = "a[{}]",
    leaves: dict[str, str] = VIEW_LEAVES,
) -> str:
    def spell(part: Formula) -> str:
        return leaves[part.head].format(
            *(argument.format(names.index(x)) if isinstance(x, str) else x for x in part.args)
        )

    return f"({formula.render(spell)})"


def meets(
    condition: Formula, names: Sequence[str], values: Sequence[Any], geometry: Geometry | None
) -> bool:
    code = compiled(python_for(condition, names), "<plan>", "eval")
    return eval(code, {"a": values, "g": geometry})


def check_shared_bytes(own_bytes: int, geometry: Geometry, device: Device) -> None:
    """`own_bytes` is what the kernel's shared arrays take."""
    if own_bytes + geometry.shared_bytes > device.max_shared_bytes:
        raise LaunchError(
            f"`shared_bytes` is {geometry.shared_bytes} and the kernel's shared arrays take "
            f"{own_bytes}, but a block on {device} has {device.max_shared_bytes}"
        )


def _encoding(slot: Slot) -> tuple[str, Callable[[Any], int] | None]:
    """The slot's code for `struct`, and what turns a value into its bits if `struct` cannot."""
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
    def __init__(self, artifact: Artifact, names: Sequence[str], device: Device) -> None:
        self.artifact, self.names, self.device = artifact, names, device
        self.plan = plan = artifact.plan
        self.written = [n for n, name in enumerate(names) if name in plan.writes]
        self.read = [n for n, name in enumerate(names) if name in plan.reads]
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
        values = [*self.tensor_maps(), *map(self.slot, range(len(plan.slots)))]
        required = " and ".join(python_for(x, names) for x in plan.requires) or "True"
        better = " or ".join(python_for(x, names) for x in plan.lacks) or "False"
        grid = ", ".join(python_for(x, names) for x in plan.grid)
        text = (
            f"lambda a, g, best: (({grid}), pack({', '.join(values)})) "
            f"if {required} and not (best and ({better})) else None"
        )
        self.prepare: Callable[[Sequence[Any], Geometry, bool], Prepared | None] = eval(
            compiled(text, "<plan>", "eval"),
            {"pack": struct.Struct(self.layout).pack, "encoders": self.encoders},
        )
        """The grid and the packed slots, or `None` if this variant is not right for a launch or,
        when `best` is asked for, not the fastest."""

    def reporter_of(self, launch: Launch) -> Reporter | None:
        """`None` if the launch needs no fault record: it has no messages, and cannot be stopped."""
        is_needed = self.plan.messages or (self.reporter and not launch.is_small)
        return self.reporter if is_needed else None

    def tensor_maps(self, argument: str = "a[{}]") -> list[str]:
        arrays = (argument.format(self.names.index(x.array)) for x in self.plan.tensor_maps)
        numbered = enumerate(arrays, len(self.plan.slots))
        return [f"encoders[{number}]({x}.address, {x}.layout)" for number, x in numbered]

    def slot(
        self, number: int, argument: str = "a[{}]", leaves: dict[str, str] = VIEW_LEAVES
    ) -> str:
        text = python_for(self.plan.slots[number].formula, self.names, argument, leaves)
        return f"encoders[{number}]{text}" if self.encoders[number] else text

    def check(self, prepared: Prepared, geometry: Geometry) -> None:
        plan, device = self.plan, self.device
        if any(count > limit for count, limit in zip(prepared[0], MAX_GRID, strict=True)):
            asked = f"over {geometry.size}" if geometry.size else f"of {geometry.grid} blocks"
            raise LaunchError(
                f"a launch {asked} needs a grid past {MAX_GRID} on {device}, "
                f"where it becomes {tuple(prepared[0])}"
            )
        check_shared_bytes(plan.shared_bytes, geometry, device)

    @cached_property
    def module(self) -> Lease[Resource]:
        return self.device.load(self.artifact)

    def arguments(self, prepared: Prepared) -> bytes:
        """All but the words that end them if the kernel has messages: see `Reports.words`."""
        return prepared[1].ljust(self.words_offset, b"\0")

    def ready(self, prepared: Prepared, geometry: Geometry) -> Launch:
        plan, pool_bytes = self.plan, self.plan.pool_bytes + geometry.shared_bytes
        arguments = prepared[1].ljust(struct.calcsize(self.whole_layout), b"\0")
        return self.device.driver.prepare(
            self.module.held.handle, prepared[0], plan.block, pool_bytes, arguments
        )

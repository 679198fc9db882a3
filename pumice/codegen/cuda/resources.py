"""Reads a kernel's registers, spills and occupancy from the report of `ptxas -v`, with no GPU."""

import math
import re
from dataclasses import dataclass, replace

from pumice.plan.artifact import Artifact

_WARP = 32
# A multiprocessor has four register files, and each warp lives in one of them.
_REGISTER_FILES, _REGISTERS_IN_FILE, _REGISTER_UNIT = 4, 16384, 256
_REPORT = re.compile(r"^(ptxas +(info +:|\.) | +\d+ bytes stack frame).*\n?", re.M)


@dataclass(frozen=True)
class Multiprocessor:
    warps: int
    blocks: int
    shared_kib: int
    reserved_bytes: int = 1024
    """The shared memory that the driver adds to each block's."""
    shared_unit: int = 128

    def occupancy(self, threads: int, registers: int, shared_bytes: int) -> float:
        warps = -(-threads // _WARP)
        of_warp = _round_up(max(registers, 1) * _WARP, _REGISTER_UNIT)
        of_block = _round_up(shared_bytes + self.reserved_bytes, self.shared_unit)
        blocks = min(
            self.blocks,
            self.warps // warps,
            _REGISTERS_IN_FILE // of_warp * _REGISTER_FILES // warps,
            self.shared_kib * 1024 // max(of_block, 1),
        )
        return blocks * warps / self.warps


# By compute capability, as in NVIDIA's `cuda::arch_traits` and `cuda_occupancy.h`.
MULTIPROCESSORS = {
    75: Multiprocessor(32, 16, 64, reserved_bytes=0, shared_unit=256),
    80: Multiprocessor(64, 32, 164),
    86: Multiprocessor(48, 16, 100),
    87: Multiprocessor(48, 16, 164),
    88: Multiprocessor(48, 16, 100),
    89: Multiprocessor(48, 24, 100),
    90: Multiprocessor(64, 32, 228),
    100: Multiprocessor(64, 32, 228),
    103: Multiprocessor(64, 32, 228),
    110: Multiprocessor(48, 24, 228),
    120: Multiprocessor(48, 24, 100),
    121: Multiprocessor(48, 24, 100),
}


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def measure(capability: int, artifact: Artifact) -> Artifact:
    """Parse the `ptxas` report into an artifact's fields.

    The report is removed from the log, where it would bury the warnings.
    """
    log, plan = artifact.log, artifact.plan

    def total(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, log)))

    if not (registers := total(r"Used (\d+) registers")):
        return artifact
    shared_bytes = total(r"(\d+) bytes smem") + plan.pool_bytes
    unit = MULTIPROCESSORS.get(capability)
    return replace(
        artifact,
        log=_REPORT.sub("", log),
        registers=registers,
        spill_bytes=total(r"(\d+) bytes spill stores"),
        shared_bytes=shared_bytes,
        occupancy=unit.occupancy(math.prod(plan.block), registers, shared_bytes) if unit else None,
    )

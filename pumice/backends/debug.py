"""The debug device: it compiles nothing, and runs a kernel's own function in Python."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pumice.plan.backends import Backend

if TYPE_CHECKING:
    from pumice.runtime.drivers.driver import Driver


class Debug(Backend):
    name = "debug"
    is_numbered = False

    def open(self, index: int) -> Driver:
        from pumice.runtime.drivers.cpu.driver import CpuDriver

        return CpuDriver(interprets=True)


BACKEND = Debug()

"""Runs a case in several ways, and says whether they agree."""

import re
import traceback
import warnings
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache

import numpy as np
from cases import BrokenSource, Case, numbers_in

import pumice as pm
from pumice.passes.calls.inline_calls import InlineCalls
from pumice.passes.pipeline import backend_passes
from pumice.runtime.drivers.cpu.driver import CpuDriver
from tests.denormals import may_be_flushed

OPTIMISING_PASSES = (
    "assume-bounds",
    "unroll",
    "fold",
    "share-expressions",
    "remove-dead-code",
    "narrow-conversions",
    "remove-checks",
    "hoist-invariants",
    "defer-checks",
    "count-loops",
    "weigh-launch",
    "join-runs",
    "cap-registers",
    "flatten-launch",
    "compact-hits",
    "widen",
    "merge-accesses",
    "narrow-indices",
    "aggregate-atomics",
    "interchange-loops",
    "privatize-atomics",
)

MAX_REFUSED = 0.03
"""The share of generated kernels that may fail to compile. Those prove nothing."""

NOT_PYTHONS = "plain Python gives another answer"
"""The message of a fault that is wrong, even if all the devices agree on it."""


class Kind(Enum):
    AGREED = auto()
    FAULTED = auto()
    """All the ways agree that the kernel faults."""
    REFUSED = auto()
    DIFFERED = auto()


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    detail: str = ""


def unoptimised(pipeline):
    """A pass may belong to one target only, but a name that none has is a mistake."""
    if unknown := [name for name in OPTIMISING_PASSES if name not in backend_passes()]:
        raise ValueError(f"no pipeline has the passes {unknown}")
    return pipeline.without(*(name for name in OPTIMISING_PASSES if name in pipeline.names))


def keeping_functions(pipeline):
    """Generated functions are too short, and too seldom called, to stay out of line unaided."""
    return pipeline.replace("inline-calls", InlineCalls(0, -1, weighs_losses=False))


def compare(case: Case, device, pipeline=None, is_quick=False) -> Verdict:
    """Hold a device, with `pipeline` and with no optimisation, to the debug device.

    A quick comparison, which takes half the time, tries only `pipeline`.
    """
    outcomes = {"optimised": _outcome(case, device, pipeline)}
    if not is_quick:
        outcomes["unoptimised"] = _outcome(case, device, unoptimised)
    if all(map(_is_refusal, outcomes.values())):
        return Verdict(Kind.REFUSED, _describe(outcomes["optimised"]))
    expected = _outcome(case, _reference(pm.device(device).warp_size))
    if not is_quick and pipeline is None and re.search(r"def (?!kernel)", case.source):
        outcomes["with functions kept"] = _outcome(case, device, keeping_functions)
    details = [
        f"{name}: {difference}"
        for name, outcome in outcomes.items()
        if (difference := _difference(outcome, expected))
    ]
    if details:
        return Verdict(Kind.DIFFERED, "\n".join(details))
    return Verdict(Kind.FAULTED if isinstance(expected, pm.KernelError) else Kind.AGREED)


@cache
def _reference(warp_size):
    """The debug device, with warps as large as those of the device that is held to it."""
    driver = CpuDriver(interprets=True)
    driver.properties = replace(driver.properties, warp_size=warp_size)
    return pm.Device("debug", driver)


def _outcome(case, device, pipeline=None):
    """The memory after the launch, or the exception."""
    try:
        with warnings.catch_warnings(), np.errstate(over="ignore"):
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", pm.PerformanceWarning)
            return case.run(device, pipeline)
    except pm.DeviceError:
        raise  # what this process ran next could not be trusted
    except Exception as error:
        return error


def _is_refusal(outcome):
    """A pass that crashes, or output that a toolchain rejects, is our fault, not the kernel's."""
    if isinstance(outcome, pm.CompileError):
        return all(x.code not in ("toolchain", "internal-error") for x in outcome.diagnostics)
    return isinstance(outcome, BrokenSource)


def _difference(actual, expected):
    # Which of several faults is reported, and what memory holds after one, are unspecified.
    if isinstance(actual, pm.KernelError) and isinstance(expected, pm.KernelError):
        return _describe(expected) if NOT_PYTHONS in str(expected).partition("\n")[0] else None
    if isinstance(actual, Exception) or isinstance(expected, Exception):
        return f"{_describe(actual)}\n  but on the debug device: {_describe(expected)}"
    for name in actual:
        for found, wanted in zip(numbers_in(actual[name]), numbers_in(expected[name]), strict=True):
            bits = f"u{found.itemsize}"
            with np.errstate(invalid="ignore"):
                wrong = found.view(bits) != wanted.view(bits)
                wrong &= ~(np.isnan(found) & np.isnan(wanted))
                wrong &= ~((found == 0) & may_be_flushed(wanted))
            if wrong.any():
                at = tuple(np.argwhere(wrong)[0].tolist())
                return f"the memory of `{name}` holds {found[at]} at {at}, not {wanted[at]}"
    return None


def _describe(outcome):
    if isinstance(outcome, pm.PumiceError | BrokenSource):
        return f"{type(outcome).__name__}: {outcome}"
    if isinstance(outcome, Exception):
        return "".join(traceback.format_exception(outcome, limit=-4))
    return "no fault"

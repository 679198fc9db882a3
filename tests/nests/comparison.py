"""Runs a nest scheduled, unscheduled and on the debug device, and says whether they agree."""

import math
import re
import traceback
import warnings
from dataclasses import dataclass
from enum import Enum

import numpy as np

import pumice as pm
from tests.differential.cases import numbers_in

MAX_DEBUG_TRIPS = 20_000
MAX_REFUSED = 0.02
"""The share of generated kernels that may fail to compile. Those prove nothing."""


class Kind(Enum):
    AGREED = "agreed"
    FAULTED = "faulted alike"
    REFUSED = "refused"
    DIFFERED = "differed"


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    detail: str = ""


def unscheduled(pipeline):
    return pipeline.without("weigh-launch")


def compare(case, device, pipeline=None, debug=True):
    """Hold a nest under `pipeline` to the same nest unscheduled, and that to the debug device."""
    scheduled, plain = _outcome(case, device, pipeline), _outcome(case, device, unscheduled)
    if _is_refusal(scheduled) and _is_refusal(plain):
        return Verdict(Kind.REFUSED, str(plain))
    differences = {"scheduled against unscheduled": _difference(case, scheduled, plain)}
    if debug and case.trips <= MAX_DEBUG_TRIPS:
        difference = _difference(case, plain, _outcome(case, "debug"), against_debug=True)
        differences["unscheduled against the debug device"] = difference
    if details := [f"{pair}: {text}" for pair, text in differences.items() if text]:
        return Verdict(Kind.DIFFERED, "\n".join(details))
    if not isinstance(plain, pm.KernelError):
        return Verdict(Kind.AGREED)
    if not case.bad_index:
        return Verdict(Kind.DIFFERED, f"no bad index was planted, but: {plain}")
    return Verdict(Kind.FAULTED)


def _outcome(case, device, pipeline=None):
    """Return the memory after the launch, or the exception."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", pm.PerformanceWarning)
            return case.run(device, pipeline)
    except pm.DeviceError:
        raise  # what this process ran next could not be trusted
    except Exception as error:
        return error


def _is_refusal(outcome):
    """A crashed pass, bad IR or a toolchain's complaint is a bug of ours, not of the kernel's."""
    ours = {"toolchain", "internal-error", "dominance", "ill-typed", "illegal-op", "malformed-ir"}
    return isinstance(outcome, pm.CompileError) and not ours & {x.code for x in outcome.diagnostics}


def _difference(case, actual, expected, against_debug=False):
    if isinstance(actual, Exception) or isinstance(expected, Exception):
        if _is_same_fault(case, actual, expected, against_debug):
            return None  # What memory holds after a fault is unspecified.
        return f"{_describe(actual)}\n  against: {_describe(expected)}"
    for name in actual:
        tolerance = case.tolerances.get(name, 0) if against_debug else 0
        for found, wanted in zip(numbers_in(actual[name]), numbers_in(expected[name]), strict=True):
            if (wrong := np.flatnonzero(_mismatches(found, wanted, tolerance))).size:
                at = wrong[0]
                return (
                    f"{_place(case, name, at)} is {found[at]}, not {wanted[at]} "
                    f"({wrong.size} differ, with a tolerance of {tolerance})"
                )
    return None


def _mismatches(found, wanted, tolerance):
    if tolerance == math.inf:
        return np.zeros(found.shape, bool)
    bits = f"u{found.itemsize}"
    with np.errstate(all="ignore"):
        wrong = (found.view(bits) != wanted.view(bits)) & ~(np.isnan(found) & np.isnan(wanted))
        if tolerance and found.dtype.kind not in "biu":
            found, wanted = found.astype(np.float64), wanted.astype(np.float64)
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            wrong &= ~(np.abs(found - wanted) <= tolerance * scale)
            # An infinity times a rounding error is NaN or not, as the error is 0 or not.
            wrong &= np.isfinite(found) | np.isfinite(wanted)
    return wrong


def _place(case, name, at):
    """Name the element of an argument that lies at a position in its memory."""
    view = case.views[name]
    axes = zip(np.indices(view.shape, sparse=True), view.steps, strict=True)
    indices = np.argwhere(view.offset + sum(index * step for index, step in axes) == at)
    return f"{name}{indices[0].tolist()}" if len(indices) else f"the gap at {at} in {name}'s memory"


def _is_same_fault(case, actual, expected, against_debug):
    if not (isinstance(actual, pm.KernelError) and isinstance(expected, pm.KernelError)):
        return False
    if actual.line != expected.line:
        return False
    return against_debug or _fault_text(case, actual) == _fault_text(case, expected)


def _fault_text(case, error):
    """Return a fault's message, less the parts of its index that were not planted.

    If `a` lacks its last column, then `a[0, n]` and `a[1, n]` both fault, and either may be first.
    """
    found = re.fullmatch(r"index \((.*?)\)( is out of range .*)", error.message)
    if not found or not case.bad_index or f"`{case.bad_index.array}`" not in found[2]:
        return error.message
    return found[1].split(", ")[case.bad_index.axis] + found[2]


def _describe(outcome):
    if isinstance(outcome, pm.PumiceError):
        return f"{type(outcome).__name__}: {outcome}"
    if isinstance(outcome, Exception):
        return "".join(traceback.format_exception(outcome, limit=-4))
    return "no fault"

"""Compare a device with the debug device on many generated kernels.

python tests/differential/run.py --device cuda --count 2000 --processes 16
python tests/differential/run.py --first 1234 --count 1 --shrink
python tests/differential/run.py --topics lists generators --quick
"""

import argparse
import math
import os
import re
import sys
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import takewhile

from comparison import MAX_REFUSED, Kind, Verdict, compare
from forms import TOPICS
from programs import generate
from shrinking import shrink
from workers import verdicts

import pumice as pm
from pumice.language.signature import LANES

SYMPTOMS = re.compile(r"\b[A-Z]\w+Error\b|BrokenSource|data race|error: [a-z ]*")
"""Finds the classes of exceptions, and the first words of diagnostics."""


def symptom(verdict):
    """What a smaller kernel must keep, since it easily gains a data race or another error."""
    names = re.findall(SYMPTOMS, verdict.detail)
    return verdict.kind, set(names)


def case_for(seed, options):
    return replace(generate(seed, options.topics), lanes=options.lanes[seed % len(options.lanes)])


def is_reported(verdict, options):
    return verdict.kind is Kind.DIFFERED or (verdict.kind is Kind.REFUSED and options.refusals)


def judge(seed, options):
    case = case_for(seed, options)
    run = partial(compare, device=options.device, is_quick=options.quick)
    if not is_reported(verdict := run(case), options):
        return verdict
    if options.shrink:
        case = shrink(case, lambda smaller: symptom(run(smaller)) == symptom(verdict))
        verdict = run(case)
    return Verdict(verdict.kind, f"{case}{verdict.detail}")


def failure(seed, problem, options):
    return Verdict(Kind.DIFFERED, f"{case_for(seed, options)}{problem}")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--lanes", type=int, nargs="+", default=LANES, help="taken in turn")
    parser.add_argument("--topics", nargs="*", choices=TOPICS, default=list(TOPICS))
    parser.add_argument("--quick", action="store_true", help="try only the optimised code")
    parser.add_argument("--count", type=int, default=1000, help="the number of kernels")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=math.inf, help="start none after this")
    parser.add_argument("--shrink", action="store_true", help="cut down each kernel that is shown")
    parser.add_argument("--refusals", action="store_true", help="say why each one was refused")
    options = parser.parse_args(arguments)
    try:
        pm.device(options.device)
    except pm.DeviceError as error:
        parser.error(str(error))

    counts, start = Counter(), time.monotonic()
    seeds = range(options.first, options.first + options.count)
    in_time = takewhile(lambda _: time.monotonic() < start + options.seconds, seeds)
    work = partial(judge, options=options), partial(failure, options=options)
    for seed, verdict in verdicts(*work, in_time, options.device, options.processes):
        counts[verdict.kind] += 1
        if is_reported(verdict, options):
            print(f"# seed {seed}\n{verdict.detail}\n", flush=True)
    total, faulted = counts.total(), counts[Kind.FAULTED]
    print(
        f"{total} kernels on {options.device} in {time.monotonic() - start:.0f} s: "
        f"{counts[Kind.AGREED] + faulted} agreed ({faulted} on a fault), "
        f"{counts[Kind.REFUSED]} were refused, {counts[Kind.DIFFERED]} differed"
    )
    return int(not total or counts[Kind.DIFFERED] > 0 or counts[Kind.REFUSED] > MAX_REFUSED * total)


if __name__ == "__main__":
    os.environ["PUMICE_CACHE_MB"] = "0"  # No one will launch these kernels again.
    sys.exit(main())

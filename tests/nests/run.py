"""Compare scheduled loop nests with unscheduled ones, and with the debug device.

python tests/nests/run.py --device cuda --seeds 0:1000 --jobs 16
python tests/nests/run.py --show 123
"""

import argparse
import os
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from tests import lavapipe  # noqa: F401  It must come before NumPy.

# isort: split
import pumice as pm
from tests.differential.workers import verdicts
from tests.nests.comparison import MAX_REFUSED, Kind, Verdict, compare
from tests.nests.generator import generate
from tests.nests.schedules import schedules


def judge(seed, options):
    return compare(generate(seed), options.device, schedules(seed), options.debug)


def failure(seed, problem):
    return Verdict(Kind.DIFFERED, problem)


def seed_range(text):
    first, end = text.split(":")
    return range(int(first), int(end))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=seed_range, default=range(100), metavar="FIRST:END")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="the number of workers")
    parser.add_argument("--no-debug", dest="debug", action="store_false", help="skip that device")
    parser.add_argument("--show", type=int, metavar="SEED", help="print a nest, and run nothing")
    options = parser.parse_args(arguments)
    if options.show is not None:
        print(generate(options.show), end="")
        return 0
    try:
        pm.device(options.device)
    except pm.DeviceError as error:
        parser.error(str(error))

    counts, start = Counter(), time.monotonic()
    work = partial(judge, options=options), failure, options.seeds, options.device, options.jobs
    for seed, verdict in verdicts(*work):
        counts[verdict.kind] += 1
        if verdict.kind in (Kind.DIFFERED, Kind.REFUSED):
            print(f"# seed {seed} {verdict.kind.value}")
            print(f"{generate(seed)}{verdict.detail}\n", flush=True)
    total, summary = counts.total(), ", ".join(f"{counts[kind]} {kind.value}" for kind in Kind)
    print(f"{total} nests on {options.device} in {time.monotonic() - start:.0f} s: {summary}")
    return int(not total or counts[Kind.DIFFERED] > 0 or counts[Kind.REFUSED] > MAX_REFUSED * total)


if __name__ == "__main__":
    os.environ["PUMICE_CACHE_MB"] = "0"  # No one will launch these kernels again.
    sys.exit(main())

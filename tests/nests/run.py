"""Compare scheduled loop nests with unscheduled ones, and with the debug device.

python tests/nests/run.py --device cuda --seeds 0:1000 --jobs 16
python tests/nests/run.py --show 123
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections import Counter
from multiprocessing.connection import wait
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from tests import lavapipe  # noqa: F401  It must come before NumPy.

# isort: split
import pumice as pm
from tests.nests.comparison import MAX_REFUSED, Kind, Verdict, compare
from tests.nests.generator import generate
from tests.nests.schedules import schedules

PATIENCE = 180
"""The seconds after which a kernel is taken to hang."""


def serve(connection, options):
    with pm.device(options.device):
        while True:
            seed = connection.recv()
            connection.send(compare(generate(seed), options.device, schedules(seed), options.debug))


class Worker:
    """A process that takes one seed at a time, so that a crash or a hang can be put down to one."""

    def __init__(self, options):
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, options), daemon=True)
        self.process.start()
        theirs.close()

    def begin(self, seed):
        self.seed, self.deadline = seed, time.monotonic() + PATIENCE
        self.connection.send(seed)

    def verdict(self):
        """Return the verdict on its seed, or None so far."""
        if self.connection.poll():
            try:
                return self.connection.recv()
            except (EOFError, ConnectionError):
                self.process.join(5)
                problem = f"the worker died, with the exit code {self.process.exitcode}"
        elif time.monotonic() > self.deadline:
            problem = f"the worker gave no answer in {PATIENCE} seconds"
        else:
            return None
        self.stop()
        return Verdict(Kind.DIFFERED, problem)

    def stop(self):
        self.process.kill()
        self.process.join()


def verdicts(options):
    """Yield each seed and its verdict, as they come in."""
    seeds, busy = iter(options.seeds), []

    def employ(worker=None):
        if (seed := next(seeds, None)) is not None:
            busy.append(worker if worker and worker.process.is_alive() else Worker(options))
            busy[-1].begin(seed)
        elif worker:
            worker.stop()

    for _ in range(options.jobs):
        employ()
    while busy:
        wait([worker.connection for worker in busy], timeout=1)
        for worker in busy.copy():
            if verdict := worker.verdict():
                yield worker.seed, verdict
                busy.remove(worker)
                employ(worker)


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
    for seed, verdict in verdicts(options):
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

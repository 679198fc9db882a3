"""Time the first launch of each plain kernel at its large size, with a schedule and without.

Every cache is empty. Each is timed in a new process, which must import the compiler, and again
in a process that has compiled another kernel already.
"""

import argparse
import math
import multiprocessing
import os
import tempfile
import time
from statistics import geometric_mean

import pumice as pm
from benchmarks.plain import CASES, GROUPS
from benchmarks.plain.data import Data


@pm.kernel
def warm_up(x):
    x[0] = math.exp(x[0])


def first_launch(name, device, is_scheduled):
    case = CASES[name]
    problem = case.problem(*(case.cpu if device == "cpu" else case.gpu)["large"])
    arguments = [
        pm.zeros(x.shape, x.dtype, device=device) if isinstance(x, Data) else x
        for x in problem.arguments
    ]
    definition, removed = case.kernel.definition, () if is_scheduled else ("weigh-launch",)
    options = {"float": definition.options.float, "pipeline": lambda p: p.without(*removed)}
    launch = pm.kernel(definition.function, **options).over(*problem.over)
    pm.device(device).synchronize()
    start = time.perf_counter()
    launch(*arguments)
    seconds = time.perf_counter() - start
    pm.device(device).synchronize()
    return seconds


def in_new_process(name, device, is_scheduled, is_warm):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PUMICE_CACHE_DIR"] = folder
        if is_warm:
            warm_up.over(1)(pm.zeros(1, pm.float32, device=device))
        return first_launch(name, device, is_scheduled)


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.plain.compiles", description=__doc__
    )
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    names = [case.name for case in (*GROUPS["basic"], *GROUPS["wide"])]
    with multiprocessing.get_context("spawn").Pool(options.jobs, maxtasksperchild=1) as pool:
        for title, is_warm in ("a new process", False), ("a second kernel", True):
            jobs = [(x, options.device, y, is_warm) for x in names for y in (True, False)]
            seconds = pool.starmap(in_new_process, jobs, 1)
            scheduled, plain = seconds[::2], seconds[1::2]
            ratio, name = max((a / b, x) for a, b, x in zip(scheduled, plain, names, strict=True))
            ours, theirs = geometric_mean(scheduled), geometric_mean(plain)
            print(
                f"{title:15} {ours * 1e3:4.0f} ms scheduled, "
                f"{theirs * 1e3:4.0f} ms not: {ours / theirs:.2f}x; worst {ratio:.2f}x, {name}"
            )


if __name__ == "__main__":
    main()

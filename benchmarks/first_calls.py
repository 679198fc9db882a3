"""How long first calls take with empty caches: the examples, and twenty array operations.

Run `python -m benchmarks.first_calls --device cpu`. With `--beside FOLDER`, the `pumice` package in
that folder is timed too, such as one that `git archive` has taken from an earlier commit.

A case runs twice, and its figure is the first time less the second. In the column "alone" each case
has a new process, so it pays for importing the compiler. In "in turn" they all share one process.
"""

import argparse
import contextlib
import io
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

ROOT = Path(__file__).parents[1]
EXAMPLES = """add attention fused histogram mandelbrot matmul monte_carlo nbody pipeline reduction
    softmax stencil tile_matmul transpose""".split()  # noqa: SIM905
OPERATIONS = [
    "x + y",
    "x * 2.5",
    "xp.exp(x)",
    "xp.sin(x)",
    "xp.tanh(x)",
    "x**y",
    "x < y",
    "xp.where(mask, x, y)",
    "xp.astype(x, xp.float64)",
    "xp.sum(x)",
    "xp.sum(x, axis=0)",
    "xp.max(x, axis=1)",
    "xp.argmax(x)",
    "xp.std(x)",
    "xp.cumulative_sum(x, axis=1)",
    "xp.sort(x, axis=1)",
    "x @ y",
    "x.T.copy()",
    "xp.clip(x, 0.25, 0.75)",
    "x[mask]",
]
CASES = [*EXAMPLES, *OPERATIONS]


def _time_here(cases):
    import numpy as np

    import pumice as pm

    rng = np.random.default_rng(0)
    x, y = (pm.asarray(rng.random((512, 512), np.float32)) for _ in range(2))
    scope = {"xp": pm.array, "x": x, "y": y, "mask": pm.asarray(rng.random((512, 512)) < 0.5)}

    def seconds(call):
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            call()
        pm.device().synchronize()
        return time.perf_counter() - start

    for case in cases:
        if case in EXAMPLES:
            call = runpy.run_path(str(ROOT / "examples" / f"{case}.py"))["main"]
        else:
            call = eval(f"lambda: {case}", scope)
        yield seconds(call) - seconds(call)


def _time_in_new_process(package, device, cases):
    with tempfile.TemporaryDirectory() as caches:
        variables = os.environ | dict.fromkeys(("PUMICE_CACHE_DIR", "CUDA_CACHE_PATH"), caches)
        path = os.pathsep.join(filter(None, [str(package), os.environ.get("PYTHONPATH")]))
        variables |= {"PYTHONPATH": path, "PUMICE_DEVICE": device}
        command = [sys.executable, "-P", __file__, "--here", *cases]
        return json.loads(subprocess.check_output(command, env=variables))


def _round(package, given):
    """Return each case's two figures."""
    run = partial(_time_in_new_process, package, given.device)
    with ThreadPoolExecutor(given.jobs) as pool:
        in_turn, *alone = pool.map(run, [given.cases, *([case] for case in given.cases)])
    return [(x, y) for (x,), y in zip(alone, in_turn, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="how many processes run at once")
    parser.add_argument("--here", action="store_true", help="time in this process, and print JSON")
    given = parser.parse_args()
    if given.here:
        return print(json.dumps(list(_time_here(given.cases))))

    packages = [ROOT, *filter(None, [given.beside])]
    for package in packages:  # An installed package has its bytecode.
        subprocess.run([sys.executable, "-m", "compileall", "-q", package / "pumice"], check=True)
    rounds = [[_round(x, given) for x in packages] for _ in range(given.rounds)]
    table = {
        case: [median(x[p][c][way] for x in rounds) for way in (0, 1) for p in range(len(packages))]
        for c, case in enumerate(given.cases)
    }
    table["geometric mean"] = [*map(geometric_mean, zip(*table.values(), strict=True))]
    print(
        f"{'ms':30}" + "".join(f"{x:>{8 + 16 * bool(given.beside)}}" for x in ("alone", "in turn"))
    )
    for case, row in table.items():
        if given.beside:
            cells = (f"{1e3 * a:8.0f}{1e3 * b:8.0f}{b / a:7.2f}x" for a, b in (row[:2], row[2:]))
        else:
            cells = (f"{1e3 * a:8.0f}" for a in row)
        print(f"{case:30}{''.join(cells)}")


if __name__ == "__main__":
    main()

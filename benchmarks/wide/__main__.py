"""Time array operations beside torch and CuPy, or NumPy on the CPU. Over 1x is faster.

On Vulkan, the peer is Pumice on CUDA, and products run only if they are asked for.
"""

import argparse
import json
import sys
import time
from dataclasses import asdict

import pumice as pm
from benchmarks.options import parse_with_sizes
from benchmarks.wide import FAMILIES, libraries, measuring, report
from benchmarks.wide.case import SIZE_CLASSES


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"parts of cases' names, or families: {', '.join(FAMILIES)}"
    )
    parser.add_argument("--device", choices=("cuda", "vulkan", "cpu"), default="cuda")
    return parse_with_sizes(parser, SIZE_CLASSES)


def choose(options):
    """Each case that is asked for, after its family."""

    def is_asked_for(family, case):
        if not options.names:
            return (options.device, family) != ("vulkan", "products")
        return any(x == family if x in FAMILIES else x in case.name for x in options.names)

    return [
        (family, case)
        for family in FAMILIES
        for case in measuring.cases_of(family, options.device)
        if case.size in options.sizes and is_asked_for(family, case)
    ]


def main():
    options, start = parse(), time.perf_counter()
    if not (chosen := choose(options)):
        sys.exit(f"no case matches; the families are {', '.join(FAMILIES)}")
    try:
        device = pm.device(options.device)
    except pm.DeviceError as error:
        sys.exit(str(error))
    with measuring.compiling(chosen, options.device):
        contenders = libraries.contenders(options.device)
    peers = " and ".join(list(contenders)[1:])
    print(f"{device.description}, beside {peers}; ready after {time.perf_counter() - start:.0f} s")

    rows, failed = [], []
    try:
        for family, case in chosen:
            try:
                seconds = measuring.measure(family, case, contenders, options.device)
            except Exception as error:
                failed.append(f"{case.size} {case.name}")
                print(f"{failed[-1]} FAILED: {type(error).__name__}: {error}"[:300], flush=True)
                continue
            microseconds = {name: x * 1e6 for name, x in seconds.items()}
            rows.append(report.Row(family, case.name, case.size, case.waits, microseconds))
    finally:  # An interrupted run still shows what it has measured.
        print(*report.lines(rows, options.device), sep="\n")
        print(f"{len(rows)} of {len(chosen)} cases in {time.perf_counter() - start:.0f} s")
        if options.json:
            figures = [asdict(x) | {"ratio": x.ratio} for x in rows]
            whole = {"device": device.description, "rows": figures, "failed": failed}
            options.json.write_text(json.dumps(whole, indent=2) + "\n")
    if failed:
        sys.exit(f"these cases failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()

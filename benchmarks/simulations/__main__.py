"""Time a step of each simulation beside the same step in CUDA C++ or Numba. Over 1x is faster."""

import argparse
import json
import sys
from importlib import import_module

import pumice as pm
from benchmarks import timing
from benchmarks.options import parse_with_sizes
from benchmarks.simulations import CASES, SIZE_CLASSES

CPU_BATCH_SECONDS, CPU_PAUSE_SECONDS = 0.1, 0.02


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulations", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default, all: {', '.join(CASES)}")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    options = parse_with_sizes(parser, SIZE_CLASSES)
    if unknown := set(options.names) - set(CASES):
        parser.error(f"there is no case {min(unknown)!r}; there are {', '.join(CASES)}")
    return options


def timer(device_name, launch):
    if device_name == "cuda":
        return import_module("benchmarks.plain.on_gpu").device_clock(launch)
    wait = pm.device("cpu").synchronize
    return timing.batch_timer(launch, CPU_BATCH_SECONDS, CPU_PAUSE_SECONDS, wait)


def measure(case, device_name, size):
    """The seconds of a step, by contender. Our result is first compared with each peer's."""
    contenders, results = case.contenders(device_name, size), {}
    for name, contender in contenders.items():
        contender.launch()
        results[name] = contender.result()
    ours = results.pop("Pumice")
    for expected in results.values():
        case.check(ours, expected)
    return timing.medians({name: timer(device_name, x.launch) for name, x in contenders.items()})


def main():
    options, rows = parse(), []
    try:
        device = pm.device(options.device)
    except pm.DeviceError as error:
        sys.exit(str(error))
    print(
        f"{device.description}\n{'case':6} {'size':9} {'ms':>9} {'peer ms':>9} {'ratio':>7}  peer"
    )
    for name in options.names or CASES:
        case = import_module(f"benchmarks.simulations.{name}")
        sizes = case.SIZES[options.device]
        for size_class in (x for x in options.sizes if x in sizes):
            with device:
                seconds = measure(case, options.device, sizes[size_class])
            ours, peer = seconds.pop("Pumice"), min(seconds, key=seconds.get)
            row = {"case": name, "class": size_class, "size": sizes[size_class], "ms": ours * 1e3}
            rows.append(
                row | {"peer": peer, "peer_ms": seconds[peer] * 1e3, "ratio": seconds[peer] / ours}
            )
            line = "{case:6} {class:9} {ms:9.4f} {peer_ms:9.4f} {ratio:6.2f}x  {peer}"
            print(line.format_map(rows[-1]), flush=True)
    if options.json:
        report = {"device": device.description, "rows": rows}
        options.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()

"""Time plainly written kernels beside the same loops in CUDA C++ or Numba. Over 1x is faster."""

import argparse
import json
import sys
import traceback
from importlib import import_module
from statistics import geometric_mean

import pumice as pm
from benchmarks.options import parse_with_sizes
from benchmarks.plain import CASES, GROUPS
from benchmarks.plain.case import SIZE_CLASSES

RUNNERS = {"cuda": "on_gpu", "vulkan": "on_vulkan", "cpu": "on_cpu"}
GROUP_OF = {case.name: group for group, cases in GROUPS.items() for case in cases}


def parse():
    known = ", ".join([*GROUPS, *CASES])
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plain", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default, all: {known}")
    parser.add_argument("--device", choices=RUNNERS, default="cuda")
    options = parse_with_sizes(parser, SIZE_CLASSES)
    if unknown := set(options.names) - {*GROUPS, *CASES}:
        parser.error(f"there is no case {min(unknown)!r}; there are {known}")
    return options


def chosen(options):
    """Each case that is asked for, with a size class and its size."""
    for name, case in CASES.items():
        if not options.names or {name, GROUP_OF[name]} & set(options.names):
            sizes = case.cpu if options.device == "cpu" else case.gpu
            yield from ((case, x, sizes[x]) for x in options.sizes if x in sizes)


def measure(runner, case, size_class, size):
    seconds = runner.measure(case, size)
    ours, peer = seconds.pop("Pumice"), seconds.pop(runner.PEER)
    row = {"case": case.name, "group": GROUP_OF[case.name], "class": size_class, "size": size}
    row |= {"ms": ours * 1e3, "peer_ms": peer * 1e3, "ratio": peer / ours}
    for name, library in seconds.items():
        row |= {"library": name, "library_ms": library * 1e3, "library_ratio": library / ours}
    return row


def line(row):
    text = "{case:16} {class:8} {ms:9.4f} {peer_ms:9.4f} {ratio:6.2f}x"
    if "library" in row:
        text += " {library_ratio:6.2f}x {library}"
    return text.format_map(row)


def means(rows):
    text = f"{geometric_mean(x['ratio'] for x in rows):.2f}x"
    if ratios := [x["library_ratio"] for x in rows if "library" in x]:
        text += f" ({geometric_mean(ratios):.2f}x the library)"
    return text


def summary(title, rows):
    large = [x for x in rows if x["class"] == "large"]
    worst = min(rows, key=lambda x: x["ratio"])
    parts = [f"large {means(large)}"] if large else []
    parts += f"all {means(rows)}", "worst {ratio:.2f}x, {case} {class}".format_map(worst)
    return f"{title}: {'; '.join(parts)}"


def main():
    options = parse()
    try:
        device = pm.device(options.device)
    except pm.DeviceError as error:
        sys.exit(str(error))
    runner = import_module(f"benchmarks.plain.{RUNNERS[options.device]}")
    rows, failed = [], []
    report = {"device": device.description, "peer": runner.PEER, "rows": rows, "failed": failed}
    print(f"{device.description}, beside {runner.PEER}")
    print(f"{'case':16} {'size':8} {'ms':>9} {'peer ms':>9} {'ratio':>7} {'library':>7}")
    for case, size_class, size in chosen(options):
        try:
            rows.append(measure(runner, case, size_class, size))
            print(line(rows[-1]), flush=True)
        except Exception:
            failed.append(f"{case.name} {size_class}")
            print(f"{failed[-1]} FAILED\n{traceback.format_exc()}", flush=True)
        if options.json:
            options.json.write_text(json.dumps(report, indent=2) + "\n")

    print("\ngeometric means")
    groups = {group: [x for x in rows if x["group"] == group] for group in GROUPS}
    if options.device == "cpu" and groups["basic"] and groups["wide"]:
        groups["basic and wide"] = rows
    for title, members in groups.items():
        if members:
            print(summary(title, members))
    if failed:
        sys.exit(f"these cases failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()

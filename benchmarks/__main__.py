"""Time Pumice beside torch, Triton, CuPy and Numba-CUDA on a GPU, and beside Numba on the CPU."""

import argparse
import json
import sys
import time
import traceback
from contextlib import nullcontext, suppress
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import pumice as pm

# Each case is a module, a function and its arguments. A module is imported when it is needed, so
# a missing peer costs only its own cases.
KERNELS = {
    **{f"add-{x}": ("cases", "add_case", x) for x in ("float32", "float16", "uint8")},
    **{x: ("cases", f"{x}_case") for x in ("reduction", "transpose", "matmul", "stencil")},
    "histogram": ("cases", "histogram_case", True),
    "histogram-one-bin": ("cases", "histogram_case", False),
    **{x: ("cases", f"{x}_case") for x in ("softmax", "nbody", "mandelbrot")},
}
_FUSED = "sum-of-sines", "fused-softmax", "fused-layer-norm"
FUSION = {x: ("fusion", f"{x.replace('-', '_')}_case") for x in _FUSED}
TILES = {f"matmul-{n}": ("tiles", "matmul_case", n) for n in (1024, 4096, 8192)}
TILES |= {"matmul-fp8": ("tiles", "fp8_case", 8192)}
TILES |= {name: ("tiles", "attention_case", "causal" in name) for name in ("attention", "causal")}
RUNTIME = {
    "launch": ("launches", "on_own_arrays"),
    "graph": ("launches", "in_a_graph"),
    "pipeline": ("streaming", "pipeline"),
    "second-kernel": ("startup", "second_kernel"),
    "launch-state": ("states", "of_eight_arrays"),
    "launch-torch": ("launches", "on_tensors"),
    "launch-compiled": ("launches", "after_torch_compile"),
    "start-warm": ("startup", "warm"),
    "start-cold": ("startup", "cold"),
    "temporaries": ("streaming", "temporaries"),
}
_ON_THE_CPU = "saxpy", "stencil", "mandelbrot", "softmax", "nbody", "histogram", "sum"
CPU_KERNELS = {f"cpu-{x}": ("cpu", f"{x}_case") for x in _ON_THE_CPU}
CPU = CPU_KERNELS | {
    f"cpu-{x}": ("cpu", x.replace("-", "_")) for x in ("mean", "launch", "new-kernel", "scaling")
}
CPU["cpu-fused"] = "cpu_fusion", "fused"
_ON_VULKAN = "add", "softmax", "histogram", "nbody"
VULKAN = {f"vulkan-{x}": ("vulkan", f"{x}_case") for x in _ON_VULKAN}
VULKAN["launch-vulkan"] = "launches", "on_vulkan"
_DRAWN = "frame", "many-frames", "camera-rays", "random-rays"
GRAPHICS = {x: ("graphics", x.replace("-", "_")) for x in _DRAWN}
AOT = {f"aot-{x}": ("aot", "cases", x) for x in ("cpu", "vulkan", "cuda")}
GROUPS = {"kernels": KERNELS, "fusion": FUSION, "tiles": TILES, "runtime": RUNTIME}
GROUPS |= {"vulkan": VULKAN, "graphics": GRAPHICS, "cpu": CPU, "aot": AOT}
ON_A_GPU = KERNELS | FUSION | TILES
CASES = ON_A_GPU | RUNTIME | VULKAN | GRAPHICS | CPU | AOT
WITHOUT_CUDA = {*GRAPHICS, *CPU, "aot-cpu", "aot-vulkan"}
PACKAGES = "torch triton cupy-cuda13x numba numba-cuda cuda-bindings nvidia-cuda-nvrtc llvmlite"

HEADS = {
    "kernels": f"{'ms':>8} {'spread':>7} {'throughput':>20} {'speed':>6}  to",
    "runtime": f"{'median':>14} {'spread':>7} {'cost':>6}  to",
}
LINES = {
    "kernels": "{milliseconds:8.3f} {spread:7.1%} {throughput:12,.1f} {unit:7} {ratio:6.3f}",
    "runtime": "{median:10.3f} {unit:3} {spread:7.1%} {ratio:6.3f}",
}


def run(name):
    module, function, *arguments = CASES[name]
    made = getattr(import_module(f"benchmarks.{module}"), function)(*arguments)
    return list(import_module("benchmarks.harness").measure(made) if name in ON_A_GPU else made)


def main():
    known = ", ".join([*GROUPS, *CASES])
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default, all: {known}")
    parser.add_argument(
        "--json", type=Path, default=Path("benchmarks.json"), help="where the figures go"
    )
    arguments = parser.parse_args()
    names = [name for given in arguments.cases or GROUPS for name in GROUPS.get(given, [given])]
    if unknown := set(names) - CASES.keys():
        parser.error(f"there is no case {min(unknown)!r}; there are {known}")
    try:
        card = pm.device("cuda").description if set(names) - WITHOUT_CUDA else "no card"
    except pm.DeviceError as error:
        sys.exit(f"all but `cpu`, `graphics`, `aot-cpu` and `aot-vulkan` need CUDA: {error}")
    processor = f"{pm.device('cpu').description}, {pm.device('cpu').multiprocessors} threads"

    versions, head = {}, None
    for package in PACKAGES.split():
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    report = {
        "card": card,
        "processor": processor,
        "versions": versions,
        "kernels": [],
        "runtime": [],
    }
    report |= {"failed": [], "seconds": {}}
    print(card, processor, *(f"{name} {number}" for name, number in versions.items()), sep=", ")
    for name in names:
        kind = "kernels" if name in ON_A_GPU | CPU_KERNELS else "runtime"
        start, group = time.perf_counter(), next(x for x in GROUPS if name in GROUPS[x])
        if head != (head := HEADS[kind]):
            print(f"\n{'case':20} {'contender':28} {head}")
        try:
            with nullcontext() if name in WITHOUT_CUDA else pm.device("cuda"):
                rows = run(name)
        except Exception:
            traceback.print_exc()
            rows = []
            report["failed"].append(name)
        for row in rows:
            line = ("{case:20} {contender:28} " + LINES[kind] + "  {peer}").format(**row)
            print(line, row.get("verdict", ""), sep="  ", flush=True)
        report[kind] += (row | {"group": group} for row in rows)
        report["seconds"][name] = round(time.perf_counter() - start, 1)
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    if report["failed"]:
        sys.exit(f"these cases failed: {', '.join(report['failed'])}")


if __name__ == "__main__":
    main()

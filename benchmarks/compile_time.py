"""How long a small kernel takes to compile, beside NVRTC alone, and how that grows with length.

Run `python -m benchmarks.compile_time`.
"""

import math
import runpy
import statistics
import tempfile
import time
from pathlib import Path

from xdsl.passes import ModulePass

import pumice as pm
from pumice.codegen.cuda import nvrtc
from pumice.codegen.listing import Listing
from pumice.codegen.target import get_target
from pumice.jit.compiler import compile_module
from pumice.language.captures import Captures
from pumice.language.python.bursts import burst
from pumice.language.signature import INT, WARP_SIZE, Form
from pumice.passes.base import Compilation

VECTOR = pm.ArraySpec(pm.float32)
BY_HAND = """
extern "C" __global__ void add(float* c, const float* a, const float* b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}
"""

# Ten statements, of the usual kinds.
_STANZA = """
    k = (i + {n}) % len(a)
    x = a[k] * 0.5 + x
    if x > {n}:
        y = x - a[i]
    else:
        y = x + y
    for j in range(count):
        y += a[j]
    x = min(x, y)
    x -= 1
    out[i] = x
"""


def add(c, a, b):
    i = pm.global_id()
    c[i] = a[i] + b[i]


@burst
def _compile(function, specs, target, pipeline=None):
    """As a launch does, but with no cache and no device."""
    module = pm.kernel(function).definition.module(specs, None, WARP_SIZE, Captures())
    compile_module(module, Form(), get_target(target), pipeline, Compilation())


def repeated_maths_seconds(count, target):
    def repeated(out, a):
        i = pm.global_id()
        x = a[i]
        for _ in (*range(count),):  # A loop over a tuple is unrolled.
            x = math.sin(x) * math.exp(x)
        out[i] = x

    start = time.perf_counter()
    _compile(repeated, [VECTOR] * 2, target)
    return time.perf_counter() - start


def small_kernel_seconds():
    """From the function to the CUBIN, and NVRTC alone on the same kernel written by hand."""
    by_hand = Listing("add")
    by_hand.add_text(BY_HAND)
    start = time.process_time()
    _compile(add, [VECTOR] * 3, "cuda")
    middle = time.process_time()
    nvrtc.build("sm_90", by_hand, False)
    return middle - start, time.process_time() - middle


def seconds(statements, target, folder):
    path = Path(folder, f"kernel{statements}.py")
    head = "import pumice as pm\ndef long(out, a, count):\n    i = pm.global_id()\n    x = y = a[i]"
    path.write_text(head + "".join(_STANZA.format(n=n) for n in range(statements // 10)))
    function = runpy.run_path(str(path))["long"]
    marks = []

    class Mark(ModulePass):
        name = "mark"
        takes_functions = True

        def apply(self, ctx, op):
            marks.append(time.perf_counter())

    start = time.perf_counter()
    _compile(
        function, [VECTOR, VECTOR, INT], target, lambda x: x.insert_after("bind-arguments", Mark())
    )
    return marks[0] - start, time.perf_counter() - start


def main():
    runs = [small_kernel_seconds() for _ in range(21)]
    whole, alone = map(statistics.median, zip(*runs, strict=True))
    print(
        f"add: {1e3 * whole:.0f} ms, {whole / alone:.2f} times NVRTC alone on hand-written CUDA\n"
    )
    print(f"{'target':8} {'sin(x) * exp(x), ms':>20} {'16 of them, ms':>15}")
    for target in ("cuda", "cpu", "vulkan"):
        runs = [[repeated_maths_seconds(n, target) for n in (1, 16)] for _ in range(5)]
        one, many = map(statistics.median, zip(*runs, strict=True))
        print(f"{target:8} {1e3 * one:20.0f} {1e3 * many:15.0f}")
    print(f"\n{'target':8} {'statements':>10} {'Pumice, s':>10} {'in all, s':>10}")
    with tempfile.TemporaryDirectory() as folder:
        for target in ("cuda", "cpu"):
            for statements in (200, 2000):
                runs = [seconds(statements, target, folder) for _ in range(3)]
                own, total = map(statistics.median, zip(*runs, strict=True))
                print(f"{target:8} {statements:10} {own:10.2f} {total:10.2f}", flush=True)


if __name__ == "__main__":
    main()

"""What the glue asks of CUDA's driver, seen by a mock. This needs no GPU, and runs no kernel."""

import itertools
import os
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from cuda.bindings import driver

from pumice import aot
from pumice.jit import geometry
from pumice.jit.inspection import inspect_launch
from pumice.runtime.drivers.cpu.launch import aligned
from tests.aot.tools import EXAMPLE, PROGRAMS, SANITIZERS, call, need, output, run, sanitized

DECLARATIONS = Path(aot.__file__).with_name("glue") / "cuda_driver.h"


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    """The variable that puts it in the driver's place."""
    need("cc")
    folder = tmp_path_factory.mktemp("mock")
    flags = "-D_GNU_SOURCE", "-g", "-shared", "-fPIC", *SANITIZERS
    call("cc", *flags, PROGRAMS / "mock_cuda.c", "-o", folder / "libcuda.so.1")
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture
def launches(program, mock):
    """A line for each launch of a scenario."""

    def lines(scenario, **variables):
        *said, last = output(program("cuda", "launches"), scenario, **mock, **variables).split("\n")
        assert (said.pop(), last) == ("done", "")
        return said

    return lines


def zeros(shape, dtype, skipped=0):
    size = np.dtype(dtype).itemsize
    return aligned(int(np.prod(shape) + skipped) * size).view(dtype)[skipped:].reshape(shape)


def as_python_launches(kernel, launch, arguments):
    """The line of the mock for the code that Python would compile."""
    compiled = inspect_launch(kernel, list(arguments.values()), launch, "cuda:sm_80")
    plan = compiled.plan

    def known(leaf):
        match leaf.head, *leaf.args:
            case "number", n:
                return n
            case "scalar", name:
                return arguments[name]
            case "shape", name, axis:
                return arguments[name].shape[axis]
            case "stride", name, axis:
                return arguments[name].strides[axis] // arguments[name].itemsize
            case "address", name:
                return arguments[name].ctypes.data
            case head, axis:
                return getattr(launch, head)[axis]

    def slot(x):
        value = x.formula.evaluate(known)
        if x.formula.head == "address":
            return f"@{value % 16}"
        bits = int.from_bytes(np.array(value).astype(x.dtype).tobytes(), "little")
        return f"{x.dtype.itemsize}:{bits:x}"

    words = [
        compiled.symbol,
        f"cubin={sum(n * x for n, x in enumerate(compiled.binary, 1))}",
        "grid={},{},{}".format(*(x.evaluate(known) for x in plan.grid)),
        "block={},{},{}".format(*plan.block),
        f"shared={plan.pool_bytes + launch.shared_bytes} stream=0",
        *map(slot, plan.slots),
    ]
    return " ".join(words + ["report"] * bool(plan.messages))


@pytest.fixture(scope="module")
def kernels():
    return runpy.run_path(str(PROGRAMS / "kernels.py"))


@pytest.mark.parametrize(
    ("scenario", "size", "skipped"),
    [("aligned", 4096, 0), ("ragged", 1001, 0), ("misaligned", 4096, 1)],
)
def test_a_call_launches_the_very_code_that_python_would(
    launches, kernels, scenario, size, skipped
):
    arguments = {"y": zeros(size, "f4", skipped), "x": zeros(size, "f4"), "a": np.float32(1.5)}
    launch = geometry.by_size((size,))
    assert launches(scenario) == [as_python_launches(kernels["saxpy"], launch, arguments)]


def test_blocks_get_more_than_48_kib_of_shared_memory(launches, kernels):
    arguments = {"sums": zeros(4, "i4"), "x": zeros((4, 301), "i4"), "words": np.int32(20000)}
    launch = geometry.by_blocks(4, 64, None, 80000)
    expected = as_python_launches(kernels["row_sums"], launch, arguments)
    assert launches("blocks") == [expected]


def test_a_record_is_passed_number_by_number(launches):
    (line,) = launches("records")
    record = "1:1 8:fffffffffffffffe 2:3c00 2:1 2:2 2:3 2:fffc 2:fffb 4:3fc00000 4:c0200000"
    assert set(line.split()) >= {*record.split(), "1:fd", "2:3800", "8:ffffffffffffffff"}


def test_a_call_on_host_memory_copies_in_and_back(launches):
    assert len(launches("copies")) == 1


def test_resident_calls_go_to_the_callers_stream_in_order_and_do_not_wait(launches):
    assert [re.search(r"stream=(\d+)", x)[1] for x in launches("streams")] == ["0", "5", "6"]


def test_a_fault_is_read_from_mapped_memory(launches):
    assert [x.endswith("report") for x in launches("faults", MOCK_FAULT="1")] == [True, False]


@pytest.mark.parametrize(("capability", "form"), [(80, "cubin"), (89, "cubin"), (120, "ptx")])
def test_a_gpu_of_a_later_family_is_given_ptx(launches, capability, form):
    assert f" {form}=" in launches("aligned", MOCK_CAPABILITY=str(capability))[0]


def test_so_is_one_that_refuses_the_cubin_of_its_family(launches):
    assert " ptx=" in launches("aligned", MOCK_CAPABILITY="87", MOCK_NO_CUBIN="1")[0]


def test_the_best_architecture_is_chosen(example, mock):
    program = sanitized(example("cuda"), EXAMPLE / "nbody.c")
    for capability, target in (86, "sm_80"), (90, "sm_90"), (100, "sm_90"):
        said = output(program, **mock, MOCK_CAPABILITY=str(capability))
        assert said.endswith(f"ran on cuda:{target}\n")


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("MOCK_VERSION", "12080", "the NVIDIA driver is too old, being for CUDA 12.8"),
        ("MOCK_GPUS", "0", "the driver answered CUDA_ERROR_NO_DEVICE"),
        ("MOCK_CAPABILITY", "75", "this GPU is cuda:sm_75, and cannot run the code for cuda:sm_80"),
    ],
)
def test_a_driver_that_cannot_serve_is_named(program, mock, variable, value, cause):
    said = output(program("cuda", "text"), "flood", 0, **mock, **{variable: value})
    assert said.startswith("3: ") and cause in said


def test_a_missing_driver_is_named(program):
    said = output(program("cuda", "text"), "flood", 0, CUDA_VISIBLE_DEVICES="")
    assert said.startswith("3: CUDA is not available: ")


def test_nothing_leaks_whichever_call_of_the_driver_fails(example, mock):
    program = sanitized(example("cuda"), EXAMPLE / "main.c")
    for number in itertools.count(1):
        done = run(program, **mock, MOCK_FAIL=str(number))
        if "no call failed" in done.stdout:
            break
        assert done.returncode == 1
        assert re.fullmatch(r"cu\w+ failed with CUDA_ERROR_OUT_OF_MEMORY\n", done.stderr)
    assert number > 20


def test_tiles_on_hopper_get_tensor_maps_and_no_later_gpu(project, mock):
    project.write("""
from pumice import tile
@pm.export(ndim=2, tiles=1)
def product(c: pm.Array[pm.float32], a: pm.In[pm.bfloat16], b: pm.In[pm.bfloat16]):
    total = tile.zeros((64, 64), pm.float32)
    for k in range(0, a.shape[1], 64):
        total += tile.load(a, (0, k), (64, 64)) @ tile.load(b, (k, 0), (64, 64))
    tile.store(c, (0, 0), total)
""")
    (source := project.folder / "user.c").write_text("""
        #include <stdio.h>
        #include "kernels.h"
        static _Alignas(16) kernels_bfloat16 a[64 * 256], b[256 * 64];
        static _Alignas(16) float c[64 * 64];
        int main(void) {
          kernels_context *k;
          if (kernels_open(&k, 0) || kernels_product(k, c, 64, 64, a, 64, 256, b, 256, 64)) {
            puts(kernels_message());
          }
          return kernels_close(k);
        }
    """)
    program = sanitized(project.build("--target", "cuda:sm_90"), source)
    assert re.findall(r"map\((.*?)\)", output(program, **mock, MOCK_CAPABILITY="90")) == [
        "type=1,lengths=256x64,stride=512,box=64x64,swizzle=3",
        "type=1,lengths=64x256,stride=128,box=64x64,swizzle=3",
    ]
    assert "cannot run the code for cuda:sm_90" in output(program, **mock, MOCK_CAPABILITY="100")


def test_the_constants_are_cudas():
    kinds = [x for x in vars(driver).values() if hasattr(x, "__members__")]
    real = {name: int(x) for kind in kinds for name, x in kind.__members__.items()}
    ours = re.findall(r"^  (CU\w+) = (\d+),$", DECLARATIONS.read_text(), re.MULTILINE)
    assert len(ours) >= 20
    for name, value in ours:
        assert int(value) == (real[name] if name in real else getattr(driver, name)), name


def test_the_prototypes_are_those_of_cudas_header(tmp_path):
    need("c++")
    nvcc = shutil.which("nvcc")
    homes = os.environ.get("CUDA_HOME"), nvcc and Path(nvcc).resolve().parents[1], "/usr/local/cuda"
    if not (home := next((x for x in homes if x and Path(x, "include/cuda.h").exists()), None)):
        pytest.skip("CUDA's toolkit is not installed")
    functions = re.search(r"#define PM_CUDA_FUNCTIONS.*?\n\n", DECLARATIONS.read_text(), re.S)[0]
    (tmp_path / "functions.h").write_text(functions)
    program, source = tmp_path / "check", PROGRAMS / "prototypes.cpp"
    call("c++", "-std=c++17", f"-I{home}/include", f"-I{tmp_path}", source, "-o", program)
    assert output(program).split() == re.findall(r"X\((cu\w+)", functions)

"""Every example runs, and all its kernels compile for a GPU where there is none."""

import numpy as np
import pytest

import pumice as pm
from examples import conjugate_gradients, sph
from pumice.spatial import HashGrid

VECTOR, MATRIX = pm.ArraySpec(pm.float32, 1), pm.ArraySpec(pm.float32, 2)
NARROW = pm.ArraySpec(pm.bfloat16, 2)
INDICES, SEARCH = pm.ArraySpec(pm.int32), conjugate_gradients.Search(*[VECTOR] * 6)

# The arguments and the block of each kernel.
LAUNCHES = {
    "multiply": ([SEARCH, conjugate_gradients.SparseMatrix(INDICES, INDICES, VECTOR), 0], None),
    "descend": ([SEARCH, 0], None),
    "turn": ([SEARCH, 0], None),
    "add": ([VECTOR] * 3, None),
    "block_sum": ([VECTOR] * 2, 256),
    "diffuse": ([MATRIX] * 2, None),
    "add_payoffs": ([VECTOR, 1], None),
    "gravity": ([MATRIX, pm.ArraySpec([("position", "f4", 3), ("mass", "f4")])], None),
    "histogram": ([pm.ArraySpec(pm.int32), VECTOR], None),
    "mandelbrot": ([pm.ArraySpec(pm.int32, 2), 0j, 1j, 9], None),
    "softmax": ([pm.ArraySpec(pm.bfloat16, 2)] * 2 + [4096], 128),
    "matmul": ([MATRIX] * 3, (16, 16)),
    "solve_kepler": ([VECTOR, VECTOR, 9], None),
    "sobel": ([MATRIX] * 2, None),
    "transpose": ([MATRIX] * 2, (32, 8)),
    "attention": ([pm.ArraySpec(pm.bfloat16, 3)] * 4 + [True, 16, 16, 16], None),
    "dense": ([MATRIX, NARROW, NARROW, VECTOR, abs, 16, 16, 16], None),
}


def kernels_of(example):
    """Given the globals of an example, return its kernels, with methods bound to an instance."""
    if "Simulation" in example:
        simulation = example["Simulation"](*example["three_blocks"](8), 8)
        return [simulation.to_grid, simulation.move_grid, simulation.to_particles]
    return [x for x in example.values() if isinstance(x, pm.Kernel)]


def launch_of(kernel):
    if not isinstance(kernel, pm.Kernel):  # a method, which reads all from its instance
        return [], None
    if kernel.__name__ in ("weigh", "move"):
        fluid = sph.at_rest(np.zeros((1, 3)))
        both = [fluid, HashGrid(fluid.positions, 1)]
        return both if kernel.__name__ == "weigh" else [fluid, *both, (1.0, 1.0, 1.0)], None
    if kernel.__name__ == "matmul" and len(kernel.definition.parameters) > 3:  # on tiles
        return [MATRIX, NARROW, NARROW, 16, 16, 16], None
    return LAUNCHES[kernel.__name__]


def test_an_example_checks_its_result_and_says_where_it_ran(
    device, example_name, load_example, photographs, tmp_path, monkeypatch, capsys
):
    arguments = [str(photographs / "astronaut.png")] if example_name == "edges" else []
    if example_name == "sph":
        pytest.importorskip("PIL")
        arguments = ["--side", "4"]
    monkeypatch.setattr("sys.argv", [example_name, *arguments])
    monkeypatch.chdir(tmp_path)
    load_example(example_name)["main"]()
    assert f"on {device}" in capsys.readouterr().out


def test_nvrtc_compiles_an_example_without_float64(example_name, load_example):
    kernels = kernels_of(load_example(example_name))
    assert kernels or example_name == "fused"
    for kernel in kernels:
        arguments, block = launch_of(kernel)
        compiled = kernel.compile(*arguments, target="cuda:sm_90", block=block)
        assert compiled.binary.startswith(b"\x7fELF")
        assert ".entry" in compiled.assembly
        assert ".f64" not in compiled.assembly

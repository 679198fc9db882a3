"""Checks a case's results against a peer's, and times its contenders."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress

import pumice as pm
from benchmarks import timing
from benchmarks.wide import FAMILIES, libraries
from benchmarks.wide.case import CPU, GPU

BATCH_SECONDS = 0.005
PAUSE_SECONDS, PAUSE_AFTER_BLAS_SECONDS = 0.015, 0.15
"""On the CPU, for the last contender's threads to stop spinning. BLAS's spin the longest."""
MOST_WORKERS = 14
"""Each holds a case's arrays on the GPU."""


def cases_of(family, kind):
    return list(FAMILIES[family](CPU if kind == "cpu" else GPU))


def _tensors(result, kind):
    """The arrays of any library's result, or its number, as torch tensors."""
    import torch

    if isinstance(result, tuple | list):
        return [x for part in result for x in _tensors(part, kind)]
    if isinstance(result, pm.Array) and result.device.name.startswith("vulkan"):
        result = (result.astype(pm.float32) if result.dtype == pm.bfloat16 else result).numpy()
    is_array = hasattr(result, "__dlpack__")
    tensor = torch.from_dlpack(result) if is_array else torch.tensor(result)
    return [tensor.to("cpu" if kind == "cpu" else "cuda")]


def _check(case, name, results, expected):
    for got, wanted in zip(results, expected, strict=True):
        if got.shape != wanted.shape:
            raise AssertionError(f"{name} gives the shape {got.shape}, not {wanted.shape}")
        if wanted.is_floating_point() or wanted.is_complex():
            got, wanted = (x.float() if x.itemsize < 4 else x for x in (got, wanted))
            is_near = abs(got - wanted) <= case.tolerance * (abs(wanted) + abs(wanted).mean())
        else:
            is_near = got.long() == wanted.long()
        if wrong := int((~is_near).sum()):
            raise AssertionError(f"{name} differs in {wrong} of {is_near.numel()} elements")


def measure(family, case, contenders, kind):
    """The seconds of one call, by contender."""
    operands = libraries.operands_of(case, kind)
    contenders = {name: x for name, x in contenders.items() if x.name in case.code}
    launches = {name: x.launcher(case, operands) for name, x in contenders.items()}

    def result_of(name):
        result = launches[name]()
        contenders[name].wait()
        return _tensors(result, kind)

    ours, reference, *others = contenders
    expected = result_of(reference)
    for name in ours, *others:
        _check(case, name, result_of(name), expected)
    del expected

    pause = PAUSE_AFTER_BLAS_SECONDS if family == "products" else PAUSE_SECONDS
    if kind != "cpu" or case.size == "small":
        pause = 0
    return timing.medians(
        {
            name: timing.batch_timer(launch, BATCH_SECONDS, pause, contenders[name].wait)
            for name, launch in launches.items()
        }
    )


def _run_once(kind, family, name, size):
    """Fill the caches of compiled kernels on disk. The timed run reports what fails."""
    (case,) = (x for x in cases_of(family, kind) if (x.name, x.size) == (name, size))
    compilers = [libraries.ours(kind)]
    if kind != "cpu":
        compilers.append(libraries.cupy() if kind == "cuda" else libraries.ours("cuda"))
    operands = libraries.operands_of(case, kind)
    for library in compilers:
        with suppress(Exception):
            library.launcher(case, operands)()
            library.wait()
        if library.name == "Pumice":
            library.device.trim()
    if kind != "cpu":
        libraries.cupy().module.get_default_memory_pool().free_all_blocks()


@contextmanager
def compiling(chosen, kind):
    """Compile the cases on the spare cores, from the start of the block until after its end."""
    workers = min(len(chosen), (os.cpu_count() or 1) - 1, MOST_WORKERS)
    if workers < 2:
        yield
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for family, case in reversed(chosen):  # Products and sorts take longest, so they go first.
            pool.submit(_run_once, kind, family, case.name, case.size)
        yield

import gc
import os
import shutil
import warnings
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pytest

import pumice as pm
from pumice.codegen.target import get_target
from pumice.jit.specialization import Specialization
from pumice.language.python.bursts import with_room
from pumice.plan import backends
from pumice.runtime.drivers.driver import OutOfMemory
from pumice.runtime.drivers.vulkan import loader
from tests import lavapipe

# Streams that share one of a GPU's 8 default queues would stall behind the tests that hold one up.
os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")


VALIDATION = lavapipe.Validation()
with pytest.MonkeyPatch.context() as patch, suppress(pm.DeviceError):
    VALIDATION.start_here(patch)
    loader.instance()
IS_CI = os.environ.get("CI") == "true"


@cache
def _missing(name):
    try:
        pm.device(name)
    except pm.DeviceError as error:
        if isinstance(error, OutOfMemory):  # It is there, so its tests must not just skip.
            raise
        return str(error)
    return None


MISSING_GPU = _missing("cuda")


def pytest_configure(config):
    # In pyproject.toml, this would import NumPy before `lavapipe` has chosen its C++ library.
    config.addinivalue_line("filterwarnings", "ignore::pumice.PerformanceWarning")


def pytest_collection_finish():
    """The collector would otherwise walk every test, and each compile's IR, over and over."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)


def pytest_runtest_setup(item):
    item.runtest = partial(with_room, item.runtest)
    if MISSING_GPU and item.get_closest_marker("gpu"):
        pytest.skip(MISSING_GPU)
    if item.get_closest_marker("vulkan"):
        if why := _missing("vulkan"):
            (pytest.fail if IS_CI else pytest.skip)(f"{why} {lavapipe.REMEDY}")
        if IS_CI and not shutil.which("spirv-val"):
            pytest.fail(f"spirv-val is not on PATH. {lavapipe.REMEDY}")


@pytest.fixture(autouse=True)
def validation(request):
    """Anything that Vulkan's validation layer says fails the test, unless the test takes it."""
    with pytest.MonkeyPatch.context() as patch:
        if request.node.get_closest_marker("vulkan"):  # and not, say, in the browser of another
            VALIDATION.start_in_children(patch)
        yield VALIDATION
    if messages := VALIDATION.take():
        pytest.fail(f"the validation layer said:\n{messages[:4000]}", pytrace=False)


def _skip_without(device, *capabilities):
    for name in backends.of(device.name).lacks(device.target).intersection(capabilities):
        pytest.skip(f"{device} lacks a capability: {name}")


@pytest.fixture
def needs(device):
    """`needs("float64")` skips the rest of a test, as the marker skips all of one."""
    return lambda *capabilities: _skip_without(device, *capabilities)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """The workers of one run share it."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PUMICE_CACHE_DIR", str(folder / "cache"))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """The folder of a cache that holds nothing, in memory either."""
    monkeypatch.setenv("PUMICE_CACHE_DIR", str(tmp_path / "cache"))
    pm.cache.clear()
    return tmp_path / "cache" / "kernels"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def _on(backend):
    mark = {"cuda": pytest.mark.gpu, "vulkan": pytest.mark.vulkan}.get(backend.name, ())
    return pytest.param(backend.name, marks=mark)


_COMPILED = sorted((x for x in backends.installed() if x.target_names()), key=lambda x: x.name)


@pytest.fixture(params=[*map(_on, _COMPILED)])
def device(request, monkeypatch):
    """Each device in turn, chosen for new arrays and for launches on NumPy arrays."""
    if MISSING_GPU:
        _also_compile_for_cuda(monkeypatch, request.function)
    with pm.device(request.param) as chosen:
        for marker in request.node.iter_markers("needs"):
            _skip_without(chosen, *marker.args)
        yield chosen
        chosen.synchronize()


@pytest.fixture
def held(device):
    """`held()` gives the bytes that arrays have taken since the test began."""
    gc.collect()  # Earlier tests leave arrays in cycles, which could otherwise go during this one.
    before = device.memory().in_use
    return lambda: device.memory().in_use - before


_OWN_COMPILED = set()


def _also_compile_for_cuda(monkeypatch, test):
    """With no GPU to run them, the real NVRTC still compiles the kernels that the CPU runs.

    Pumice's own kernels come in thousands of variants, so it gets one of each for a test function.
    """
    compile_for, cuda = Specialization.compile, get_target("cuda")

    def compile_for_both(self, target, *args):
        artifact = compile_for(self, target, *args)
        code = getattr(getattr(self._definition, "function", None), "__code__", None)
        if target.name == "cpu" and (test, code) not in _OWN_COMPILED:
            if code and code.co_filename.startswith(pm.__path__[0]):
                _OWN_COMPILED.add((test, code))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pm.PerformanceWarning)
                compile_for(self, cuda, *args)
        return artifact

    monkeypatch.setattr(Specialization, "compile", compile_for_both)

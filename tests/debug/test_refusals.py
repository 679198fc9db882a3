"""How the debug device asks the compiler. `test_agreement.py` compares the errors themselves."""

import pickle

import numpy as np
import pytest

import pumice as pm
from pumice import tile
from pumice.jit.definitions import FunctionDefinition


def test_the_front_end_runs_again_only_when_a_captured_value_changes(monkeypatch):
    @pm.kernel
    def fill(x):
        x[0] = pm.local(4, x.dtype)[place] + place

    translations, translate = [], FunctionDefinition.module
    monkeypatch.setattr(
        FunctionDefinition, "module", lambda *args: translations.append(0) or translate(*args)
    )
    for place in (1, 1, 2):
        fill.over(1)(x := np.zeros(1))
        assert x[0] == place
    assert len(translations) == 2
    place = 4
    with pytest.raises(pm.CompileError, match="index-out-of-range"):
        fill.over(1)(x)


def test_dynamic_shared_memory_counts_with_the_shared_arrays(debug):
    @pm.kernel
    def both():
        pm.shared(1024, pm.int8)[0] = pm.dynamic_shared(pm.int8)[0] = 1

    both.configure(1, 1, shared_bytes=debug.max_shared_bytes - 1024)()
    with pytest.raises(pm.LaunchError, match="the kernel's shared arrays take 1024"):
        both.configure(1, 1, shared_bytes=debug.max_shared_bytes - 1023)()


def test_tiles_must_fit_in_shared_memory():
    @pm.kernel
    def square(x):
        part = tile.load(x, (0, 0), (256, 256))
        tile.store(x, (0, 0), part @ part)

    with pytest.raises(pm.CompileError, match="the tiles need"):
        square.tiles(1)(np.zeros((2, 2)))


@pytest.mark.parametrize("threads", [2, 4])
def test_a_barrier_that_may_diverge_is_refused_and_a_trial_names_the_threads(threads):
    @pm.kernel
    def wait(x):
        x[pm.global_id()] = 1
        if x[pm.global_id()] + pm.thread_idx.x < 3:
            pm.barrier()

    x, errors = np.zeros(threads), []
    for device in ("cpu", "debug"):
        with pytest.raises(pm.CompileError, match="divergent-barrier") as caught:
            wait.configure(1, threads, device=device)(x)
        errors.append(caught.value)
    expected, found = errors
    assert found.diagnostics == expected.diagnostics
    assert isinstance(found, pm.KernelError) == ("thread 2 of" in str(found)) == (threads == 4)
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert not x.any()

"""torch's gradients, traces and compiled functions stay right around a launch."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import pumice as pm

pytestmark = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
    pytest.mark.needs("memory that DLPack can share"),
]


@pm.kernel
def double(out, a):
    out[pm.global_id()] = 2 * a[pm.global_id()]


def doubled(a):
    double.over(3)(out := a.new_empty(3), a)
    return out


@pytest.fixture
def torch(device):
    """With the fast path made, so that each test shows that it is no way round."""
    torch = pytest.importorskip("torch")
    with torch.device(device.name):
        doubled(torch.ones(3)), doubled(torch.ones(3))
    return torch


@pytest.fixture
def ones(torch, device):
    return lambda **options: torch.ones(3, device=device.name, **options)


WRITERS = {
    "launch": lambda x, imported, source: double.over(3)(x, source),
    "view": lambda x, imported, source: double.over(2)(x[1:], source),
    "import": lambda x, imported, source: double.over(3)(imported, source),
    "fill": lambda x, imported, source: imported.__setitem__(..., 5),
    "upload": lambda x, imported, source: pm.copy(imported, np.ones(3, np.float32)),
}


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
def test_overwriting_a_saved_tensor_fails_its_backward(ones, writer):
    weight, x, source = ones(requires_grad=True), ones(), ones()
    imported = pm.from_dlpack(x)
    for _ in range(3):
        loss, sound = (weight * x).sum(), (weight * source).sum()
        writer(x, imported, source)
        sound.backward()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_replay_counts_as_a_write(ones):
    x, source = ones(), ones()
    ours, theirs = pm.from_dlpack(x), pm.from_dlpack(source)
    with pm.device().stream().capture() as graph:
        double.over(3)(ours, theirs)
    before = x._version, source._version
    graph.replay()
    assert x._version > before[0] and source._version == before[1]


def test_a_tensor_that_requires_grad_is_refused_while_grad_mode_is_on(torch, ones):
    weight = ones(requires_grad=True)
    with torch.no_grad():
        assert doubled(weight).tolist() == doubled(weight).tolist() == [2] * 3
    with pytest.raises(pm.LaunchError, match="requires grad"):
        doubled(weight)
    with pytest.raises(TypeError, match="requires grad"):
        pm.from_dlpack(weight)
    assert doubled(weight.detach()).tolist() == [2] * 3


def test_a_tensor_with_a_tangent_is_refused(torch, ones):
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(pm.LaunchError, match="autograd"):
        doubled(forward.make_dual(ones(), ones()))


def test_a_function_with_its_own_backward_may_launch_and_be_traced(torch, ones):
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda _, x: doubled(x))
        backward = staticmethod(lambda _, gradient: doubled(gradient.contiguous()))

    Double.apply(weight := ones(requires_grad=True)).sum().backward()
    assert weight.grad.tolist() == [2] * 3
    assert torch.jit.trace(lambda x: Double.apply(x), ones())(4 * ones()).tolist() == [8] * 3


def test_inference_tensors_have_no_version_to_bump(torch, ones):
    with torch.inference_mode():
        assert doubled(ones()).tolist() == doubled(ones()).tolist() == [2] * 3


def test_a_trace_that_would_leave_a_launch_out_is_refused(torch, ones):
    from torch.fx.experimental.proxy_tensor import make_fx

    def function(x):
        double.over(3)(out := torch.empty_like(x), x)
        return out

    with pytest.raises(pm.LaunchError, match="tracing"):
        torch.jit.trace(function, ones())
    with pytest.raises(pm.LaunchError, match="tracing"):
        make_fx(function)(ones())


@pytest.mark.parametrize("take", [pm.from_dlpack, pm.asarray])
def test_a_trace_that_would_leave_array_operations_out_is_refused(torch, ones, take):
    with pytest.raises(pm.LaunchError, match="tracing"):
        torch.jit.trace(lambda x: x + torch.from_dlpack(2 * take(x)), ones())


def test_a_trace_that_would_leave_out_a_write_to_an_imported_tensor_is_refused(torch, ones):
    from torch.fx.experimental.proxy_tensor import make_fx

    given, out = ones(), ones()
    arrays = pm.from_dlpack(out), pm.from_dlpack(given)

    def function(x):
        given.copy_(x)
        double.over(3)(*arrays)
        return out + 0

    for trace in partial(torch.jit.trace, function), make_fx(function):
        with pytest.raises(pm.LaunchError, match="tracing"):
            trace(ones())
        assert function(3 * ones()).tolist() == function(3 * ones()).tolist() == [6] * 3


COMPILED = """
import torch
{first}
import pumice as pm

@pm.kernel
def double(out, a):
    out[pm.global_id()] = 2 * a[pm.global_id()]

@torch.compile(backend="aot_eager")
def function(x):
    out = torch.empty_like(x)
    double.over(3)(out, x + 1)
    return out * 10

print([function(torch.full([3], x, device={device!r}))[0].item() for x in (1, 2, 3)])
"""


@pytest.mark.parametrize("first", ["", "import torch._dynamo"])
def test_a_launch_in_a_compiled_function_runs_in_its_place(torch, device, tmp_path, first):
    (script := tmp_path / "script.py").write_text(COMPILED.format(first=first, device=device.name))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.stdout == "[40, 60, 80]\n", done.stderr


@pytest.mark.parametrize("take", ["from_dlpack", "as_tensor", "asarray"])
def test_a_reversed_view_does_not_abort_torch(torch, take):
    view = pm.asarray([1, 2, 3])[::-1]
    with pytest.raises((BufferError, TypeError), match=r"negative|read only"):
        getattr(torch, take)(view)
    assert torch.from_dlpack(view.copy()).tolist() == [3, 2, 1]

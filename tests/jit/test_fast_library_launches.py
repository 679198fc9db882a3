"""The fast path for torch and CuPy, with stand-ins whose memory is on the CPU."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import pumice as pm
from pumice.jit.variants.libraries import decline_if_capturing
from pumice.jit.variants.script import Script
from pumice.runtime.interop import libraries
from pumice.runtime.ordering.library_streams import CUPY, TORCH


class Tensor:
    requires_grad, dtype = False, None

    def __init__(self, values):
        self.view, self.version = pm.asarray(np.float32(values), device="cpu"), 0
        self.shape = self.view.shape

    def data_ptr(self):
        return self.view  # which the stand-in for `_tensor_at` returns

    def bump(self):
        self.version += 1

    def is_neg(self):
        return False

    is_conj = stride = get_device = is_neg


def fake_torch():
    def guards(*tensors, **options):
        shapes = [x.shape for x in tensors]
        return SimpleNamespace(check=lambda *others: [x.shape for x in others] == shapes)

    private = SimpleNamespace(
        _dynamo=SimpleNamespace(guards=SimpleNamespace(TensorGuards=guards)),
        _increment_version=lambda tensors: [x.bump() for x in tensors],
        _is_fwd_grad_enabled=lambda: True,
        _is_tracing=lambda: False,
        _len_torch_dispatch_stack=lambda: 0,
    )
    forward = SimpleNamespace(
        _current_level=-1, unpack_dual=lambda x: SimpleNamespace(tangent=None)
    )
    graph = SimpleNamespace(increment_version=Tensor.bump)
    return SimpleNamespace(
        _C=private,
        Tensor=Tensor,
        autograd=SimpleNamespace(forward_ad=forward, graph=graph),
        is_grad_enabled=lambda: True,
        jit=SimpleNamespace(is_tracing=lambda: False),
    )


@pytest.mark.parametrize("stream", [TORCH, CUPY], ids=["torch", "cupy"])
def test_a_librarys_arrays_share_a_fast_launch_with_vectors(stream, monkeypatch, long_ways):
    @pm.kernel
    def line(v, out, x):
        out[pm.global_id()] = v[0] * x[pm.global_id()] + v[1]

    library = libraries.Library(lambda x: x.view, stream)
    monkeypatch.setattr(libraries, "library_of", lambda x: isinstance(x, Tensor) and library)
    monkeypatch.setattr(libraries, "_tensor_at", lambda view, *rest: view)
    monkeypatch.setitem(sys.modules, stream.module, SimpleNamespace())
    handle = pm.device("cpu").tracker.default.handle
    default = SimpleNamespace(ptr=handle) if stream.attribute else handle
    setattr(sys.modules[stream.module], stream.function, lambda index: default)
    if stream is TORCH:
        monkeypatch.setitem(sys.modules, "torch", fake_torch())

    launch = line.over(2)
    for k in (1, 2, 3):
        launch(pm.vec(k, 1), out := Tensor([0, 0]), x := Tensor([1, 2]))
        assert out.view.numpy().tolist() == [k + 1, 2 * k + 1]
        assert (out.version, x.version) == (stream is TORCH, 0)
    assert len(long_ways) == 1
    launch(pm.vec(1, 0), out, Tensor([5, 6, 7]))
    assert out.view.numpy().tolist() == [5, 6] and len(long_ways) == 2


def test_a_fast_launch_on_cuda_gives_way_to_a_librarys_capture(monkeypatch):
    capturing, stream = set(), SimpleNamespace(ptr=7)
    monkeypatch.delitem(sys.modules, TORCH.module, raising=False)
    monkeypatch.setitem(
        sys.modules, CUPY.module, SimpleNamespace(get_current_stream={0: stream}.get)
    )
    properties = SimpleNamespace(cuda_index=0)
    driver = SimpleNamespace(properties=properties, is_capturing=capturing.__contains__)
    script = Script()
    script.use(default_stream="default")
    decline_if_capturing(script, None, SimpleNamespace(driver=driver))
    fast_launch = script.finish()((), (), None, None)

    assert fast_launch((), "default")
    capturing.add(7)
    assert not fast_launch((), "default") and fast_launch((), "another")
    capturing.clear()
    monkeypatch.setitem(sys.modules, TORCH.module, SimpleNamespace())
    assert not fast_launch((), "default")

"""Fused functions beside `torch.compile` and Triton. Each allocates its result."""

import torch

import pumice as pm
import pumice.array as xp
from benchmarks import triton_peers
from benchmarks.cases import ITEMS, _random
from benchmarks.harness import Case, Contender
from examples import fused

ROWS = ITEMS // 4096, 4096


def _contender(name, adopt, function, *tensors, is_peer=True):
    own, latest = [adopt(x.clone()) for x in tensors], [None]

    def launch():
        latest[0] = function(*own)

    return Contender(name, launch, lambda: torch.from_dlpack(latest[0]), is_peer)


def _ours(function, *tensors, name="Pumice"):
    return _contender(name, lambda y: pm.asarray(y, copy=True), function, *tensors, is_peer=False)


def _torch(name, function, *tensors):
    return _contender(name, lambda y: y, function, *tensors)


def sum_of_sines_case():
    x = _random(0, ITEMS)
    contenders = [
        _ours(pm.fuse(lambda y: xp.sum(xp.sin(y))), x),
        _torch("torch.compile", torch.compile(lambda y: y.sin().sum()), x),
    ]
    return Case("sum of sines", x.nbytes / 1e9, "GB/s", x.double().sin().sum(), contenders, 1e-5)


def _rows_case(name, ours, in_torch, in_triton, tolerance, x, *others):
    hasty = pm.fuse(ours.__wrapped__, fastmath=True)
    contenders = [
        _ours(ours, x, *others),
        _ours(hasty, x, *others, name="Pumice, fastmath"),
        _torch("torch.compile", torch.compile(in_torch), x, *others),
    ]
    for warps in (4, 8, 16):

        def peer(y, *rest, warps=warps):
            return in_triton(torch.empty_like(y), y, *rest, warps)

        contenders.append(_torch(f"Triton, {warps} warps", peer, x, *others))
    expected = in_torch(*(y.float() for y in (x, *others)))
    return Case(name, 2 * x.nbytes / 1e9, "GB/s", expected, contenders, tolerance)


def fused_softmax_case():
    """Ours rounds to bfloat16 after each operation, as it does unfused."""
    x = (8 * _random(0, ROWS)).bfloat16()
    peers = lambda y: y.softmax(1), triton_peers.softmax
    return _rows_case("fused softmax", fused.softmax, *peers, 2**-6, x)


def fused_layer_norm_case():
    def in_torch(y, weight, bias):
        return torch.nn.functional.layer_norm(y, y.shape[1:], weight, bias)

    tensors = [_random(n, shape).bfloat16() for n, shape in enumerate((ROWS, ROWS[1], ROWS[1]))]
    peers = in_torch, triton_peers.layer_norm
    return _rows_case("fused layer norm", fused.layer_norm, *peers, 2**-7, *tensors)

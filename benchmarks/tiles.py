"""Products and attention on tiles, beside cuBLAS and torch's attention kernels."""

from dataclasses import replace

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import pumice as pm
from benchmarks.harness import Case, Contender
from examples.attention import attention
from examples.tile_matmul import dense, matmul

GRAPH_LAUNCHES = 100


@pm.kernel(fastmath=True)
def plain_matmul(c, a, b):
    i, j = pm.global_id(0), pm.global_id(1)
    total = pm.float32(0)
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    c[i, j] = total


def _normal(seed, *shape, dtype=torch.bfloat16):
    generator = torch.Generator("cuda").manual_seed(seed)
    return torch.randn(shape, generator=generator, device="cuda").to(dtype)


def _ours(name, launch, shape, *arguments):
    """The tensors are used where they are. The result is bfloat16."""
    out = torch.zeros(shape, dtype=torch.bfloat16, device="cuda")
    return Contender(name, lambda: launch(out, *arguments), lambda: out)


def _peer(name, function, is_peer=True):
    latest = [None]
    return Contender(name, lambda: latest.__setitem__(0, function()), lambda: latest[0], is_peer)


def _replayed(contender, launches):
    """As one of torch's graphs of many launches, so that the host's time for each is left out."""
    contender.launch()  # which compiles and loads the code
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(launches):
            contender.launch()
    contender.result().zero_()  # so that only a replay can pass the check
    # The graph does not own its operands: `contender` does.
    return replace(contender, launch=graph.replay, result=lambda: contender.result())


def _staying(a, b, *sizes):
    launch = dense.tiles(pm.device().multiprocessors)
    return _ours(f"dense, {sizes}", launch, (len(a), len(a)), a, b, None, None, *sizes)


def matmul_case(n):
    a, b = _normal(0, n, n), _normal(1, n, n)
    sizes = (128, 256, 64) if n > 1024 else (128, 64, 128)
    contenders = [
        _ours(f"matmul, {sizes}", matmul.tiles(n // sizes[0], n // sizes[1]), (n, n), a, b, *sizes),
        _staying(a, b, *sizes),
        _ours("plain loops, fastmath", plain_matmul.over(n, n), (n, n), a, b),
        _peer("cuBLAS", lambda: a @ b),
    ]
    name, work, expected = f"bfloat16, {n}", 2 * n**3 / 1e12, a.double() @ b.double()
    if n <= 1024:  # A launch takes the host longer than it takes the GPU.
        contenders = [_replayed(x, GRAPH_LAUNCHES) for x in contenders]
        name, work = f"{name} x {GRAPH_LAUNCHES}", work * GRAPH_LAUNCHES
    else:
        x, y = pm.from_dlpack(a.clone()), pm.from_dlpack(b.clone())
        operator = _peer("`@`", lambda: x @ y, is_peer=False)
        contenders.insert(2, replace(operator, result=lambda: torch.from_dlpack(operator.result())))
    return Case(name, work, "TFLOP/s", expected, contenders, 2**-8)


def fp8_case(n):
    """Both keep the whole sum in the tensor cores, which is what `fastmath` allows."""
    a, b = (_normal(seed, n, n, dtype=torch.float8_e4m3fn) for seed in (0, 1))
    one = torch.ones((), device="cuda")

    def cublas():
        return torch._scaled_mm(a, b.T, one, one, out_dtype=torch.bfloat16, use_fast_accum=True)

    contenders = [_staying(a, b.T, 128, 256, 128), _peer("cuBLAS", cublas)]
    expected = a.double() @ b.T.double()
    return Case(f"fp8, {n}", 2 * n**3 / 1e12, "TFLOP/s", expected, contenders, 2**-5)


def attention_case(causal, heads=4 * 16, tokens=4096, features=128):
    q, k, v = (_normal(seed, heads, tokens, features) for seed in range(3))

    def by(backend, *tensors):
        with sdpa_kernel(backend):
            tensors = (x.view(4, -1, tokens, features) for x in tensors)
            found = torch.nn.functional.scaled_dot_product_attention(*tensors, is_causal=causal)
        return found.reshape(-1, tokens, features)

    launch = attention.tiles(tokens // 128, heads)
    contenders = [
        _ours("Pumice", launch, q.shape, q, k, v, causal, 128, 128, features),
        _peer("torch's flash", lambda: by(SDPBackend.FLASH_ATTENTION, q, k, v)),
        _peer("cuDNN", lambda: by(SDPBackend.CUDNN_ATTENTION, q, k, v)),
    ]
    parts = zip(*(x.split(4) for x in (q, k, v)), strict=True)
    expected = torch.cat([by(SDPBackend.MATH, *(x.double() for x in part)) for part in parts])
    work = 4 * heads * tokens**2 * features / (1 + causal) / 1e12
    return Case("causal" if causal else "attention", work, "TFLOP/s", expected, contenders, 2**-6)

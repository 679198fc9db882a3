"""The first call of each tile example, with empty caches, beside that of its peer in Triton.

Run `python -m benchmarks.tile_compiles` on a GPU. Each side first compiles another kernel, so that
neither pays for its imports.
"""

import os
import tempfile
import time

import torch

import pumice as pm
from benchmarks import triton_peers as peers
from examples.add import add
from examples.attention import attention
from examples.tile_matmul import dense, gelu, matmul

N, HEADS, FEATURES = 1024, 4, 128


def first_call(launch, out):
    start = time.perf_counter()
    launch(out)
    pm.device().synchronize()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def cases():
    """Yield a name, the result's shape, our launch and Triton's."""
    a, b = torch.randn((2, N, N), dtype=torch.bfloat16, device="cuda")
    q, k, v = torch.randn((3, HEADS, N, FEATURES), dtype=torch.bfloat16, device="cuda")
    bias, sizes = torch.randn(N, device="cuda"), (128, 256, 64)
    grid, blocks = (N // 128, N // 256), (N // 128, HEADS)
    yield (
        "warming up",
        (N,),
        lambda out: add.over(N)(out, bias, bias),
        lambda out: peers.add[(1,)](out, bias, bias, N, N),
    )
    yield (
        "matmul",
        a.shape,
        lambda out: matmul.tiles(*grid)(out, a, b, *sizes),
        lambda out: peers.matmul[grid](out, a, b, N, N, N, *sizes, num_warps=8),
    )
    yield (
        "dense",
        a.shape,
        lambda out: dense.tiles(16)(out, a, b, bias, gelu, *sizes),
        lambda out: peers.dense[(16,)](out, a, b, bias, N, N, N, *sizes, num_warps=8),
    )
    yield (
        "attention",
        q.shape,
        lambda out: attention.tiles(*blocks)(out, q, k, v, True, 128, 128, FEATURES),
        lambda out: peers.attention[blocks](out, q, k, v, N, 128, 128, FEATURES, num_warps=8),
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name in ("PUMICE_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"):
            os.environ[name] = os.path.join(folder, name)
        print(f"{'':12}{'Pumice, s':>10}{'Triton, s':>10}{'ratio':>7}")
        for name, shape, *launches in cases():
            results = torch.zeros((2, *shape), dtype=torch.bfloat16, device="cuda")
            ours, theirs = map(first_call, launches, results)
            torch.testing.assert_close(*results, rtol=0.05, atol=0.05)
            print(f"{name:12}{ours:10.2f}{theirs:10.2f}{ours / theirs:7.2f}")


if __name__ == "__main__":
    main()

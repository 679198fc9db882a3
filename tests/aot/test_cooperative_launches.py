"""A built library runs a kernel that has a barrier of the grid, and refuses too large a grid."""

import pytest

from tests.aot.test_cuda_glue import mock  # noqa: F401 (a fixture)
from tests.aot.tools import ONE_CPU, need, output, sanitized

KERNEL = """
@pm.export(grid=lambda x: x.size // 8, block=8)
def mirror(x: pm.Array[pm.int32]):
    i, j = pm.global_ids()
    taken = x[x.size - 1 - i - j]
    pm.grid.barrier()
    x[i] = taken
"""
PROGRAM = """
#include <stdio.h>
#include "kernels.h"
static int32_t x[8 << 14];
int main(void) {
  kernels_context *k;
  for (int n = 0; n < 40; n++) x[n] = n;
  if (kernels_open(&k, 0) || kernels_mirror(k, x, 40)) puts(kernels_message());
  printf("%d %d %d\\n", x[0], x[9], x[39]);
  if (kernels_mirror(k, x, 8 << 14)) puts(kernels_message());
  return kernels_close(k);
}
"""


def said(project, target, **variables):
    project.write(KERNEL)
    (source := project.folder / "user.c").write_text(PROGRAM)
    return output(sanitized(project.build("--target", target), source), **variables).splitlines()


@pytest.mark.parametrize("target", [ONE_CPU, pytest.param("vulkan", marks=pytest.mark.vulkan)])
def test_blocks_take_turns(project, target):
    if target == "vulkan":
        need("spirv-val")
    values, refusal = said(project, target)
    assert values == "39 30 0"
    assert refusal.endswith("of them, not 16384")


def test_cuda_launches_cooperatively(project, mock):  # noqa: F811
    launch, _, refusal = said(project, "cuda:sm_80", **mock)
    assert launch.startswith("cooperative mirror_kernel")
    assert refusal.endswith("holds 6 of them, not 16384")

"""What a build does for each kind of target."""

from collections.abc import Sequence

from pumice.aot.platforms.base import Platform
from pumice.aot.platforms.cpu import Cpu
from pumice.aot.platforms.cuda import Cuda
from pumice.aot.platforms.vulkan import Vulkan
from pumice.language.errors import PumiceError

_KINDS: dict[str, type[Platform]] = {"cpu": Cpu, "cuda": Cuda, "vulkan": Vulkan}


def platform_for(targets: Sequence[str], library: str, allows_float64: bool) -> Platform:
    kinds = {x.partition(":")[0]: x for x in targets}
    if unknown := [x for kind, x in kinds.items() if kind not in _KINDS]:
        raise PumiceError(
            f"there is no target {unknown[0]!r}; there are cpu, cuda and vulkan, each with "
            "architectures as in cpu:x86-64-v3 and cuda:sm_80,sm_90"
        )
    if len(kinds) > 1:
        raise PumiceError(f"a library is for one kind of target, not for {' and '.join(kinds)}")
    try:
        return _KINDS[next(iter(kinds))](targets, library, allows_float64)
    except ValueError as error:
        raise PumiceError(str(error)) from None

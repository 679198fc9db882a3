"""What a build does for each kind of target."""

from collections.abc import Sequence

from pumice.aot.platforms.base import Platform
from pumice.language.errors import PumiceError
from pumice.plan import backends


def _platform_of(target: str) -> type[Platform]:
    if found := (backend := backends.find(target)) and backend.platform():
        return found
    *others, last = sorted(x.name for x in backends.installed() if x.platform())
    raise PumiceError(
        f"there is no target {target!r}; there are {', '.join(others)} and {last}, each with "
        "architectures as in cpu:x86-64-v3 and cuda:sm_80,sm_90"
    )


def platform_for(targets: Sequence[str], library: str, allows_float64: bool) -> Platform:
    kinds = {x.partition(":")[0]: _platform_of(x) for x in targets}
    if len(kinds) > 1:
        raise PumiceError(f"a library is for one kind of target, not for {' and '.join(kinds)}")
    (platform,) = kinds.values()
    try:
        return platform(targets, library, allows_float64)
    except ValueError as error:
        raise PumiceError(str(error)) from None

"""What stock `xdsl-opt` finds. Each pass has the prefix `pumice-` there, as a clash is an error."""

from functools import cache, partial
from typing import Any

from xdsl.passes import ModulePass
from xdsl.universe import Universe

from pumice.dialects.text import DIALECTS
from pumice.passes.pipeline import backend_passes


@cache
def _prefixed(name: str) -> type[ModulePass]:
    base: Any = backend_passes()[name]
    return type(base)(
        base.__name__, (base,), {"name": f"pumice-{name}", "__module__": base.__module__}
    )


UNIVERSE = Universe(
    all_dialects={
        x.name: lambda x=x: x for x in DIALECTS if x.name not in ("builtin", "arith", "math", "scf")
    },
    all_passes={f"pumice-{name}": partial(_prefixed, name) for name in backend_passes()},
)

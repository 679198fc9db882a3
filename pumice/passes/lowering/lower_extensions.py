"""Replace each operation that another package has added with what its `lower` method writes.

    y = easing.smoothstep(x)    ->    t = min(max(x, 0), 1);  y = t * t * (3 - 2 * t)

Needs: nothing. Leaves: only Pumice's own operations, validated as a kernel's source is.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from pumice.dialects.extension import Extension
from pumice.dialects.writer import Writer
from pumice.language.errors import CompileError
from pumice.passes.finding import finding
from pumice.passes.rewriting import find, replace

_MAX_DEPTH = 16


class LowerExtensions(ModulePass):
    name = "lower-extensions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for _ in range(_MAX_DEPTH):
            if not (found := find(op, Extension)):
                return
            for extension in found:
                given = extension.lower(Writer.before(extension))
                values = [given] if isinstance(given, SSAValue) else list(given or ())
                if [x.type for x in values] != list(extension.result_types):
                    message = f"the lowering of `{extension.name}` does not give its results' types"
                    raise CompileError([finding(extension, "ill-typed", message)])
                replace(extension, *values)
        for extension in find(op, Extension):
            message = f"`{extension.name}` still stands after {_MAX_DEPTH} rounds of lowering"
            raise CompileError([finding(extension, "recursion", message)])

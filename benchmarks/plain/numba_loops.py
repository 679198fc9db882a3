"""Turn a kernel's source into the parallel loops that a user of Numba would write.

    def scale(out, a):                        def scale(size0, size1, out, a):
        i = pm.global_id(0)                       for i in numba.prange(size0):
        j = pm.global_id(1)             ->            for j in range(size1):
        out[i, j] = 0.5 * a[i, j]                         out[i, j] = float32(0.5) * a[i, j]

Numba widens a float32 that meets a Python number to float64, which would slow the peer. So float
constants are cast, and arithmetic goes through intrinsics that keep float32, as Pumice does.
"""

import ast
import inspect
import math
import operator
import textwrap
from functools import cache

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv"}
COMPARISONS = {
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}


def without_float64(function):
    """The operator as an intrinsic, which uses float64 only if an operand has that type."""

    @intrinsic
    def apply(typing, left, right):
        operands = types.unliteral(left), types.unliteral(right)
        if types.float32 in operands and types.float64 not in operands:
            operands = types.float32, types.float32
        elif set(operands) == {types.uint64, types.int64}:
            # A `prange` index is unsigned, and Numba would compare it with an int64 as floats.
            operands = types.int64, types.int64
        callee = typing.resolve_value_type(function)

        def generate(context, builder, signature, arguments):
            return context.get_function(callee, signature)(builder, arguments)

        return callee.get_call_type(typing, operands, {}), generate

    return apply


INTRINSICS = {
    name: without_float64(getattr(operator, name)) for name in (OPERATORS | COMPARISONS).values()
}


def call(name, *arguments):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class LoopBody(ast.NodeTransformer):
    """Rewrites the statements of a kernel into the body of the innermost loop."""

    def visit_Call(self, node):
        if ast.unparse(node.func) == "pm.global_id":
            return ast.Name(f"id{node.args[0].value if node.args else 0}", ast.Load())
        return self.generic_visit(node)

    def visit_For(self, node):
        if any(isinstance(x, ast.Return) for x in ast.walk(node)):
            raise NotImplementedError("a `return` inside a loop cannot become `continue`")
        return self.generic_visit(node)

    visit_While = visit_For

    def visit_Return(self, node):
        return ast.Continue()

    def visit_Constant(self, node):
        return call("real", node) if isinstance(node.value, float) else node

    def visit_Attribute(self, node):
        return call("real", node) if ast.unparse(node) == "math.inf" else node

    def visit_BinOp(self, node):
        self.generic_visit(node)
        name = OPERATORS.get(type(node.op))
        return call(name, node.left, node.right) if name else node

    def visit_Compare(self, node):
        self.generic_visit(node)
        name = COMPARISONS.get(type(node.ops[0])) if len(node.ops) == 1 else None
        return call(name, node.left, *node.comparators) if name else node

    def visit_AugAssign(self, node):
        self.generic_visit(node)
        if isinstance(node.target, ast.Name):
            before = ast.Name(node.target.id, ast.Load())
            if name := OPERATORS.get(type(node.op)):
                return ast.Assign([node.target], call(name, before, node.value), lineno=0)
        return node


@cache
def parallel_loops(function, axes, real):
    """A Numba function of the launch's sizes and then the kernel's arguments.

    `axes` orders the loops, outermost first. `real` is the type of float constants.
    """
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    source = "\n".join(ast.unparse(LoopBody().visit(x)) for x in definition.body)
    for axis in reversed(axes):
        loop = "numba.prange" if axis == axes[0] else "range"
        source = f"for id{axis} in {loop}(size{axis}):\n{textwrap.indent(source, '    ')}"
    parameters = [f"size{axis}" for axis in sorted(axes)] + [x.arg for x in definition.args.args]
    source = f"def loops({', '.join(parameters)}):\n{textwrap.indent(source, '    ')}"
    names = {"math": math, "numba": numba, "real": real, **INTRINSICS}
    exec(source, names)
    return numba.njit(names["loops"], parallel=True, error_model="numpy")


def launcher(case, problem, arguments):
    """A function of no parameters that runs the case's loops on these arguments."""
    axes = tuple(range(len(problem.over)))
    is_double = any(getattr(x, "dtype", None) == np.float64 for x in arguments)
    real = np.float64 if is_double else np.float32
    loops = parallel_loops(case.kernel.__wrapped__, axes[::-1] if case.is_x_first else axes, real)
    given = *problem.over, *(real(x) if isinstance(x, float) else x for x in arguments)
    return lambda: loops(*given)

"""Lists all that Pumice promises to keep. Run as a script, it writes that to public.txt.

A line of that file may go, or change, only if every program that relied on it still works.
"""

import argparse
import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

import pumice as pm
from pumice import graphics, ir
from pumice.array.fusion.fused import Fused
from pumice.cli import main, opt
from pumice.dialects.array import Array
from pumice.dialects.kernel import Kernel
from pumice.dialects.tile import Tile
from pumice.explain.compiled import Compiled, CompiledKernels
from pumice.explain.explanation import Explanation, Explanations
from pumice.jit.tuning import Tuned
from pumice.language.errors import Diagnostic
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.pipeline import backend_passes
from pumice.runtime.device import MemoryUse

RECORD = Path(__file__).with_suffix(".txt")
MODULES = ("", ".array", ".cache", ".cuda", ".graphics", ".random", ".spatial", ".tile", ".ir")
DIALECT_MODULES = (".ir.kernel", ".ir.tile")
MADE_BY_PUMICE = (pm.Array, pm.Device, pm.Event, pm.Graph, pm.Kernel, pm.Stream)
ONLY = {
    ir.Writer: """before after constant apply convert compare select insert load store atomic
        assert_ branch loop""",
    ir.Schedule: "__init__ write",
    ir.Split: "__init__",
    pm.ArraySpec: "__init__ dtype item_shape ndim",
    ir.Ranges: "__init__ of at is_exact",
    pm.KernelError: "__init__ file line location message",
    pm.vec: "__init__",
    pm.mat: "__init__",
    graphics.Boxes: "__init__ device refit",
    graphics.Framebuffer: "__init__ clear color colors depth device shape",
    graphics.Mesh: "__init__ device refit",
    graphics.Sampler: "__init__ device texture",
    graphics.Scene: "__init__ device refit shapes",
    graphics.Texture: "__init__ clear device dtype numpy read shape write",
}
"""Classes that have other members too, which the manual does not offer."""
ONLY_AND_OPERATORS = {
    pm.Array: """all any argmax argmin astype close copy device dtype item item_shape mT T max
        mean min nbytes ndim numpy prod reshape shape size strides sum to_device tolist""",
    pm.Device: """close default_stream description max_block_size max_shared_bytes memory
        multiprocessors name stream synchronize target trim warp_size""",
    pm.Event: "device done elapsed synchronize",
    pm.Stream: "capture close device flush record synchronize wait",
    pm.Kernel: "compile configure max_blocks over tiles",
}
"""The same, for classes whose special methods are all promised."""
REACHED = {
    Tuned: "__call__ best",
    Fused: "__call__ compile",
    Compiled: """source assembly binary log options stages remarks warnings registers spill_bytes
        shared_bytes occupancy explain""",
    CompiledKernels: "kernels source stages remarks explain",
    Explanation: "__repr__ html",
    Explanations: "__repr__ html",
    Diagnostic: "code message file line help",
    MemoryUse: "in_use peak reserved",
    Interval: "low high",
    ir.kernel.FuncOp: "parameters block_shape",
    ir.kernel.ArrayType: "dtype shape space",
    ir.kernel.Space: "GLOBAL SHARED LOCAL CONSTANT",
    **{getattr(ir.kernel, f"{x}Op"): "array indices values" for x in ("Load", "Store", "Atomic")},
}
"""The promised members of what users are handed, though they cannot or need not name its class."""


def _is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("pumice.")


def _signature(function):
    """Without annotations, and with the kind of any default that has no lasting text."""

    def plain(parameter):
        default = parameter.default
        if " at 0x" in repr(default):
            default = type(default).__name__
        return parameter.replace(annotation=parameter.empty, default=default)

    return str(inspect.Signature([*map(plain, inspect.signature(function).parameters.values())]))


def _keys(kind):
    yield from (*vars(kind), *inspect.get_annotations(kind))
    for node in ast.walk(ast.parse(inspect.getsource(kind))):
        match node:
            case ast.Attribute(ast.Name("self"), key, ast.Store()):
                yield key


def _members(name, kind):
    keys = {key for x in (*kind.__mro__, type(kind)) if _is_ours(x) for key in _keys(x)}
    if listed := (ONLY | REACHED).get(kind):
        keys &= set(listed.split())
    if kind in ONLY_AND_OPERATORS:
        keys = {x for x in keys if x.startswith("__") or x in ONLY_AND_OPERATORS[kind].split()}
    if issubclass(kind, BaseException):
        yield f"{name} is a {', '.join(x.__name__ for x in kind.__bases__)}"
    for key in sorted(keys):
        member = getattr(kind, key, None)
        is_special = key.startswith("__") and (key == "__init__") != (kind in MADE_BY_PUMICE)
        if inspect.isfunction(member) and (is_special or listed or not key.startswith("_")):
            yield f"{name}.{key}{_signature(member)}"
        elif not key.startswith("_"):
            yield f"{name}.{key}"


def _names():
    for suffix in (*MODULES, *DIALECT_MODULES):
        module = import_module(f"pumice{suffix}")
        for key in sorted(module.__all__):
            name, thing = f"pumice{suffix}.{key}", getattr(module, key)
            yield f"{name}{_signature(thing)}" if inspect.isfunction(thing) else name
            if isinstance(thing, type) and suffix not in DIALECT_MODULES:
                yield from _members(name, thing)


def _flags(name, parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                yield from _flags(f"{name} {command}", inner)
        else:
            yield f"{name} {' '.join(action.option_strings) or action.dest.upper()}"


def lines():
    yield from _names()
    for kind in REACHED:
        yield from _members(f"a {kind.__name__}", kind)
    yield from _flags("$ pumice", main._parser())
    yield from _flags("$ pumice-opt", opt._parser())
    source = "".join(x.read_text("utf-8") for x in Path(pm.__file__).parent.rglob("*.py"))
    yield from sorted({f"${x}" for x in re.findall(r'"(PUMICE_[A-Z_]+)"', source)})
    yield from (f"pass {name}" for name in sorted(backend_passes()))
    for dialect in (Kernel, Tile, Array):
        yield from (f"ir {x.name}" for x in (*dialect.attributes, *dialect.operations))


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in lines()), "utf-8")

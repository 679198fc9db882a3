"""Lists all that Pumice promises to keep. Run as a script, it writes that to public.txt.

A line of that file may go, or change, only if every program that relied on it still works.
"""

import argparse
import ast
import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

import pumice as pm
from pumice.cli import main, opt
from pumice.dialects.array import Array
from pumice.dialects.kernel import Kernel
from pumice.dialects.tile import Tile
from pumice.passes.pipelines import PASSES

RECORD = Path(__file__).with_suffix(".txt")
MODULES = ("", ".array", ".cache", ".cuda", ".graphics", ".random", ".tile", ".ir")
DIALECT_MODULES = (".ir.kernel", ".ir.tile")
MADE_BY_PUMICE = (pm.Array, pm.Device, pm.Event, pm.Graph, pm.Kernel, pm.Stream)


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
    for key in sorted(
        {key for x in (*kind.__mro__, type(kind)) if _is_ours(x) for key in _keys(x)}
    ):
        member = getattr(kind, key, None)
        is_special = key.startswith("__") and (key == "__init__") != (kind in MADE_BY_PUMICE)
        if inspect.isfunction(member) and (is_special or not key.startswith("_")):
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
    yield from _flags("$ pumice", main._parser())
    yield from _flags("$ pumice-opt", opt._parser())
    source = "".join(x.read_text("utf-8") for x in Path(pm.__file__).parent.rglob("*.py"))
    yield from sorted({f"${x}" for x in re.findall(r'"(PUMICE_[A-Z_]+)"', source)})
    for name in sorted(PASSES):
        yield f"pass {name}({', '.join(x.name for x in dataclasses.fields(PASSES[name]))})"
    for dialect in (Kernel, Tile, Array):
        yield from (f"ir {x.name}" for x in (*dialect.attributes, *dialect.operations))


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in lines()), "utf-8")

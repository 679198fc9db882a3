"""Encodes artifacts as JSON, with each source location relative to its own function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from pumice.cache.fingerprint import Opaque, Span
from pumice.language.dtypes import DType, as_dtype
from pumice.language.errors import Diagnostic, Location, Note
from pumice.plan import formulas
from pumice.plan.artifact import Artifact, Message, Plan, Slot, TensorMap


def encode(artifact: Artifact, spans: Sequence[Span]) -> dict[str, Any]:
    """Encode all of an artifact except its binary.

    A location becomes a function's position in `spans` and a line counted from that function's
    first, so an entry stays valid when the function moves within its file.
    """

    @cache
    def place(location: Location | None) -> Any:
        if location is None:
            return None
        for number, (file, first, last) in enumerate(spans):
            if file == location.file and first <= location.line <= last:
                rest = location.column, location.text, place(location.caller)
                return [number, location.line - first, *rest]
        raise Opaque

    plan = artifact.plan
    return {
        "target": artifact.target,
        "symbol": artifact.symbol,
        "source": artifact.source,
        "log": artifact.log,
        "options": artifact.options,
        "lines": [place(x) for x in artifact.lines],
        "warnings": [
            [x.code, x.message, place(x.location), x.help]
            + [[note.message, place(note.location)] for note in x.notes]
            for x in artifact.warnings
        ],
        "requires": [str(x) for x in plan.requires],
        "lacks": [str(x) for x in plan.lacks],
        "slots": [[str(x.formula), x.dtype.name] for x in plan.slots],
        "grid": [str(x) for x in plan.grid],
        "block": plan.block,
        "shared_bytes": plan.shared_bytes,
        "pool_bytes": plan.pool_bytes,
        "reads": sorted(plan.reads),
        "writes": sorted(plan.writes),
        "messages": [[x.template, x.types, place(x.location)] for x in plan.messages],
        "prints": plan.prints,
        "work": plan.work and str(plan.work),
        "tables": plan.tables.hex(),
        "tensor_maps": [[x.array, x.axes, x.box] for x in plan.tensor_maps],
        "gives": None if plan.gives is None else _encode_dtype(plan.gives),
        "max_blocks": plan.max_blocks,
    }


def _encode_dtype(dtype: DType) -> Any:
    parts = ((name, dtype[name]) for name in dtype.names or ())
    return [[name, _encode_dtype(part.base), part.shape] for name, part in parts] or dtype.name


def _decode_dtype(stored: Any) -> DType:
    if isinstance(stored, str):
        return np.dtype(stored)
    return np.dtype(
        [(name, _decode_dtype(x), tuple(shape)) for name, x, shape in stored], align=True
    )


def decode(data: dict[str, Any], binary: bytes, spans: Sequence[Span]) -> Artifact:
    """Rebuild an artifact, with its locations where the functions in `spans` stand now."""

    def place(stored: Any) -> Location | None:
        if stored is None:
            return None
        number, line, column, text, caller = stored
        span = spans[number]
        return Location(span.file, span.first + line, column, text, place(caller))

    def parsed(key: str) -> tuple[formulas.Formula, ...]:
        return tuple(map(formulas.parse, data[key]))

    plan = Plan(
        requires=parsed("requires"),
        lacks=parsed("lacks"),
        slots=tuple(Slot(formulas.parse(x), as_dtype(dtype)) for x, dtype in data["slots"]),
        grid=parsed("grid"),
        block=tuple(data["block"]),
        shared_bytes=data["shared_bytes"],
        pool_bytes=data["pool_bytes"],
        reads=frozenset(data["reads"]),
        writes=frozenset(data["writes"]),
        messages=tuple(Message(x, tuple(types), place(at)) for x, types, at in data["messages"]),
        prints=data["prints"],
        work=data["work"] and formulas.parse(data["work"]),
        tables=bytes.fromhex(data["tables"]),
        tensor_maps=tuple(
            TensorMap(x, tuple(axes), tuple(box)) for x, axes, box in data["tensor_maps"]
        ),
        gives=data["gives"] and _decode_dtype(data["gives"]),
        max_blocks=data["max_blocks"],
    )
    warnings = tuple(
        Diagnostic(code, message, place(at), help, tuple(Note(x, place(y)) for x, y in notes))
        for code, message, at, help, *notes in data["warnings"]
    )
    return Artifact(
        target=data["target"],
        symbol=data["symbol"],
        plan=plan,
        source=data["source"],
        lines=tuple(map(place, data["lines"])),
        assembly="",
        binary=binary,
        log=data["log"],
        options=tuple(data["options"]),
        warnings=warnings,
        stages=(),
    )

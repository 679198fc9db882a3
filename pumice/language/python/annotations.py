"""Evaluates annotations, so that they mean the same however Python has stored them.

Python evaluates an annotation at the `def` before 3.14, and lazily from then on. In quotes, or
under `from __future__ import annotations`, it keeps only the text. Text is evaluated here part by
part, so that one unknown name does not hide the rest:

    "pm.In[dtype] | None"    ->    Either(pm.In[Unknown("lost", ...)], None)
"""

import ast
import inspect
import re
import sys
import typing
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType, UnionType
from typing import Any

from pumice.language.python import syntax
from pumice.language.python.scopes import Owner, Unknown, look_up, remember_module, unwrappings

_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_OUR_NAMES = re.compile(r"pm|pumice|np|numpy|Array|In|Const|(u?int|b?float|complex)\d+")
"""If one of these is not defined, an import is missing: the annotation is not prose."""


@dataclass(frozen=True)
class Either:
    """A union. Unlike Python's, it can hold anything, such as a dtype or an `Unknown`."""

    members: tuple[Any, ...]


class Annotations:
    """The annotations of a function, or those that a class itself declares.

    Make this as early as possible: it reads the variables that the annotations name, which a loop
    may bind again and which go when their function returns. A name that has no value yet is looked
    for again when its annotation is asked for.
    """

    def __init__(self, owner: Owner) -> None:
        self._owner = owner if isinstance(owner, type) else _author_of_annotations(owner)
        if isinstance(self._owner, FunctionType):
            remember_module(self._owner)
        self.written = _written(owner)
        """Each annotation as Python has it, which may be text."""
        self._values: dict[str, Any] = {}
        self._variables: dict[str, Any] = {}
        self._misses = 0
        for annotation in self.written.values():
            self._evaluate_all_text(annotation)
        if not self._misses:
            self._variables.clear()  # Do not keep `self` alive for the sake of `self.dtype`.

    def __getitem__(self, name: str) -> Any:
        """Return the value of an annotation, which is `Any` if there is none."""
        return self.resolve(self.written.get(name, Any))

    def resolve(self, annotation: Any) -> Any:
        """Evaluate an annotation, or an argument of one, if it is text or a `type` alias."""
        for _ in range(8):  # Text may name more text, and even itself.
            if isinstance(annotation, typing.ForwardRef):
                annotation = annotation.__forward_arg__
            if isinstance(annotation, str):
                annotation = self._value_of(annotation)
            elif type(typing.get_origin(annotation) or annotation).__name__ == "TypeAliasType":
                annotation = _aliased(annotation)
            elif typing.get_origin(annotation) in (typing.Union, UnionType):
                return Either(typing.get_args(annotation))
            else:
                return annotation
        return Unknown("foreign", "it is defined by itself")

    def _evaluate_all_text(self, annotation: Any, depth: int = 0) -> None:
        value = self.resolve(annotation)
        inner = value.members if isinstance(value, Either) else typing.get_args(value)
        for x in inner if depth < 4 else ():
            if not isinstance(x, str):  # A plain string here is a mark or a literal, not a type.
                self._evaluate_all_text(x, depth + 1)

    def _value_of(self, text: str) -> Any:
        if text in self._values:
            return self._values[text]
        misses, node = self._misses, _parse(text)
        value = self._unparsed(text) if node is None else self._evaluate(node)
        if misses == self._misses:
            self._values[text] = value
        return value

    def _unparsed(self, text: str) -> Unknown:
        head = re.match(r"\s*(\w+)[\w.]*\[", text)
        is_ours = head and _is_ours(self._variable(head[1]))
        return Unknown("mistaken" if is_ours else "undefined", f"`{text}` is not an expression")

    def _variable(self, name: str) -> Any:
        if name in self._variables:
            return self._variables[name]
        value = look_up(self._owner, name)
        if not isinstance(value, Unknown):
            return self._variables.setdefault(name, value)
        self._misses += 1
        if value.cause == "undefined" and _OUR_NAMES.fullmatch(name):
            return Unknown("mistaken", value.reason)
        if value.assigned and self._spells_a_type(value.assigned):
            self._variables[name] = value  # in case the expression names it
            value = self._evaluate(value.assigned)
            del self._variables[name]
        return value

    def _spells_a_type(self, node: ast.expr) -> bool:
        """Return whether an expression is like `pm.In[dtype]`, which may be evaluated again."""
        if any(isinstance(x, ast.Call) for x in ast.walk(node)):
            return False
        while isinstance(node, ast.Subscript | ast.Attribute | ast.BinOp):
            node = node.left if isinstance(node, ast.BinOp) else node.value
        root = look_up(self._owner, node.id) if isinstance(node, ast.Name) else None
        is_alias = typing.get_origin(root) is typing.Annotated
        return (is_alias or isinstance(root, ModuleType | type)) and _is_ours(root)

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self._variable(name)
            case ast.BinOp(left, ast.BitOr(), right):
                return Either((self._evaluate(left), self._evaluate(right)))
            case ast.BoolOp(_, [ast.Name("int" | "float" | "bool" | "complex"), *_]):
                return Unknown("undefined", "it is prose")  # as in "int or float"
            case ast.Subscript(head, key):
                return self._subscript(self._evaluate(head), key)
            case _:
                return self._run(node)

    def _subscript(self, head: Any, key: ast.expr) -> Any:
        if isinstance(head, Unknown):
            return head
        is_several = isinstance(key, ast.Tuple)
        items = [self._evaluate(x) for x in (key.elts if is_several else [key])]
        unknown = next((x for x in items if isinstance(x, Unknown)), None)
        try:
            return head[tuple(items) if is_several else items[0]]
        except Exception as error:
            if unknown and _is_ours(head):  # Without it, `pm.vec[dtype, n]` would be forgotten.
                return Unknown("mistaken", unknown.reason)
            return unknown or _failure(error, [head])

    def _run(self, node: ast.expr) -> Any:
        code, names = _compile(node)
        variables = {name: self._variable(name) for name in names}
        unknown = [x for x in variables.values() if isinstance(x, Unknown)]
        if unknown:  # One undefined word makes the whole of "float32 in metres" prose.
            return min(unknown, key=lambda x: x.cause != "undefined")
        try:
            return eval(code, dict(variables))
        except Exception as error:
            self._misses += 1  # An attribute may yet be set, as during a circular import.
            return _failure(error, list(variables.values()))


def field_types(cls: type) -> dict[str, Any]:
    """Return the value of each annotation of a class's own. One that has none is a `TypeError`."""
    annotations = Annotations(cls)
    found = {name: annotations[name] for name in annotations.written}
    for name, value in found.items():
        if isinstance(value, Unknown):
            raise TypeError(f"the type of `{cls.__name__}.{name}` cannot be read: {value.reason}")
    return found


def _failure(error: Exception, operands: list[Any]) -> Unknown:
    return Unknown("mistaken" if any(map(_is_ours, operands)) else "failed", str(error))


def _is_ours(value: Any) -> bool:
    """Return whether something comes from Pumice, or is NumPy or one of its scalar types."""
    if typing.get_origin(value) is typing.Annotated:
        return any(str(mark).startswith("pumice.") for mark in value.__metadata__)
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(home).partition(".")[0] in ("pumice", "numpy", "ml_dtypes")


def _aliased(alias: Any) -> Any:
    try:
        arguments = typing.get_args(alias)
        return alias.__value__[arguments] if arguments else alias.__value__
    except Exception as error:
        return Unknown("foreign", str(error))


@lru_cache(maxsize=512)
def _parse(text: str) -> ast.expr | None:
    try:
        node = syntax.parse(text.strip(), "eval").body
        compile(ast.Expression(node), "<annotation>", "eval")
    except (SyntaxError, ValueError):
        return None
    return node


@lru_cache(maxsize=512)
def _compile(node: ast.expr) -> tuple[CodeType, list[str]]:
    """Return the code of an expression, and the variables that it needs."""
    names = [x for x in ast.walk(node) if isinstance(x, ast.Name)]
    own = {x.id for x in names if isinstance(x.ctx, ast.Store)}
    code = compile(ast.Expression(node), "<annotation>", "eval")
    return code, [x.id for x in names if x.id not in own]


def _written(owner: Owner) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        with suppress(Exception):
            return get_annotations(owner)
        return get_annotations(owner, format=Format.STRING)
    return inspect.get_annotations(owner)


def _author_of_annotations(function: FunctionType) -> FunctionType:
    """Return the function where the annotations were written, since `wraps` copies them."""
    written = _written(function)
    return [x for x in _functions_under(function) if x is function or _written(x) == written][-1]


def _functions_under(function: FunctionType) -> Iterator[FunctionType]:
    return (x for x in unwrappings(function) if isinstance(x, FunctionType))


def forwarded_to(function: FunctionType) -> FunctionType:
    """Return the function that names the parameters of a wrapper with `*args` or `**kwargs`.

    That is the one that `functools.wraps` was given. Any other function names its own.
    """
    named = (x for x in _functions_under(function) if not x.__code__.co_flags & _VARIADIC)
    return next(named, function)


def signature_of(function: FunctionType) -> inspect.Signature:
    """Return a function's own signature, even if an annotation names something undefined."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        with suppress(Exception):
            return inspect.signature(function, follow_wrapped=False)
        return inspect.signature(function, follow_wrapped=False, annotation_format=Format.STRING)
    return inspect.signature(function, follow_wrapped=False)


def is_annotator(name: str) -> bool:
    """Return whether `name` is a function that Python adds to a class to compute annotations."""
    return name.startswith("__annotate")

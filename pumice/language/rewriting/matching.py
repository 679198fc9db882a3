"""Rewrites a `match` statement as `if` and `elif`.

    match point:                    subject = point
        case (0, y):                if is_sequence(subject, 2) and subject[0] == 0:
            ...              ->         y = subject[1]
        case _:                         ...
            ...                     else:
                                        ...

A capture is assigned inside its arm, apart from the test, so that it is bound on every path there.
"""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from pumice.language.rewriting import intrinsics
from pumice.language.rewriting.intrinsics import call, constant

Part: TypeAlias = Callable[[], ast.expr]
"""Makes the expression for a part of the subject. Each use needs nodes of its own."""


class _Capture(NamedTuple):
    name: str
    part: Part


def can_rewrite(node: ast.Match) -> bool:
    patterns = (x for case in node.cases for x in ast.walk(case.pattern))
    return not any(isinstance(x, ast.MatchMapping) and x.rest for x in patterns)


def as_branches(node: ast.Match) -> list[ast.stmt]:
    """Return the statements that do what a `match` does. Most new nodes have no location yet."""
    name = f"subject{node.lineno}\N{FULLWIDTH LOW LINE}"  # which no source can hold

    def subject() -> ast.expr:
        return ast.Name(name, ast.Load())

    rest: list[ast.stmt] = []
    for case in reversed(node.cases):
        tests: list[ast.expr] = _tests(case.pattern, subject)
        captures = _captures(case.pattern, subject)
        if case.guard:
            # A guard sees the captures, which stay bound if it fails. Their tuple is always true.
            bound = [ast.NamedExpr(ast.Name(x.name, ast.Store()), x.part()) for x in captures]
            binding = [ast.Tuple([*bound], ast.Load())] if bound else []
            tests = [*([_all(tests)] if tests else []), _all([*binding, case.guard])]
            captures = [x for x in captures if x.name not in _assigned(case.guard)]
        elif tests and case is node.cases[-1] and (values := _listed_values(node)):
            # If the cases list every member of an enum, no path goes past them all.
            is_last = call(intrinsics.covers, subject(), ast.Tuple(values, ast.Load()))
            tests = [ast.BoolOp(ast.Or(), [is_last, _all(tests)])]
        assignments = [ast.Assign([ast.Name(x.name, ast.Store())], x.part()) for x in captures]
        body = [*(ast.copy_location(x, case.pattern) for x in assignments), *case.body]
        rest = [ast.copy_location(ast.If(_all(tests), body, rest), case.pattern)] if tests else body
    first = ast.Assign([ast.Name(name, ast.Store())], node.subject)
    return [ast.copy_location(first, node.subject), *rest]


def _all(tests: list[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0] if tests else constant(True)


def _assigned(node: ast.expr) -> set[str]:
    return {x.target.id for x in ast.walk(node) if isinstance(x, ast.NamedExpr)}


def _listed_values(node: ast.Match) -> list[ast.expr]:
    """Return the values that some case with no guard is sure to take."""

    def values(pattern: ast.pattern | None) -> list[ast.expr]:
        match pattern:
            case ast.MatchValue(value):
                return [value]
            case ast.MatchSingleton(value):
                return [constant(value)]
            case ast.MatchAs(inner):
                return values(inner)
            case ast.MatchOr(alternatives):
                return [x for alternative in alternatives for x in values(alternative)]
            case _:
                return []

    if not values(node.cases[-1].pattern):
        return []
    return [x for case in node.cases if not case.guard for x in values(case.pattern)]


def _tests(pattern: ast.pattern, part: Part) -> list[ast.expr]:
    """Return the conditions, in order, under which a part of the subject matches a pattern."""
    own: list[ast.expr] = []
    match pattern:
        case ast.MatchValue(value):
            own = [ast.Compare(part(), [ast.Eq()], [value])]
        case ast.MatchSingleton(value):
            own = [ast.Compare(part(), [ast.Is()], [constant(value)])]
        case ast.MatchOr(alternatives):
            own = [ast.BoolOp(ast.Or(), [_all(_tests(x, part)) for x in alternatives])]
        case ast.MatchSequence(items):
            has_star = any(isinstance(x, ast.MatchStar) for x in items)
            length = constant(len(items) - has_star)
            own = [call(intrinsics.is_sequence, part(), length, constant(has_star))]
        case ast.MatchMapping(keys):
            own = [call(isinstance, part(), constant(dict))]
            own += (ast.Compare(key, [ast.In()], [part()]) for key in keys)
        case ast.MatchClass(cls):
            tests = (call(x, part(), cls) for x in (isinstance, intrinsics.has_fields))
            own = [ast.BoolOp(ast.Or(), list(tests))]
        case _:
            pass
    own = [ast.copy_location(x, pattern) for x in own]
    return own + [x for inner in _inside(pattern, part) for x in _tests(*inner)]


def _captures(pattern: ast.pattern, part: Part) -> list[_Capture]:
    found = [x for inner in _inside(pattern, part) for x in _captures(*inner)]
    match pattern:
        case ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
            return [*found, _Capture(name, part)]
        case ast.MatchOr([first, *others]) if others:
            later = dict(_captures(ast.MatchOr(others), part))

            def either(own: Part, other: Part) -> Part:
                return lambda: ast.IfExp(_all(_tests(first, part)), own(), other())

            return [_Capture(x.name, either(x.part, later[x.name])) for x in _captures(first, part)]
        case ast.MatchOr([only]):
            return _captures(only, part)
        case _:
            return found


def _inside(pattern: ast.pattern, whole: Part) -> Iterator[tuple[ast.pattern, Part]]:
    """Yield the patterns that must all match for this one to, each with its part of the subject."""

    def item(*key: int | None) -> Part:
        """Return the item at a position, or the list of those between two."""
        if len(key) == 1:
            return lambda: ast.Subscript(whole(), constant(key[0]), ast.Load())
        bounds = ast.Slice(*map(constant, key))
        return lambda: call(list, ast.Subscript(whole(), bounds, ast.Load()))

    match pattern:
        case ast.MatchAs(ast.pattern() as inner):
            yield inner, whole
        case ast.MatchSequence(items):
            is_past_star = False
            for k, inner in enumerate(items):
                if isinstance(inner, ast.MatchStar):
                    is_past_star = True
                    yield inner, item(k, k + 1 - len(items) or None)
                else:
                    yield inner, item(k - len(items) if is_past_star else k)
        case ast.MatchMapping(keys, patterns):
            for key, inner in zip(keys, patterns, strict=True):
                yield inner, lambda key=key: ast.Subscript(whole(), key, ast.Load())
        case ast.MatchClass(cls, patterns, names, named):
            for k, inner in enumerate(patterns):
                yield inner, lambda k=k: call(intrinsics.positional, whole(), cls, constant(k))
            for name, inner in zip(names, named, strict=True):
                yield inner, lambda name=name: ast.Attribute(whole(), name, ast.Load())
        case _:
            pass

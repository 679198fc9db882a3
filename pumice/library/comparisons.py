"""The comparisons that `dataclass` writes, on tuples of the fields that take part."""

import operator
from typing import Any


def _equal(a: Any, b: Any) -> Any:
    return a == b


def _differs(a: Any, b: Any) -> Any:
    return a != b


def _less(a: Any, b: Any) -> Any:
    return a < b


def _at_most(a: Any, b: Any) -> Any:
    return a <= b


def _greater(a: Any, b: Any) -> Any:
    return a > b


def _at_least(a: Any, b: Any) -> Any:
    return a >= b


OF_FIELDS: dict[Any, Any] = {
    operator.eq: _equal,
    operator.ne: _differs,
    operator.lt: _less,
    operator.le: _at_most,
    operator.gt: _greater,
    operator.ge: _at_least,
}

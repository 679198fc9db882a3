"""The one place where the front end asks something of a user's object.

A user's code takes part in compiling in one of two ways, and neither can go stale.

- It is inlined, as `Dual(x, 1.0) * 2` inlines `Dual.__mul__`. The names that it reads are recorded
  as any function's are, and so is the method's place in its class.
- Python runs it on constants, as for `grid.dt` or `mode == other`. That goes through the trace's
  `Captures`, so each launch runs it again and compares the result.
"""

from pumice.frontend.values.objects.asking import (
    CONVERSIONS,
    admit,
    check_keeps_operators,
    class_of,
    evaluate,
    is_python_object,
    member,
)
from pumice.frontend.values.objects.attributes import (
    attribute,
    has_member,
    is_of_class,
    watch_dtypes,
)
from pumice.frontend.values.objects.making import construct, is_structural, keywords_of, restructure
from pumice.frontend.values.objects.overloads import (
    SEQUENCE_METHODS,
    check_has_identity,
    check_plain,
    holds,
    iterated,
    of_struct,
    overloaded,
    set_item,
    sets_items,
    stand_in,
)

__all__ = [
    "CONVERSIONS",
    "SEQUENCE_METHODS",
    "admit",
    "attribute",
    "check_has_identity",
    "check_keeps_operators",
    "check_plain",
    "class_of",
    "construct",
    "evaluate",
    "has_member",
    "holds",
    "is_of_class",
    "is_python_object",
    "is_structural",
    "iterated",
    "keywords_of",
    "member",
    "of_struct",
    "overloaded",
    "restructure",
    "set_item",
    "sets_items",
    "stand_in",
    "watch_dtypes",
]

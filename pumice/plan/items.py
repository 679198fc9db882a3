"""Checks that the arrays of a launch end in the axes of the vectors or matrices that they hold."""

from collections.abc import Sequence
from typing import Any

from pumice.language.errors import LaunchError
from pumice.language.items import check_ends_with
from pumice.language.signature import ArraySpec
from pumice.plan.arguments import ArgumentTree


def check_item_shapes(tree: ArgumentTree, values: Sequence[Any]) -> None:
    """`values` has a view or a number for each leaf of `tree`.

    A compiled kernel's plan requires these shapes, so this is needed only before compiling.
    """
    for leaf, value in zip(tree.leaves, values, strict=True):
        if isinstance(leaf.spec, ArraySpec):
            try:
                check_ends_with(value.layout.shape, leaf.spec.item_shape)
            except ValueError as error:
                raise LaunchError(f"`{leaf.label}`: {error}") from None

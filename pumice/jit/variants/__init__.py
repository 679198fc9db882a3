"""Compiled variants of a kernel, and the Python that is generated to launch them.

A launch is described by the tree of its arguments and by a variant's plan. `guards` turns the tree
into checks of types and layouts, and `plan_code` turns the plan into conditions and packing.
`variant` uses the latter for any launch, and `fast_launch` uses both for a repeated one.
"""

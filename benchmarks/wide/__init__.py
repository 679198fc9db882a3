"""Every family of `pumice.array`, at several dtypes, axes, layouts and sizes, beside its peers.

    python -m benchmarks.wide --device cpu statistics argmax

Importing the table of cases needs neither torch nor CuPy.
"""

from benchmarks.wide import copies, indexing, maps, products, reductions

FAMILIES = {
    "creation": copies.creation,
    "casts": maps.casts,
    "elementwise": maps.elementwise,
    "operators": maps.operators,
    "shapes": copies.shapes,
    "views": copies.views,
    "assignment": copies.assignment,
    "indexing": indexing.indexing,
    "statistics": reductions.statistics,
    "scans": reductions.scans,
    "searching": indexing.searching,
    "sorts": indexing.sorts,
    "sets": indexing.sets,
    "products": products.products,
}
"""Each takes a `Scale`, and yields its cases."""

"""The one way from maps and reductions to kernels, for a single operation or a fused function.

nodes.py      what is to be computed
requests.py   the nodes that are to be stored, as a key and arguments
views.py      views are pushed down to the arrays under them
planning.py   axes are merged and named, which gives a graph (graphs.py)
lowering.py   the graph becomes the `array` dialect, and then kernels
running.py    those are cached and launched
"""

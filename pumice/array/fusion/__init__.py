"""`@pm.fuse`. The function runs, and its operations are recorded, not launched.

recorder    operations on concrete views, as nodes; when something needs them, a request
planning    a request, to a graph that no longer knows the lengths of its axes
lowering    a graph, through the `array` dialect, to kernels
programs    those kernels, cached and launched
replays     a call like an earlier one, straight to its kernels, where `purity` allows
"""

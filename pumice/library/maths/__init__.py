"""Maths functions written in the kernel language, for targets whose own do not vectorise.

Each takes typed scalars, all float32 or all float64, and returns that type. They are inlined at
every call and run on whole vectors, which shapes them:

- The main path is straight-line code with selects. An `if` guards only what is rare and dear.
- It reads no table, and converts nothing from float to integer, nor between int64 and float.
- `a * b + c` may or may not fuse, and the error bounds hold either way. They are measured, and
  listed, in `tests/library/test_maths.py`.

The records of `pumice.language.functions` name them, as `vectorized` and `rough`.
"""

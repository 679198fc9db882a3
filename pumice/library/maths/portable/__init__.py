"""All of C's maths functions, for a target that has none to trust, such as Vulkan.

They keep to the rules of `pumice.library.maths` where they can, and to these:

- A float32 function uses no float64, and no function uses `fma`. A device may lack either.
- In `divide`, `sqrt`, `rsqrt` and `exp`, that very operation is the device's estimate. Anywhere
  else it is the function here, so a division is dear.
- Arithmetic may flush denormals. `divide`, `sqrt`, `fma`, `fmod`, `cbrt`, `log`, `log2`, `log10`
  and float32's `rsqrt` work on bits. The others may then take or give 0 for a denormal.
- `divide` and `sqrt` take only float32, and the four that round take only float64.

The error bounds are measured, and listed, in `tests/library/test_portable_maths.py`.
The records of `pumice.language.functions` name the functions, as `portable`. The CPU takes those
that it has nothing better for.
"""

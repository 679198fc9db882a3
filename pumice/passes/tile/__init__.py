"""From tiles to the threads of a block.

fuse-dots           a product and the sum that it joins become one operation
choose-layouts      the block's size, and which thread holds which element of each tile
pipeline-loads      a load for the tensor cores goes straight to a ring of buffers in shared memory
specialize-warps    other warps do those loads, as far ahead as the rings allow
plan-shared         where each buffer lies, and how deep the rings are
lower-tiles         each operation becomes a loop over a thread's own elements
"""

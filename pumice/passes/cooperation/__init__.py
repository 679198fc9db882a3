"""The passes behind `pm.grid.barrier()` and `pm.warp.match_any`."""

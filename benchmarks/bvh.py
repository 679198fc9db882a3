"""Closest hits with no help from the driver: a kernel that asks a `pumice.spatial.TriangleBVH`."""

import pumice as pm


@pm.kernel(checked=False, fastmath=True)
def walk(hits, rays, tree):
    i = pm.global_id()
    hit = tree.closest_hit(rays[i, :3], rays[i, 3:6])
    hits[i] = hit.distance, min(hit.primitive, 0), hit.primitive, hit.barycentrics

"""The part of the object's surface that the hand may touch, as the kernels see it."""

import numpy as np

from graspgen.regions import Regions
from graspgen.search.records import FIELD_UNIT_M, MAX_SURFACE_POINTS, SLOPE_UNIT, World
from graspgen.verify.contact_filter import REGION_SLACK_M

_ANCHOR_REACH_M = 0.03


def pack_surface(world: World, regions: Regions) -> None:
    """After the distance field: mark what is forbidden in it, and choose the surface points and their anchor."""
    voxels = world.field_shape.prod()
    distance_m, outward = world.field_distance[:voxels] * FIELD_UNIT_M, world.field_slope[:voxels, :3] * SLOPE_UNIT
    centres_m = world.field_origin + world.field_cell * np.indices(world.field_shape).reshape(3, -1).T
    nearest_m = centres_m - distance_m[:, None] * outward
    world.has_regions, world.anchor = bool(regions), 0
    world.field_forbidden[:voxels] = regions.margin_m(nearest_m) < REGION_SLACK_M if regions else 0
    allowed = np.flatnonzero(
        (distance_m > 0) & (distance_m <= world.field_cell) & (world.field_forbidden[:voxels] == 0)
    )
    chosen = np.random.default_rng(0).permutation(allowed)[:MAX_SURFACE_POINTS]
    normals = outward[chosen] / np.linalg.norm(outward[chosen], axis=1, keepdims=True)
    world.surface_points, world.surface[: len(chosen)] = len(chosen), np.stack([nearest_m[chosen], normals], 1)
    if regions and len(chosen):  # Grasps near the centre of mass hold best.
        weights = np.exp(-np.linalg.norm(nearest_m[chosen], axis=1) / _ANCHOR_REACH_M)
        world.anchor = np.average(nearest_m[chosen], axis=0, weights=weights)

"""Look-ups in the object's distance field. Points and directions are in the object's frame."""

from .jit import kernel
from .records import FIELD_UNIT_M, SLOPE_UNIT, World
from .vectors import Vector, add_scaled, dot, length, load, scale, sub

EDGE_HEIGHT_M = 0.012
"""How far off the surface its curvature is measured."""
_NORMAL_HEIGHT_M = 0.006


@kernel
def nearest_voxel(world: World, point: Vector) -> tuple[int, Vector]:
    """The voxel's index, and the point's offset from its centre."""
    from_origin = sub(point, load(world.field_origin, 0))
    x, y, z = scale(from_origin, 1.0 / world.field_cell)
    i = min(max(int(x + 0.5), 0), world.field_shape[0] - 1)
    j = min(max(int(y + 0.5), 0), world.field_shape[1] - 1)
    k = min(max(int(z + 0.5), 0), world.field_shape[2] - 1)
    offset = add_scaled(from_origin, (float(i), float(j), float(k)), -world.field_cell)
    return (i * world.field_shape[1] + j) * world.field_shape[2] + k, offset


@kernel
def voxel_outward(world: World, voxel: int) -> Vector:
    """Of unit length to within 1%, or zero inside the object."""
    return scale(load(world.field_slope, voxel), SLOPE_UNIT)


@kernel
def voxel_edge_closeness(world: World, voxel: int) -> float:
    return world.field_slope[voxel, 3] * SLOPE_UNIT


@kernel
def field_distance(world: World, point: Vector) -> tuple[float, Vector]:
    """The distance to the object, to first order about the nearest voxel, and the direction away from it."""
    voxel, offset = nearest_voxel(world, point)
    outward = voxel_outward(world, voxel)
    return world.field_distance[voxel] * FIELD_UNIT_M + dot(outward, offset), outward


@kernel
def is_within(world: World, point: Vector, distance_m: float) -> bool:
    """Whether `field_distance` is under this. Most points are settled without the voxel's direction, a slow read."""
    voxel, offset = nearest_voxel(world, point)
    margin_m = world.field_distance[voxel] * FIELD_UNIT_M - distance_m
    if margin_m * margin_m < dot(offset, offset):
        margin_m += dot(voxel_outward(world, voxel), offset)
    return margin_m < 0.0


@kernel
def surface_normal(world: World, surface_point: Vector, outward: Vector) -> Vector:
    """The outward normal as a fingertip feels it, near a point of the surface where it is about `outward`."""
    normal = voxel_outward(world, nearest_voxel(world, add_scaled(surface_point, outward, _NORMAL_HEIGHT_M))[0])
    return scale(normal, 1.0 / max(length(normal), 0.5))


@kernel
def is_forbidden(world: World, surface_point: Vector, outward: Vector) -> bool:
    """Whether the user's regions keep the hand off this point."""
    if not world.has_regions:
        return False
    return world.field_forbidden[nearest_voxel(world, add_scaled(surface_point, outward, world.field_cell))[0]] != 0


@kernel
def edge_closeness(world: World, surface_point: Vector, outward: Vector) -> float:
    """0 on a flat face, up to 1 at an edge."""
    return voxel_edge_closeness(world, nearest_voxel(world, add_scaled(surface_point, outward, EDGE_HEIGHT_M))[0])

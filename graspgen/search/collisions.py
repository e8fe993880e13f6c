"""Exact gaps between the hand's shapes and the object, and among themselves."""

import math

from .convex import separation
from .field import field_distance, is_forbidden, is_within, nearest_voxel
from .jit import inlined, kernel
from .kinematics import object_pose, shape_pose
from .records import PALM_CHAIN, Scratch, World
from .rng import uniform
from .vectors import (
    Pose,
    Vector,
    dot,
    load,
    load_pose,
    rotate,
    scale,
    store,
    sub,
    transform,
    unit,
    unrotate,
    untransform,
)

ALL_CHAINS = -1


@inlined
def is_near_box(world: World, shape: int, pose: Pose, point: Vector, distance_m: float) -> bool:
    """Whether a point is within this distance of the box around a shape without its rounding."""
    x, y, z = untransform(pose, point)
    a, b, c = load(world.shape_size, shape)
    to_box = max(abs(x) - a, 0.0), max(abs(y) - b, 0.0), max(abs(z) - c, 0.0)
    return dot(to_box, to_box) <= distance_m * distance_m


@inlined
def _beyond_a_face(world: World, shape: int, pose: Pose, other: int, other_pose: Pose) -> bool:
    """Whether the other shape's box lies wholly beyond a face of this one's."""
    between, (a, b, c) = sub(other_pose[3], pose[3]), load(world.shape_size, other)
    rounding, beyond = world.shape_rounding[shape] + world.shape_rounding[other], False
    for axis in range(3):
        x, y, z = unrotate(other_pose, pose[axis])
        reach = world.shape_size[shape, axis] + rounding + a * abs(x) + b * abs(y) + c * abs(z)
        beyond |= abs(dot(between, pose[axis])) > reach
    return beyond


@kernel
def nearest_part(
    world: World, shape: int, pose: Pose, likely_part: int, guess: Vector, enough: float
) -> tuple[float, Vector, Vector, int]:
    """`separation` from the nearest of the object's parts, and that part. All is in the object's frame."""
    gap, normal, point, nearest = enough, guess, pose[3], likely_part
    for turn in range(world.hand_shapes, world.shapes):
        # The likely part goes first, so that most others are ruled out by their boxes or in one step.
        part = likely_part if turn == world.hand_shapes else world.hand_shapes if turn == likely_part else turn
        part_pose = load_pose(world.shape_pose, part)
        if is_near_box(world, part, part_pose, pose[3], world.shape_bound[shape] + max(gap, 0.0)):
            part_gap, part_normal, part_point = separation(world, shape, pose, part, part_pose, guess, gap)
            if part_gap < gap:
                gap, normal, point, nearest = part_gap, part_normal, part_point, part
    return gap, normal, point, nearest


@kernel
def shape_in_object(world: World, scratch: Scratch, shape: int) -> Pose:
    frame = object_pose(scratch)
    x, y, z, origin = shape_pose(world, scratch, shape)
    return unrotate(frame, x), unrotate(frame, y), unrotate(frame, z), untransform(frame, origin)


@kernel
def object_gap(
    world: World, scratch: Scratch, shape: int, near: Vector, guess: Vector, enough: float
) -> tuple[float, Vector, Vector]:
    """`separation` of a hand shape from the object, in the root frame. It is quickest with `near` by the contact."""
    frame = object_pose(scratch)
    pose = shape_in_object(world, scratch, shape)
    likely_part = int(world.field_part[nearest_voxel(world, untransform(frame, near))[0]])
    gap, normal, point, _ = nearest_part(world, shape, pose, likely_part, unrotate(frame, guess), enough)
    return gap, rotate(frame, normal), transform(frame, point)


@kernel
def update_shape_centres(world: World, scratch: Scratch) -> None:
    """After `forward_kinematics`: fill `scratch.shape_centre` (hand_shapes, 3)."""
    for shape in range(world.hand_shapes):
        frame = load_pose(scratch.frame, world.shape_frame[shape])
        store(scratch.shape_centre, shape, transform(frame, load(world.shape_pose[shape], 3)))


@kernel
def hits_object(world: World, scratch: Scratch) -> bool:
    """After `update_shape_centres`: whether a shape other than the contacts' overlaps the object."""
    frame = object_pose(scratch)
    for shape in range(world.hand_shapes):
        centre = load(scratch.shape_centre, shape)
        clear = not is_within(world, untransform(frame, centre), world.shape_bound[shape])
        for contact in range(scratch.contacts):
            clear = clear or shape == scratch.contact_shape[contact]
        if not clear:
            inward = unit(rotate(frame, scale(field_distance(world, untransform(frame, centre))[1], -1.0)))
            if object_gap(world, scratch, shape, centre, inward, 1e-5)[0] <= 0.0:
                scratch.culprit = world.shape_chain[shape]
                return True
    return False


@kernel
def touches_forbidden(world: World, scratch: Scratch) -> bool:
    """Whether the user's regions forbid one of the contacts."""
    frame = object_pose(scratch)
    for contact in range(scratch.contacts):
        outward = unrotate(frame, scale(load(scratch.contact_normal, contact), -1.0))
        if is_forbidden(world, untransform(frame, load(scratch.contact_point, contact)), outward):
            scratch.culprit = world.shape_chain[scratch.contact_shape[contact]]
            return True
    return False


@kernel
def link_gap(world: World, scratch: Scratch, first: int, second: int, enough: float) -> tuple[float, Vector, Vector]:
    """After `update_shape_centres`: `separation` of two hand shapes. Infinite if their bounding spheres are apart."""
    between = sub(load(scratch.shape_centre, second), load(scratch.shape_centre, first))
    if dot(between, between) > (world.shape_bound[first] + world.shape_bound[second]) ** 2:
        return math.inf, between, between
    first_pose, second_pose = shape_pose(world, scratch, first), shape_pose(world, scratch, second)
    return separation(world, first, first_pose, second, second_pose, unit(between), enough)


@kernel
def hits_itself(world: World, scratch: Scratch, chain: int) -> bool:
    """After `update_shape_centres`: whether any two shapes overlap, or those of one chain and the palm."""
    for pair in range(world.pairs):
        first, second = int(world.pair[pair, 0]), int(world.pair[pair, 1])
        between = sub(load(scratch.shape_centre, second), load(scratch.shape_centre, first))
        if dot(between, between) > (world.shape_bound[first] + world.shape_bound[second]) ** 2:
            continue
        low = min(world.shape_chain[first], world.shape_chain[second])
        high = max(world.shape_chain[first], world.shape_chain[second])
        if chain == ALL_CHAINS or (high == chain and low in (chain, PALM_CHAIN)):
            first_pose, second_pose = shape_pose(world, scratch, first), shape_pose(world, scratch, second)
            if _beyond_a_face(world, first, first_pose, second, second_pose):
                continue
            if _beyond_a_face(world, second, second_pose, first, first_pose):
                continue
            if separation(world, first, first_pose, second, second_pose, unit(between), 0.0)[0] <= 0.0:
                scratch.culprit = high if low == PALM_CHAIN or uniform(scratch) < 0.5 else low
                return True
    return False

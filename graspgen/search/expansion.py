"""Propose a child: one step of a rapidly exploring random tree over hand shape and object pose."""

import math

import numpy as np

from .collisions import ALL_CHAINS, hits_itself, hits_object, update_shape_centres
from .contact_ik import follow_contact, step_to_planes
from .jit import kernel
from .kinematics import enforce_limits, forward_kinematics, object_pose, point_jacobian, set_object_pose
from .quality import quality_after_scaling
from .records import BLOCK, PALM_CHAIN, Array, Grasp, Outcome, Region, Scratch, World
from .rng import below, draw_rotation, uniform
from .squeeze import squeeze
from .vectors import (
    ZERO,
    Quaternion,
    Vector,
    add_scaled,
    length,
    load,
    load_pose,
    load_quaternion,
    pose_from,
    rotate,
    store,
    sub,
    transform,
    unrotate,
    untransform,
)

TURN_SHARE, SHIFT_SHARE, SHAPE_SHARE = 0.7, 0.3, 0.15
"""How far a child goes towards the random target's orientation, position and hand shape."""
NEIGHBOURS = 256
"""The parent is the nearest among this many nodes."""
RAD_PER_M, RAD_PER_TURN_RAD = 30.0, 8.0
"""The tree's metric, in radians of one joint. Where hand shape counts for more, a few half-closed hands are nearest
to every target, and their trees crowd out the others."""

_FOLLOW_ROUNDS = 2
_QUALITY_DOUBT = 0.3


def node_features(grasps: Array, coordinates: int) -> Array:
    """(4 + coordinates + 3, N): each node's quaternion, z and scaled position, laid out for `nearest_node`."""
    columns = grasps["quat_wxyz"], grasps["z"][:, :coordinates], grasps["object_pos"][:, 0] * np.float32(RAD_PER_M)
    return np.ascontiguousarray(np.hstack(columns).T)


@kernel
def nearest_node(scratch: Scratch, features: Array, first: int, count: int, quat_wxyz: Quaternion) -> int:
    """The column of `features` (F, N), among `count` from `first`, nearest to the orientation and `scratch.target`."""
    w, x, y, z = np.float32(quat_wxyz[0]), np.float32(quat_wxyz[1]), np.float32(quat_wxyz[2]), np.float32(quat_wxyz[3])
    # For orientations that are close, 8 (1 - |q·q'|) is the squared angle between them.
    distance_sq, nearest, least = scratch.node_distance_sq, first, np.float32(math.inf)
    for block in range(first, first + count, BLOCK):
        size = min(BLOCK, first + count - block)
        ws, xs, ys, zs = features[0][block:], features[1][block:], features[2][block:], features[3][block:]
        for node in range(size):
            distance_sq[node] = np.float32(-8.0 * RAD_PER_TURN_RAD**2) * abs(
                w * ws[node] + x * xs[node] + y * ys[node] + z * zs[node]
            )
        for feature in range(4, features.shape[0]):
            values, target = features[feature][block:], np.float32(scratch.target[feature - 4])
            for node in range(size):
                distance_sq[node] += (values[node] - target) * (values[node] - target)
        for node in range(size):
            if distance_sq[node] < least:
                nearest, least = block + node, distance_sq[node]
    return nearest


@kernel
def turn_towards(start: Quaternion, end: Quaternion, share: float) -> Quaternion:
    alike = start[0] * end[0] + start[1] * end[1] + start[2] * end[2] + start[3] * end[3]
    keep, take = 1.0 - share, math.copysign(share, alike)
    norm = math.sqrt(keep * keep + take * take + 2.0 * keep * take * alike)
    a, b = keep / norm, take / norm
    return a * start[0] + b * end[0], a * start[1] + b * end[1], a * start[2] + b * end[2], a * start[3] + b * end[3]


@kernel
def _step_from(world: World, scratch: Scratch, parent: Grasp, quat_wxyz: Quaternion, position: Vector) -> bool:
    """Move the object and the hand towards the target, and let the touching fingers follow. False if limits forbid."""
    parent_quat = load_quaternion(parent.quat_wxyz)
    before = pose_from(parent_quat, load(parent.object_pos, 0))
    set_object_pose(
        scratch,
        turn_towards(parent_quat, quat_wxyz, TURN_SHARE),
        add_scaled(before[3], sub(position, before[3]), SHIFT_SHARE),
    )
    after = object_pose(scratch)
    for coordinate in range(world.coordinates):
        scratch.z[coordinate] = parent.z[coordinate]
    forward_kinematics(world, scratch)
    scratch.contacts = parent.contacts
    for contact in range(scratch.contacts):
        shape, point = parent.contact_shape[contact], load(parent.contact_point, contact)
        scratch.contact_shape[contact] = shape
        store(scratch.contact_in_link, contact, untransform(load_pose(scratch.frame, world.shape_frame[shape]), point))
        store(scratch.contact_point, contact, transform(after, untransform(before, point)))
        store(scratch.contact_normal, contact, rotate(after, unrotate(before, load(parent.contact_normal, contact))))
        store(scratch.contact_force, contact, rotate(after, unrotate(before, load(parent.contact_force, contact))))
    for coordinate in range(world.coordinates):
        scratch.z[coordinate] += SHAPE_SHARE * (scratch.target[coordinate] - scratch.z[coordinate])
    for _ in range(_FOLLOW_ROUNDS):
        forward_kinematics(world, scratch)
        for contact in range(scratch.contacts):
            shape = scratch.contact_shape[contact]
            frame = world.shape_frame[shape]
            on_link = transform(load_pose(scratch.frame, frame), load(scratch.contact_in_link, contact))
            point_jacobian(world, scratch, contact, frame, on_link)
            if world.shape_chain[shape] != PALM_CHAIN:
                follow_contact(world, scratch, contact, on_link)
        if not enforce_limits(world, scratch):
            return False
    return True


@kernel
def choose_parent(world: World, scratch: Scratch, features: Array, quat_wxyz: Quaternion, position: Vector) -> int:
    """The nearest of some nodes to this pose of the object and a random hand shape, which go to `scratch.target`."""
    for coordinate in range(world.coordinates):
        span = world.upper[coordinate] - world.lower[coordinate]
        scratch.target[coordinate] = world.lower[coordinate] + span * uniform(scratch)
    for axis in range(3):
        scratch.target[world.coordinates + axis] = position[axis] * RAD_PER_M
    count = min(NEIGHBOURS, features.shape[1])
    return nearest_node(scratch, features, below(scratch, features.shape[1] - count + 1), count, quat_wxyz)


@kernel
def choose_parent_by_rotation(world: World, scratch: Scratch, nodes: Array, features: Array) -> tuple[int, Quaternion]:
    """For grips that place the object themselves: a parent, and the random rotation that it is near to."""
    quat_wxyz, position = draw_rotation(scratch), load(nodes[below(scratch, len(nodes))].object_pos, 0)
    return choose_parent(world, scratch, features, quat_wxyz, position), quat_wxyz


@kernel
def contact_centre(grasp: Grasp) -> Vector:
    centre = ZERO
    for contact in range(grasp.contacts):
        centre = add_scaled(centre, load(grasp.contact_point, contact), 1.0 / grasp.contacts)
    return centre


@kernel
def _is_too_weak(world: World, scratch: Scratch, parent: Grasp, child: Grasp, min_quality: float) -> bool:
    """Whether the moved fingers can give too little of the parent's forces."""
    squeeze(world, scratch, child)
    factor = length(load(scratch.contact_force, 0)) / length(load(parent.contact_force, 0))
    return quality_after_scaling(max(parent.quality, min_quality), factor) < min_quality - _QUALITY_DOUBT


@kernel
def propose_child(
    world: World,
    region: Region,
    scratch: Scratch,
    nodes: Array,
    features: Array,
    quat_wxyz: Quaternion,
    position: Vector,
    child: Grasp,
) -> Outcome:
    """Step towards this pose of the object and a random hand shape: fill z, the pose, contacts and `child.parent`.

    Most steps that will fail are plain to see before their contacts are exact, and end here.
    """
    child.parent = choose_parent(world, scratch, features, quat_wxyz, position)
    parent = nodes[child.parent]
    if not _step_from(world, scratch, parent, quat_wxyz, position):
        return Outcome.JOINT_LIMITS
    if _is_too_weak(world, scratch, parent, child, region.min_quality):
        return Outcome.WOULD_SLIP
    if not step_to_planes(world, scratch):
        return Outcome.CONTACT_LOST
    forward_kinematics(world, scratch)
    update_shape_centres(world, scratch)
    if hits_itself(world, scratch, ALL_CHAINS):
        return Outcome.SELF_COLLISION
    return Outcome.OBJECT_COLLISION if hits_object(world, scratch) else Outcome.ACCEPTED

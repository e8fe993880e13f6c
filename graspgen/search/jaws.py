"""Propose a gripper's grasp: put two opposite points of the surface between its pads."""

import math

from .contact_ik import HOVER_M
from .expansion import choose_parent_by_rotation, contact_centre
from .field import field_distance, is_forbidden
from .jit import kernel
from .kinematics import set_object_pose
from .records import STROKE_STEPS, Array, Grasp, Outcome, Region, Scratch, World
from .rng import below, draw_offset, draw_rotation, draws_example, uniform
from .table import palm_in_table
from .vectors import (
    ZERO,
    Vector,
    add,
    add_scaled,
    aligning,
    cross,
    dot,
    length,
    load,
    load_quaternion,
    pose_from,
    scale,
    sub,
    transform,
    turned,
    unit,
    unrotate,
    untransform,
    vector_at,
)

ROOM_M = 0.002
"""By this much the jaws must open wider than the object."""

_TRACING_STEPS = 12
_CONE_SHARE = 0.5  # of the friction angle, by which the two normals may miss the line between the pads
_PAD_SPREAD = 1.2  # of a pad's half sides
_SEED_SHIFT_M, _EXAMPLE_WEIGHT = 0.008, 1.0  # The weight of an example's approach, beside a random direction's 1.
_CHILD_SHIFT_M, _CHILD_SWING, _CHILD_WOBBLE = 0.016, 0.5, 0.3


@kernel
def _trace(world: World, start: Vector, direction: Vector, most_m: float) -> tuple[bool, Vector, Vector]:
    """Whether a ray meets the object within this distance, where, and the outward normal there."""
    travelled_m = 0.0
    for _ in range(_TRACING_STEPS):
        point = add_scaled(start, direction, travelled_m)
        distance, outward = field_distance(world, point)
        if distance <= 0.0 or travelled_m > most_m:
            break
        if distance < 1.5 * world.field_cell:
            facing = -dot(outward, direction)
            return facing > 0.5, add_scaled(point, direction, distance / max(facing, 0.5)), unit(outward)
        travelled_m += distance - world.field_cell
    return False, start, direction


@kernel
def _open_to(world: World, scratch: Scratch, width_m: float) -> Vector:
    """Set z so that the pads are this far apart. Returns the point midway between them."""
    step = 1
    while step < STROKE_STEPS - 1 and world.stroke_width[step] > width_m:
        step += 1
    share = (world.stroke_width[step - 1] - width_m) / (world.stroke_width[step - 1] - world.stroke_width[step])
    for coordinate in range(world.coordinates):
        wider = world.stroke_z[step - 1, coordinate]
        scratch.z[coordinate] = wider + share * (world.stroke_z[step, coordinate] - wider)
    return add_scaled(scale(load(world.stroke_centre, step - 1), 1.0 - share), load(world.stroke_centre, step), share)


@kernel
def _place(world: World, scratch: Scratch, middle: Vector, axis: Vector, approach: Vector, is_known: bool) -> Outcome:
    """Set z and the object's pose so that the pads meet the surface on either side of `middle`, along `axis`.

    `approach` is roughly the way that the jaws point. All three are in the object's frame. The axis turns to the
    surface's normals if they oppose each other. If not, only one that `is_known` to have worked is worth a try.
    """
    widest_m = world.stroke_width[0]
    reach_m = 0.5 * widest_m + world.field_cell
    met, first, first_outward = _trace(world, add_scaled(middle, axis, -reach_m), axis, reach_m)
    also_met, second, second_outward = _trace(world, add_scaled(middle, axis, reach_m), scale(axis, -1.0), reach_m)
    width_m = length(sub(second, first))
    if not (met and also_met) or width_m > widest_m - ROOM_M:
        return Outcome.OUT_OF_REACH
    between = unit(sub(second_outward, first_outward))
    alike = min(dot(between, second_outward), dot(between, unit(sub(second, first))))
    if alike > math.cos(_CONE_SHARE * math.atan(world.friction)):
        axis = between
    elif not is_known:
        return Outcome.NO_OPPOSITION
    if is_forbidden(world, first, first_outward) or is_forbidden(world, second, second_outward):
        return Outcome.OUTSIDE_REGION
    place = _open_to(world, scratch, width_m + 2.0 * HOVER_M)
    for side in range(2):
        offset_m = _PAD_SPREAD * world.pad_size[side] * (uniform(scratch) - 0.5)
        place = add_scaled(place, load(world.jaw_axes, 1 + side), offset_m)
    quat_wxyz = aligning(axis, load(world.jaw_axes, 0))
    pointing = unrotate(pose_from(quat_wxyz, ZERO), load(world.jaw_axes, 1))
    swing_rad = math.atan2(dot(axis, cross(approach, pointing)), dot(approach, pointing))
    quat_wxyz = turned(quat_wxyz, scale(axis, swing_rad))
    set_object_pose(scratch, quat_wxyz, transform(pose_from(quat_wxyz, place), scale(add(first, second), -0.5)))
    return Outcome.PALM_IN_TABLE if palm_in_table(world, scratch) else Outcome.ACCEPTED


@kernel
def propose_pinch(world: World, region: Region, scratch: Scratch) -> Outcome:
    """Near an example's line between the pads, or through a random point of the surface, from any side."""
    approach = pose_from(draw_rotation(scratch), ZERO)[0]
    if scratch.table.present and dot(approach, load(scratch.table.up, 0)) > 0.0:
        approach = scale(approach, -1.0)
    if draws_example(scratch, region):
        example = region.example_pose[below(scratch, region.examples)]
        frame = pose_from(load_quaternion(example), vector_at(example, 4))
        middle = untransform(frame, load(world.stroke_centre, STROKE_STEPS // 2))
        middle = add_scaled(middle, draw_offset(scratch), _SEED_SHIFT_M)
        approach = add_scaled(approach, unrotate(frame, load(world.jaw_axes, 1)), _EXAMPLE_WEIGHT)
        return _place(world, scratch, middle, unrotate(frame, load(world.jaw_axes, 0)), approach, True)
    surface, widest_m = world.surface[below(scratch, world.surface_points)], world.stroke_width[0]
    point, outward = add_scaled(load(surface, 0), draw_offset(scratch), 2.0 * world.field_cell), load(surface, 1)
    met, opposite, _ = _trace(world, add_scaled(point, outward, -widest_m), outward, widest_m)
    if not met:
        return Outcome.OUT_OF_REACH
    return _place(world, scratch, scale(add(point, opposite), 0.5), outward, approach, False)


@kernel
def propose_pinch_child(world: World, scratch: Scratch, nodes: Array, features: Array, child: Grasp) -> Outcome:
    """Move the line between the pads a little, and swing the jaws about it towards a random orientation."""
    child.parent, target = choose_parent_by_rotation(world, scratch, nodes, features)
    parent, closing, pointing = nodes[child.parent], load(world.jaw_axes, 0), load(world.jaw_axes, 1)
    frame, centre = pose_from(load_quaternion(parent.quat_wxyz), load(parent.object_pos, 0)), contact_centre(parent)
    midway = scale(add(load(parent.contact_point, 0), load(parent.contact_point, parent.contacts - 1)), 0.5)
    middle = add_scaled(centre, closing, dot(closing, sub(midway, centre)))  # One jaw may have more of the contacts.
    middle = add_scaled(untransform(frame, middle), draw_offset(scratch), _CHILD_SHIFT_M * uniform(scratch))
    approach = add_scaled(unrotate(frame, pointing), unrotate(pose_from(target, ZERO), pointing), _CHILD_SWING)
    approach = add_scaled(approach, draw_offset(scratch), _CHILD_WOBBLE)
    return _place(world, scratch, middle, unrotate(frame, closing), approach, True)

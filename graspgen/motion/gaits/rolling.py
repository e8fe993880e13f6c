"""One small step of the hand and the object, in which the holders' fingertips roll without sliding.

It is the least-squares step nearest to a wanted one. Stiff residuals keep each contact from sliding, and soft ones from
spinning. Joint limits and clearances are soft inequalities, which a few sweeps of projected Gauss-Seidel add.
"""

import math

from graspgen.motion.gaits.records import MAX_BOUNDS, Gait, Work
from graspgen.motion.gaits.states import holds
from graspgen.search.collisions import object_gap
from graspgen.search.convex import separation
from graspgen.search.field import field_distance
from graspgen.search.jit import kernel
from graspgen.search.kinematics import add_speeds, object_pose, shape_pose
from graspgen.search.linear import add_residual, clear_matrix, factor, solve
from graspgen.search.records import OBJECT_FRAME, PALM_CHAIN, ROOT_FRAME, Array, Scratch, World
from graspgen.search.vectors import (
    Vector,
    cross,
    dot,
    length,
    load,
    load_pose,
    rotate,
    scale,
    store_pose,
    sub,
    tangents,
    unit,
    untransform,
    vector_at,
)

# Weights are against a radian of the object's turn.
CONTACT_PER_M = 1000.0
_SHIFT_PER_M = 14.0
_PASSIVE_PER_RAD = 3.0
_GAP_GIVE_M, _LIMIT_GIVE_RAD = 0.002, 0.1

_LINK_CLEARANCE_M, _TIP_LINK_CLEARANCE_M = 0.003, 0.0015
_LIMIT_MARGIN_RAD = 0.12
_SHIFT_M, _TURN_RAD = 0.005, 0.1  # the most that the object moves in a control step
_SWEEPS = 4


@kernel
def clear_row(world: World, row: Array) -> None:
    for unknown in range(world.coordinates + 6):
        row[unknown] = 0.0


@kernel
def add_rates(world: World, scratch: Scratch, frame: int, point: Vector, direction: Vector, row: Array) -> None:
    """Add to row (coordinates + 6,) how fast each unknown moves a point of a frame along `direction`."""
    if frame == OBJECT_FRAME:
        lever = cross(sub(point, object_pose(scratch)[3]), direction)
        for axis in range(3):
            row[world.coordinates + axis] += direction[axis]
            row[world.coordinates + 3 + axis] += lever[axis]
    else:
        add_speeds(world, scratch, frame, point, direction, row)


@kernel
def fill_parting(
    world: World, scratch: Scratch, first: int, second: int, point: Vector, direction: Vector, row: Array
) -> None:
    """Fill the row with how fast each unknown moves the second frame away from the first, at a point."""
    clear_row(world, row)
    add_rates(world, scratch, second, point, direction, row)
    add_rates(world, scratch, first, point, scale(direction, -1.0), row)


@kernel
def _fill_spin(world: World, scratch: Scratch, frame: int, normal: Vector, row: Array) -> None:
    """Fill the row with how fast each unknown turns a frame against the object, about a normal."""
    clear_row(world, row)
    for axis in range(3):
        row[world.coordinates + 3 + axis] = -normal[axis]
    while frame != ROOT_FRAME:
        rate = 0.0 if world.joint_slides[frame - 1] else dot(normal, load(scratch.frame[frame], 2))
        for term in range(world.joint_terms[frame - 1]):
            row[world.term_index[frame - 1, term]] += rate * world.term_weight[frame - 1, term]
        frame = world.joint_parent[frame - 1]


@kernel
def along(world: World, row: Array, step: Array) -> float:
    total = 0.0
    for unknown in range(world.coordinates + 6):
        total += row[unknown] * step[unknown]
    return total


@kernel
def begin_step(
    world: World,
    scratch: Scratch,
    work: Work,
    shift: Vector,
    turn: Vector,
    spin_weight: float,
    slack_m: float,
) -> None:
    """Start the problem, after `touch_all`. `work.wanted` and `work.weight` (coordinates,) must be filled.

    The step closes the contacts' gaps. Those that were measured have a `slack_m`, and only half of the rest is closed.
    """
    size, first = world.coordinates + 6, world.coordinates
    for axis in range(3):
        work.wanted[first + axis], work.weight[first + axis] = shift[axis], _SHIFT_PER_M
        work.wanted[first + 3 + axis], work.weight[first + 3 + axis] = turn[axis], 1.0
    clear_matrix(scratch, size, 0.0)
    for unknown in range(size):
        scratch.matrix[unknown, unknown] = work.weight[unknown] ** 2
        scratch.solution[unknown] = work.weight[unknown] ** 2 * work.wanted[unknown]
    for contact in range(scratch.contacts):
        frame = world.shape_frame[scratch.contact_shape[contact]]
        point, normal = load(scratch.contact_point, contact), load(scratch.contact_normal, contact)
        tangent, binormal = tangents(normal)
        directions = normal, tangent, binormal
        for side in range(3):
            fill_parting(world, scratch, OBJECT_FRAME, frame, point, directions[side], work.row)
            gap_m = scratch.contact_gap[contact] if side == 0 else 0.0
            gap_m = 0.5 * max(gap_m - slack_m, 0.0) if slack_m > 0.0 else gap_m
            add_residual(scratch, size, work.row, gap_m, CONTACT_PER_M)
        _fill_spin(world, scratch, frame, normal, work.spin_row[contact])
        add_residual(scratch, size, work.spin_row[contact], 0.0, spin_weight)
    for passive in range(world.passives):
        add_residual(scratch, first, world.passive_direction[passive], 0.0, _PASSIVE_PER_RAD)
    work.bounds, work.deepest_m = 0, 0.0


@kernel
def _add_bound(work: Work, least: float, give: float) -> None:
    """Keep the row that was just filled in. The last slot is only ever overwritten."""
    work.bound_least[work.bounds], work.bound_give[work.bounds] = least, give * give
    work.bounds = min(work.bounds + 1, MAX_BOUNDS - 1)


@kernel
def bound_limits(world: World, scratch: Scratch, work: Work, holders: int, chains: int, most_rad: float) -> None:
    """Keep these chains' coordinates within their limits. Holders keep a margin, or return to it slowly."""
    for coordinate in range(world.coordinates):
        margin_rad = work.caution * _LIMIT_MARGIN_RAD if holds(holders, world.coordinate_chain[coordinate]) else 0.0
        for side in (-1.0, 1.0):
            limit = world.upper[coordinate] if side < 0.0 else world.lower[coordinate]
            room = side * (scratch.z[coordinate] - limit) - margin_rad
            if room < 1.5 * most_rad and holds(chains, world.coordinate_chain[coordinate]):
                clear_row(world, work.bound_row[work.bounds])
                work.bound_row[work.bounds, coordinate] = side
                _add_bound(work, min(-room, 0.1 * most_rad), _LIMIT_GIVE_RAD)
    for limit in range(world.linear_limits):
        room, row = world.limit_bound[limit], work.bound_row[work.bounds]
        clear_row(world, row)
        for coordinate in range(world.coordinates):
            room -= world.limit_normal[limit, coordinate] * scratch.z[coordinate]
            row[coordinate] = -world.limit_normal[limit, coordinate]
        if room < most_rad:
            _add_bound(work, min(-room, 0.0), _LIMIT_GIVE_RAD)


@kernel
def bound_gaps(
    world: World, gait: Gait, scratch: Scratch, work: Work, holders: int, chains: int, tip_m: float, most_rad: float
) -> None:
    """Keep the shapes of these chains clear of the object and of each other, and fill `work.deepest_m`.

    Fingertips that don't hold stay `tip_m` from the object. A contact beyond the holders' is exempt: it is landing.
    """
    frame, recovery_m = object_pose(scratch), 0.006 * most_rad
    for shape in range(world.hand_shapes):
        chain = world.shape_chain[shape]
        if not holds(chains, chain):
            continue
        pose = shape_pose(world, scratch, shape)
        store_pose(work.shape_pose, shape, pose)
        flies, exempt = chain != PALM_CHAIN and not holds(holders, chain), False
        for contact in range(scratch.contacts):
            exempt = exempt or shape == scratch.contact_shape[contact]
        clearance_m = work.caution * (_TIP_LINK_CLEARANCE_M if world.shape_on_tip[shape] else _LINK_CLEARANCE_M)
        is_flying_tip = flies and shape == world.sphere_shape[chain, 0]
        clearance_m = tip_m if is_flying_tip else clearance_m
        near_m = clearance_m + (0.06 if flies else 0.02) * most_rad
        distance, outward = field_distance(world, untransform(frame, pose[3]))
        if distance - world.shape_bound[shape] < near_m and not exempt:
            inward = unit(rotate(frame, scale(outward, -1.0)))
            gap, inward, point = object_gap(world, scratch, shape, pose[3], inward, near_m)
            if gap < near_m:
                row = work.bound_row[work.bounds]
                fill_parting(world, scratch, world.shape_frame[shape], OBJECT_FRAME, point, inward, row)
                _add_bound(work, min(clearance_m - gap, (10.0 if is_flying_tip else 1.0) * recovery_m), _GAP_GIVE_M)
                work.deepest_m = max(work.deepest_m, -gap)
    for pair in range(gait.pairs):
        first, second = int(gait.pair[pair, 0]), int(gait.pair[pair, 1])
        first_chain, second_chain = world.shape_chain[first], world.shape_chain[second]
        if not (holds(chains, first_chain) and holds(chains, second_chain)):
            continue
        carrying = holds(holders | 1 << PALM_CHAIN, first_chain) and holds(holders | 1 << PALM_CHAIN, second_chain)
        clearance_m = work.caution * gait.pair_clearance[pair]
        near_m = clearance_m + (0.02 if carrying else 0.05) * most_rad
        first_pose, second_pose = load_pose(work.shape_pose, first), load_pose(work.shape_pose, second)
        x, y, z = untransform(first_pose, second_pose[3])
        a, b, c = load(world.shape_size, first)
        from_box = x - min(max(x, -a), a), y - min(max(y, -b), b), z - min(max(z, -c), c)
        if dot(from_box, from_box) < (world.shape_rounding[first] + world.shape_bound[second] + near_m) ** 2:
            guess = unit(rotate(first_pose, from_box if length(from_box) > 0.0 else (x, y, z)))
            gap, normal, point = separation(world, first, first_pose, second, second_pose, guess, near_m)
            if gap < near_m:
                row = work.bound_row[work.bounds]
                fill_parting(world, scratch, world.shape_frame[first], world.shape_frame[second], point, normal, row)
                _add_bound(work, min(clearance_m - gap, recovery_m), _GAP_GIVE_M)
                work.deepest_m = max(work.deepest_m, -gap)


@kernel
def solve_step(world: World, scratch: Scratch, work: Work, holders: int, most_rad: float) -> None:
    """Fill `work.step`. The holders and the object, and the other fingers, are each slowed to `most_rad` a joint."""
    size, step = world.coordinates + 6, work.step
    factor(scratch, size)
    for unknown in range(size):
        step[unknown] = scratch.solution[unknown]
    solve(scratch, size, step)
    for bound in range(work.bounds):
        work.bound_force[bound] = work.bound_compliance[bound] = 0.0
    for _ in range(_SWEEPS):
        for bound in range(work.bounds):
            row, response, force = work.bound_row[bound], work.bound_response[bound], work.bound_force[bound]
            shortfall = work.bound_least[bound] - along(world, row, step) - work.bound_give[bound] * force
            if shortfall > 0.0 or force > 0.0:
                if work.bound_compliance[bound] == 0.0:
                    for unknown in range(size):
                        response[unknown] = row[unknown]
                    solve(scratch, size, response)
                    work.bound_compliance[bound] = along(world, row, response) + work.bound_give[bound]
                change = max(shortfall / work.bound_compliance[bound], -force)
                work.bound_force[bound] += change
                for unknown in range(size):
                    step[unknown] += change * response[unknown]
    carrying_rad = flying_rad = most_rad
    for coordinate in range(world.coordinates):
        if holds(holders, world.coordinate_chain[coordinate]):
            carrying_rad = max(carrying_rad, math.fabs(step[coordinate]))
        else:
            flying_rad = max(flying_rad, math.fabs(step[coordinate]))
    for unknown in range(size):
        flies = unknown < world.coordinates and not holds(holders, world.coordinate_chain[unknown])
        step[unknown] *= most_rad / (flying_rad if flies else carrying_rad)


@kernel
def object_steps(shift: Vector, turn: Vector) -> float:
    """The control steps that the object takes over a motion, at its top speed."""
    return max(length(turn) / _TURN_RAD, length(shift) / _SHIFT_M)


@kernel
def duration(world: World, gait: Gait, work: Work) -> float:
    """The control steps that `work.step` takes."""
    steps = object_steps(vector_at(work.step, world.coordinates), vector_at(work.step, world.coordinates + 3))
    for coordinate in range(world.coordinates):
        steps = max(steps, math.fabs(work.step[coordinate]) / gait.step_rad)
    return steps

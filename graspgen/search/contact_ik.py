"""Inverse kinematics: bring each contact's shape to the object's surface, by damped least squares on the gaps."""

from .collisions import object_gap, update_shape_centres
from .convex import support
from .jit import kernel
from .kinematics import enforce_limits, forward_kinematics, object_pose, point_jacobian, shape_pose
from .linear import clear_matrix, factor, solve
from .records import OBJECT_FRAME, Scratch, World
from .table import TABLE_MARGIN_M, lowest_point, table_plane
from .vectors import Vector, add_scaled, dot, load, scale, store, sub

HOVER_M = 0.0005
"""Contacts are first brought this close: distances are exact only between shapes that don't overlap."""
SINK_M = 0.0004
"""How deep a delivered contact lies in the object, so that a simulator sees it from the first step."""

_MAX_HOVER_M = 0.0011
_MAX_GAP_M = 0.015
_MAX_ROUNDS = 5
_OBJECT_LEVER_M = 0.015  # moving the object this far costs as much as turning a joint by a radian
_DAMPING_M = 0.002
_FOLLOW_DAMPING_M = 0.01


@kernel
def follow_contact(world: World, scratch: Scratch, contact: int, on_finger: Vector) -> None:
    """After that point's `point_jacobian`: one damped step of a finger that brings it towards the contact's point."""
    chain, jacobian = world.shape_chain[scratch.contact_shape[contact]], scratch.jacobian[contact]
    clear_matrix(scratch, 3, _FOLLOW_DAMPING_M**2)
    for coordinate in range(world.coordinates):
        if world.coordinate_chain[coordinate] == chain:
            for row in range(3):
                for column in range(row + 1):
                    scratch.matrix[row, column] += jacobian[coordinate, row] * jacobian[coordinate, column]
    solution = scratch.solution
    solution[0], solution[1], solution[2] = sub(load(scratch.contact_point, contact), on_finger)
    factor(scratch, 3)
    solve(scratch, 3, solution)
    for coordinate in range(world.coordinates):
        if world.coordinate_chain[coordinate] == chain:
            scratch.z[coordinate] += dot(load(jacobian, coordinate), (solution[0], solution[1], solution[2]))


@kernel
def _add_table_gaps(world: World, scratch: Scratch) -> bool:
    """Add a gap for each chain that is close to the table, so that steps lift it. Returns whether all are clear."""
    scratch.gaps, clear = scratch.contacts, True
    if scratch.table.present:
        update_shape_centres(world, scratch)
        close_m = scratch.table.clearance + 2.0 * TABLE_MARGIN_M
        for chain in range(world.chains):
            height, point, shape = lowest_point(world, scratch, chain, close_m)
            if height < close_m:
                clear = clear and height > scratch.table.clearance
                scratch.contact_gap[scratch.gaps] = height
                store(scratch.contact_normal, scratch.gaps, scale(table_plane(scratch)[0], -1.0))
                point_jacobian(world, scratch, scratch.gaps, world.shape_frame[shape], point)
                scratch.gaps += 1
    return clear


@kernel
def step_to_gap(world: World, scratch: Scratch, gap_m: float) -> bool:
    """One linear step of z and the object's position that gives every contact this gap, and clears the table.

    False if limits prevent it.
    """
    for contact in range(scratch.gaps):
        normal = load(scratch.contact_normal, contact)
        wanted_m = gap_m if contact < scratch.contacts else scratch.table.clearance + TABLE_MARGIN_M
        error = wanted_m - scratch.contact_gap[contact]
        scratch.solution[contact] = error
        for coordinate in range(world.coordinates):
            slope = -dot(normal, load(scratch.jacobian[contact], coordinate))
            limit = world.upper[coordinate] if slope * error > 0.0 else world.lower[coordinate]
            scratch.gap_gradient[contact, coordinate] = slope if abs(scratch.z[coordinate] - limit) > 0.01 else 0.0
        for other in range(contact + 1):
            product = _OBJECT_LEVER_M**2 * dot(normal, load(scratch.contact_normal, other))
            for coordinate in range(world.coordinates):
                product += scratch.gap_gradient[contact, coordinate] * scratch.gap_gradient[other, coordinate]
            scratch.matrix[contact, other] = product
        scratch.matrix[contact, contact] += _DAMPING_M**2
    if not factor(scratch, scratch.gaps):
        return False
    solve(scratch, scratch.gaps, scratch.solution)
    position = object_pose(scratch)[3]
    for contact in range(scratch.gaps):
        weight = scratch.solution[contact]
        position = add_scaled(position, load(scratch.contact_normal, contact), weight * _OBJECT_LEVER_M**2)
        for coordinate in range(world.coordinates):
            scratch.z[coordinate] += weight * scratch.gap_gradient[contact, coordinate]
    store(scratch.frame[OBJECT_FRAME], 3, position)
    return enforce_limits(world, scratch)


@kernel
def step_to_planes(world: World, scratch: Scratch) -> bool:
    """Make every contact hover over the plane of its rough point and normal. That spares a round of exact gaps."""
    forward_kinematics(world, scratch)
    for contact in range(scratch.contacts):
        shape, normal = scratch.contact_shape[contact], load(scratch.contact_normal, contact)
        corner = support(world, shape, shape_pose(world, scratch, shape), normal)
        gap = dot(normal, sub(load(scratch.contact_point, contact), corner)) - world.shape_rounding[shape]
        if abs(gap) >= _MAX_GAP_M:
            scratch.culprit = world.shape_chain[shape]
            return False
        scratch.contact_gap[contact] = gap
        point_jacobian(world, scratch, contact, world.shape_frame[shape], corner)
    _add_table_gaps(world, scratch)
    return step_to_gap(world, scratch, HOVER_M)


@kernel
def solve_contacts(world: World, scratch: Scratch) -> bool:
    """Make every contact hover over the object, starting from rough points and normals, which become exact."""
    for _ in range(_MAX_ROUNDS):
        forward_kinematics(world, scratch)
        hovering = True
        for contact in range(scratch.contacts):
            shape = scratch.contact_shape[contact]
            near, guess = load(scratch.contact_point, contact), load(scratch.contact_normal, contact)
            gap, normal, point = object_gap(world, scratch, shape, near, guess, _MAX_GAP_M)
            if abs(gap) >= _MAX_GAP_M:
                scratch.culprit = world.shape_chain[shape]
                return False
            hovering = hovering and 0.0 < gap < _MAX_HOVER_M
            scratch.contact_gap[contact] = gap
            store(scratch.contact_normal, contact, normal)
            store(scratch.contact_point, contact, point)
            point_jacobian(world, scratch, contact, world.shape_frame[shape], point)
        if _add_table_gaps(world, scratch) and hovering:
            return True
        if not step_to_gap(world, scratch, HOVER_M):
            return False
    return False

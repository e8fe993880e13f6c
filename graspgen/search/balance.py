"""Force closure: contact forces that balance each other, as deep inside their friction cones as they can be.

With g the wrench of a unit force along a contact's normal n or tangents t and b, and
s = (1 + gn·λ, μ gt·λ, μ gb·λ), Newton's method minimises -Σ ln(s₀² - s₁² - s₂²) over λ. A minimum exists exactly when
the grasp has force closure, and its gradient, being zero, is a balance of forces.

A wrench has six rows for the object and one for each motion of the hand that no actuator resists. The joints'
dry friction takes up a little of the imbalance in those rows. With many contacts the servos' strength decides how
to share the forces, so `balance_within_strength` adds a row for each, with a barrier at either end of its range.
"""

import math

from .jit import kernel
from .kinematics import object_pose
from .linear import clear_matrix, factor, solve
from .records import Scratch, World
from .squeeze import PASSIVE_OVERLOAD, servo_room
from .vectors import ZERO, Vector, add_scaled, cross, dot, load, scale, store, sub, tangents

_MAX_STEPS, _MAX_STEPS_WITHIN_STRENGTH = 16, 40
_LEVER_M = 0.03  # gives the torque rows the size of the force rows


@kernel
def _fill_wrenches(world: World, scratch: Scratch, size: int, friction: float) -> None:
    """Rows 0, 1 and 2 of each contact's `scratch.wrench` become gn, μ gt and μ gb."""
    centre = object_pose(scratch)[3]
    for contact in range(scratch.contacts):
        normal = load(scratch.contact_normal, contact)
        tangent, binormal = tangents(normal)
        forces = normal, scale(tangent, friction), scale(binormal, friction)
        arm = scale(sub(load(scratch.contact_point, contact), centre), 1.0 / _LEVER_M)
        for side in range(3):
            force, wrench = forces[side], scratch.wrench[contact, side]
            wrench[0], wrench[1], wrench[2] = force
            wrench[3], wrench[4], wrench[5] = cross(arm, force)
            if size > 6:
                for coordinate in range(world.coordinates):
                    scratch.joint_torque[coordinate] = dot(force, load(scratch.jacobian[contact], coordinate))
            for row in range(size - 6):
                shares = world.passive_direction[row] if row < world.passives else world.force_map[row - world.passives]
                effort = 0.0
                for coordinate in range(world.coordinates):
                    effort += shares[coordinate] * scratch.joint_torque[coordinate]
                wrench[6 + row] = effort / _LEVER_M


@kernel
def _add_cone_term(scratch: Scratch, size: int, contact: int, s0: float, s1: float, s2: float, weight: float) -> None:
    """Add w wᵀ + weight (-gn gnᵀ + μ² gt gtᵀ + μ² gb gbᵀ) to the matrix, with w = s0 gn + s1 μ gt + s2 μ gb."""
    g, w = scratch.wrench[contact], scratch.contact_wrench
    for row in range(size):
        w[row] = s0 * g[0, row] + s1 * g[1, row] + s2 * g[2, row]
        a, b, c, d = w[row], -weight * g[0, row], weight * g[1, row], weight * g[2, row]
        for column in range(row + 1 if b != 0.0 or c != 0.0 or d != 0.0 else 0):
            scratch.matrix[row, column] += a * w[column] + b * g[0, column] + c * g[1, column] + d * g[2, column]


@kernel
def balance_forces(world: World, scratch: Scratch) -> bool:
    """Fill `scratch.contact_force`, up to a common factor. False if the contacts have no force closure."""
    return balance_load(world, scratch, world.friction, ZERO)


@kernel
def balance_load(world: World, scratch: Scratch, friction: float, weight_n: Vector) -> bool:
    """Likewise, with forces that also carry a weight at the object's centre. Their normal parts are about 2 N each."""
    return _balance(world, scratch, friction, weight_n, False)


@kernel
def balance_within_strength(world: World, scratch: Scratch) -> bool:
    """Like `balance_forces`, with forces that take no servo beyond its strength. They are in object weights."""
    for row in range(world.passives + world.actuators):
        if row < world.passives:
            forward = backward = PASSIVE_OVERLOAD * world.passive_friction[row]
        else:
            forward, backward = servo_room(world, scratch, row - world.passives)
        unit = 2.0 * _LEVER_M * world.load_n
        scratch.row_range[row, 0], scratch.row_range[row, 1] = (forward - backward) / unit, (forward + backward) / unit
    return _balance(world, scratch, world.friction, ZERO, True)


@kernel
def _row_effort(world: World, scratch: Scratch, row: int, within_strength: bool) -> tuple[float, float]:
    """The effort that a passive motion or a servo takes up at its multiplier, and its slope."""
    multiplier = scratch.multiplier[6 + row]
    if within_strength:
        middle, half = scratch.row_range[row, 0], scratch.row_range[row, 1]
        root = math.sqrt(1.0 + (half * multiplier) ** 2)
        return middle + half * half * multiplier / (1.0 + root), half * half / (root * (1.0 + root))
    give = world.passive_friction[row] / (_LEVER_M * world.load_n)
    return give * multiplier, give


@kernel
def _balance(world: World, scratch: Scratch, friction: float, weight_n: Vector, within_strength: bool) -> bool:
    size = 6 + world.passives + (world.actuators if within_strength else 0)
    step, multiplier = scratch.solution, scratch.multiplier
    _fill_wrenches(world, scratch, size, friction)
    for row in range(size):
        multiplier[row] = 0.0
    for _ in range(_MAX_STEPS_WITHIN_STRENGTH if within_strength else _MAX_STEPS):
        clear_matrix(scratch, size, 1e-9)
        for row in range(size):
            scratch.net_wrench[row] = weight_n[row] if row < 3 else 0.0
        for row in range(6, size):
            effort, slope = _row_effort(world, scratch, row - 6, within_strength)
            scratch.matrix[row, row] += slope
            scratch.net_wrench[row] = -effort
        # If λ's own terms lie in every cone, no force resists the motion λ, and there is no minimum.
        unbounded = size == 6 and dot(weight_n, weight_n) == 0.0
        for contact in range(scratch.contacts):
            s0, s1, s2 = 1.0, 0.0, 0.0
            for row in range(size):
                s0 += scratch.wrench[contact, 0, row] * multiplier[row]
                s1 += scratch.wrench[contact, 1, row] * multiplier[row]
                s2 += scratch.wrench[contact, 2, row] * multiplier[row]
            unbounded &= s0 > 1.0 and (s0 - 1.0) ** 2 >= s1 * s1 + s2 * s2
            weight = 2.0 / (s0 * s0 - s1 * s1 - s2 * s2)
            store(scratch.cone_force, contact, (s0 * weight, -s1 * weight, -s2 * weight))
            _add_cone_term(scratch, size, contact, s0 * weight, -s1 * weight, -s2 * weight, weight)
            for row in range(size):
                scratch.net_wrench[row] += scratch.contact_wrench[row]
        if unbounded or not factor(scratch, size):
            return False
        for row in range(size):
            step[row] = scratch.net_wrench[row]
        solve(scratch, size, step)
        decrement_sq = 0.0
        for row in range(size):
            decrement_sq += step[row] * scratch.net_wrench[row]
        if decrement_sq < 1e-5:
            for contact in range(scratch.contacts):
                normal = load(scratch.contact_normal, contact)
                tangent, binormal = tangents(normal)
                along_n, along_t, along_b = load(scratch.cone_force, contact)
                sideways = add_scaled(scale(tangent, along_t), binormal, along_b)
                store(scratch.contact_force, contact, add_scaled(scale(normal, along_n), sideways, friction))
            return True
        damping = 1.0 if decrement_sq < 0.25 else 1.0 / (1.0 + math.sqrt(decrement_sq))
        for row in range(size):
            multiplier[row] += damping * step[row]
    return False

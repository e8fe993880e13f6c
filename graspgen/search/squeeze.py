"""How hard to squeeze, and the actuator targets that do it."""

from .jit import kernel
from .layout import Grasp, Scratch, World
from .vectors import dot, load, scale, store

TOTAL_PER_LOAD = 20.0
"""The sum of the normal forces, as a multiple of the object's weight."""
LINK_PER_LOAD = 10.0
"""The largest normal force on one link, likewise."""


@kernel
def squeeze(world: World, scratch: Scratch, grasp: Grasp) -> bool:
    """Scale the balanced forces up as far as the servos allow, and fill `grasp.ctrl`. False if they allow none."""
    torque, servo_force, relaxed = scratch.vector[0], scratch.vector[1], scratch.vector[2]
    for coordinate in range(world.coordinates):
        torque[coordinate] = 0.0
    total, largest = 0.0, 0.0
    for contact in range(scratch.contacts):
        force = load(scratch.contact_force, contact)
        pressing = dot(force, load(scratch.contact_normal, contact))
        total, largest = total + pressing, max(largest, pressing)
        for coordinate in range(world.coordinates):
            torque[coordinate] += dot(force, load(scratch.jacobian[contact], coordinate))
    factor = world.load_n * world.tune[0] * min(TOTAL_PER_LOAD / total, LINK_PER_LOAD / largest)
    for actuator in range(world.actuators):
        effort, target = 0.0, world.ctrl_offset[actuator]
        for coordinate in range(world.coordinates):
            effort += world.force_map[actuator, coordinate] * torque[coordinate]
            target += world.ctrl_map[actuator, coordinate] * scratch.z[coordinate]
        servo_force[actuator], relaxed[actuator] = effort, target
        if abs(effort) > 1e-9:
            travel = world.ctrl_upper[actuator] - target if effort > 0.0 else target - world.ctrl_lower[actuator]
            factor = min(factor, min(world.max_force[actuator], travel * world.kp[actuator]) / abs(effort))
    for actuator in range(world.actuators):
        grasp.ctrl[actuator] = factor * servo_force[actuator] / world.kp[actuator]
    for contact in range(scratch.contacts):
        store(scratch.contact_force, contact, scale(load(scratch.contact_force, contact), factor))
    grasp.features[5] = factor * total
    return factor > 0.0


@kernel
def finish_targets(world: World, scratch: Scratch, grasp: Grasp) -> None:
    """Add the targets that keep the hand at its final z to the offsets that `squeeze` left in `grasp.ctrl`."""
    for actuator in range(world.actuators):
        target = world.ctrl_offset[actuator] + grasp.ctrl[actuator]
        for coordinate in range(world.coordinates):
            target += world.ctrl_map[actuator, coordinate] * scratch.z[coordinate]
        grasp.ctrl[actuator] = min(max(target, world.ctrl_lower[actuator]), world.ctrl_upper[actuator])

"""A squeezed grasp's quality: the log-odds that it holds in simulation, predicted without simulating.

For fingertips on a table it is the lesser of that and the log-odds that it survives the lift and the shake. The
weights are logistic fits to simulated tests (docs/method.md).
"""

import math

from .field import edge_closeness, surface_normal
from .jit import kernel
from .kinematics import object_pose
from .records import Grasp, Scratch, World
from .stiffness import slip_load
from .table import table_up
from .vectors import ZERO, add_scaled, dot, length, load, scale, unrotate, untransform
from .yielding import worst_give

_POWER_PUSH, _POWER_OFFSET, _POWER_SLOPE = 1.2, -8.0, -2.8
_SHAKEN = 1.65  # times its weight, as a picked object is
_PER_LOG_SQUEEZE, _PER_LOG_SLIP = 1.9, 1.2
_TRIPOD_COST = 1.5
_MOST_SLIP = 4.0
_CREEP_M = 0.003  # A finger that creeps this far up the object should still not be pushing it down.


@kernel
def _with_slip(hold: float, lift: float, slip: float) -> float:
    margin = math.log(min(slip, _MOST_SLIP) + 0.2)
    return min(hold + _PER_LOG_SLIP * margin, lift + 1.3 * margin)


@kernel
def predict_quality(world: World, scratch: Scratch, min_quality: float) -> float:
    """For fingertips. Minus infinity for a grasp that is unstable or can't reach `min_quality`."""
    frame = object_pose(scratch)
    up = unrotate(frame, table_up(scratch))
    total_n, squareness, edge, scoop, centre = 0.0, 0.0, 0.0, 0.0, ZERO
    for contact in range(scratch.contacts):
        normal, force = load(scratch.contact_normal, contact), load(scratch.contact_force, contact)
        point, normal_force_n = untransform(frame, load(scratch.contact_point, contact)), dot(normal, force)
        outward = unrotate(frame, scale(normal, -1.0))
        total_n += normal_force_n
        squareness += normal_force_n * normal_force_n / length(force)
        edge += normal_force_n * edge_closeness(world, point, outward)
        centre = add_scaled(centre, point, normal_force_n)
        if scratch.table.present:
            higher = surface_normal(world, add_scaled(point, up, _CREEP_M), outward)
            scoop -= normal_force_n * (9.8 * dot(outward, up) + 7.5 * dot(higher, up))
    # Means are weighted by normal force. Lengths and friction are relative to those of the fits.
    squeeze = math.log(total_n / world.load_n * world.friction / 0.6)
    hold = (
        0.5
        + _PER_LOG_SQUEEZE * squeeze
        - 26.0 * (1.0 - squareness / total_n) * (0.6 / world.friction) ** 2
        - 1.4 * edge / total_n
        - 34.0 * length(centre) / total_n
        + (0.4 if scratch.contacts > 3 else 0.0)
    )
    lift = -2.9 + 3.0 * squeeze + scoop / total_n * 0.6 / world.friction if scratch.table.present else math.inf
    if scratch.table.present and scratch.contacts == 3:  # A thin object rolls out from between three.
        hold, lift = hold - _TRIPOD_COST, lift - _TRIPOD_COST
    if _with_slip(hold, lift, _MOST_SLIP) < min_quality:
        return -math.inf
    slip = slip_load(world, scratch) / world.load_n
    return _with_slip(hold, lift, slip) if slip > 0.0 else -math.inf


@kernel
def quality_after_scaling(quality: float, factor: float) -> float:
    """A fingertip grasp's, roughly, with all its forces times this factor. The push that makes it slip scales too."""
    return quality + (_PER_LOG_SQUEEZE + _PER_LOG_SLIP) * math.log(factor)


@kernel
def power_quality(world: World, scratch: Scratch, grasp: Grasp, min_quality: float) -> float:
    """From how far the object gives way to a little over its weight. Under `min_quality` it is only a bound."""
    push_n = _POWER_PUSH * world.load_n * (_SHAKEN if scratch.table.present else 1.0)
    enough_rad = math.exp((min_quality - _POWER_OFFSET) / _POWER_SLOPE)
    return _POWER_OFFSET + _POWER_SLOPE * math.log(worst_give(world, scratch, grasp, push_n, enough_rad))


@kernel
def pinch_quality(world: World, scratch: Scratch) -> float:
    """For a gripper, and with no torsional friction: from the push that makes a corner of a patch slide."""
    return 2.5 + 2.0 * math.log(slip_load(world, scratch) / world.load_n + 1e-9)

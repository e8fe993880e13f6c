"""Propose a seed: draw an object pose, then pick one candidate a finger so that their pushes oppose each other."""

import math

from .candidates import NEAR_M, entry_hits_fingers, entry_hits_object, find_candidates, lift_chain, place_chain
from .draws import below, draw_position, draw_rotation
from .jit import kernel
from .kinematics import object_pose, place_object
from .layout import MAX_CANDIDATES, PALM_CHAIN, Outcome, Region, Scratch, World
from .vectors import ZERO, Vector, add, add_scaled, cross, dot, load, scale, store

MIN_CONTACTS = 3
"""Two contacts hold by torsional friction alone, which real fingertips and many simulators lack."""

_IDLE_TRIES = 12
_NONE = -1


@kernel
def _push(world: World, scratch: Scratch, chain: int, slot: int) -> tuple[Vector, Vector, Vector]:
    """A candidate's unit force and its torque, and its point, with lengths relative to the object's size."""
    point = load(scratch.candidate_point, chain * MAX_CANDIDATES + slot)
    normal = load(scratch.candidate_normal, chain * MAX_CANDIDATES + slot)
    return normal, scale(cross(point, normal), 1.0 / world.object_radius), point


@kernel
def _pick(world: World, scratch: Scratch, chain: int) -> float:
    """Pick the chain's candidate that best cancels the other chains' pushes; return the imbalance that remains."""
    force, torque, moment, total, others = ZERO, ZERO, ZERO, 0.0, 0
    for other in range(world.chains):
        if other != chain and scratch.picked[other] != _NONE:
            push, twist, point = _push(world, scratch, other, scratch.picked[other])
            weight = scratch.picked_weight[other]
            force, torque = add_scaled(force, push, weight), add_scaled(torque, twist, weight)
            moment, total, others = add_scaled(moment, point, weight), total + weight, others + 1
    mean = total / others if others else 1.0
    residual = dot(force, force) + dot(torque, torque)
    for slot in range(scratch.candidates[chain]):
        push, twist, point = _push(world, scratch, chain, slot)
        along, size = dot(force, push) + dot(torque, twist), 1.0 + dot(twist, twist)
        weight = min(max(-along / size, world.tune[10] * mean), 2.5 * mean)
        off_centre = add_scaled(moment, point, weight)
        imbalance = residual + weight * (2.0 * along + weight * size) + world.tune[2] * dot(off_centre, off_centre)
        scratch.energy[slot] = imbalance / (total + weight) ** 2 + world.tune[3] * scratch.candidate_cost[chain, slot]
        scratch.block[0, slot] = weight
    previous = scratch.picked[chain]
    scratch.picked[chain] = _NONE
    idle = (residual + world.tune[2] * dot(moment, moment)) / total**2 if others >= MIN_CONTACTS else math.inf
    lift_chain(scratch, chain)
    while True:
        best, lowest = _NONE, idle + world.tune[4]
        for slot in range(scratch.candidates[chain]):
            if scratch.energy[slot] < lowest:
                best, lowest = slot, scratch.energy[slot]
        if best == _NONE:
            return idle
        entry = int(scratch.candidate_entry[chain, best])
        # Collisions are dearer than energies, so only the front runner is checked.
        if best != previous and entry_hits_object(world, scratch, chain, entry, -1.5 * NEAR_M):
            scratch.candidate_cost[chain, best] = math.inf
        elif best == previous or not entry_hits_fingers(world, scratch, chain, entry):
            scratch.picked[chain], scratch.picked_weight[chain] = best, scratch.block[0, best]
            place_chain(world, scratch, chain, entry)
            return lowest - world.tune[3] * scratch.candidate_cost[chain, best]
        scratch.energy[best] = math.inf


@kernel
def _place_idle(world: World, scratch: Scratch, posture: int, chain: int) -> bool:
    for _ in range(_IDLE_TRIES):
        entry = world.table_start[posture, chain] + below(scratch, world.table_count[posture, chain])
        if not entry_hits_object(world, scratch, chain, entry, NEAR_M) and not entry_hits_fingers(world, scratch, chain, entry):
            place_chain(world, scratch, chain, entry)
            return True
    return False


@kernel
def propose_seed(world: World, region: Region, scratch: Scratch) -> Outcome:
    """Fill z, the object's pose and rough contacts."""
    place_object(scratch, draw_rotation(scratch), draw_position(scratch, region))
    posture = below(scratch, world.postures)
    palm = world.table_start[posture, PALM_CHAIN]
    if entry_hits_object(world, scratch, PALM_CHAIN, palm, -NEAR_M):
        return Outcome.OBJECT_IN_PALM
    place_chain(world, scratch, PALM_CHAIN, palm)
    reaching = 0
    for chain in range(world.chains):
        find_candidates(world, scratch, posture, chain)
        lift_chain(scratch, chain)
        scratch.picked[chain] = _NONE
        reaching += int(scratch.candidates[chain] > 0)
        if reaching + world.chains - 1 - chain < MIN_CONTACTS:
            return Outcome.OUT_OF_REACH

    imbalance, first = math.inf, below(scratch, world.chains)
    for turn in range(int(world.tune[5]) * world.chains):
        chain = (first + turn) % world.chains
        if scratch.candidates[chain] > 0:
            imbalance = _pick(world, scratch, chain)
    if imbalance > world.tune[1]:
        return Outcome.NO_OPPOSITION

    scratch.contacts = 0
    for chain in range(world.chains):
        slot, contact = scratch.picked[chain], scratch.contacts
        if slot != _NONE:
            normal, _, point = _push(world, scratch, chain, slot)
            sphere = world.entry_sphere[scratch.candidate_entry[chain, slot]]
            scratch.contact_shape[contact] = world.sphere_shape[chain, sphere]
            store(scratch.contact_point, contact, add(object_pose(scratch)[3], point))
            store(scratch.contact_normal, contact, normal)
            scratch.contacts = contact + 1
        elif chain != PALM_CHAIN and not _place_idle(world, scratch, posture, chain):
            return Outcome.OBJECT_COLLISION
    return Outcome.ACCEPTED if scratch.contacts >= MIN_CONTACTS else Outcome.OUT_OF_REACH

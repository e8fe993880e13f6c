"""Propose a seed: draw an object pose, then choose one candidate for each finger so that their pushes cancel."""

import math

import numpy as np

from .candidates import (
    NEAR_M,
    add_obstacle,
    entry_hits_fingers,
    entry_hits_object,
    find_candidates,
    pose_chain,
    remove_obstacle,
)
from .contact_ik import step_to_planes
from .jit import kernel
from .kinematics import object_pose, set_object_pose
from .records import COST, FORCE, NO_CHAIN, OBJECT_FRAME, PALM_CHAIN, POINT, TORQUE, Outcome, Scratch, World
from .rng import below, fixed_draw
from .table import entry_hits_table, palm_in_table
from .vectors import ZERO, Quaternion, Vector, add, add_scaled, dot, load, load_column, store, transform, unit

MIN_CONTACTS = 3
"""Two contacts hold by torsional friction alone, which real fingertips and many simulators lack."""

_SWEEPS = 2
_MAX_IMBALANCE = 0.09
_LIGHTEST_SHARE, _HEAVIEST_SHARE = 0.5, 2.5  # of the other contacts' mean force
_CENTRING_PER_M2 = 30.0
_IDLE_COST = 0.04  # a further contact is worth this much imbalance
_IDLE_TRIES = 12
_IDLE = -1


@kernel
def find_all_candidates(
    world: World, scratch: Scratch, quat_wxyz: Quaternion, position: Vector, stretch_key: int
) -> Outcome:
    """Put the object in this pose and find each chain's candidates, in the stretch of its table that the key draws."""
    set_object_pose(scratch, quat_wxyz, position)
    store(scratch.drawn_position, 0, position)
    scratch.posture, scratch.culprit = below(scratch, world.postures), NO_CHAIN
    pose_chain(world, scratch, PALM_CHAIN, world.table_start[scratch.posture, PALM_CHAIN])
    if palm_in_table(world, scratch):
        return Outcome.PALM_IN_TABLE
    if entry_hits_object(world, scratch, PALM_CHAIN, world.table_start[scratch.posture, PALM_CHAIN], -NEAR_M):
        return Outcome.OBJECT_IN_PALM
    reaching = 0
    for chain in range(world.chains):
        find_candidates(world, scratch, chain, fixed_draw(stretch_key, chain))
        scratch.chosen[chain] = _IDLE
        reaching += int(scratch.candidates[chain] > 0)
        if reaching + world.chains - 1 - chain < MIN_CONTACTS:
            return Outcome.OUT_OF_REACH
    return Outcome.ACCEPTED


@kernel
def _single(v: Vector) -> tuple[np.float32, np.float32, np.float32]:
    return np.float32(v[0]), np.float32(v[1]), np.float32(v[2])


@kernel
def _rate_candidates(world: World, scratch: Scratch, chain: int) -> float:
    """Rate each of the chain's candidates against those chosen for the other chains.

    Fills `scratch.candidate_weight` with the size of its push that balances the others best, and
    `scratch.candidate_energy` with the imbalance that this leaves, plus its cost.

    The imbalance is the squared mean of the frictionless pushes and their torques, plus a pull of their mean point
    towards the anchor. Returns the imbalance without this chain, or infinity if it can't be spared.
    """
    force, torque, moment, total, others = ZERO, ZERO, ZERO, 0.0, 0
    for other in range(world.chains):
        slot, table, weight = scratch.chosen[other], scratch.candidate[other], scratch.chosen_weight[other]
        if other != chain and slot != _IDLE:
            force = add_scaled(force, load_column(table, FORCE, slot), weight)
            torque = add_scaled(torque, load_column(table, TORQUE, slot), weight)
            moment, total, others = (
                add_scaled(moment, load_column(table, POINT, slot), weight),
                total + weight,
                others + 1,
            )
    mean, residual = total / others if others else 1.0, dot(force, force) + dot(torque, torque)
    (fx, fy, fz), (tx, ty, tz), (mx, my, mz) = _single(force), _single(torque), _single(moment)
    lightest, heaviest, centring = _single((_LIGHTEST_SHARE * mean, _HEAVIEST_SHARE * mean, _CENTRING_PER_M2))
    table = scratch.candidate[chain]
    for slot in range((scratch.candidates[chain] + 7) // 8 * 8):  # whole vector registers, in single precision
        a, b, c = table[TORQUE, slot], table[TORQUE + 1, slot], table[TORQUE + 2, slot]
        along = (
            fx * table[FORCE, slot]
            + fy * table[FORCE + 1, slot]
            + fz * table[FORCE + 2, slot]
            + tx * a
            + ty * b
            + tz * c
        )
        size = np.float32(1.0) + a * a + b * b + c * c
        share = min(max(-along / size, lightest), heaviest)
        x, y, z = (
            mx + share * table[POINT, slot],
            my + share * table[POINT + 1, slot],
            mz + share * table[POINT + 2, slot],
        )
        imbalance = np.float32(residual) + share * (along + along + share * size) + centring * (x * x + y * y + z * z)
        whole = np.float32(total) + share
        scratch.candidate_energy[slot], scratch.candidate_weight[slot] = (
            imbalance / (whole * whole) + table[COST, slot],
            share,
        )
    return (residual + _CENTRING_PER_M2 * dot(moment, moment)) / total**2 if others >= MIN_CONTACTS else math.inf


@kernel
def _choose(world: World, scratch: Scratch, chain: int) -> float:
    """Give the chain its best candidate that collides with nothing, or none. Returns the imbalance that is left."""
    idle = _rate_candidates(world, scratch, chain)
    previous, scratch.chosen[chain] = scratch.chosen[chain], _IDLE
    remove_obstacle(scratch, chain)
    while True:
        best, lowest = _IDLE, idle + _IDLE_COST
        for slot in range(scratch.candidates[chain]):
            if scratch.candidate_energy[slot] < lowest:
                best, lowest = slot, scratch.candidate_energy[slot]
        if best == _IDLE:
            return idle
        entry = int(scratch.candidate_entry[chain, best])
        # Collisions are dearer than energies, so only the front runner is checked.
        if not scratch.candidate_clear[chain, best] and entry_hits_object(world, scratch, chain, entry, -1.5 * NEAR_M):
            scratch.candidate[chain, COST, best] = math.inf
        else:
            scratch.candidate_clear[chain, best] = True
            if best == previous or not entry_hits_fingers(world, scratch, chain, entry):
                scratch.chosen[chain], scratch.chosen_weight[chain] = best, scratch.candidate_weight[best]
                add_obstacle(world, scratch, chain, entry)
                return lowest - scratch.candidate[chain, COST, best]
        scratch.candidate_energy[best] = math.inf


@kernel
def _pose_idle_finger(world: World, scratch: Scratch, chain: int) -> bool:
    """Give a finger that doesn't touch a random configuration that collides with nothing. False if none is found."""
    for _ in range(_IDLE_TRIES):
        entry = world.table_start[scratch.posture, chain] + below(scratch, world.table_count[scratch.posture, chain])
        if not (
            entry_hits_object(world, scratch, chain, entry, NEAR_M)
            or entry_hits_fingers(world, scratch, chain, entry)
            or entry_hits_table(world, scratch, chain, entry, -NEAR_M)
        ):
            add_obstacle(world, scratch, chain, entry)
            pose_chain(world, scratch, chain, entry)
            return True
    return False


@kernel
def choose_contacts(world: World, scratch: Scratch) -> Outcome:
    """Fill z and rough contacts from the candidates, by coordinate descent over the chains."""
    store(scratch.frame[OBJECT_FRAME], 3, load(scratch.drawn_position, 0))
    anchor = transform(object_pose(scratch), load(world.anchor, 0))
    pose_chain(world, scratch, PALM_CHAIN, world.table_start[scratch.posture, PALM_CHAIN])
    for chain in range(world.chains):
        if scratch.chosen[chain] == _IDLE:
            remove_obstacle(scratch, chain)
    fresh = scratch.culprit == NO_CHAIN
    imbalance, first = math.inf, below(scratch, world.chains) if fresh else scratch.culprit
    for turn in range((_SWEEPS if fresh else 1) * world.chains):
        chain = (first + turn) % world.chains
        if scratch.candidates[chain] > 0:
            imbalance = _choose(world, scratch, chain)
    scratch.culprit = NO_CHAIN
    if imbalance > _MAX_IMBALANCE:
        return Outcome.NO_OPPOSITION

    scratch.contacts = 0
    for chain in range(world.chains):
        slot, contact = scratch.chosen[chain], scratch.contacts
        if slot != _IDLE:
            entry = int(scratch.candidate_entry[chain, slot])
            pose_chain(world, scratch, chain, entry)
            scratch.contact_shape[contact] = world.sphere_shape[chain, world.entry_sphere[entry]]
            store(scratch.contact_point, contact, add(anchor, load_column(scratch.candidate[chain], POINT, slot)))
            store(scratch.contact_normal, contact, unit(load_column(scratch.candidate[chain], FORCE, slot)))
            scratch.contacts = contact + 1
        elif chain != PALM_CHAIN and not _pose_idle_finger(world, scratch, chain):
            return Outcome.OBJECT_COLLISION
    if scratch.contacts < MIN_CONTACTS:
        return Outcome.NO_OPPOSITION
    return Outcome.ACCEPTED if step_to_planes(world, scratch) else Outcome.CONTACT_LOST


@kernel
def drop_culprit(world: World, scratch: Scratch) -> bool:
    """Rule out the candidate of the chain that spoilt the grasp, or of any chain. False if another can't help."""
    if scratch.culprit == PALM_CHAIN and scratch.chosen[PALM_CHAIN] == _IDLE:
        return False
    if scratch.culprit == NO_CHAIN:
        scratch.culprit = 1 + below(scratch, world.chains - 1)
    slot, scratch.chosen[scratch.culprit] = scratch.chosen[scratch.culprit], _IDLE
    if slot != _IDLE:
        scratch.candidate[scratch.culprit, COST, slot] = math.inf
    return True

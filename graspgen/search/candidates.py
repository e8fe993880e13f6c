"""For one object pose, find the configurations in each finger's table that nearly touch the object."""

import numpy as np

from .field import field_distance, is_forbidden, is_within, voxel_edge_closeness, voxel_outward
from .jit import kernel
from .kinematics import object_pose
from .records import (
    BLOCK,
    COST,
    FIELD_UNIT_M,
    FORCE,
    MAX_CANDIDATES,
    MAX_SPHERES,
    PALM_CHAIN,
    POINT,
    TORQUE,
    Scratch,
    World,
)
from .table import entry_hits_table, table_up
from .vectors import ZERO, add_scaled, cross, dot, load, load_column, rotate, scale, sub, untransform

NEAR_M = 0.0035
"""A probe this close to touching is left to the contact repair."""

_MIN_FACING = -0.35  # cosine between the pad and the push: the sides and end of a finger may touch, its back may not
_CLEARANCE_M = 0.001  # of the spheres that may not touch, whose links stick out beyond them
_EDGE_COST, _STRAIN_COST = 0.008, 0.02  # in the units of the seeds' imbalance
_MOST_STRAIN = 3.0
_SCOOP_GAIN, _MOST_SCOOP = 0.15, 0.15  # A finger that pushes down towards the table slides off in the lift.
_OFF = np.float32(-1e3)


@kernel
def _list_near_entries(world: World, scratch: Scratch, first: int, count: int) -> int:
    """List in `scratch.near` the entries, counted from `first`, whose probes nearly touch. Returns how many they are.

    Here and in `_keep_facing` no branch depends on a look-up, so that many can wait for memory at once.
    """
    frame = object_pose(scratch)
    per_m = 1.0 / world.field_cell
    start = scale(sub(untransform(frame, ZERO), load(world.field_origin, 0)), per_m)
    xs, ys, zs = world.entry_probe[0, first:], world.entry_probe[1, first:], world.entry_probe[2, first:]
    voxels, radii = scratch.probe_voxel, world.entry_probe[3, first:]
    for index in range(count):
        voxels[index] = 0.0
    for axis in range(3):
        x, y, z = scale(frame[axis], per_m)
        a, b, c, d = np.float32(x), np.float32(y), np.float32(z), np.float32(start[axis] + 0.5)
        size = np.int32(world.field_shape[axis])
        for index in range(count):
            cell = np.int32(a * xs[index] + b * ys[index] + c * zs[index] + d)
            cell = min(max(cell, np.int32(0)), np.int32(size - 1))
            voxels[index] = voxels[index] * np.float32(size) + np.float32(cell)
    near = np.uint64(0)
    for index in range(count):
        distance = np.float32(world.field_distance[np.uint32(voxels[index])]) * np.float32(FIELD_UNIT_M)
        scratch.near[near] = index
        near += np.uint64(abs(distance - radii[index]) < np.float32(NEAR_M))
    return int(near)


@kernel
def _keep_facing(world: World, scratch: Scratch, first: int, near: int) -> int:
    """Shorten `scratch.near` to the entries whose pads may push the object. Returns how many they are."""
    frame, kept = object_pose(scratch), np.uint64(0)
    for place in range(near):
        index = scratch.near[kept] = scratch.near[place]
        outward = rotate(frame, voxel_outward(world, int(scratch.probe_voxel[index])))
        kept += np.uint64(-dot(outward, load(world.entry_effort[first + index], 0)) >= _MIN_FACING)
    return int(kept)


@kernel
def _add_candidate(world: World, scratch: Scratch, chain: int, entry: int, voxel: int) -> None:
    """If the entry may touch, add its unit force, its torque and arm about the anchor, and its cost as a candidate."""
    frame = object_pose(scratch)
    centre = untransform(frame, load_column(world.entry_probe, 0, entry))
    distance, outward = field_distance(world, centre)
    normal = rotate(frame, scale(outward, -1.0))
    point, effort, strain = add_scaled(centre, outward, -distance), world.entry_effort[entry], 0.0
    if entry_hits_table(world, scratch, chain, entry, NEAR_M) or is_forbidden(world, point, outward):
        return
    for row in range(1, 1 + world.strains):
        share = dot(normal, load(effort, row))
        strain = max(strain, share, -share * effort[row, 3])
    strain = min(strain * world.load_n, _MOST_STRAIN)
    slot = scratch.candidates[chain]
    scratch.candidates[chain] = slot + 1
    scratch.candidate_entry[chain, slot] = entry
    scratch.candidate_clear[chain, slot] = False
    table, arm = scratch.candidate[chain], rotate(frame, sub(point, load(world.anchor, 0)))
    table[COST, slot] = _EDGE_COST * voxel_edge_closeness(world, voxel) + _STRAIN_COST * strain
    table[COST, slot] -= _SCOOP_GAIN * min(dot(normal, table_up(scratch)), _MOST_SCOOP)
    torque = scale(cross(arm, normal), 1.0 / world.object_radius)
    for axis in range(3):
        table[FORCE + axis, slot], table[TORQUE + axis, slot] = normal[axis], torque[axis]
        table[POINT + axis, slot] = arm[axis]


@kernel
def find_candidates(world: World, scratch: Scratch, chain: int, where: float) -> None:
    """Scan the stretch of the chain's table at `where`, from 0 to 1, until it ends or enough candidates are found."""
    posture, scratch.candidates[chain] = scratch.posture, 0
    count = min(world.chain_scan[chain], world.table_count[posture, chain])
    first = world.table_start[posture, chain] + int(where * (world.table_count[posture, chain] - count + 1))
    for block in range(first, first + count, BLOCK):
        near = _list_near_entries(world, scratch, block, min(BLOCK, first + count - block))
        for place in range(_keep_facing(world, scratch, block, near)):
            index = scratch.near[place]
            _add_candidate(world, scratch, chain, block + index, int(scratch.probe_voxel[index]))
            if scratch.candidates[chain] == MAX_CANDIDATES:
                return


@kernel
def entry_hits_object(world: World, scratch: Scratch, chain: int, entry: int, probe_gap_m: float) -> bool:
    """Whether one of the entry's spheres is nearer to the object than a touching probe, or inside it."""
    frame = object_pose(scratch)
    for sphere in range(world.chain_spheres[chain]):
        centre = untransform(frame, load(world.entry_centres[entry], sphere))
        least = probe_gap_m if sphere < world.chain_probes[chain] else _CLEARANCE_M
        if is_within(world, centre, world.sphere_radius[chain, sphere] + least):
            return True
    return False


@kernel
def entry_hits_fingers(world: World, scratch: Scratch, chain: int, entry: int) -> bool:
    """Whether the entry's spheres overlap `scratch.obstacles`, which must not hold its own chain."""
    if chain == PALM_CHAIN:
        return False
    obstacles, centres = scratch.obstacles, world.entry_centres[entry]
    for sphere in range(world.chain_spheres[chain]):
        x, y, z = centres[sphere, 0], centres[sphere, 1], centres[sphere, 2]
        radius, overlaps = world.sphere_self_radius[chain, sphere], False
        for other in range((world.chains - 1) * MAX_SPHERES):
            dx, dy, dz = obstacles[0, other] - x, obstacles[1, other] - y, obstacles[2, other] - z
            reach = obstacles[3, other] + radius  # negative for a sphere that is removed or exempt
            overlaps |= dx * dx + dy * dy + dz * dz < reach * abs(reach)
        if overlaps:
            return True
    return False


@kernel
def remove_obstacle(scratch: Scratch, chain: int) -> None:
    if chain != PALM_CHAIN:
        radii = scratch.obstacles[3, (chain - 1) * MAX_SPHERES :]
        for sphere in range(MAX_SPHERES):
            radii[sphere] = _OFF


@kernel
def add_obstacle(world: World, scratch: Scratch, chain: int, entry: int) -> None:
    """Make the entry's spheres obstacles to the other fingers. The tables already keep clear of the palm."""
    if chain != PALM_CHAIN:
        for sphere in range(MAX_SPHERES):
            slot = np.uint64((chain - 1) * MAX_SPHERES + sphere)
            for axis in range(3):
                scratch.obstacles[axis, slot] = world.entry_centres[entry, sphere, axis]
            scratch.obstacles[3, slot] = world.sphere_self_radius[chain, sphere]


@kernel
def pose_chain(world: World, scratch: Scratch, chain: int, entry: int) -> None:
    """Copy the chain's coordinates from the entry to `scratch.z`."""
    for coordinate in range(world.coordinates):
        if world.coordinate_chain[coordinate] == chain:
            scratch.z[coordinate] = world.entry_z[entry, coordinate]

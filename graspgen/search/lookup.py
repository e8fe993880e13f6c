"""Fill the tables that attempts look things up in: the object's distance field and each finger's configurations."""

import math

import numpy as np

from .collisions import hits_itself, nearest_part, update_shape_centres
from .field import EDGE_HEIGHT_M
from .jit import entry_point, kernel
from .kinematics import enforce_limits, forward_kinematics, point_jacobian
from .records import (
    FIELD_UNIT_M,
    MAX_ENTRIES,
    MAX_POSTURES,
    MAX_SHAPES,
    MAX_SPHERES,
    MAX_STRAINS,
    MAX_VOXELS,
    NO_CHAIN,
    PALM_CHAIN,
    SCRATCH,
    SLOPE_UNIT,
    Array,
    Scratch,
    World,
    touching_shapes,
)
from .rng import below, start_stream, uniform
from .squeeze import servo_room
from .vectors import ZERO, add_scaled, length, load, load_pose, pose_from, rotate, scale, store, transform

_POINT_SHAPE = MAX_SHAPES - 1  # never filled, so a box of no size
_TRIES_PER_ENTRY = 20
_FRESH_SHARE = 0.25  # of a table is drawn uniformly, so that learning from the pilot shuts no hand shape out
_EXAMPLE_SPREAD = 0.2  # of each coordinate's range


@entry_point
def _measure_voxels(worlds: Array, distance_m: Array, outward: Array) -> None:
    """Fill distance_m (voxels,), outward (voxels, 3) and `field_part`."""
    world = worlds[0]
    voxel, part, inward = 0, world.hand_shapes, (1.0, 0.0, 0.0)
    for i in range(world.field_shape[0]):
        for j in range(world.field_shape[1]):
            for k in range(world.field_shape[2]):
                point = add_scaled(load(world.field_origin, 0), (float(i), float(j), float(k)), world.field_cell)
                pose = pose_from((1.0, 0.0, 0.0, 0.0), point)
                gap, inward, _, part = nearest_part(world, _POINT_SHAPE, pose, part, inward, math.inf)
                distance_m[voxel], world.field_part[voxel] = gap if gap > 0.0 else -world.field_cell, part
                store(outward, voxel, scale(inward, -1.0) if gap > 0.0 else ZERO)
                voxel += 1


def fill_field(worlds: Array, bounds_m: Array) -> None:
    """Measure the distance to the object's parts, whose bounds are (2, 3), on a grid that reaches past every probe."""
    world = worlds[0]
    probe_m = max(
        world.sphere_radius[chain, : world.chain_probes[chain]].max(initial=0) for chain in range(world.chains)
    )
    margin_m = max(probe_m, EDGE_HEIGHT_M) + 0.012
    sides_m = bounds_m[1] - bounds_m[0] + 2 * margin_m
    cell_m = max(0.0025, np.cbrt(sides_m.prod() / MAX_VOXELS))
    shape = np.floor(sides_m / cell_m).astype(int)
    world.field_cell, world.field_shape = cell_m, shape
    world.field_origin = bounds_m.mean(axis=0) - cell_m * (shape - 1) / 2
    voxels = shape.prod()
    distance_m, outward = np.empty(voxels, np.float32), np.empty((voxels, 3), np.float32)
    _measure_voxels(worlds, distance_m, outward)
    curvature = sum(np.gradient(outward[:, axis].reshape(shape), cell_m, axis=axis) for axis in range(3))
    edge = np.clip(EDGE_HEIGHT_M * np.ravel(curvature), 0, 1)
    world.field_distance[:voxels] = np.minimum(distance_m / FIELD_UNIT_M, np.iinfo(np.int16).max).round()
    world.field_slope[:voxels] = (np.column_stack([outward, edge]) / SLOPE_UNIT).round()


@kernel
def _store_entry(world: World, scratch: Scratch, chain: int, entry: int, probe: int) -> None:
    for coordinate in range(world.coordinates):
        world.entry_z[entry, coordinate] = scratch.z[coordinate]
    for sphere in range(world.chain_spheres[chain]):
        frame = load_pose(scratch.frame, world.shape_frame[world.sphere_shape[chain, sphere]])
        store(
            world.entry_centres[entry],
            sphere,
            transform(frame, load(world.sphere_centre, chain * MAX_SPHERES + sphere)),
        )
    shape, centre = world.sphere_shape[chain, probe], load(world.entry_centres[entry], probe)
    for axis in range(3):
        world.entry_probe[axis, entry] = centre[axis]
    world.entry_probe[3, entry], world.entry_sphere[entry] = world.sphere_radius[chain, probe], probe
    pad = rotate(load_pose(scratch.frame, world.shape_frame[shape]), load(world.shape_pad, shape))
    store(world.entry_effort[entry], 0, pad)
    point_jacobian(world, scratch, 0, world.shape_frame[shape], centre)
    _store_strains(world, scratch, world.entry_effort[entry])


@kernel
def _store_strains(world: World, scratch: Scratch, effort: Array) -> None:
    """From the probe's Jacobian: what a push takes of each passive motion's friction and of each servo's strength."""
    row = 1
    for index in range(world.passives + world.actuators):
        actuator, lever = index - world.passives, ZERO
        for coordinate in range(world.coordinates):
            weight = (
                world.passive_direction[index, coordinate] if actuator < 0 else world.force_map[actuator, coordinate]
            )
            lever = add_scaled(lever, load(scratch.jacobian[0], coordinate), weight)
        if length(lever) > 1e-6 and row <= MAX_STRAINS:
            if actuator < 0:  # Friction at the contact can cancel part of the push.
                forward = backward = world.passive_friction[index] + world.friction * length(lever) * world.load_n
            else:
                forward, backward = servo_room(world, scratch, actuator)
            store(effort, row, scale(lever, 1.0 / (forward + 1e-6)))
            effort[row, 3] = (forward + 1e-6) / (backward + 1e-6)
            row += 1
    world.strains = max(world.strains, row - 1)
    for unused in range(row, 1 + MAX_STRAINS):
        store(effort, unused, ZERO)


@entry_point
def _draw_entries(
    worlds: Array, scratches: Array, examples: Array, key: int, chain: int, first: int, wanted: int
) -> int:
    """Vary the chain's coordinates of `scratch.z`, and store up to `wanted` configurations free of collision."""
    world, scratch, count = worlds[0], scratches[0], 0
    for attempt in range(wanted * _TRIES_PER_ENTRY):
        if chain != PALM_CHAIN or attempt == 0:
            start_stream(scratch, key, attempt)
            fresh, example = len(examples) == 0 or uniform(scratch) < _FRESH_SHARE, below(scratch, len(examples))
            for coordinate in range(world.coordinates):
                if world.coordinate_chain[coordinate] == chain:
                    span = world.upper[coordinate] - world.lower[coordinate]
                    if fresh:
                        scratch.z[coordinate] = world.lower[coordinate] + span * uniform(scratch)
                    else:
                        scratch.z[coordinate] = examples[example, coordinate] + _EXAMPLE_SPREAD * span * (
                            uniform(scratch) - uniform(scratch)
                        )
        if not enforce_limits(world, scratch):
            continue
        forward_kinematics(world, scratch)
        update_shape_centres(world, scratch)
        if not hits_itself(world, scratch, chain):
            _store_entry(world, scratch, chain, first + count, count % max(world.chain_probes[chain], 1))
            count += 1
            if count == wanted:
                break
    return count


def fill_finger_tables(worlds: Array, rng: np.random.Generator, grasps: Array, entries: int) -> None:
    """Draw each finger's configurations, for several postures if some coordinates move more than one finger.

    Most are drawn around those of `grasps`, if there are any.
    """
    world, scratches = worlds[0], np.zeros(1, SCRATCH)
    postures = MAX_POSTURES if PALM_CHAIN in world.coordinate_chain[: world.coordinates] else 1
    per_finger = min(entries, (MAX_ENTRIES // postures - MAX_SPHERES) // (world.chains - 1))
    touching = np.append(world.shape_chain, NO_CHAIN)[touching_shapes(grasps)]
    examples = [grasps["z"][(touching == chain).any(axis=1) | (chain == PALM_CHAIN)] for chain in range(world.chains)]
    wanted = [max(world.chain_probes[PALM_CHAIN], 1)] + [per_finger] * (world.chains - 1)
    world.postures = first = 0
    for _ in range(postures):
        for chain in range(world.chains):
            count = _draw_entries(
                worlds, scratches, examples[chain], int(rng.integers(2**63)), chain, first, int(wanted[chain])
            )
            world.table_start[world.postures, chain], world.table_count[world.postures, chain] = first, count
            first += count
        world.postures += world.table_count[world.postures, : world.chains].all()

"""The records that kernels work on.

A record is passed as one pointer and its arrays have fixed shapes, which keeps calls cheap on the CPU and on a GPU.
Lengths are in metres and angles in radians, in the frame of the hand's root unless a field says otherwise.
A pose is stored as four rows: its x, y and z axes, then its origin.
"""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

MAX_JOINTS = 46
MAX_COORDINATES = 32
MAX_ACTUATORS = 32
MAX_TERMS = 3
MAX_LINEAR_LIMITS = 48
MAX_PASSIVE = 10
MAX_CHAINS = 8
MAX_CONTACTS = 24
MAX_HAND_SHAPES = 256
MAX_SHAPES = 1024
MAX_VERTICES = 256
MAX_PAIRS = MAX_HAND_SHAPES**2 // 2
MAX_SPHERES = 16
MAX_STRAINS = 7
MAX_ENTRIES = 65_536
MAX_POSTURES = 24
MAX_CANDIDATES = 32
MAX_VOXELS = 131_072
MAX_CELLS = 8192
MAX_EXAMPLES = 1024
MAX_GAPS = MAX_CONTACTS + MAX_CHAINS
MAX_BOUNDS = 96
MAX_SURFACE_POINTS = 4096
STROKE_STEPS = 17
MAX_UNKNOWNS = MAX_COORDINATES + 6
MAX_WRENCH = 6 + MAX_PASSIVE + MAX_ACTUATORS
BLOCK = 128
"""Table entries and tree nodes are measured this many at a time, in loops that vectorise."""

FIELD_UNIT_M, SLOPE_UNIT = 1e-5, 1 / 127

ROOT_FRAME = 0
OBJECT_FRAME = MAX_JOINTS + 1
PALM_CHAIN = 0
NO_CHAIN = NO_SHAPE = -1
FORCE, TORQUE, POINT, COST = 0, 3, 6, 9

# A sphere or a capsule is a box with sides of zero length and a rounding.
BOX, CYLINDER, ELLIPSOID, HULL = range(4)


class Grip(IntEnum):
    """How a hand holds the object."""

    FINGERTIP = 0
    POWER = 1
    JAWS = 2


class Outcome(IntEnum):
    """How an attempt ends: accepted, or the first test that it fails."""

    ACCEPTED = 0
    PALM_IN_TABLE = 1
    OBJECT_IN_PALM = 2
    OUT_OF_REACH = 3
    NO_OPPOSITION = 4
    CONTACT_LOST = 5
    OUTSIDE_REGION = 6
    NO_FORCE_BALANCE = 7
    WOULD_SLIP = 8
    WEDGED = 9
    OBJECT_COLLISION = 10
    SELF_COLLISION = 11
    JOINT_LIMITS = 12
    TABLE_COLLISION = 13
    OUTSIDE_WORKSPACE = 14


def record(**fields: Any) -> np.dtype:
    """Each field is a dtype, or a dtype followed by a shape."""
    columns = [(name, kind[0], kind[1:]) if isinstance(kind, tuple) else (name, kind) for name, kind in fields.items()]
    return np.dtype((np.record, columns), align=True)


WORLD = record(
    # Joint j moves frame j + 1 along or about that frame's z axis, by joint_rest + sum(term_weight * z[term_index]).
    # In a linkage it has one term, u, and joint_curve adds the powers u², u³ and u⁴.
    joints="i8",
    joint_parent=("i8", MAX_JOINTS),
    joint_slides=("i8", MAX_JOINTS),
    joint_pose=("f8", MAX_JOINTS, 4, 3),
    joint_rest=("f8", MAX_JOINTS),
    joint_terms=("i8", MAX_JOINTS),
    term_index=("i8", MAX_JOINTS, MAX_TERMS),
    term_weight=("f8", MAX_JOINTS, MAX_TERMS),
    joint_curved=("i8", MAX_JOINTS),
    joint_curve=("f8", MAX_JOINTS, 3),
    # The free coordinates z. Those of PALM_CHAIN move several fingers; the others belong to one finger.
    coordinates="i8",
    coordinate_chain=("i8", MAX_COORDINATES),
    lower=("f8", MAX_COORDINATES),
    upper=("f8", MAX_COORDINATES),
    linear_limits="i8",
    limit_normal=("f8", MAX_LINEAR_LIMITS, MAX_COORDINATES),
    limit_bound=("f8", MAX_LINEAR_LIMITS),
    # Servos: ctrl = ctrl_map @ z + ctrl_offset + force / kp, with force = force_map @ (torque on z).
    actuators="i8",
    ctrl_map=("f8", MAX_ACTUATORS, MAX_COORDINATES),
    ctrl_offset=("f8", MAX_ACTUATORS),
    ctrl_stiction=("f8", MAX_ACTUATORS),  # what a squeeze adds to a target to overcome dry friction; only for jaws
    ctrl_lower=("f8", MAX_ACTUATORS),
    ctrl_upper=("f8", MAX_ACTUATORS),
    force_map=("f8", MAX_ACTUATORS, MAX_COORDINATES),
    max_force=("f8", MAX_ACTUATORS),
    kp=("f8", MAX_ACTUATORS),
    least_room="f8",  # the share of its strength that a servo counts on even at the end of its control range
    servo_stiffness=("f8", MAX_COORDINATES, MAX_COORDINATES),
    passives="i8",
    passive_direction=("f8", MAX_PASSIVE, MAX_COORDINATES),  # motions that no actuator resists
    passive_friction=("f8", MAX_PASSIVE),
    # Convex shapes: the hand's, then the object's parts. Each is centred on its pose, which is given in its frame.
    hand_shapes="i8",
    shapes="i8",
    shape_kind=("i8", MAX_SHAPES),
    shape_frame=("i8", MAX_SHAPES),
    shape_chain=("i8", MAX_SHAPES),
    shape_pose=("f8", MAX_SHAPES, 4, 3),
    shape_size=("f8", MAX_SHAPES, 3),
    shape_rounding=("f8", MAX_SHAPES),
    shape_bound=("f8", MAX_SHAPES),
    shape_pad=("f8", MAX_SHAPES, 3),
    shape_on_tip=("i1", MAX_HAND_SHAPES),  # its link carries no further joint
    shape_pull=("f8", MAX_HAND_SHAPES),  # how hard closing draws it to the object; 0 if it may not touch
    shape_standoff=("f8", MAX_HAND_SHAPES),  # a touching palm stops this short, where the hand has to fly in
    shape_clearance=("f8", MAX_HAND_SHAPES),  # from the object, in a pre-grasp
    hull_count=("i8", MAX_SHAPES),
    hull=("f4", MAX_SHAPES, 3, MAX_VERTICES),
    pairs="i8",
    pair=("i2", MAX_PAIRS, 2),
    # Chains: the palm, then the fingers, each with spheres inside its links. The first chain_probes of them may touch.
    chains="i8",
    chain_base=("i8", MAX_CHAINS),  # the frame of a finger's first joint
    chain_spheres=("i8", MAX_CHAINS),
    chain_probes=("i8", MAX_CHAINS),
    chain_scan=("i8", MAX_CHAINS),
    sphere_shape=("i8", MAX_CHAINS, MAX_SPHERES),
    sphere_centre=("f8", MAX_CHAINS * MAX_SPHERES, 3),  # in its shape's frame
    sphere_radius=("f8", MAX_CHAINS, MAX_SPHERES),
    sphere_self_radius=("f4", MAX_CHAINS, MAX_SPHERES),  # very negative where other fingers may overlap it
    # Finger look-up tables: for each posture of the shared coordinates, collision-free configurations of each chain.
    postures="i8",
    table_start=("i8", MAX_POSTURES, MAX_CHAINS),
    table_count=("i8", MAX_POSTURES, MAX_CHAINS),
    entry_probe=("f4", 4, MAX_ENTRIES),  # the centre and radius of the sphere that is to touch
    entry_sphere=("i1", MAX_ENTRIES),
    # Row 0 is the pad's direction. Each other row (v, r) is a servo, or a passive motion's friction: a unit push along
    # n takes the share max(v·n, -r v·n) of what it can give.
    strains="i8",  # the most of those other rows in use
    entry_effort=("f4", MAX_ENTRIES, 1 + MAX_STRAINS, 4),
    entry_centres=("f4", MAX_ENTRIES, MAX_SPHERES, 3),
    entry_z=("f4", MAX_ENTRIES, MAX_COORDINATES),
    # The object's distance field, in the object's frame. Small integers keep it in the processor's cache.
    field_origin=("f8", 1, 3),
    field_cell="f8",
    field_shape=("i8", 3),
    field_distance=("i2", MAX_VOXELS),  # in FIELD_UNIT_M
    field_slope=("i1", MAX_VOXELS, 4),  # the outward direction, then the closeness of an edge, in SLOPE_UNIT
    field_part=("i2", MAX_VOXELS),
    has_regions="i8",
    field_forbidden=("i1", MAX_VOXELS),  # the nearest point of the surface may not be touched
    object_radius="f8",
    # Points of the surface that may be touched, each with its outward normal, and where grasps gather among them.
    surface_points="i8",
    surface=("f4", MAX_SURFACE_POINTS, 2, 3),
    anchor=("f8", 1, 3),
    # The grip, and the place above the palm where fingers wrap an object.
    grip="i8",
    unknown_scale=("f4", MAX_UNKNOWNS + 2),  # closing moves z, then the object, in these units
    is_flexor=("i1", MAX_COORDINATES),  # set only for power grasps
    palm_centre=("f8", 1, 3),
    palm_normal=("f8", 1, 3),
    finger_length="f8",
    # A gripper's stroke from open to closed, and its pads: their half sides along the second and third jaw axes.
    stroke_z=("f8", STROKE_STEPS, MAX_COORDINATES),
    stroke_width=("f8", STROKE_STEPS),
    stroke_centre=("f8", STROKE_STEPS, 3),
    jaw_axes=("f8", 3, 3),  # from the first jaw to the second, from the palm outwards, and sideways
    pad_size=("f8", 2),
    friction="f8",
    load_n="f8",
)

TABLE = record(
    # The surface that the object rests on. It moves with the object, which the search moves about the hand.
    present="i8",
    up=("f8", 1, 3),  # in the object's frame
    depth="f8",  # below the object's origin
    clearance="f8",  # that the hand keeps from it
)

REGION = record(
    # Object positions are drawn from cubic cells, and must end up inside the box (or outside it).
    cells="i8",
    cell_side="f8",
    cell_centre=("f8", MAX_CELLS, 3),
    box=("f8", 2, 3),
    outside="i8",
    min_quality="f8",
    # Few poses suit a table, so most are drawn near examples, if there are any: a quaternion (wxyz), then a position.
    examples="i8",
    example_pose=("f8", MAX_EXAMPLES, 7),
    table=TABLE,
)

SCRATCH = record(
    # The attempt's state.
    random_state="u8",
    z=("f8", MAX_COORDINATES),
    quat_wxyz=("f8", 4),
    frame=("f8", MAX_JOINTS + 2, 4, 3),
    shape_centre=("f4", MAX_HAND_SHAPES, 3),
    joint_bend=("f8", MAX_JOINTS),  # what a curve adds to its joint's term_weight at z
    culprit="i8",  # the chain that the last failed test blames, or NO_CHAIN
    table=TABLE,
    # Its contacts. In the arrays of MAX_GAPS they are followed by the links that are close to the table, up to `gaps`.
    contacts="i8",
    gaps="i8",
    contact_shape=("i8", MAX_CONTACTS),
    contact_gap=("f8", MAX_GAPS),
    contact_point=("f8", MAX_CONTACTS, 3),
    contact_normal=("f8", MAX_GAPS, 3),  # into the object
    contact_force=("f8", MAX_CONTACTS, 3),  # on the object
    jacobian=("f8", MAX_GAPS, MAX_UNKNOWNS, 3),
    gap_gradient=("f8", MAX_GAPS, MAX_COORDINATES),
    # linear.py
    matrix=("f8", MAX_WRENCH, MAX_WRENCH),
    row_start=("i8", MAX_WRENCH),
    solution=("f8", MAX_WRENCH),
    # balance.py
    wrench=("f8", MAX_CONTACTS, 3, MAX_WRENCH),
    cone_force=("f8", MAX_CONTACTS, 3),  # along the normal and two tangents, the latter divided by the friction
    contact_wrench=("f8", MAX_WRENCH),
    net_wrench=("f8", MAX_WRENCH),
    row_range=("f8", MAX_WRENCH, 2),  # the middle of the efforts that a servo can give, and half their span
    multiplier=("f8", MAX_WRENCH),
    # squeeze.py and stiffness.py
    joint_torque=("f8", MAX_COORDINATES),
    servo_force=("f8", MAX_ACTUATORS),
    compliance=("f8", 3, MAX_UNKNOWNS),  # the motion under a unit push on the object along each axis
    # candidates.py and seeds.py
    posture="i8",
    drawn_position=("f8", 1, 3),
    probe_voxel=("f4", BLOCK),
    near=("i4", BLOCK),
    candidates=("i8", MAX_CHAINS),
    candidate_entry=("i4", MAX_CHAINS, MAX_CANDIDATES),
    candidate_clear=("i1", MAX_CHAINS, MAX_CANDIDATES),  # known to be clear of the object
    candidate=("f4", MAX_CHAINS, 10, MAX_CANDIDATES),  # its FORCE, TORQUE, POINT and COST
    candidate_energy=("f4", MAX_CANDIDATES),
    candidate_weight=("f4", MAX_CANDIDATES),
    chosen=("i8", MAX_CHAINS),
    chosen_weight=("f8", MAX_CHAINS),
    obstacles=("f4", 4, MAX_CHAINS * MAX_SPHERES),  # the centre and radius of each sphere of the fingers chosen so far
    # expansion.py
    target=("f8", MAX_COORDINATES + 3),  # z, then the object's position in the tree's metric
    node_distance_sq=("f4", BLOCK),
    contact_in_link=("f8", MAX_CONTACTS, 3),
    # bounds.py and closing.py. A bound is a gap that must not close further than bound_least.
    bounds="i8",
    bound_gap=("f8", MAX_BOUNDS),
    bound_least=("f8", MAX_BOUNDS),
    bound_pull=("f8", MAX_BOUNDS),
    bound_shape=("i8", MAX_BOUNDS),  # that may touch the object here, or NO_SHAPE
    bound_part=("i8", MAX_BOUNDS),
    bound_point=("f8", MAX_BOUNDS, 3),  # on the object and in its frame, as the inward normal is
    bound_normal=("f8", MAX_BOUNDS, 3),
    bound_gradient=("f4", MAX_BOUNDS, MAX_UNKNOWNS + 2),
    bound_solver=("f4", MAX_BOUNDS, 3),  # the change that it needs, 1 / |gradient|², and its multiplier
    link_bound=("i8", MAX_JOINTS + 1),  # the nearest of those at which a frame may touch
    step=("f4", 4, MAX_UNKNOWNS + 2),  # within its limits, before they clip it, and those limits
    contact_part=("i8", MAX_CONTACTS),
    # yielding.py
    motion=("f8", 2, MAX_UNKNOWNS),
)

GRASP = record(
    attempt="i8",
    parent="i8",
    quality="f4",
    z=("f4", MAX_COORDINATES),
    ctrl=("f4", MAX_ACTUATORS),
    object_pos=("f4", 1, 3),
    quat_wxyz=("f4", 4),
    contacts="i4",
    contact_shape=("i2", MAX_CONTACTS),
    contact_point=("f4", MAX_CONTACTS, 3),
    contact_normal=("f4", MAX_CONTACTS, 3),
    contact_force=("f4", MAX_CONTACTS, 3),
)

# Numba reads a record's fields as attributes, which type checkers can't follow.
World: TypeAlias = Any
Region: TypeAlias = Any
Scratch: TypeAlias = Any
Grasp: TypeAlias = Any
Array: TypeAlias = np.ndarray


def touching_shapes(grasps: Array) -> Array:
    """(N, MAX_CONTACTS): the shape at each of a grasp's contacts, then -1."""
    return np.where(np.arange(MAX_CONTACTS) < grasps["contacts"][:, None], grasps["contact_shape"], -1)

"""One attempt at a grasp: a proposal, then the tests that seeds and children share, the cheapest first."""

from .balance import balance_forces
from .collisions import ALL_CHAINS, hits_itself, hits_object, touches_forbidden, update_shape_centres
from .contact_ik import SINK_M, solve_contacts, step_to_gap
from .expansion import propose_child
from .jit import kernel
from .kinematics import forward_kinematics, object_pose
from .quality import predict_quality
from .records import Array, Grasp, Outcome, Region, Scratch, World
from .rng import draw_pose, start_stream
from .seeds import choose_contacts, drop_culprit, find_all_candidates
from .squeeze import finish_targets, squeeze
from .stiffness import peak_normal_force
from .table import hits_table, set_table
from .vectors import add, load, store, sub

_WEDGED_PER_LOAD = 11.5  # on one link; objects under 100 g count as 100 g
_ATTEMPTS_PER_STRETCH = 256  # So many in a row scan the same part of the fingers' tables, which so stays in the cache.
_NEAR_MISSES = {
    Outcome.WEDGED: 0.2,
    Outcome.OBJECT_COLLISION: 0.1,
    Outcome.SELF_COLLISION: 0.1,
    Outcome.TABLE_COLLISION: 0.2,
    Outcome.WOULD_SLIP: 0.2,
    Outcome.NO_FORCE_BALANCE: 0.5,
    Outcome.CONTACT_LOST: 0.5,
    Outcome.OUTSIDE_REGION: 0.2,
}
_PATIENCE_SPENT = tuple(_NEAR_MISSES.get(outcome, 1.0) for outcome in Outcome)


@kernel
def _in_region(region: Region, scratch: Scratch) -> bool:
    position, inside = object_pose(scratch)[3], True
    for axis in range(3):
        inside = inside and region.box[0, axis] <= position[axis] <= region.box[1, axis]
    return inside != (region.outside != 0)


@kernel
def judge_proposal(world: World, region: Region, scratch: Scratch, grasp: Grasp) -> Outcome:
    """Take the z, object pose and rough contacts in `scratch` through every test. If they pass, fill `grasp`."""
    if not solve_contacts(world, scratch):
        return Outcome.CONTACT_LOST
    if touches_forbidden(world, scratch):
        return Outcome.OUTSIDE_REGION
    if not balance_forces(world, scratch):
        return Outcome.NO_FORCE_BALANCE
    if not squeeze(world, scratch, grasp):
        return Outcome.WOULD_SLIP
    grasp.quality = predict_quality(world, scratch, region.min_quality)
    if not grasp.quality >= region.min_quality:
        return Outcome.WOULD_SLIP
    if peak_normal_force(world, scratch, SINK_M) > _WEDGED_PER_LOAD * max(world.load_n, 1.0):
        return Outcome.WEDGED
    update_shape_centres(world, scratch)
    if hits_object(world, scratch):
        return Outcome.OBJECT_COLLISION
    if hits_itself(world, scratch, ALL_CHAINS):
        return Outcome.SELF_COLLISION
    hovering_at = object_pose(scratch)[3]
    if not step_to_gap(world, scratch, -SINK_M):
        return Outcome.JOINT_LIMITS
    if scratch.table.present:
        forward_kinematics(world, scratch)
        update_shape_centres(world, scratch)
        if hits_table(world, scratch, scratch.table.clearance):
            return Outcome.TABLE_COLLISION
    for contact in range(scratch.contacts):
        point = load(scratch.contact_point, contact)
        store(scratch.contact_point, contact, add(point, sub(object_pose(scratch)[3], hovering_at)))
    return deliver(world, region, scratch, grasp)


@kernel
def deliver(world: World, region: Region, scratch: Scratch, grasp: Grasp) -> Outcome:
    """After `squeeze`: fill `grasp` from `scratch`, if the object is on the wanted side of the workspace."""
    if not finish_targets(world, scratch, grasp):
        return Outcome.JOINT_LIMITS
    if not _in_region(region, scratch):
        return Outcome.OUTSIDE_WORKSPACE
    for coordinate in range(world.coordinates):
        grasp.z[coordinate] = scratch.z[coordinate]
    for index in range(4):
        grasp.quat_wxyz[index] = scratch.quat_wxyz[index]
    store(grasp.object_pos, 0, object_pose(scratch)[3])
    grasp.contacts = scratch.contacts
    for contact in range(scratch.contacts):
        grasp.contact_shape[contact] = scratch.contact_shape[contact]
        store(grasp.contact_point, contact, load(scratch.contact_point, contact))
        store(grasp.contact_normal, contact, load(scratch.contact_normal, contact))
        store(grasp.contact_force, contact, load(scratch.contact_force, contact))
    return Outcome.ACCEPTED


@kernel
def start_attempt(region: Region, scratch: Scratch, key: int, attempt: int, grasp: Grasp) -> None:
    start_stream(scratch, key, attempt)
    grasp.attempt, grasp.parent = attempt, -1
    set_table(scratch, region)


@kernel
def attempt_grasp(
    world: World, region: Region, scratch: Scratch, nodes: Array, features: Array, key: int, attempt: int, grasp: Grasp
) -> int:
    """Try for a child of `nodes` (N,), whose `node_features` are given, or for a seed if N is 0.

    Returns the `Outcome`'s value, and fills `grasp` if that is ACCEPTED. `key` and `attempt` decide all random draws.
    """
    start_attempt(region, scratch, key, attempt, grasp)
    (quat_wxyz, position), is_seed = draw_pose(scratch, region, load(world.anchor, 0)), nodes.shape[0] == 0
    if is_seed:
        outcome = find_all_candidates(world, scratch, quat_wxyz, position, key ^ attempt // _ATTEMPTS_PER_STRETCH)
    else:
        outcome = propose_child(world, region, scratch, nodes, features, quat_wxyz, position, grasp)
    # Finding candidates costs more than a test, so a seed that comes close gets further tries with other candidates.
    patience = 1.0 if outcome == Outcome.ACCEPTED else 0.0
    while patience > 0.0:
        outcome = choose_contacts(world, scratch) if is_seed else Outcome.ACCEPTED
        if outcome == Outcome.ACCEPTED:
            outcome = judge_proposal(world, region, scratch, grasp)
        if outcome == Outcome.ACCEPTED or not is_seed or not drop_culprit(world, scratch):
            break
        patience -= _PATIENCE_SPENT[outcome.value]
    return outcome.value

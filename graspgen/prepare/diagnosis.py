"""Why a search gave up, found by searching again with one cause taken away at a time."""

from collections import Counter

import numpy as np
from scipy.spatial import ConvexHull

from graspgen.errors import NoGraspError
from graspgen.prepare.grips import JAW_CLEARANCE_M
from graspgen.prepare.plan import NO_NODES, Problem
from graspgen.prepare.surface import pack_surface
from graspgen.regions import Regions
from graspgen.search.cpu import CpuSearch
from graspgen.search.jaws import ROOM_M
from graspgen.search.records import Grip, Outcome
from graspgen.search.seeds import MIN_CONTACTS
from graspgen.verify.hold import GRAVITY_M_S2
from graspgen.verify.rejections import FELL_IN_SIMULATION

WEAKNESSES = ("would_slip", FELL_IN_SIMULATION)
"""The tests that reject a grasp which fits, but is too weak."""

_ATTEMPTS, _ENOUGH_GRASPS = 30_000, 10
_FIRM_QUALITY = 3.0
_USUAL_FRICTION, _HIGH_FRICTION = 0.6, 1.2
_LIGHTEST_KG = 0.005
_ALSO_RUN_FIRST = ("object_collision", "joint_limits")  # on a proposal, so their counts don't tell what got further

_ADVICE = {
    "contact_off_the_mesh": "The convex parts are too far from the mesh: give better ones with --parts",
    "no_pregrasp": "The fingers have no room to open around the object: build without --pick for grasps alone",
    "closing_collision": "The fingers have no room to close around the object: build without --pick for grasps alone",
    "no_approach": "The open hand can't reach the object in a straight line: build without --pick for grasps alone",
    "near_forbidden_surface": "The hand comes too near to forbidden surface: make --touch larger, or --avoid smaller",
    FELL_IN_SIMULATION: "The grasps balance, but the object slips or rolls out of them: try a larger --friction",
}


def give_up(
    problem: Problem, region: np.ndarray, stage: str, kept: int, rejections: Counter[str], of_seeds: bool = True
) -> NoGraspError:
    """Names the test that rejected most attempts, the strictest one if that is another, and the cause.

    Children take several tests twice, so for them the counts don't tell which is strictest.
    """
    scene, attempts = problem.scene, kept + rejections.total()
    commonest, (strictest, strictness) = rejections.most_common(1)[0][0], strictest_test(kept, rejections)
    size = " × ".join(f"{1e3 * side:.0f}" for side in scene.solid.extents_m)
    message = (
        f"{scene.hand.name} can't {'pick' if problem.test.pick else 'grasp'} {scene.solid.name} "
        f"({size} mm, {1e3 * scene.mass_kg:g} g): {stage} found {kept} grasps in {attempts:,} attempts. "
        f"The test {commonest} rejected most of them ({rejections[commonest] / attempts:.0%})"
    )
    if of_seeds and strictest != commonest:
        message += f", and {strictest} {strictness:.0%} of those that reached it"
    return NoGraspError(f"{message}. {_cause(problem, region, strictest)}.")


def strictest_test(kept: int, rejections: Counter[str]) -> tuple[str, float]:
    """The test that rejected the largest share of what reached it, and that share. `rejections` are in test order."""
    left, shares = kept + rejections.total(), {}
    for reason, count in sorted((+rejections).items(), key=lambda entry: entry[0] not in _ALSO_RUN_FIRST):
        shares[reason] = count / left, count / (left + 2)  # The second doubts a test that saw only a few.
        left -= count
    strictest = max(shares, key=lambda reason: shares[reason][1])
    return strictest, shares[strictest][0]


def _cause(problem: Problem, region: np.ndarray, strictest: str) -> str:
    scene = problem.scene
    hand, mass_kg, friction = scene.hand, scene.mass_kg, scene.friction
    world, region = problem.world.copy(), region.copy()
    region[0].min_quality = _FIRM_QUALITY

    def outcomes(mass_kg: float, friction: float) -> np.ndarray:
        world[0].load_n, world[0].friction = GRAVITY_M_S2 * mass_kg, friction
        return np.bincount(
            CpuSearch(world).run(region, NO_NODES, 0, 0, _ATTEMPTS // problem.attempt_cost)[1], minlength=len(Outcome)
        )

    def works(mass_kg: float, friction: float) -> bool:
        return outcomes(mass_kg, friction)[Outcome.ACCEPTED] >= _ENOUGH_GRASPS

    if problem.grip == Grip.JAWS and strictest not in WEAKNESSES and (too_wide := _too_wide(problem)):
        return too_wide
    if strictest in _ADVICE and strictest != FELL_IN_SIMULATION:  # The search itself did find grasps.
        return _ADVICE[strictest]
    if problem.grip == Grip.FINGERTIP and len(hand.fingers) < MIN_CONTACTS and strictest != FELL_IN_SIMULATION:
        return "A fingertip grasp needs three contacts, and these two fingers can't bring the object to the palm"
    usual_friction = max(friction, _USUAL_FRICTION)
    if works(mass_kg, friction):
        return _ADVICE.get(strictest, "Too few of its grasps pass that test: try another --seed, or fewer rows")
    if friction < usual_friction and works(mass_kg, usual_friction):
        return f"The object is too slippery: a --friction of {usual_friction:g} would work"
    lightest = outcomes(min(_LIGHTEST_KG, mass_kg), usual_friction)
    if lightest[Outcome.ACCEPTED] >= _ENOUGH_GRASPS:
        while mass_kg > _LIGHTEST_KG and not works(mass_kg := float(f"{mass_kg / 1.5:.1g}"), usual_friction):
            pass  # Rounded before it is tried, so that the advice is a mass that worked.
        also = f", with a --friction of {usual_friction:g}," if friction < usual_friction else ""
        holder = "these fingertips" if problem.grip == Grip.FINGERTIP else "this hand"
        return f"The object is too heavy for {holder}: a --mass of about {mass_kg:g} kg{also} would work"
    if lightest[Outcome.WEDGED] >= _ENOUGH_GRASPS:
        return (
            f"The servos are too stiff (kp up to {hand.servos.kp.max():g}), so the object jams between the fingers: "
            "lower their gains, or drop keep_gains from the --profile"
        )
    if scene.regions and not world[0].surface_points:
        return "The regions leave too little of the surface to touch: make --touch larger, or --avoid smaller"
    if scene.regions:
        pack_surface(world[0], Regions())
        if works(mass_kg, friction):
            return "The regions leave no opposite sides to hold it by: make --touch larger, or --avoid smaller"
        world[0] = problem.world[0]
    if region[0].table.present:
        region[0].table.present = region[0].examples = 0
        if not works(mass_kg, friction):
            return f"It can't be grasped in the air either. {_cause(problem, region, strictest)}"
        if lightest[Outcome.ACCEPTED]:
            return "The table leaves the fingers too little grip for its weight: use a smaller --mass, or --pick free"
        return "The fingers can't get a grip without touching the table: use --pick free"
    if friction < _HIGH_FRICTION and works(mass_kg, _HIGH_FRICTION):
        return f"The object is too slippery for its shape: a --friction of {_HIGH_FRICTION:g} would work"
    if problem.grip == Grip.POWER:
        return "The fingers can't wrap it against the palm: leave out --grip power, or check the object's size"
    workspace = " and the profile's workspace_m" if hand.workspace_m is not None else ""
    return f"The fingers can't reach opposite sides of it: check the object's size (--unit, --scale, --size){workspace}"


def _too_wide(problem: Problem) -> str | None:
    """The advice for a gripper, if the object is too wide for it in every direction."""
    scene, hull = problem.scene, ConvexHull(np.vstack([part.vertices_m for part in problem.scene.solid.parts]))
    width_m = np.ptp(hull.points[hull.vertices] @ hull.equations[:, :3].T, axis=0).min()
    opening_m = problem.world[0].stroke_width[0]
    widest_m = opening_m - (2 * JAW_CLEARANCE_M if problem.test.pick else 0) - ROOM_M
    if width_m < widest_m - ROOM_M:
        return None
    if (working_mm := int(1e3 * (widest_m - ROOM_M))) <= 0:
        return f"{scene.hand.name} opens to only {1e3 * opening_m:.0f} mm, which leaves no room around an object"
    return (
        f"The object is too wide: it measures {1e3 * width_m:.0f} mm where it is narrowest, and {scene.hand.name} "
        f"opens to {1e3 * opening_m:.0f} mm. A width of up to {working_mm} mm would work: "
        "check its size (--unit, --scale, --size)"
    )

"""The pilot: a short search that learns where grasps are found, and how good they can be, and makes the plan."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import expit

from graspgen.errors import InputError, NoGraspError
from graspgen.prepare.diagnosis import WEAKNESSES, give_up, strictest_test
from graspgen.prepare.grips import grips_to_try
from graspgen.prepare.pilot_search import FEWEST_GRASPS, FLOOR_QUALITY, FULL_QUALITY, PilotSearch
from graspgen.prepare.plan import Plan, Problem, require_device
from graspgen.prepare.resting_poses import RestingPose, resting_poses
from graspgen.prepare.workspace import EVERYWHERE_M
from graspgen.scene import Scene, join_rows
from graspgen.search.lookup import fill_finger_tables
from graspgen.search.records import Grip
from graspgen.verify.row_test import HELD

_ROUNDS = ((30, 400_000), (200, 100_000), (1000, 100_000))  # grasps wanted, and the attempts allowed
_FOUNDERS = 1000  # from the first round of the other grips, whose later poses are drawn near them
_CLIMBING_FLOOR_QUALITY = -4.0
_MOST_CLIMBS, _CLIMB = 6, (400, 100_000)
_LEAST_YIELD = 0.001  # of seeds, for each attempt. Below this, simulating poorer rows is quicker than finding better.
_PILOT_ENTRIES, _ENTRIES = 2048, 8192  # in each finger's table
_BOX_QUANTILE, _LEAST_BOX_M = 0.02, 0.004
_SURE_SHARE, _CARRYING_SHARE, _TRIALS = 0.95, 0.5, 24


def plan_search(
    scene: Scene, seed: int, device: str = "cpu", pick: str | None = None, grip: str = "auto", threads: int = 1
) -> Plan:
    """Raises `NoGraspError` if the pilot finds next to nothing. The pilot runs on the CPU whatever the device."""
    require_device(device)
    first, *others = grips_to_try(scene.hand, grip)
    pilot = _Pilot(Problem.of(scene, first, bool(pick)), seed, pick, threads)
    if others and (share := pilot.share_held()) < _CARRYING_SHARE:
        other = _Pilot(Problem.of(scene, others[0], bool(pick)), seed, pick, threads)
        if other.share_held() > share or (not pilot.going and other.is_too_weak):
            pilot = other
    if not pilot.going:
        raise pilot.failure()
    return pilot.plan()


class _Pilot:
    """Runs when it is made. `going` are the searches that found enough."""

    def __init__(self, problem: Problem, seed: int, pick: str | None, threads: int) -> None:
        self._problem, self._seed, self._rng = problem, seed, np.random.default_rng(seed)
        self._threads, given_m = threads, problem.scene.hand.workspace_m
        self._box_m = EVERYWHERE_M if given_m is None else given_m
        climbs = problem.grip == Grip.POWER or (pick == "table" and problem.grip == Grip.FINGERTIP)
        floor = _CLIMBING_FLOOR_QUALITY if climbs else FLOOR_QUALITY
        self._searches = _table_searches(problem, floor) if pick == "table" else [PilotSearch(problem, floor=floor)]
        self.going = self._searches
        for number, (wanted, most_attempts) in enumerate(_ROUNDS):
            if self.going:
                founding = not number and problem.grip != Grip.FINGERTIP
                self._run_round(self.going, _FOUNDERS if founding else wanted, most_attempts)
            # With examples, one grasp is enough to go on from: the next round draws its poses near it.
            fewest = 1 if self._searches[0].has_examples and not number else FEWEST_GRASPS
            self.going = [search for search in self.going if len(search.grasps) >= fewest]
        if climbs:
            self._climb()
        if self._searches[0].has_examples:
            with ThreadPoolExecutor(threads) as pool:
                self.going = list(compress(self.going, pool.map(PilotSearch.any_succeeds, self.going)))

    def share_held(self) -> float:
        """Of the rows that it would give: predicted where that leaves no doubt, else from a few simulations."""
        if not self.going:
            return 0.0
        shares = np.array([search.share for search in self.going])
        predicted = np.average([expit(search.bar) for search in self.going], weights=shares)
        if predicted >= _SURE_SHARE:
            return float(predicted)
        counts = [math.ceil(_TRIALS * share) for share in shares / shares.sum()]
        rows = join_rows([search.trial_rows(count) for search, count in zip(self.going, counts, strict=True)])
        return float(np.mean(self._problem.test.estimate(rows) == HELD))

    @property
    def is_too_weak(self) -> bool:
        """Whether it closed on the object, but failed for want of strength."""
        likeliest = self._searches[0]
        return not self.going and strictest_test(likeliest.kept, likeliest.rejections)[0] in WEAKNESSES

    def failure(self) -> NoGraspError:
        likeliest = self._searches[0]
        region = likeliest.region(self._box_m, cells=2)
        return give_up(self._problem, region, "the pilot", likeliest.kept, likeliest.rejections)

    def plan(self) -> Plan:
        going, box_m = self.going, self._box_m
        self._fill_tables(_ENTRIES)
        if self._problem.scene.hand.workspace_m is None:
            ends = (_BOX_QUANTILE, 1 - _BOX_QUANTILE)
            boxes_m = np.vstack(
                [np.quantile(search.better_grasps["object_pos"][:, 0], ends, axis=0) for search in going]
            )
            box_m = np.array([boxes_m.min(axis=0), boxes_m.max(axis=0)], float)
            # Jaws hold a symmetric object on one plane.
            box_m = (box_m + np.outer((-0.5, 0.5), np.maximum(_LEAST_BOX_M - np.ptp(box_m, axis=0), 0))).round(4)
        samplers = tuple(search.sampler(search.share / sum(other.share for other in going), box_m) for search in going)
        reasons = {each: strictest_test(each.kept, each.rejections)[0] for each in self._searches if each not in going}
        poses = [_describe(search.pose, reasons.get(search)) for search in self._searches if search.pose]
        return Plan(**vars(self._problem), seed=self._seed, samplers=samplers, workspace_m=box_m, resting_poses=poses)

    def _run_round(self, searches: list[PilotSearch], wanted: int, most_attempts: int) -> None:
        self._fill_tables(_PILOT_ENTRIES)
        for search in searches:
            search.run_round(self._rng, self._box_m, wanted, most_attempts, self._threads)

    def _climb(self) -> None:
        """The cross-entropy method: search again around the better grasps alone, until they reach the full quality."""
        for _ in range(_MOST_CLIMBS):
            climbing = [each for each in self.going if each.bar < FULL_QUALITY and each.seed_yield > 2 * _LEAST_YIELD]
            if not climbing:
                break
            for search in climbing:
                search.forget_the_poorer()
            self._run_round(climbing, *_CLIMB)

    def _fill_tables(self, entries: int) -> None:
        world = self._problem.world
        if self._problem.grip == Grip.JAWS:
            return
        fill_finger_tables(world, self._rng, np.concatenate([search.better_grasps for search in self.going]), entries)
        if not world[0].postures:
            raise InputError(
                f"A finger of {self._problem.scene.hand.name} collides with itself or the palm in every pose that was "
                "tried. List the links that may overlap in a --profile."
            )


def _table_searches(problem: Problem, floor: float) -> list[PilotSearch]:
    poses = resting_poses(problem.scene.solid)
    total = sum(pose.probability for pose in poses)
    return [PilotSearch(problem, pose.probability / total, pose, index, floor) for index, pose in enumerate(poses)]


def _describe(pose: RestingPose, no_picks_because: str | None) -> dict[str, Any]:
    return {
        "up": pose.up.round(6).tolist(),
        "centre_height_m": round(pose.centre_height_m, 6),
        "top_height_m": round(pose.top_height_m, 6),
        "probability": round(pose.probability, 4),
        "no_picks_because": no_picks_because,
    }

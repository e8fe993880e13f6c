"""The pilot's search with the object in the air, or in one of its resting poses."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from graspgen.prepare.filters import apply_filters
from graspgen.prepare.plan import NO_NODES, Problem, Sampler
from graspgen.prepare.resting_poses import RestingPose
from graspgen.prepare.unpacking import RECORD
from graspgen.prepare.workspace import (
    EVERYWHERE_M,
    add_examples,
    put_on_table,
    reachable_bounds,
    region_around,
    region_filling,
)
from graspgen.scene import Columns, take_rows
from graspgen.search.records import Grip, Outcome
from graspgen.verify.rejections import FELL_IN_SIMULATION, REASONS, count_reasons
from graspgen.verify.row_test import HELD

FLOOR_QUALITY, FAIR_QUALITY, FULL_QUALITY = 0.0, 1.5, 4.0
"""Rows must reach the full quality or, where few do, be among the best of the fair ones, or failing that of all."""
FEWEST_GRASPS = 8
_BEST_SHARE = 0.45
_FEWEST_FAIR_SHARE = 0.1
_BATCH, _LEAST_PER_THREAD = 256, 64
_LEAST_EFFORT_SHARE = 0.1  # of a round, for an unlikely resting pose
_MOST_TRIALS = 16
_DENSE_SHARE = 0.95
CELLS_PER_REACH = 14


@dataclass(eq=False)
class PilotSearch:
    problem: Problem
    share: float = 1.0
    pose: RestingPose | None = None
    index: int | None = None
    floor: float = FLOOR_QUALITY
    """The least quality that its rounds look for."""
    grasps: np.ndarray = field(default_factory=NO_NODES.copy)
    rejections: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(REASONS, 0)))
    found_per_attempt: float = 0.0
    """In the last round."""

    def region(self, box_m: np.ndarray, cells: int = 1, share: float = 1.0, outside: bool = False) -> np.ndarray:
        """Around the better grasps so far, in cells of this many times the finest side."""
        scene, grasps, world = self.problem.scene, self.better_grasps, self.problem.world
        if not len(grasps):
            given_m = scene.hand.workspace_m
            region = region_filling(reachable_bounds(world, scene) if given_m is None else given_m, box_m)
        else:
            side_m, positions_m = (
                cells * scene.hand.reach_m / CELLS_PER_REACH,
                grasps["object_pos"][:, 0].astype(float),
            )
            if world[0].anchor.any():  # The cells then place the anchor, which the box says nothing of.
                anchors_m = positions_m + Rotation.from_quat(grasps["quat_wxyz"], scalar_first=True).apply(
                    world[0].anchor
                )
                region = region_around(anchors_m, side_m, share)
                region[0].box, region[0].outside = box_m, outside
            else:
                region = region_around(positions_m, side_m, share, box_m, outside)
        region[0].min_quality = self.floor
        if self.pose:
            put_on_table(region, self.pose)
        return add_examples(region, grasps, self.problem.grip != Grip.FINGERTIP) if self.has_examples else region

    @property
    def has_examples(self) -> bool:
        """Whether most poses are drawn near grasps that are known, since few others would work."""
        return bool(self.pose) or self.problem.grip != Grip.FINGERTIP

    @property
    def bar(self) -> float:
        qualities = self.grasps["quality"]
        fair = qualities[qualities >= FAIR_QUALITY]
        enough = len(fair) >= _FEWEST_FAIR_SHARE * len(qualities)
        return min(FULL_QUALITY, float(np.quantile(fair if enough else qualities, 1 - _BEST_SHARE, method="lower")))

    @property
    def better_grasps(self) -> np.ndarray:
        if len(self.grasps) < 4 * FEWEST_GRASPS:
            return self.grasps
        return self.grasps[self.grasps["quality"] >= min(self.bar, (self.bar + FAIR_QUALITY) / 2)]

    @property
    def kept(self) -> int:
        """Of the attempts that `rejections` counts."""
        return 0 if self.rejections[FELL_IN_SIMULATION] else len(self.grasps)

    @property
    def seed_yield(self) -> float:
        """The share of attempts that give a grasp above the bar."""
        return self.found_per_attempt * float(np.mean(self.grasps["quality"] >= self.bar))

    def forget_the_poorer(self) -> None:
        self.floor, self.found_per_attempt = self.bar, self.seed_yield
        self.grasps = self.grasps[self.grasps["quality"] >= self.floor]

    def run_round(
        self, rng: np.random.Generator, box_m: np.ndarray, wanted: int, most_attempts: int, threads: int
    ) -> None:
        """What it finds doesn't depend on the number of threads."""
        problem, region, effort = self.problem, self.region(box_m, cells=2), max(self.share, _LEAST_EFFORT_SHARE)
        key, filters = int(rng.integers(2**63)), problem.filters(region, self.index)

        def attempt(first: int, end: int) -> tuple[np.ndarray, Counter[str]]:
            grasps, outcomes = problem.search("cpu").run(region, NO_NODES, key, first, end - first)
            rejections = Counter(count_reasons(Outcome, outcomes))
            return apply_filters(filters, problem.rows(grasps), rejections)[RECORD], rejections

        attempts, (found, _) = 0, attempt(0, 0)  # Kernels compile on this thread, where Ctrl-C can stop them.
        with ThreadPoolExecutor(threads) as pool:
            while attempts < effort * most_attempts / problem.attempt_cost and len(found) < effort * wanted:
                batch = max(_BATCH, attempts // 4)
                ends = np.linspace(attempts, attempts + batch, 1 + min(threads, batch // _LEAST_PER_THREAD), dtype=int)
                for grasps, rejections in pool.map(attempt, ends[:-1].tolist(), ends[1:].tolist()):
                    self.rejections.update(rejections)
                    found = np.concatenate([found, grasps])
                attempts += batch
        self.grasps, self.found_per_attempt = np.concatenate([self.grasps, found]), (len(found) + 1) / attempts

    def trial_rows(self, count: int) -> Columns:
        """The first few grasps above the bar, ready to be simulated."""
        filters = self.problem.filters(self.region(EVERYWHERE_M), self.index)
        return apply_filters(
            filters, self.problem.rows(self.grasps[self.grasps["quality"] >= self.bar][:count]), Counter()
        )

    def any_succeeds(self) -> bool:
        """Simulate the first few grasps, until one succeeds."""
        trials = self.trial_rows(_MOST_TRIALS)
        if any(
            HELD in self.problem.test.screen(take_rows(trials, slice(row, row + 1)))
            for row in range(len(trials[RECORD]))
        ):
            return True
        self.rejections = Counter({FELL_IN_SIMULATION: len(trials[RECORD])})
        return False

    def sampler(self, share: float, box_m: np.ndarray) -> Sampler:
        inner, outer = (self.region(box_m, share=_DENSE_SHARE, outside=outside) for outside in (False, True))
        inner[0].min_quality = outer[0].min_quality = self.bar
        qualities = self.grasps["quality"][self.grasps["quality"] >= self.bar]
        positions_m = self.better_grasps["object_pos"][:, 0]
        outside = float(np.mean((positions_m != positions_m.clip(*box_m)).any(axis=1)))
        return Sampler(share, share * (outside + 1e-4), self.index, inner, outer, qualities, self.seed_yield)

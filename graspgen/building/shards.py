"""The shard, the unit of work: its own seeds and the trees that grow from them.

A shard is a pure function of the plan and its own description. Rows are accepted in attempt order, and each passes
every filter before it may be a parent.
"""

import time
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from graspgen.errors import InputError
from graspgen.prepare.diagnosis import give_up
from graspgen.prepare.filters import apply_filters, simulation_step
from graspgen.prepare.plan import NO_NODES, Plan, Sampler
from graspgen.prepare.unpacking import RECORD
from graspgen.prepare.workspace import add_examples
from graspgen.scene import Columns, join_rows, take_rows
from graspgen.search.records import Outcome
from graspgen.verify.rejections import FELL_IN_SIMULATION, REASONS, count_reasons

STAGES = ("seeds", "expansion")

_GENERATION_SHARE = 0.5  # the trees grow by this share before the new rows may be parents
_FEWEST_ATTEMPTS, _OVERSUPPLY = 64, 1.15
_SIMULATED_AT_ONCE = 16
_FREE_ATTEMPTS, _ATTEMPTS_PER_ROW = 500_000, 20_000
_FREE_FALLS, _FALLS_PER_ROW = 200, 50


@dataclass(frozen=True)
class Selection:
    """How strictly a shard chooses its rows."""

    best_share: float = 1.0
    """Under 1, the quality bar is raised until it keeps this share of the grasps."""
    simulate: Literal["screen", "in_full"] | None = None
    """The method of `RowTest` that every row must pass."""


AS_FOUND, SCREENED, TESTED_IN_FULL = Selection(), Selection(simulate="screen"), Selection(simulate="in_full")


@dataclass(frozen=True)
class Shard:
    """Its rows have the ids from `first_id` on, seeds first. In a regrasp set, each "row" is a whole episode."""

    split: str
    index: int
    seeds: int
    rows: int
    first_id: int
    selection: Selection = AS_FOUND
    first_seed: int = 0
    """How many seeds the split's earlier shards have."""


@dataclass(frozen=True, eq=False)
class SeededPlan(Plan):
    """A plan with one sampler, whose seeds are not searched for. They have passed every filter already."""

    seeds: dict[str, Columns]
    """By split: their `RECORD`, and further columns that each seed passes on to its descendants."""


@dataclass(frozen=True)
class ShardRows:
    columns: Columns
    rejections: dict[str, Counter[str]]
    """By stage, then by reason in the order in which the tests run."""
    seconds: dict[str, float]
    counts: dict[str, Counter[str]] = field(default_factory=dict)
    """Whatever else is to be added up over a set's shards."""


def make_shard(
    plan: Plan, shard: Shard, device: str = "cpu", on_rows: Callable[[int], None] = lambda rows: None
) -> ShardRows:
    """Runs on the calling thread, mostly without the GIL. `on_rows` is called often, and may raise to cancel."""
    rejections = {name: Counter(dict.fromkeys(REASONS, 0)) for name in STAGES}
    seconds, forests, first = dict.fromkeys(STAGES, 0.0), [], 0
    given = plan.seeds[shard.split] if isinstance(plan, SeededPlan) else {RECORD: NO_NODES}
    given = take_rows(given, slice(shard.first_seed, shard.first_seed + shard.seeds))
    given_nodes = given.pop(RECORD)
    for sampler, seeds, rows in _divide(plan, shard):
        batches = [plan.rows(given_nodes)] if len(given_nodes) else []
        nodes = batches[0].pop(RECORD) if batches else NO_NODES
        if batches:  # Given seeds are few, and a step towards a pose far from them all loses its contacts.
            sampler = replace(sampler, inner_region=add_examples(sampler.inner_region.copy(), nodes))
        for name, end in zip(STAGES, (seeds, rows), strict=True):
            started, stage = time.perf_counter(), _Stage(plan, sampler, shard, name, device, on_rows)
            while len(nodes) < end:
                generation = max(int(_GENERATION_SHARE * len(nodes)), 1) if len(nodes) else end
                batches.append(stage.find(nodes, min(generation, end - len(nodes))))
                nodes = np.concatenate([nodes, batches[-1].pop(RECORD)])
            rejections[name].update(stage.rejections)
            seconds[name] += time.perf_counter() - started
        forests.append(join_rows(batches) | {"parent": np.where(nodes["parent"] < 0, -1, first + nodes["parent"])})
        first += rows
    columns = _with_ancestry(join_rows(forests), shard.first_id)
    columns |= take_rows(given, columns["seed_id"] - shard.first_id)
    return ShardRows(columns, {name: +counts for name, counts in rejections.items()}, seconds)


def _divide(plan: Plan, shard: Shard) -> list[tuple[Sampler, int, int]]:
    """The seeds and rows of each sampler that gets any. Rounding is random, so that small shards add up fairly."""
    wide = shard.split == "test_wide"
    samplers = [sampler for sampler in plan.samplers if not wide or sampler.outer_region[0].cells]
    if not samplers:
        raise InputError(
            f"--test-wide needs grasps outside the profile's workspace_m, but it holds every place where "
            f"{plan.scene.hand.name} grasps {plan.scene.solid.name}. Make it smaller, or leave out either of the two."
        )
    shares = np.cumsum([0, *(sampler.wide_share if wide else sampler.share for sampler in samplers)])
    rounding = np.random.default_rng((plan.seed, shard.first_id)).random()
    seed_ends = np.floor(shares / shares[-1] * shard.seeds + rounding).astype(int)
    seeds, rows = np.diff(seed_ends).tolist(), np.diff(seed_ends * shard.rows // shard.seeds).tolist()
    return [part for part in zip(samplers, seeds, rows, strict=True) if part[1]]


class _Stage:
    """The attempts of one sampler for a shard's seeds or expansion, numbered through all their batches."""

    def __init__(
        self, plan: Plan, sampler: Sampler, shard: Shard, name: str, device: str, on_rows: Callable[[int], None]
    ) -> None:
        self._plan, self._search, self._on_rows = plan, plan.search(device), on_rows
        self._name, self._simulate = f"the {name} of {shard.split}", shard.selection.simulate
        self._region = sampler.region(shard.split == "test_wide", shard.selection.best_share)
        self._filters = plan.filters(self._region, sampler.resting_pose)
        if self._simulate:
            self._filters.append(
                simulation_step(partial(getattr(plan.test, self._simulate), on_step=partial(on_rows, 0)))
            )
        self._first_yield = sampler.seed_yield if name == "seeds" else 0.5
        words = shard.split, name, str(shard.selection.best_share)
        entropy = plan.seed, *(zlib.crc32(word.encode()) for word in words), shard.index, sampler.resting_pose or 0
        self._key = int(np.random.default_rng(entropy).integers(2**63))
        self._attempts = self._kept = 0
        self.rejections = Counter(dict.fromkeys(REASONS, 0))

    def find(self, nodes: np.ndarray, quota: int) -> Columns:
        """The next `quota` rows: children of `nodes`, or seeds if there are none."""
        batches: list[Columns] = []
        goal = self._kept + quota
        while self._kept < goal:
            expected_yield = (self._kept + 1) / (self._attempts + 1 / self._first_yield)
            wanted = _OVERSUPPLY * (goal - self._kept) / expected_yield
            attempts = int(np.clip(wanted, _FEWEST_ATTEMPTS, self._search.batch // self._plan.attempt_cost))
            found, outcomes = self._search.run(
                self._region, nodes, self._key, self._attempts, attempts, goal - self._kept
            )
            attempts = len(outcomes)
            batches += self._filter(found, goal)
            if self._kept == goal:
                attempts = int(batches[-1][RECORD]["attempt"][-1]) + 1 - self._attempts
            self.rejections.update(count_reasons(Outcome, outcomes[:attempts]))
            self._attempts += attempts
            if self._plan.attempt_cost * self._attempts > _FREE_ATTEMPTS + _ATTEMPTS_PER_ROW * self._kept:
                raise give_up(self._plan, self._region, self._name, self._kept, self.rejections, not len(nodes))
        return join_rows(batches)

    def _filter(self, found: np.ndarray, goal: int) -> list[Columns]:
        """The first rows that pass, until `goal` are kept. No row after the last one that is needed is looked at."""
        passed = []
        self._on_rows(0)
        while (quota := goal - self._kept) and len(found):
            grasps, found = np.split(found, [min(quota, _SIMULATED_AT_ONCE) if self._simulate else quota])
            passed.append(apply_filters(self._filters, self._plan.rows(grasps), self.rejections))
            self._kept += len(passed[-1][RECORD])
            self._on_rows(len(passed[-1][RECORD]))
            if (falls := self.rejections[FELL_IN_SIMULATION]) > _FREE_FALLS + _FALLS_PER_ROW * self._kept:
                stage = f"the simulation of {self._name}"
                raise give_up(self._plan, self._region, stage, self._kept, Counter({FELL_IN_SIMULATION: falls}))
        return passed


def _with_ancestry(rows: Columns, first_id: int) -> Columns:
    """Put the seeds first, and turn the column `parent`, a position among the rows or -1 for a seed, into ids."""
    order = np.argsort(rows["parent"] >= 0, kind="stable")
    rows, positions = take_rows(rows, order), np.arange(len(order))
    parents = np.append(np.argsort(order), -1)[rows.pop("parent")]
    roots = np.where(parents < 0, positions, parents)
    while (roots != roots[roots]).any():
        roots = roots[roots]
    return rows | {
        "id": first_id + positions,
        "seed_id": first_id + roots,
        "parent_id": np.where(parents < 0, -1, first_id + parents),
    }

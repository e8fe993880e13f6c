"""What is learned about a scene once, before its shards are made: the search's tables, and a pilot's workspace."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from graspgen.contact_filter import ContactFilter
from graspgen.errors import InputError, import_extra
from graspgen.packing import pack_world
from graspgen.rejections import count_reasons, give_up
from graspgen.scene import Scene
from graspgen.search.cpu import CpuSearch
from graspgen.search.layout import GRASP, Outcome
from graspgen.workspace import EVERYWHERE_M, region_around, region_filling

if TYPE_CHECKING:
    from graspgen.search.cuda import CudaSearch

NO_NODES = np.zeros(0, GRASP)

_PILOT_BATCH = 2048
_PILOT_ROUNDS = ((100, 1_500_000), (300, 150_000), (800, 150_000))  # grasps wanted, and the attempts allowed
_FEWEST_GRASPS = 8
_BOX_QUANTILE = 0.02
_DENSE_SHARE = 0.95
_CELLS_PER_REACH = 14


@dataclass(frozen=True, eq=False)
class Plan:
    scene: Scene
    seed: int
    world: np.ndarray
    contact_filter: ContactFilter
    workspace_m: np.ndarray
    """(2, 3): the box that holds every object position of `train` and `test`, and none of `test_wide`."""
    inner_region: np.ndarray
    outer_region: np.ndarray
    seed_yield: float
    """The share of the pilot's last attempts that gave a grasp."""

    def search(self, device: str) -> "CpuSearch | CudaSearch":
        return CpuSearch(self.world) if device == "cpu" else self._cuda_search

    @cached_property
    def _cuda_search(self) -> "CudaSearch":
        from graspgen.search.cuda import CudaSearch

        return CudaSearch(self.world)


def require_device(device: str) -> None:
    if device == "cuda":
        import_extra("numba_cuda", "cuda", "--device cuda")
        from numba import cuda

        if not cuda.is_available():
            raise InputError("--device cuda: no NVIDIA GPU with a working driver was found. Use --device cpu.")


def plan_search(scene: Scene, seed: int, device: str = "cpu") -> Plan:
    """Raises `NoGraspError` if the pilot finds next to nothing. The pilot runs on the CPU whatever the device."""
    require_device(device)
    rng = np.random.default_rng(seed)
    world = pack_world(scene, rng)
    given_m, side_m = scene.hand.workspace_m, scene.hand.reach_m / _CELLS_PER_REACH
    box_m = EVERYWHERE_M if given_m is None else given_m
    region = region_filling(_reachable_bounds(world, scene) if given_m is None else given_m, box_m)
    positions_m = np.zeros((0, 3))
    for wanted, most_attempts in _PILOT_ROUNDS:
        found_m, rejections = _pilot_round(CpuSearch(world), region, rng, wanted, most_attempts)
        positions_m = np.vstack([positions_m, found_m])
        if len(positions_m) < _FEWEST_GRASPS:
            raise give_up(scene, "the pilot", len(positions_m), rejections)
        region = region_around(positions_m, 1.5 * side_m, box_m=box_m)
    if given_m is None:
        box_m = np.quantile(positions_m, [_BOX_QUANTILE, 1 - _BOX_QUANTILE], axis=0).round(4)
    return Plan(
        scene,
        seed,
        world,
        ContactFilter(scene),
        workspace_m=box_m,
        inner_region=region_around(positions_m, side_m, _DENSE_SHARE, box_m),
        outer_region=region_around(positions_m, side_m, _DENSE_SHARE, box_m, outside=True),
        seed_yield=(len(found_m) + 1) / (len(found_m) + rejections.total()),
    )


def _reachable_bounds(world: np.ndarray, scene: Scene) -> np.ndarray:
    """The box around the places that at least two fingers can reach, grown by the object's half-width."""
    record = world[0]
    spans_m = []
    for start, count in zip(record.table_start[0, 1 : record.chains], record.table_count[0, 1:], strict=False):
        probes_m = record.entry_probe[:3, start : start + count]
        spans_m.append((probes_m.min(axis=1), probes_m.max(axis=1)))
    lows_m, highs_m = np.sort(np.array(spans_m), axis=0).transpose(1, 0, 2)
    margin_m = np.median(scene.solid.extents_m) / 2
    return np.array([lows_m[:2].max(axis=0) - margin_m, highs_m[-2:].min(axis=0) + margin_m])


def _pilot_round(
    search: CpuSearch, region: np.ndarray, rng: np.random.Generator, wanted: int, most_attempts: int
) -> tuple[np.ndarray, Counter[str]]:
    key, positions_m, rejections = int(rng.integers(2**63)), [], Counter[str]()
    for first in range(0, most_attempts, _PILOT_BATCH):
        grasps, outcomes = search.run(region, NO_NODES, key, first, _PILOT_BATCH)
        positions_m += grasps["object_pos"][:, 0].tolist()
        rejections.update(count_reasons(Outcome, outcomes))
        if len(positions_m) >= wanted:
            break
    return np.reshape(positions_m, (-1, 3)), rejections

"""Held grasps per second: the speed, share held and variety of default builds, for each hand and object."""

import json
import math
import shlex
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import mujoco
import numpy as np

from benchmarks.speed.bench import Bench, Built
from benchmarks.speed.measuring import python
from benchmarks.speed.tables import MISSED, Row, figure, guarded
from graspgen import GraspSet, HoldProtocol, HoldTest, load_grasps, scene_qpos
from graspgen.common.cores import core_count

CHECKS_TIMED = 80_000
ROUGH_ROWS = 40
STATE = ["joint_pos", "object_pos", "object_quat_wxyz", "ctrl"]

# For leap: the range that each figure must lie in.
TARGETS_FOR_EACH = {"Build (s)": (0, 90), "Held (%)": (93, 100), "Seeds/s": (2000, math.inf), "Checks a seed": (0, 25)}
TARGETS_FOR_MEAN = {"Held (%)": (97, 100), "Rough (%)": (88, 100), "Seeds/s": (8000, math.inf)}


def rows(bench: Bench) -> Iterator[Row]:
    for hand in bench.options.hands:
        yield from guarded(hand, _rows_of_hand(bench, hand))


def holding(grasps: GraspSet, count: int, protocol: HoldProtocol | None = None) -> np.ndarray:
    """Whether each of some random rows passes the full hold test, on every core."""
    columns, test = grasps.rows(columns=STATE), HoldTest(grasps.model(), protocol)
    qpos, ctrl = scene_qpos(columns), columns["ctrl"]
    shares = np.array_split(np.random.default_rng(0).permutation(len(ctrl))[:count], core_count())
    with ThreadPoolExecutor(core_count()) as threads:
        return np.concatenate(list(threads.map(lambda some: test.holds(qpos[some], ctrl[some]), shares)))


def held_per_s(built: Built, share_held: float | None = None) -> float:
    """Over the whole command. The share is the build's own, unless another is given."""
    manifest = load_grasps(built.folder).manifest
    share = manifest["share_held"] if share_held is None else share_held
    return sum(manifest["rows"].values()) * share / built.cost.seconds


def seeds_per_s(built: Built) -> float:
    """On every core, while the build searched for seeds and filtered them."""
    manifest = load_grasps(built.folder).manifest
    return core_count() * manifest["kept"]["seeds"] / manifest["shard_seconds"]["seeds"]


def collision_checks_per_s(folder: Path) -> float:
    """Plain MuJoCo's, at a set's own rows, on every core at once."""
    grasps = load_grasps(folder)
    model, states = grasps.model(), scene_qpos(grasps.rows(columns=STATE))
    chosen = states[np.random.default_rng(0).integers(len(states), size=CHECKS_TIMED)]
    with ProcessPoolExecutor(core_count(), get_context("forkserver")) as cores:
        return sum(cores.map(_checks_per_s, [model] * core_count(), [chosen] * core_count()))


def _rows_of_hand(bench: Bench, hand: str) -> Iterator[Row]:
    options, measured = bench.options, []
    has_targets = hand == "leap" and options.scale == 1 and not options.build_options
    for mesh in options.objects:
        name, figures = _measure(bench, mesh, hand)
        measured.append(figures)
        yield _row(f"`{name}`", figures, TARGETS_FOR_EACH if has_targets else {})
    means = {}
    for column in measured[0]:
        values = [figures[column] for figures in measured]
        means[column] = statistics.geometric_mean(values) if min(values) > 0 else math.nan
    yield _row("geometric mean", means, TARGETS_FOR_MEAN if has_targets else {})


def _row(name: str, figures: dict[str, float], targets: dict[str, tuple[float, float]]) -> Row:
    cells = {column: figure(value) for column, value in figures.items()}
    for column, (least, most) in targets.items():
        if not least <= figures[column] <= most:
            cells[column] += f" {MISSED}"
    return {"Set": name} | cells


def _measure(bench: Bench, mesh: str | Path, hand: str) -> tuple[str, dict[str, float]]:
    more = shlex.split(bench.options.build_options)
    bench.warm_up(mesh, *more, hand=hand)
    built = bench.build(mesh, bench.totals[1], *more, hand=hand)
    checks_per_s = collision_checks_per_s(built.folder)
    grasps = load_grasps(built.folder)
    judged = _judged(bench, grasps)
    pushes = tuple(map(tuple, np.random.default_rng(0).normal(size=(6, 3))))
    rough = holding(grasps, bench.scaled(ROUGH_ROWS, least=2), HoldProtocol(pushes, torsional_friction=False))
    figures = {
        "Held grasps/s": held_per_s(built, judged["share_held"]),
        "Build (s)": built.cost.seconds,
        "Peak GB": round(built.cost.peak_gb, 2),
        "Held (%)": 100 * judged["share_held"],
        "Rough (%)": 100 * float(rough.mean()),
        "Seeds/s": seeds_per_s(built),
        "Checks a seed": checks_per_s / seeds_per_s(built),
        "Checks/s": checks_per_s,
    }
    if bench.options.judge:
        figures |= {
            "Rotations (%)": 100 * judged["share_of_rotations_within_0.2_rad"],
            "Positions (cm³)": judged["position_volume_cm3"],
            "Spread (rad)": judged["joint_spread_rad"],
            "Alike (%)": 100 * judged["share_near_duplicate"],
            "Deepest (mm)": judged["object_penetration_mm_max"],
            "Link (N)": judged["link_force_n_p95"],
        }
    return grasps.folder.name, figures


def _judged(bench: Bench, grasps: GraspSet) -> dict[str, float]:
    if not bench.options.judge:
        return {"share_held": grasps.manifest["share_held"]}
    count = bench.scaled(bench.options.judged_rows, least=2)
    return json.loads(python(bench.options.judge, grasps.folder, "--sample", count, "--json").result)


def _checks_per_s(model: mujoco.MjModel, states: np.ndarray) -> float:
    data, began = mujoco.MjData(model), time.perf_counter()
    for qpos in states:
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
    return len(states) / (time.perf_counter() - began)

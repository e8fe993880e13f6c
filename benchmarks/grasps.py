"""Held grasps per second: the speed, share held and variety of default builds, for some hands and objects.

    python benchmarks/grasps.py                                   # leap on the built-in objects
    python benchmarks/grasps.py mug.obj 'part.stl --unit mm' --hands shadow my_hand.urdf --total 100000

Each object is a mesh or a built-in name, followed by any options of `build_grasps`. Seeds are timed in a build of
seeds alone, beside plain MuJoCo collision checks of those rows on as many cores. The build's time is the whole
command's, caches warm. `--judge SCRIPT` takes share held and variety from an outside script that prints them as JSON.
"""

import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import mujoco
import numpy as np
import tyro

import graspgen
from graspgen.workers import core_count
from meshes import BUILT_IN_OBJECTS


@dataclass(frozen=True)
class Options:
    objects: tyro.conf.Positional[tuple[str, ...]] = tuple(BUILT_IN_OBJECTS)
    hands: tuple[str, ...] = ("leap",)
    total: int = 500_000
    seeds_timed: int = 40_000
    device: str = "cpu"
    judge: Path | None = None
    judged_rows: int = 200
    keep: Path | None = None
    """Leave the sets in this folder."""


def build(arguments: list[str], out: Path) -> tuple[graspgen.GraspSet, float, float]:
    """Run the command. Returns its set, its wall time in seconds and its peak memory in GB."""
    command = [sys.executable, "-m", "pipelines.build_grasps", *arguments, "--out", str(out), "--overwrite", "--json"]
    with tempfile.TemporaryFile("w+") as summary, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=summary, stderr=log).pid, 0)
        seconds = time.perf_counter() - start
        summary.seek(0), log.seek(0)
        if status:
            raise SystemExit(log.read() + summary.read())
        grasps = graspgen.load_grasps(out / json.load(summary)["objects"][0]["folder"])
    return grasps, seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def collision_checks_per_s(folder: Path) -> float:
    """On one core."""
    grasps = graspgen.load_grasps(folder)
    model, rows = grasps.model(), graspgen.scene_qpos(grasps.rows())[:10_000].astype(float)
    data, start = mujoco.MjData(model), time.perf_counter()
    for qpos in rows:
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
    return len(rows) / (time.perf_counter() - start)


def quality(grasps: graspgen.GraspSet, options: Options) -> dict[str, float]:
    if not options.judge:
        return {"share_held": grasps.manifest["share_held"]}
    command = [sys.executable, options.judge, grasps.folder, "--sample", str(options.judged_rows), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def share_held_roughly(grasps: graspgen.GraspSet, rows: int = 50) -> float:
    """Under pushes in random directions, with no torsional friction."""
    rng, columns = (
        np.random.default_rng(0),
        grasps.rows(columns=["joint_pos", "object_pos", "object_quat_wxyz", "ctrl"]),
    )
    protocol = graspgen.HoldProtocol(tuple(map(tuple, rng.normal(size=(6, 3)))), torsional_friction=False)
    picked = rng.choice(len(columns["ctrl"]), rows)
    test = graspgen.HoldTest(grasps.model(), protocol)
    return float(test.holds(graspgen.scene_qpos(columns)[picked], columns["ctrl"][picked]).mean())


def measure(hand: str, source: str, options: Options, out: Path, pool: ProcessPoolExecutor) -> dict[str, float | str]:
    scene = [*shlex.split(source), "--hand", hand, "--device", options.device]
    seeds_only = [*scene, "--test", "0", "--verify", "none"]
    if not list(out.iterdir()) or Path(scene[0]).exists():
        build([*seeds_only, "--total", "50"], out)  # warms the caches
    seeds, _, _ = build([*seeds_only, "--total", str(options.seeds_timed), "--seeds", str(options.seeds_timed)], out)
    seeds_per_s = options.seeds_timed / seeds.manifest["seconds"]["searching"]
    checks_per_s = sum(pool.map(collision_checks_per_s, [seeds.folder] * core_count()))
    grasps, seconds, memory_gb = build([*scene, "--total", str(options.total)], out)
    judged = quality(grasps, options)
    return {
        "set": grasps.folder.name,
        "seeds/s": seeds_per_s,
        "checks a seed": checks_per_s / seeds_per_s,
        "build s": seconds,
        "GB": memory_gb,
        "held %": 100 * judged["share_held"],
        "rough %": 100 * share_held_roughly(grasps),
        "held grasps/s": sum(grasps.manifest["rows"].values()) * judged["share_held"] / seconds,
        "rotations %": 100 * judged.get("share_of_rotations_within_0.2_rad", math.nan),
        "positions cm³": judged.get("position_volume_cm3", math.nan),
        "joint spread rad": judged.get("joint_spread_rad", math.nan),
        "near-duplicates %": 100 * judged.get("share_near_duplicate", math.nan),
        "deepest mm": judged.get("object_penetration_mm_max", math.nan),
        "link N": judged.get("link_force_n_p95", math.nan),
    }


def print_row(cells: list[float | str]) -> None:
    def text(cell: float | str) -> str:
        return (
            cell
            if isinstance(cell, str)
            else ""
            if math.isnan(cell)
            else f"{cell:,.0f}"
            if cell >= 100
            else f"{cell:.3g}"
        )

    print("|", " | ".join(map(text, cells)), "|", flush=True)


def main(options: Options) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(core_count(), get_context("spawn")) as pool:
        out = options.keep or Path(scratch)
        out.mkdir(parents=True, exist_ok=True)
        for hand in options.hands:
            for source in options.objects:
                rows.append(measure(hand, source, options, out, pool))
                if len(rows) == 1:
                    print_row(list(rows[0]))
                    print_row(["---"] * len(rows[0]))
                print_row(list(rows[-1].values()))
    columns = np.array([list(row.values())[1:] for row in rows]).T
    print_row(["geometric mean", *(statistics.geometric_mean(c) if c.min() > 0 else math.nan for c in columns)])


if __name__ == "__main__":
    main(tyro.cli(Options, description=__doc__))

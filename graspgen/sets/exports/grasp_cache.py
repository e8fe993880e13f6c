"""Resets for HORA (github.com/HaozhiQi/hora, 410d958) and LEAP_Hand_Sim (github.com/leap-hand/LEAP_Hand_Sim, 150bc3d).

cache/NAME_grasp_50k_sSCALE.npy    float32 (N, 23): 16 joints, then the object's xyz and xyzw in the task's world
assets/cylinder/NAME/object.urdf   the object at scale 1. Both load the URDFs in there as the type `cylinder_NAME`
"""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from graspgen.common.cores import core_count
from graspgen.common.progress import Progress
from graspgen.errors import InputError
from graspgen.scene import OBJECT, scene_qpos
from graspgen.sets.exports.grasp_cache_hands import JOINTS, HandMatch
from graspgen.sets.exports.grasp_cache_reset import ResetTest
from graspgen.sets.exports.selection import Selection, Written
from graspgen.sets.object_files import OBJECT_URDF
from graspgen.verify.hold import ROWS_AT_ONCE

DEFAULT_LIMIT = 10_000
SAME_PROPORTIONS = 0.01
DROPPED_M = 0.015
"""Below the lowest row. HORA's own height would end the episodes of most rows at their first step."""
_COLUMNS = ("joint_pos", "object_pos", "object_quat_wxyz", "ctrl")


def check(selections: list[Selection], out: Path) -> None:
    first, *others = by_scale = list(_by_scale(selections).values())
    if len(by_scale) < len(selections) or not all(_same_but_for_size(first, other) for other in others):
        raise InputError(
            "HORA and LEAP_Hand_Sim reset every object from one cache for each scale, so the sets must be one hand "
            f"with one object in different sizes, and these are not: {_folders(selections)}. Export them apart."
        )
    HandMatch(first.grasps)


def write(selections: list[Selection], folder: Path, out: Path, progress: Progress) -> Written:
    by_scale = _by_scale(selections)
    smallest = by_scale[1.0].grasps
    hand, name = HandMatch(smallest), _type_name(smallest.manifest["object"]["name"])
    consumer, caches = hand.consumer, {}
    (folder / consumer.cache_folder).mkdir(parents=True)
    for scale, selection in by_scale.items():
        caches[selection.name] = cache = _cache(selection, hand, ResetTest(smallest.spec(), hand, scale), progress)
        np.save(folder / consumer.cache_folder / f"{name}_grasp_50k_s{str(scale).replace('.', '')}.npy", cache)
    for file in smallest.manifest["files"]:
        if file == OBJECT_URDF or re.fullmatch(rf"assets/{OBJECT}_part_\d+\.obj", file):
            (copy := folder / "assets/cylinder" / name / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(smallest.folder / file, copy)

    scales = ",".join(map(str, by_scale))
    settings = {"grasp_cache_name": name, "object.type": f"cylinder_{name}"}
    settings["randomization.randomizeScaleList"] = f"'[{scales}]'"
    lowest_m = min(cache[:, JOINTS + 2].min() for cache in caches.values()) - DROPPED_M
    if lowest_m < consumer.reset_height_m:
        settings["reset_height_threshold"] = f"{lowest_m:.3f}"
    overrides = " ".join(f"task.env.{key}={value}" for key, value in settings.items())
    return Written(
        {key: len(cache) for key, cache in caches.items()},
        f"Copy the folders in it over those of {consumer.program}, and there run: "
        f"{consumer.command} task={consumer.task} {overrides}",
    )


def _cache(selection: Selection, hand: HandMatch, test: ResetTest, progress: Progress) -> np.ndarray:
    rows = selection.rows(_COLUMNS, DEFAULT_LIMIT)
    qpos, found = scene_qpos(rows), []
    progress.stage(f"resetting {selection.name}", len(qpos))
    batches = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(qpos), ROWS_AT_ONCE)]
    with ThreadPoolExecutor(selection.options.workers or core_count()) as pool:
        for joints in pool.map(lambda batch: test.holding_joints(qpos[batch], rows["ctrl"][batch]), batches):
            found.append(joints)
            progress.advance(len(joints))
    world = hand.check.convert(rows | {"joint_pos": np.concatenate(found)})
    cache = np.c_[world["joint_pos"][:, hand.columns], world["object_pos"], np.roll(world["object_quat_wxyz"], -1, 1)]
    held = cache[~np.isnan(cache[:, 0])].astype(np.float32)
    if not len(held):
        raise InputError(
            f"None of {len(qpos):,} rows of {selection.grasps.folder} holds under the reset of "
            f"{hand.consumer.program}. Try more rows, or build the set with --hand {hand.consumer.urdf}."
        )
    progress.note(f"{selection.name}: {len(held):,} of {len(qpos):,} rows hold under the reset, and are kept")
    return held


def _extents_m(selection: Selection) -> np.ndarray:
    return np.array(selection.grasps.manifest["object"]["extents_m"])


def _by_scale(selections: list[Selection]) -> dict[float, Selection]:
    """From the smallest, at 1.0, upwards. The consumers' jitter is then at most 2.5% of any object's size."""
    ordered = sorted(selections, key=lambda selection: _extents_m(selection).max())
    return {round(float(_extents_m(each).max() / _extents_m(ordered[0]).max()), 3): each for each in ordered}


def _same_but_for_size(first: Selection, second: Selection) -> bool:
    one, other = (
        (manifest["object"]["name"], manifest["hand"], manifest["joint_names"], manifest.get("servos"))
        for manifest in (first.grasps.manifest, second.grasps.manifest)
    )
    ratios = _extents_m(second) / _extents_m(first)
    return one == other and np.ptp(ratios) < SAME_PROPORTIONS


def _folders(selections: list[Selection]) -> str:
    return ", ".join(selection.grasps.folder.name for selection in selections[:4]) + ", ..." * (len(selections) > 4)


def _type_name(object_name: str) -> str:
    """The consumers split a type at `_` and `+`, and look elsewhere for any that has `cuboid` in it."""
    return re.sub(r"[^a-zA-Z0-9]+", "-", f"graspgen-{object_name}").replace("cuboid", "box").rstrip("-")

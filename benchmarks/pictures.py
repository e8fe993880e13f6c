"""Time the camera beside one bare `mj_multiRay` over the whole frame, and a set's card with all its pictures.

python benchmarks/pictures.py data/out/leap-duck
"""

import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
import tyro

from graspgen.camera import pixel_centres
from graspgen.grasp_set import load_grasps
from graspgen.hands import load_hand
from graspgen.preview import Studio
from graspgen.row_tables import scene_qpos
from graspgen.scene import build_scene
from graspgen.set_card import write_presentation
from graspgen.shading import Look, picture
from meshes import load_solid


def report(name: str, work: Callable[[], object]) -> None:
    wall_s, cpu_s = (
        min(timeit.repeat(work, timer=timer, number=1)) for timer in (time.perf_counter, time.process_time)
    )
    print(f"{name:40} {1e3 * wall_s:8.1f} ms {1e3 * cpu_s:8.1f} ms of CPU")


def main(location: str, /) -> None:
    """`location` is a set of a built-in hand and object."""
    grasps = load_grasps(location)
    sample = {name: values[:10_000] for name, values in grasps.rows().items()}
    scene = build_scene(load_hand(grasps.manifest["hand"]["name"]), load_solid(grasps.manifest["object"]["name"]))
    studio = Studio(scene.model, scene.hand.palm, sample["object_pos"].mean(axis=0))
    model, data = scene.model, studio.pose(scene_qpos(sample)[0])
    for width, height in ((160, 120), (640, 480)):
        camera, size = studio.best_view(data, (), width, height), f"{width}x{height}"
        rays, count = camera.rays(pixel_centres(height, width)).ravel(), width * height
        bare = model, data, camera.pos_m, rays, None, True, -1, np.empty(count, np.int32), np.empty(count), None
        report(f"{size} baseline: mj_multiRay", partial(mujoco.mj_multiRay, *bare, count, np.inf))
        report(f"{size} depth", partial(camera.depth, model, data))
        report(f"{size} colour", partial(picture, model, data, camera))
        report(f"{size} colour with shadows", partial(picture, model, data, camera, look=Look(shadows=True)))
    with tempfile.TemporaryDirectory() as folder:
        report(
            "card, pictures and object files", partial(write_presentation, Path(folder), scene, grasps.manifest, sample)
        )


if __name__ == "__main__":
    tyro.cli(main)

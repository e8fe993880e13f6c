"""Depth images for each CPU-second on one thread: the trainer's rasteriser beside MuJoCo's ray casting.

python benchmarks/depth_rendering.py [RUN]

Exits 1 if the rasteriser is not ten times faster at 160x120.
"""

import dataclasses
import sys
import time
from collections.abc import Callable

import mujoco
import numpy as np
import torch

from trainer import load_run
from trainer.depth.config import CameraConfig, DepthConfig
from trainer.depth.raster import Shapes, geom_hull, render
from trainer.depth.wrist_camera import WristCamera, mounted_camera
from trainer.dice import Dice
from trainer.hand.grasps import Grasps
from trainer.run import Run
from trainer.tasks.pose_reach.world import World

VIEWS = 128


def rate(make_views: Callable[[], object]) -> float:
    make_views()
    began, repeats = time.process_time(), 0
    while time.process_time() - began < 0.4:
        make_views()
        repeats += 1
    return VIEWS * repeats / (time.process_time() - began)


def measure(run: Run, width: int, height: int) -> float:
    run = dataclasses.replace(run, config=DepthConfig(camera=CameraConfig(width, height)))
    world, starts = World(run, VIEWS, 1, Dice(0)), Grasps.of(run.trials, "start/")[:VIEWS]
    world.place(torch.arange(VIEWS), starts, Dice(0).unit_vectors(VIEWS, 3), (1.0, 1.0))
    model, camera, sensor = world.scene.model, mounted_camera(run, world.scene), WristCamera(run, world, Dice(0))
    poses = [mujoco.MjData(model) for _ in range(VIEWS)]
    for data, qpos in zip(poses, starts.qpos.numpy(), strict=True):
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
    scene = (
        Shapes.of([geom_hull(model, geom) for geom in range(model.ngeom)]),
        np.array([np.dstack([data.geom_xmat.reshape(-1, 3, 3), data.geom_xpos]) for data in poses]),
        np.array([np.c_[camera.camera_to_world, camera.pos_m]] * VIEWS),
        np.full(VIEWS, camera.focal_px),
    )
    sensor.capture(torch.ones(VIEWS, dtype=torch.bool))
    cast = rate(lambda: [camera.depth(model, data) for data in poses])
    filled = rate(lambda: render(*scene, width, height))
    spoiled = rate(lambda: sensor.capture(torch.zeros(VIEWS, dtype=torch.bool)))
    print(
        f"{width}x{height}: ray casting {cast:,.0f}, rasteriser {filled:,.0f}, with noise and the rest {spoiled:,.0f}"
    )
    return filled / cast


if __name__ == "__main__":
    torch.set_num_threads(1)
    trained = load_run(sys.argv[1] if len(sys.argv) > 1 else "data/policies/pose-reach-filter")
    measure(trained, 40, 30)
    sys.exit(measure(trained, 160, 120) < 10)

"""A demonstration: consecutive goals, with a copy of the object beside the hand in the goal's orientation."""

from collections.abc import Iterator

import mujoco
import numpy as np
import torch
from numpy.typing import NDArray

from graspgen.camera import Camera, geom_corners
from graspgen.preview import Studio, scene_colours
from graspgen.scene import OBJECT
from trainer.dice import Dice
from trainer.hand.grasps import Grasps
from trainer.run import Run
from trainer.tasks import Show
from trainer.tasks.pose_reach import trials
from trainer.tasks.pose_reach.goals import GoalPicker
from trainer.tasks.pose_reach.poses import Goals
from trainer.tasks.pose_reach.world import World

GOAL_RGB = (0.45, 0.78, 0.55)
MARK_RGB = ((0.85, 0.2, 0.2), (0.2, 0.35, 0.85), (0.15, 0.15, 0.18))
LINGER_S, PATIENCE_S = 0.6, 4.0


def show(run: Run, seed: int) -> Show:
    starts = Grasps.of(run.trials, "start/")
    driver, (model, geom_rgb) = trials.follow(run), _model_with_goal(run)
    studio = Studio(model, model.body(run.facts["palm"]).id, run.facts["middle_m"])
    poses = [studio.pose(np.r_[qpos, qpos[-7:]]) for qpos in starts[:20].qpos.numpy()]
    points_m = np.concatenate([geom_corners(model, data, studio.subject_geoms) for data in poses])
    object_m = np.concatenate([geom_corners(model, data, studio.object_geoms) for data in poses])
    toward_camera = max(studio.sides, key=lambda side: _object_in_sight(studio, poses, points_m, side))
    right = np.cross(studio.up, toward_camera)
    right /= np.linalg.norm(right)
    aside_m = right * ((points_m @ right).max() - (object_m @ right).min())
    frames = _frames(run, driver, starts, aside_m, Dice(seed))
    return Show(model, geom_rgb, toward_camera, studio.up, np.r_[points_m, object_m + aside_m], frames)


def _object_in_sight(studio: Studio, poses: list[mujoco.MjData], points_m: NDArray, side: NDArray) -> int:
    """Pixels of the object, or of the goal's copy that lies on it, over some typical grasps."""
    camera = Camera.framing(points_m, side, 24, 24, up=studio.up)
    first = int(studio.object_geoms.argmax())
    return sum(int((camera.see(studio.model, data).geom >= first).sum()) for data in poses)


def _model_with_goal(run: Run) -> tuple[mujoco.MjModel, NDArray[np.float64]]:
    """The scene and the copy, both with dots on their axes so that a cube's faces can be told apart."""
    spec = run.scene()
    plain = spec.compile()
    data = mujoco.MjData(plain)
    data.qpos[-7:] = [0, 0, 10, 1, 0, 0, 0]
    mujoco.mj_kinematics(plain, data)
    goal = spec.worldbody.add_body(name="goal_copy")
    goal.add_freejoint()
    for part in spec.body(OBJECT).geoms:
        goal.add_geom(type=part.type, meshname=part.meshname, size=part.size, pos=part.pos, quat=part.quat)

    marks = []
    axes = np.eye(3) if run.facts["symmetry_axis"] is None else [np.array(run.facts["symmetry_axis"])]
    for axis, rgb in zip(axes, MARK_RGB, strict=False):
        for outward, radius_m in ((axis, 0.007), (-axis, 0.004)):
            depth_m = mujoco.mj_ray(plain, data, data.qpos[-7:-4] + outward, -outward, None, False, -1, None)
            if 0 < depth_m < 2:
                for body in (spec.body(OBJECT), goal):
                    marks.append(
                        (body.add_geom(size=[radius_m, 0, 0], pos=outward * (1 - depth_m - radius_m / 2)), rgb)
                    )
    model = spec.compile()
    geom_rgb = scene_colours(model)
    geom_rgb[model.geom_bodyid == goal.id] = GOAL_RGB
    for mark, rgb in marks:
        geom_rgb[mark.id] = rgb
    return model, geom_rgb


def _frames(
    run: Run, driver: trials.Driver, starts: Grasps, aside_m: NDArray, dice: Dice
) -> Iterator[tuple[NDArray[np.float64], str]]:
    """Goals follow one another until one is missed or the object falls; then a new grasp and wrist are drawn."""
    world, only, steps = World(run, 1, 1, dice), torch.arange(1), run.config.timing.steps
    picker = GoalPicker(Grasps.of(run.trials, "test/"), world.controller.orientations, dice)
    reach = (trials.NEAR_RAD, trials.NEAR_M) if trials.trained_goals(run) == "near" else ((0.5, np.pi), 1.0)
    patience = steps(PATIENCE_S if trials.trained_goals(run) == "near" else trials.TRIAL_S)
    counts = {"reached": 0, "missed": 0, "dropped": 0}
    while True:
        wrist = int(dice.below(6))
        start = starts[dice.below(len(starts), 1)]
        world.place(only, start, trials.GRAVITY_DIRS[wrist, None], run.config.conditions.last_tip_friction)
        result = "reached"
        while result == "reached":
            goal = picker.pick(world.grasps(), *reach, joint_weight=0)
            world.aim(only, Goals(goal.object_pos, goal.object_quat_wxyz, torch.zeros(1, 1)))
            goal_qpos = np.r_[goal.object_pos[0].numpy() + aside_m, goal.object_quat_wxyz[0].numpy()]
            result, steps_left = "missed", patience
            while steps_left > 0:
                distance_m, angle_rad = map(float, world.errors())
                tally = "   ".join(f"{name} {count}" for name, count in counts.items())
                caption = (
                    f"{tally}   gravity along {trials.GRAVITY_NAMES[wrist]}\n"
                    f"to the goal: {100 * distance_m:.1f} cm, {angle_rad:.2f} rad"
                )
                yield np.r_[world.grasps().qpos[0].numpy(), goal_qpos], caption
                steps_left -= 1
                if driver(world, goal) | world.dropped(trials.DROP_M):
                    result = "dropped"
                    break
                if result == "missed" and world.errors().within(*trials.COARSE):
                    result, steps_left = "reached", steps(LINGER_S)
                    counts[result] += 1
            counts[result] += result != "reached"

"""A demonstration: consecutive goals for one cuboid, with a copy beside the hand in the goal's orientation."""

import torch

from graspgen.scene import OBJECT
from trainer.runs.run import Run
from trainer.runs.task import Demo, Frames
from trainer.runs.trials import Driver, follow
from trainer.sim.hand.grasps import Grasps
from trainer.sim.rng import Rng
from trainer.tasks.goal_display import GoalDisplay
from trainer.tasks.reorient.config import ReorientConfig
from trainer.tasks.reorient.policy import load_policy
from trainer.tasks.reorient.trials import stored_starts
from trainer.tasks.reorient.world import World, draw_goals, horizon_steps


def demo(run: Run[ReorientConfig], seed: int) -> Demo:
    policy, starts, rng = load_policy(run), stored_starts(run), Rng(seed)
    half_size_m = starts.half_size_m[rng.below(len(starts.grasps), 1)]
    grasps = starts.grasps[(starts.half_size_m == half_size_m).all(dim=1)]
    spec = run.scene()
    spec.body(OBJECT).geoms[0].size = half_size_m[0].numpy()
    display = GoalDisplay(spec, run.metadata, grasps, palm_down=True)
    world = policy.make_world(run.config, half_size_m, 1, rng)
    frames = _frames(world, follow(policy.actor), run.config, grasps, display, rng)
    return display.demo("turn the cuboid to the green copy's orientation, by touch alone", frames)


@torch.no_grad()
def _frames(
    world: World, driver: Driver[World], config: ReorientConfig, starts: Grasps, display: GoalDisplay, rng: Rng
) -> Frames:
    """Goals follow one another until one is missed or the cuboid falls; then a new grasp is drawn."""
    only, result = torch.arange(1), ""
    while True:
        if result != "reached":
            world.reset_to(only, starts[rng.below(len(starts), 1)])
        world.update_estimate()
        goal = draw_goals(config, world.estimate.quat_wxyz, rng)  # The target time must not tell the true pose.
        world.set_goals(only, goal)
        target = f"target {float(goal.speed_rad_s):.1f} rad/s" * config.objective.paced
        for _ in range(int(horizon_steps(config, goal, max(config.objective.extra_s)))):
            world.update_estimate()
            angle_rad, error_rad = world.to_goal_rad().norm(), world.error_of(world.estimate)[0, 3:].norm()
            caption = f"{target}\nto the goal: {angle_rad:.2f} rad   estimate off by {error_rad:.2f} rad"
            yield display.frame(world, world.start.object_pos, goal.quat_wxyz, caption)
            if driver(world) | world.dropped():
                result = "dropped"
                break
        else:
            result = "reached" if world.to_goal_rad().norm() < config.goals.tolerance_rad else "missed"
        display.counts[result] += 1

"""Time environment steps beside bare `mujoco.batch` on the same states, and then the whole training loop.

python benchmarks/trainer_speed.py SET [--workers N]
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import tyro

from graspgen.grasp_set import load_grasps
from graspgen.workers import core_count
from trainer import load_run, train
from trainer.loop import Iteration

TARGET_SHARE = 0.8
SHIPPED = Path(__file__).parents[1] / "data/policies/pose-reach"
WARM_UP_STEPS = 10


@torch.no_grad()
def time_environment(grasps: str, policy: Path, workers: int, steps: int) -> float:
    run = load_run(policy)
    env, actor = run.task.make_env(run, load_grasps(grasps), 0, workers), run.actor()
    env.load_state_dict({name: state | {"progress": 1.0} for name, state in env.state_dict().items()})
    world, substeps = env.world, run.config.timing.substeps
    batch, seconds, resets = world.simulation.batch, np.zeros((WARM_UP_STEPS + steps, 2)), 0
    for step in range(len(seconds)):
        actions = actor(env.get_observations(), stochastic_output=True)
        state = batch.state.copy()
        batch.ctrl = world.controller.command(actions, world.readings, world.targets, world.memory)[0].numpy()
        began = time.perf_counter()
        batch.step(nstep=substeps)
        seconds[step, 0] = time.perf_counter() - began
        batch.state[:] = state
        began = time.perf_counter()
        resets += int(env.step(actions)[2].sum())
        seconds[step, 1] = time.perf_counter() - began
    bare, whole = env.num_envs / seconds[WARM_UP_STEPS:].mean(axis=0)
    print(f"bare mujoco.batch  {bare:8,.0f} samples/s ({bare * substeps:,.0f} physics steps/s)")
    print(f"environment        {whole:8,.0f} samples/s, {whole / bare:.0%} of bare, with {resets} resets")
    return whole / bare


def time_training(grasps: str, workers: int, iterations: int) -> None:
    logged: list[Iteration] = []
    learning = load_run(SHIPPED).task.presets["small"].learning
    budgets = [f"learning.samples.{s}={iterations * learning.envs * learning.rollout_steps}" for s in learning.samples]
    with tempfile.TemporaryDirectory() as folder:
        train("pose-reach", folder, logged.append, grasps=grasps, workers=workers, set=tuple(budgets))
    for stage in learning.samples:
        rate, stepping, updating = (
            np.median([each.statistics[f"speed/{name}"] for each in logged if each.stage == stage])
            for name in ("samples_per_s", "share_stepping", "share_updating")
        )
        print(
            f"training {stage}        {rate:8,.0f} samples/s: environment {stepping:.0%}, updates {updating:.0%}, "
            f"acting {1 - stepping - updating:.0%}"
        )


def main(
    grasps: str, /, policy: Path = SHIPPED, workers: int | None = None, steps: int = 60, iterations: int = 12
) -> None:
    """GRASPS is a set of the policy's hand and object: build_grasps cube."""
    workers = workers or core_count()
    torch.set_num_threads(1)
    share = time_environment(grasps, policy, workers, steps)
    time_training(grasps, workers, iterations)
    if share < TARGET_SHARE:
        raise SystemExit(f"The environment runs at under {TARGET_SHARE:.0%} of the bare rate.")


if __name__ == "__main__":
    tyro.cli(main)

"""Time open-cabinet's environment, with its observations, rewards and resets, beside bare `mujoco.batch`.

python benchmarks/cabinet_speed.py [--workers N]
"""

import dataclasses
import time
from pathlib import Path

import numpy as np
import torch
import tyro

from graspgen.workers import core_count
from trainer import load_run
from trainer.config import apply_settings
from trainer.tasks.open_cabinet.env import OpenCabinetEnv

TARGET_STEPS_PER_S = 12_000
SHIPPED = Path(__file__).parents[1] / "data/policies/open-cabinet"
BARE_EVERY = 5


@torch.no_grad()
def main(envs: int = 256, steps: int = 400, workers: int | None = None) -> None:
    """The shipped policy drives, so that the steps cover reaching, grasping and pulling."""
    torch.set_num_threads(1)
    run, workers = load_run(SHIPPED), workers or core_count()
    run = dataclasses.replace(run, config=apply_settings(run.config, [f"learning.envs={envs}"]))
    env, actor = OpenCabinetEnv(run, 0, workers), run.actor()
    batch, bare, whole = env.world.simulation.batch, [], []
    for step in range(steps):
        actions = actor(env.get_observations(), stochastic_output=True)
        if step % BARE_EVERY == 0:
            state, began = batch.state.copy(), _clocks()
            batch.step(nstep=run.config.timing.substeps)
            bare.append(_clocks() - began)
            batch.state[:] = state
        began = _clocks()
        env.step(actions)
        whole.append(_clocks() - began)
    for name, seconds in (("bare mujoco.batch", bare), ("environment", whole)):
        rate, cpu_rate = envs / np.mean(seconds, axis=0)
        print(f"{name:18} {rate:7,.0f} steps/s on {workers} threads, {cpu_rate:7,.0f} for each second of CPU time")
    if rate < TARGET_STEPS_PER_S:
        raise SystemExit(f"The environment runs at under {TARGET_STEPS_PER_S:,} steps/s.")


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


if __name__ == "__main__":
    tyro.cli(main)

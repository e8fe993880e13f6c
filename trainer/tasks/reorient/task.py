"""The `reorient` task."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from graspgen.errors import InputError
from graspgen.sets.grasp_set import GraspSet
from graspgen.sets.preview import Studio
from trainer.runs.run import Run, Setup
from trainer.runs.task import Demo, Graph, Task
from trainer.runs.trials import Driver, Sampling, compare, follow, hold_still
from trainer.sim.hand.grasps import Grasps, describe, require_set, split_rows, training_scene
from trainer.sim.rng import Rng
from trainer.tasks.reorient.config import PRESETS, ReorientConfig, with_speed
from trainer.tasks.reorient.controller import Deployed
from trainer.tasks.reorient.cuboids import with_box
from trainer.tasks.reorient.demo import demo
from trainer.tasks.reorient.env import ReorientEnv
from trainer.tasks.reorient.features import SAMPLES
from trainer.tasks.reorient.hands import filtered_scene
from trainer.tasks.reorient.policy import STAGES, load_policy
from trainer.tasks.reorient.starts import StartPool
from trainer.tasks.reorient.trials import TurnTrials, plot, stored_starts, turn_to_goal

TRIED_STARTS = 1024
"""Few, since a new run waits for them to settle before it learns."""
TRIAL_SEED = 2**31 - 1
"""Not a seed that training is likely to use, so that the trials' cuboids are new to it."""


class Reorient(Task[ReorientConfig]):
    def set_up(self, grasps: GraspSet | None, config: ReorientConfig) -> Setup:
        grasps, rng = require_set(grasps, self.name), Rng(TRIAL_SEED)
        metadata, model = describe(grasps), grasps.model()
        spec = with_box(training_scene(grasps, config.real_strength), metadata["object"])
        metadata["down"] = Studio(model, model.body(metadata["palm"]).id, metadata["middle_m"]).up.tolist()
        test = _some_rows(grasps, "test", TRIED_STARTS, rng)
        starts = StartPool(filtered_scene(spec, metadata, config), metadata["palm"], config, test, 1, rng).all()
        trials = starts.grasps.arrays("start/") | {"half_size_m": starts.half_size_m.numpy()}
        return Setup(spec.to_xml(), metadata, trials)

    def make_env(self, run: Run[ReorientConfig], grasps: GraspSet | None, seed: int, threads: int) -> ReorientEnv:
        rows = _some_rows(require_set(grasps, self.name), "train", run.config.conditions.starts, Rng(seed))
        return ReorientEnv(run, rows, seed, threads)

    def evaluate(self, run: Run[ReorientConfig], sampling: Sampling) -> dict[str, Any]:
        policy, config, starts = load_policy(run), run.config, stored_starts(run)
        trials = {
            kind: TurnTrials(policy, replace(config, goals=replace(config.goals, anywhere=kind == "so3")), starts)
            for kind in ("near", "so3")
        }
        drivers: dict[str, Driver] = {
            "policy": follow(policy.actor),
            "hold_still": hold_still,
            "turn_to_goal": turn_to_goal,
        }
        result = compare(trials, drivers, "so3" if config.goals.anywhere else "near", sampling)
        # Only the policy's successes are plotted, and only from under `goals`.
        for measured in (result, *(each for goals in result["goals"].values() for each in goals["baselines"].values())):
            del measured["successes"]
        return result | {"paced": config.objective.paced}

    def dial_values(self, run: Run[ReorientConfig]) -> dict[str, float]:
        return {"speed_rad_s": run.dials["speed"]} if "speed" in run.dials else {}

    def plot(self, result: dict[str, Any], path: Path) -> None:
        plot(result).savefig(path)

    def demo(self, run: Run[ReorientConfig], seed: int) -> Demo:
        return demo(run, seed)

    def graph(self, run: Run[ReorientConfig]) -> Graph:
        scene, controller, actor, oracle = load_policy(run)
        if oracle:
            raise InputError(f"{run.folder} holds the oracle, which reads the true pose. Train its stage touch first.")
        start, half_size_m = stored_starts(run).rows(torch.arange(1))
        inputs = {
            "joint_pos": start.joint_pos[:, None].repeat(1, SAMPLES, 1),
            "desired": start.ctrl[:, None].repeat(1, SAMPLES, 1),
            "half_size_m": half_size_m,
            "goal_quat_wxyz": torch.eye(1, 4),
            "speed_rad_s": torch.ones(1, 1),
            "remaining_s": torch.ones(1, 1),
            "object_pos": start.object_pos,
            "object_quat_wxyz": start.object_quat_wxyz,
            "memory": torch.zeros(1, controller.hidden_size + controller.memory_size),
        }
        outputs = ["command", "next_object_pos", "next_object_quat_wxyz", "next_memory"]
        metadata = scene.names() | {"filter_s": run.config.filter_s}
        return Graph(Deployed(controller, actor), inputs, outputs, metadata)


def _some_rows(grasps: GraspSet, split: str, count: int, rng: Rng) -> Grasps:
    rows = split_rows(grasps, split)
    return rows[rng.order(len(rows))[:count]]


TASK = Reorient("reorient", PRESETS, STAGES, dials={"speed": with_speed})

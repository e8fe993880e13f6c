"""What a grasp set is worth: stage a1 on its resets and goals, against one start grasp and uniform goals.

python benchmarks/dataset_ablation.py SET OUT [--samples N]

Both arms get equal samples and meet the same unseen near goals. Writes OUT/curves.json and OUT/curves.png; a
second run on the same OUT only draws them again.
"""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from matplotlib.figure import Figure

from graspgen.common.cores import core_count
from trainer import train
from trainer.runs.loop import Iteration
from trainer.runs.trials import Sampling, follow
from trainer.sim.torch_utils import torch_threads
from trainer.tasks.pose_reach.trials import GoalTrials

ARMS = {"true": ("resets and goals from the set", "#2a6fdb"), "false": ("one start grasp, uniform goals", "#e07b1a")}
POINTS, TRIALS = 4, 120


@torch_threads(1)
def train_arm(grasps: str, out: Path, use_dataset: str, samples: int, workers: int) -> list[dict[str, Any]]:
    curve = []
    for point in range(1, POINTS + 1):
        logged: list[Iteration] = []
        settings = (f"use_dataset={use_dataset}", f"learning.samples.a1={samples * point // POINTS}")
        run = train(
            "pose-reach", out / use_dataset, logged.append, grasps=grasps, stage="a1", set=settings, workers=workers
        )
        own_goals = np.mean([each.statistics["goals/completed"] for each in logged[len(logged) // 2 :]])
        measured = GoalTrials(run, "near").measure(follow(run.actor()), Sampling(TRIALS, 0, workers))
        curve.append({"samples": run.samples, "seconds": run.stages["a1"].seconds, "own_goals": own_goals, **measured})
        print(f"{ARMS[use_dataset][0]}: {run.samples:,} samples, {measured['success']:.0%} reached", flush=True)
    return curve


def draw(curves: dict[str, list[dict[str, Any]]], path: Path) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    titles = {
        "success": "Unseen near goals reached (%)",
        "drop_rate": "Dropped in those trials (%)",
        "own_goals": "Own training goals completed (%)",
    }
    for axes, (name, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        for arm, (label, colour) in ARMS.items():
            millions = [point["samples"] / 1e6 for point in curves[arm]]
            axes.plot(millions, [100 * point[name] for point in curves[arm]], "o-", color=colour, label=label)
            if name != "own_goals":
                low, high = 100 * np.transpose([point[f"{name}_interval"] for point in curves[arm]])
                axes.fill_between(millions, low, high, color=colour, alpha=0.2, linewidth=0)
        axes.set(title=title, xlabel="million samples", ylim=(0, 100), xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def main(grasps: str, out: Path, /, samples: int = 320_000, workers: int | None = None) -> None:
    stored, each = out / "curves.json", max((workers or core_count()) // 2, 1)
    if not stored.exists():
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            arms = {arm: pool.submit(train_arm, grasps, out, arm, samples, each) for arm in ARMS}
            stored.write_text(json.dumps({arm: curve.result() for arm, curve in arms.items()}, indent=2))
    draw(json.loads(stored.read_text()), out / "curves.png")


if __name__ == "__main__":
    tyro.cli(main)

"""Goals reached against drops, for a frozen policy alone and behind each safety filter, on the same trials.

python benchmarks/safety_filters.py FILTER_RUN [--hj-run HJ_RUN] --out docs/images/safety-filters.png

A trial is a sequence of goals; `--goals near` gives each trial one. Exits 1 unless, at some w, the residual filter
has 60% fewer drops and keeps 92% of the goals.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import tyro
from matplotlib.figure import Figure

from graspgen.common.cores import core_count
from trainer import load_run
from trainer.commands.loading import find_frozen
from trainer.runs.trials import Sampling
from trainer.tasks.pose_reach.policy import FilteredPolicy, nominal_actor
from trainer.tasks.pose_reach.safety.reachability import LeastRestrictiveFilter, SmoothFilter, load_safety_value
from trainer.tasks.pose_reach.safety.task import FILTER_TASK, with_filter
from trainer.tasks.pose_reach.trials import GoalTrials

DROPS_LEFT, GOALS_KEPT = 0.4, 0.92
STYLES = {
    "no filter": ("k", "*"),
    "residual": ("tab:blue", "o"),
    "HCSF": ("tab:orange", "s"),
    "LRSF": ("tab:green", "^"),
}


@dataclass(frozen=True)
class Options:
    filter_run: tyro.conf.Positional[Path]
    hj_run: Path | None = None
    out: Path = Path("data/out/safety-filters.png")
    goals: Literal["sequence", "near", "test"] = "sequence"
    episodes: int = 600
    seed: int = 1
    workers: int | None = None
    w: tuple[float, ...] = (2.0, 1.0, 0.8, 0.5)
    alpha: float = 0.1
    beta: tuple[float, ...] = (0.8, 0.98)
    epsilon: tuple[float, ...] = (0.0, 0.5)


def filtered_policies(options: Options) -> dict[tuple[str, str], FilteredPolicy]:
    actor = nominal_actor(load_run(options.filter_run))
    found = {("no filter", ""): FilteredPolicy(actor)}
    found |= {("residual", f"w {w:g}"): with_filter(load_run(options.filter_run, w), actor) for w in options.w}
    if options.hj_run is None:
        return found
    find_frozen(FILTER_TASK, [options.filter_run, options.hj_run])  # Refuses two different policies.
    safety_value = load_safety_value(hj_run := load_run(options.hj_run))
    for name, safety_filter, dial, letter in (
        ("HCSF", SmoothFilter, "beta", "β"),
        ("LRSF", LeastRestrictiveFilter, "epsilon", "ε"),
    ):
        for value in getattr(options, dial):
            switching = replace(hj_run.config.switching, alpha=options.alpha, **{dial: value})
            found[name, f"{letter} {value:g}"] = FilteredPolicy(actor, safety_filter(safety_value, switching))
    return found


def percent(result: dict[str, Any], name: str) -> np.ndarray:
    """The share and the ends of its interval."""
    return 100 * np.array([result[name], *result[f"{name}_interval"]])


def plot(results: dict[tuple[str, str], dict[str, Any]], episodes: int) -> Figure:
    figure = Figure(figsize=(7.5, 5), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(kind for kind, _ in results):
        colour, marker = STYLES[name]
        own = {setting: result for (kind, setting), result in results.items() if kind == name}
        x, y = (np.array([percent(result, key) for result in own.values()]).T for key in ("drop_rate", "success"))
        axes.errorbar(x[0], y[0], abs(y[1:] - y[0]), abs(x[1:] - x[0]), "none", ecolor=colour, alpha=0.25)
        axes.plot(x[0], y[0], color=colour, marker=marker, markersize=12 if marker == "*" else 6, label=name)
        for setting, *point in zip(own, x[0], y[0], strict=True):
            offset = {"HCSF": (-28, -13), "LRSF": (6, -11)}.get(name, (-26, 6))
            axes.annotate(setting, tuple(point), offset, textcoords="offset points", color=colour, fontsize=8)
    drops, goals = (100 * results["no filter", ""][key] for key in ("drop_rate", "success"))
    top = axes.get_ylim()[1]
    target = f"{1 - DROPS_LEFT:.0%} fewer drops, {GOALS_KEPT:.0%} of the goals"
    axes.fill_between([0, DROPS_LEFT * drops], GOALS_KEPT * goals, top, color="0.93", zorder=0, label=target)
    axes.set(xlabel="trials with a drop (%)", ylabel="goals reached (%)", xlim=(0, None), ylim=(None, top))
    axes.set_title(f"One frozen policy, {episodes} trials a point, 95% intervals", loc="left")
    axes.legend(loc="lower right", frameon=False)
    return figure


def main(options: Options) -> bool:
    torch.set_num_threads(1)
    trials, results = GoalTrials(load_run(options.filter_run), options.goals), {}
    sampling = Sampling(options.episodes, options.seed, options.workers or core_count())
    for key, policy in filtered_policies(options).items():
        results[key] = trials.measure(policy.drive, sampling)
        shares = (percent(results[key], name) for name in ("success", "drop_rate"))
        print(*key, *("{:.1f} ({:.0f}-{:.0f})".format(*share) for share in shares), sep=" | ", flush=True)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    plot(results, options.episodes).savefig(options.out, dpi=120)
    alone = results["no filter", ""]
    return any(
        result["drop_rate"] <= DROPS_LEFT * alone["drop_rate"] and result["success"] >= GOALS_KEPT * alone["success"]
        for (kind, _), result in results.items()
        if kind == "residual"
    )


if __name__ == "__main__":
    sys.exit(not main(tyro.cli(Options)))

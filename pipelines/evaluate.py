"""Measure a trained policy on unseen goals, beside baselines."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import tyro

from graspgen.errors import import_extra
from pipelines._command import run
from trainer.options import EvaluateOptions


@dataclass(frozen=True)
class Options(EvaluateOptions):
    """Measure a run's policy and its baselines on the trials that the run stores, with 95% intervals."""

    run: tyro.conf.Positional[Path]
    """A folder that train wrote, such as data/policies/pose-reach."""


def main(options: Options) -> None:
    import_extra("rsl_rl", "train", "Evaluation")
    from rich import box, print
    from rich.table import Table

    from trainer import evaluate

    result = evaluate(options.run, **{field.name: getattr(options, field.name) for field in fields(EvaluateOptions)})
    measures = [name for name in result if f"{name}_interval" in result]
    title = (
        f"Percent of {result['episodes']} trials, stage {result['stage']}, trained for {result['trained_for']} goals"
    )
    table = Table(
        "goals",
        "driver",
        *(name.replace("_", " ") for name in measures),
        title=title,
        box=box.SIMPLE,
        collapse_padding=True,
    )
    for goals, policy in result["goals"].items():
        for driver, measured in {"policy": policy, **policy["baselines"]}.items():
            table.add_row(goals, driver, *(percent(measured, name) for name in measures))
    print(table)
    for name, value in result.get("figures", {}).items():
        print(f"{name.replace('_', ' ')}: {'none' if value is None else value}")


def percent(measured: dict[str, Any], name: str) -> str:
    low, high = measured[f"{name}_interval"]
    return f"{100 * measured[name]:3.0f} ({100 * low:.0f}-{100 * high:.0f})"


if __name__ == "__main__":
    run(Options, main, "evaluate")

"""Measure a run's policy beside its baselines, and store the result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from graspgen.common.cores import core_count
from graspgen.errors import InputError
from trainer.commands.loading import load_run
from trainer.options import EvaluateOptions, StressOptions, TrialOptions
from trainer.runs.run import RECORD, Run, write_json
from trainer.runs.trials import Sampling
from trainer.sim.torch_utils import torch_threads

OnProgress = Callable[[float, str], None]
"""Called after every step with the share of the work just done, and what is being measured."""


@torch_threads(1)
def evaluate(folder: str | Path, on_progress: OnProgress = Sampling.on_progress, **given: Any) -> dict[str, Any]:
    """Evaluate the run in `folder` and write `evaluation.json`. Takes the fields of `EvaluateOptions`."""
    options = EvaluateOptions(**given)
    run = load_run(folder, options.w, options.speed, options.max_torque, options.planner)
    out, sampling, settings = _prepare(run, options, "evaluation.json", on_progress)
    about = {"task": run.task.name, "stage": run.policy["stage"], "samples": run.samples}
    result = write_json(out, about | settings | run.task.evaluate(run, sampling))
    run.task.plot(result, out.with_name(f"{out.stem}.png"))
    return result


@torch_threads(1)
def stress(folder: str | Path, on_progress: OnProgress = Sampling.on_progress, **given: Any) -> dict[str, Any]:
    """Run the robustness trials and write `stress.json`. Takes the fields of `StressOptions`."""
    options = StressOptions(**given)
    run = load_run(folder, options.w, max_torque=options.max_torque, planner=options.planner)
    out, sampling, settings = _prepare(run, options, "stress.json", on_progress)
    return write_json(out, settings | {"trials": run.task.stress(run, sampling)})


def _prepare(run: Run, options: TrialOptions, name: str, on_progress: OnProgress) -> tuple[Path, Sampling, dict]:
    """The result's path, the trials to run, and the settings that the result records."""
    out = Path(options.out or run.folder / name)
    if out.is_dir() or out.name == RECORD or (out.exists() and out.suffix.lower() != ".json"):
        raise InputError(f"--out is {out}, which is a folder or another kind of file. Give a name like results.json.")
    run.require_policy()
    sampling = Sampling(options.episodes, options.seed, options.workers or core_count(), on_progress)
    cap = {"max_torque_nm": run.max_torque} if run.max_torque else {}
    return out, sampling, {"seed": options.seed, "episodes": options.episodes, **run.task.dial_values(run), **cap}

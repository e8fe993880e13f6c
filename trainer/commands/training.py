"""Start or resume a run, and take it through its stages."""

import hashlib
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from graspgen.common.cores import core_count
from graspgen.common.files import DRAFT_PREFIX
from graspgen.errors import InputError
from graspgen.sets.grasp_set import GraspSet, StoredSet, load_grasps
from graspgen.sets.regrasp_set import RegraspSet, load_regrasps
from trainer.commands.loading import find_frozen, load_run
from trainer.config import apply_settings, by_dotted_name
from trainer.options import TrainOptions
from trainer.runs.loop import Iteration, StageLoop
from trainer.runs.run import RECORD, Run
from trainer.sim.torch_utils import torch_threads
from trainer.tasks import find_task


@torch_threads(1)
def train(task: str, out: str | Path, on_iteration: Callable[[Iteration], None] | None = None, **given: Any) -> Run:
    """Train `task` in the folder `out`, or carry on with the run that is there. Takes the fields of `TrainOptions`."""
    options = TrainOptions(**given)
    deadline = time.monotonic() + (60 * options.minutes if options.minutes else math.inf)
    device, threads = _choose_device(options.device), options.workers or core_count()
    grasps = load_grasps(options.grasps) if options.grasps else None
    regrasps = load_regrasps(options.regrasps) if options.regrasps else None
    if not (Path(out) / RECORD).exists():
        _create(task, Path(out), grasps, regrasps, options)

    try:
        lock = FileLock(Path(out) / ".lock", blocking=False).acquire()
    except Timeout:
        raise InputError(f"Another process is training {out}. Wait for it, or choose another --out.") from None
    with lock:
        run = _reopen(task, Path(out), grasps, regrasps, options)
        plan = _plan(run, options.stage)
        torch.manual_seed(run.seed + run.samples)  # An environment may make networks of its own.
        env = run.task.make_env(run, grasps, run.seed + run.samples, threads)
        for stage in list(plan):
            seconds = (deadline - time.monotonic()) * plan[stage] / sum(plan.values())
            StageLoop(run, stage, run.task.stage_env(stage, env), device, threads).train(seconds, on_iteration)
            del plan[stage]
    return run


def _create(
    task_name: str, folder: Path, grasps: GraspSet | None, regrasps: RegraspSet | None, options: TrainOptions
) -> None:
    task = find_task(task_name)
    preset = options.preset or task.default_preset(regrasps)
    if folder.is_file() or any(not path.name.startswith(DRAFT_PREFIX) for path in folder.glob("*")):
        raise InputError(f"{folder} exists and is not a training run, so it is left alone. Choose another --out.")
    defaults, frozen = task.preset(preset), find_frozen(task, options.frozen)
    config = apply_settings(task.adapt(defaults, grasps, frozen), options.set)
    if regrasps:
        task.check_regrasps(regrasps, grasps, config)
    for other in frozen.values():
        task.check_frozen(other, config)
    run = Run(folder, task, preset, options.seed or 0, _fingerprint(grasps), config, {}, {}, {})
    run.regrasps_sha256 = _fingerprint(regrasps)
    _plan(run, options.stage)
    setup = task.set_up(grasps, config)
    run.metadata = setup.metadata
    run.create(setup, frozen)


def _reopen(
    task: str, folder: Path, grasps: GraspSet | None, regrasps: RegraspSet | None, options: TrainOptions
) -> Run:
    """The stored run, provided that the options describe it.

    Budgets of samples may always change. For a stage that is named, so may the rewards and the learner's settings.
    """
    run = load_run(folder)
    config = apply_settings(run.config, options.set)
    earlier, now = by_dotted_name(run.config), by_dotted_name(config)
    changed = [name for name in now if now[name] != earlier[name] and not name.startswith("learning.samples.")]
    in_checkpoints = ("learning.hidden", "learning.learning_rate", "learning.fine_tuning_rate")
    adjustable = [name for name in changed if name.startswith(("rewards.", "learning.")) and name not in in_checkpoints]
    frozen = find_frozen(run.task, options.frozen) if options.frozen and task == run.task.name else {}
    for name, differs in {
        "task": task != run.task.name,
        "--grasps": grasps is not None and _fingerprint(grasps) != run.grasps_sha256,
        "--regrasps": _fingerprint(regrasps) != run.regrasps_sha256,
        "--frozen": any(not given.has_policy_of(run.frozen(name)) for name, given in frozen.items()),
        "--preset": options.preset not in (None, run.preset),
        "--seed": options.seed not in (None, run.seed),
        "--set": changed != (adjustable if options.stage else []),
    }.items():
        if differs:
            raise InputError(
                f"{folder} holds a run with a different {name} (see its {RECORD}). "
                "Resume it with the options that started it, or choose another --out."
            )
    if changed:
        run.earlier_settings.append({"until_samples": run.samples} | {name: earlier[name] for name in changed})
    run.config, run.regrasps = config, regrasps
    return run


def _plan(run: Run, only: str | None) -> dict[str, int]:
    """The stages to train now, in order, each with the samples that it has left.

    An interrupted run goes on where it stopped, and a finished one goes on with its last stage. Going back to an
    earlier stage must be asked for, since the later ones build on it and so start afresh.
    """
    names, budgets = run.stage_names, run.config.learning.samples
    if only not in (None, *names):
        raise InputError(f"--stage is {only}, but the stages of this {run.task.name} run are: {', '.join(names)}.")
    left = {name: budgets[name] - (run.stages[name].samples if name in run.stages else 0) for name in names}
    unfinished = [name for name in names if name not in run.stages or not run.stages[name].finished]
    first = only or next(iter(unfinished), names[-1])
    position = names.index(first)
    if missing := [name for name in names[:position] if name not in run.stages]:
        raise InputError(f"Stage {first} builds on {missing[0]}, which {run.folder} lacks. Train --stage {missing[0]}.")
    if left[first] <= 0 and first not in unfinished:
        raise InputError(
            f"{run.folder} has had all its samples of stage {first}. To train it further, add "
            f"--set learning.samples.{first}={2 * budgets[first]}; for a new run, choose another --out."
        )
    return {first: max(left[first], 1)} | ({} if only else {name: budgets[name] for name in names[position + 1 :]})


def _fingerprint(grasps: StoredSet | None) -> str | None:
    if grasps is None:
        return None
    files = grasps.manifest["files"]
    hashes = [files[name]["sha256"] for name in sorted(files) if name.startswith(("train-", "scene."))]
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()


def _choose_device(name: str | None) -> str:
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"--device is {name}, which torch can't use here. Leave it out, or give cpu.") from error
    return name

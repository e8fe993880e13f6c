"""Each task's environment, training loop, evaluation and export, on short runs of the `small` preset.

The baseline is the time that the same work spends inside `mujoco.batch`.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from mujoco.batch import Batch

from benchmarks.speed.bench import Bench
from benchmarks.speed.measuring import Cost, call, command, python, timed
from benchmarks.speed.tables import Row, guarded, row
from tests.trainer.identification import test_identify as servo
from trainer import evaluate, export, play, stress, train
from trainer.runs.loop import Iteration
from trainer.tasks import TASKS, find_task

STEPS_A_STAGE = 24
CABINET_STEPS_A_STAGE = 320  # Enough to get past the reach, which has no contacts.
LEAST_SHARE_OF_PHYSICS = {"pose-reach": 0.8}
LEAST_SAMPLES_PER_S = {"open-cabinet": 12_000}
POLICY_THAT_REGRASPS = Path(__file__).parents[2] / "data/policies/pose-reach"
PHYSICS = "its physics alone"


@dataclass(frozen=True)
class StageSpeed:
    """One iteration of learning, or the mean of several."""

    samples: int
    whole_s: float
    environment_s: float
    physics_s: float


def rows(bench: Bench) -> Iterator[Row]:
    runs = {task: bench.folder() for task in TASKS}
    importing, exporting = python("-c", "import torch"), call(_export_one_layer)
    yield row("Importing the trainer", [python("-c", "from trainer import train")], "importing torch", [importing])
    for task in TASKS:
        yield from guarded(task, _rows_of_task(bench, task, runs, exporting))
    yield _identification(bench)


def _identification(bench: Bench) -> Row:
    lengths_s, pendulum = (6, 60), ("--mass", servo.MASS, "--length", servo.LENGTH)
    logs = [timed(servo.record, servo.XC330_LIKE, delay_s=0.02, seconds=seconds) for seconds in lengths_s]
    files = [servo.save(bench.folder() / "swing.csv", log.result) for log in logs]
    costs = [command("identify", file, *pendulum, "--out", file.with_suffix(".toml")) for file in files]
    return row("`identify`", costs, "simulating the log in MuJoCo", logs, lengths_s, "s of log")


def _rows_of_task(bench: Bench, name: str, runs: dict[str, Path], exporting: Cost) -> Iterator[Row]:
    """A task that builds on another shares its world, and so is measured at one size."""
    task, has_own_scene = find_task(name), name == "open-cabinet"
    grasps = None if has_own_scene else _cube(bench)
    options = {"grasps": grasps, "frozen": tuple(runs[other.name] for other in task.builds_on)}
    if name == "reorient-gaits":
        options["frozen"] = (POLICY_THAT_REGRASPS,)
    envs = bench.tenfold(task.presets["small"].learning.envs, least=8)
    samples = envs[0] * bench.scaled(CABINET_STEPS_A_STAGE if has_own_scene else STEPS_A_STAGE)
    trainings = [call(_train, name, runs[name], envs[0], samples, options)]
    if not task.builds_on:
        first_stage = {"stage": next(iter(task.stages)), "grasps": grasps}
        trainings.append(call(_train, name, bench.folder(), envs[1], 1, first_stage))
    yield from _training_rows(name, trainings)

    episodes = bench.tenfold(6)[: len(trainings)]
    costs = [call(_try_out, evaluate, runs[name], count) for count in episodes]
    yield row(f"`{name}`: `evaluate`", costs, PHYSICS, [Cost(cost.result) for cost in costs], episodes, "episodes")
    yield row(f"`{name}`: `export`", [call(export, runs[name])], "exporting one layer", [exporting])
    if name == "pose-reach":
        cost = call(_try_out, stress, runs[name], episodes[0])
        yield row(f"`{name}`: `stress`", [cost], PHYSICS, [Cost(cost.result)], episodes[:1], "episodes")
        cost = call(_play, runs[name], seconds := bench.scaled(2))
        yield row(f"`{name}`: `play` to a GIF", [cost], PHYSICS, [Cost(cost.result)], [seconds], "s of motion")


def _cube(bench: Bench) -> Path:
    return bench.build("cube", bench.scaled(20_000, least=200), "--verify", "none").folder


def _training_rows(name: str, trainings: Sequence[Cost]) -> Iterator[Row]:
    starts_s, speeds_by_stage = zip(*(training.result for training in trainings), strict=True)
    whole_s, physics_s = starts_s[0]
    yield row(f"`{name}`: until learning starts", [Cost(whole_s)], PHYSICS, [Cost(physics_s)])
    for index, stage in enumerate(speeds_by_stage[0]):
        speeds = [by_stage[stage] for by_stage in speeds_by_stage if stage in by_stage]
        sizes, stepping = [speed.samples for speed in speeds], [Cost(speed.environment_s) for speed in speeds]
        if index == 0:
            physics = [Cost(speed.physics_s) for speed in speeds]
            yield row(f"`{name}`: environment", stepping, PHYSICS, physics, sizes, "samples", _target(name, speeds[0]))
        costs = [replace(cost, seconds=speed.whole_s) for cost, speed in zip(trainings, speeds, strict=False)]
        yield row(f"`{name}`: an iteration of `{stage}`", costs, "its environment alone", stepping, sizes, "samples")


def _target(name: str, speed: StageSpeed) -> tuple[str, bool]:
    if share := LEAST_SHARE_OF_PHYSICS.get(name):
        return f"{share:.0%} of the baseline's rate", speed.physics_s >= share * speed.environment_s
    if rate := LEAST_SAMPLES_PER_S.get(name):
        return f"{rate:,} a second", speed.samples >= rate * speed.environment_s
    return "", True


@contextmanager
def _physics_calls() -> Iterator[list[tuple[float, float]]]:
    """When each step of a batch began, and how long it took."""
    calls, rollout = [], Batch.rollout

    def timed_rollout(*arguments: Any, **options: Any) -> Any:
        began = time.perf_counter()
        try:
            return rollout(*arguments, **options)
        finally:
            calls.append((began, time.perf_counter() - began))

    with patch.object(Batch, "rollout", timed_rollout):
        yield calls
    assert calls, "The trainer no longer steps through Batch.rollout."


def _train(
    name: str, out: Path, envs: int, samples: int, options: dict[str, Any]
) -> tuple[tuple[float, float], dict[str, StageSpeed]]:
    """The seconds before the first iteration, in all and of physics, and the speed of each stage."""
    speeds: dict[str, list[tuple[float, ...]]] = {}
    counted = 0

    def note(iteration: Iteration) -> None:
        nonlocal counted
        count, counted = iteration.run.samples - counted, iteration.run.samples
        whole_s = count / iteration.statistics["speed/samples_per_s"]
        steps = calls[-count // envs :]
        stepping_s = whole_s * iteration.statistics["speed/share_stepping"]
        speeds.setdefault(iteration.stage, []).append((steps[0][0], count, whole_s, stepping_s, _total_s(steps)))

    budgets = (f"learning.samples.{stage}={samples}" for stage in find_task(name).presets["small"].learning.samples)
    began = time.perf_counter()
    with _physics_calls() as calls:
        train(name, out, note, set=(f"learning.envs={envs}", *budgets), **options)
    first_step = next(iter(speeds.values()))[0][0]
    start_s = first_step - began, _total_s([each for each in calls if each[0] < first_step])
    # A stage's first iteration allocates and compiles, so it counts only if it is the only one.
    means = {stage: np.mean(each[1:] or each, axis=0).tolist() for stage, each in speeds.items()}
    return start_s, {stage: StageSpeed(round(count), *seconds) for stage, (_, count, *seconds) in means.items()}


def _try_out(trials: Callable[..., object], run: Path, episodes: int) -> float:
    with _physics_calls() as calls:
        trials(run, episodes=episodes)
    return _total_s(calls)


def _play(run: Path, seconds: int) -> float:
    with _physics_calls() as calls:
        play(run, print, out=run / "play.gif", seconds=seconds)
    return _total_s(calls)


def _export_one_layer() -> None:
    torch.onnx.export(torch.nn.Linear(8, 8).eval(), (torch.zeros(1, 8),), verbose=False)


def _total_s(calls: Sequence[tuple[float, float]]) -> float:
    return sum((seconds for _, seconds in calls), 0.0)

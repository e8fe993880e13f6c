"""The regrasp planner in the pose-reach protocol, on goals anywhere in `test`, for any hands and objects.

python benchmarks/regrasping.py --hands leap shadow --objects cube duck
python benchmarks/regrasping.py --objects lightbulb --spin

Nothing is trained. Each line gives percentages of the trials, with 95% intervals.
"""

import itertools
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import tyro

from graspgen import InputError, build_grasps
from graspgen.common.cores import core_count
from pipelines.evaluate import percent
from trainer.runs.run import Run
from trainer.runs.trials import Sampling
from trainer.sim.torch_utils import torch_threads
from trainer.tasks.pose_reach.planner import PlannerDriver, planner_of
from trainer.tasks.pose_reach.stress import StressTrials
from trainer.tasks.pose_reach.task import TASK
from trainer.tasks.pose_reach.trials import TRIAL_S, GoalTrials

ROWS = 2000


@dataclass(frozen=True)
class Options:
    hands: tuple[str, ...] = ("leap",)
    objects: tuple[str, ...] = ("cube",)
    """Built-in objects or mesh files."""
    trials: int = 120
    seed: int = 0
    """Decides the trials and their conditions. The sets stay the same."""
    seconds: float = TRIAL_S
    """A trial's length."""
    charged: bool = False
    """Charge the time of each search and refit to the clock. Otherwise the simulation waits."""
    spin: bool = False
    """Run the spin trial instead."""
    real_strength: bool = False
    """Keep the LEAP hand's stock torque limit, in place of the paper's servo."""
    sets: Path | None = None
    """Keep the grasp sets in this folder, and use those that are there."""
    workers: int = core_count()


def untrained_run(hand: str, mesh: str, options: Options, folder: Path) -> Run:
    out = options.sets or folder / "sets"
    grasps = build_grasps(mesh, hand, total=ROWS, test=ROWS, out=out, workers=options.workers)
    config = replace(TASK.adapt(TASK.presets["small"], grasps, {}), real_strength=options.real_strength)
    setup = TASK.set_up(grasps, config)
    run = Run(folder / "run", TASK, "small", 0, None, config, setup.metadata, {}, {})
    run.create(setup, {})
    return run


def measure(run: Run, options: Options) -> str:
    driver, began_s = PlannerDriver(planner_of(run), options.charged), time.process_time()
    trials = StressTrials(run, "spin", options.seconds) if options.spin else GoalTrials(run, "test", options.seconds)
    result = trials.measure(driver, Sampling(options.trials, options.seed, options.workers))
    names = [name for name in ("success", "precise_success", "drop_rate") if name in result]
    figures = [f"{name.replace('_', ' ')} {percent(result, name)}" for name in names]
    spun = [f"median spin {result['median_spun_rad']:.1f} rad"] if options.spin else []
    return "  ".join([*figures, *spun, f"{time.process_time() - began_s:.0f} CPU-s"])


@torch_threads(1)
def main(options: Options) -> int:
    status = 0
    for hand, mesh in itertools.product(options.hands, options.objects):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                line = measure(untrained_run(hand, mesh, options, Path(scratch)), options)
            except InputError as error:
                line, status = f"error: {error}", 2
        print(f"{hand:8} {mesh:10} {line}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main(tyro.cli(Options, description=__doc__, config=(tyro.conf.FlagCreatePairsOff,))))

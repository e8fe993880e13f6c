"""`pose-reach-depth-filter`, stage b2: DAgger from a residual filter into one that guards the depth student."""

from rsl_rl.algorithms import Distillation
from torch import Tensor

from trainer.config import Learning
from trainer.depth.config import DEPTH_FILTER_PRESETS
from trainer.depth.eyes import DepthDriver, Eyes
from trainer.depth.student import DepthStudent
from trainer.depth.task import depth_graph, load_student
from trainer.dice import Dice
from trainer.frozen import frozen_run
from trainer.hand.grasps import Grasps
from trainer.networks import make_actor
from trainer.run import Run
from trainer.safety.env import FilterEnv
from trainer.safety.filter_task import residual_filter, with_dial
from trainer.safety.guard_task import guard_task
from trainer.safety.pilot import Pilot, Sight
from trainer.safety.residual import filter_inputs
from trainer.stages import Checkpoints, distillation
from trainer.tasks import Graph
from trainer.tasks.pose_reach.trials import Driver


class DepthFilterEnv(FilterEnv):
    """The frozen policy is the depth student. `teacher` is what the filter would read with motion capture."""

    def __init__(self, run: Run, grasps: Grasps, seed: int, threads: int) -> None:
        self._student, self._seed = _frozen_student(run), seed
        super().__init__(run, grasps, seed, threads)

    def restart(self) -> None:
        self._eyes = Eyes(self.run, self.world, Dice(self._seed + 2))
        super().restart()

    def _look(self) -> dict[str, Tensor]:
        self.world.sense()
        self._eyes.compare()
        sight, controller = self._eyes.estimate(self._student.tracker), self.world.controller
        nominal = self._student.actor(controller.observe(*sight)).clamp(-1, 1)
        return {"situation": sight.situation(controller), "nominal": nominal}

    def _observe(self) -> dict[str, Tensor]:
        groups = super()._observe()
        captured = Sight.of(self.world).situation(self.world.controller)
        return groups | {"teacher": filter_inputs(captured, self.nominal, self.w)}


class DistilFilter:
    actor_groups = ("filter",)

    def build(self, env: DepthFilterEnv, learning: Learning, _: Checkpoints, device: str) -> Distillation:
        trained = frozen_run(env.run, "pose-reach-filter").actor()
        student, teacher = (
            make_actor({group: trained.obs_dim}, env.num_actions, learning) for group in ("filter", "teacher")
        )
        for actor in (student, teacher):
            actor.load_state_dict(trained.state_dict())
        return distillation(student, teacher, env, learning, device)


def _frozen_student(run: Run) -> DepthStudent:
    return load_student(run, frozen_run(run, "pose-reach-depth"))


def drivers(run: Run) -> dict[str, Driver]:
    student = _frozen_student(run)
    guards = {"filtered": residual_filter(run), "unfiltered": None}
    return {name: DepthDriver(run, student.tracker, Pilot(student.actor, guard)) for name, guard in guards.items()}


def graph(run: Run) -> Graph:
    student = _frozen_student(run)
    return with_dial(depth_graph(run, student.tracker, Pilot(student.actor, residual_filter(run))), run)


TASK = guard_task(
    DepthFilterEnv,
    drivers,
    presets=DEPTH_FILTER_PRESETS,
    stages={"b2": DistilFilter()},
    graph=graph,
    builds_on=("pose-reach", "pose-reach-filter", "pose-reach-depth"),
)

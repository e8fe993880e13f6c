"""`pose-reach-hj` as the shared commands see it. Its policy is HCSF, and LRSF is a baseline."""

from typing import Any

from trainer.config import Learning
from trainer.frozen import frozen_run
from trainer.networks import start_from_layers
from trainer.run import Run
from trainer.safety.config import REACHABILITY_PRESETS, ReachabilityConfig
from trainer.safety.env import GuardedEnv
from trainer.safety.guard_task import guard_task
from trainer.safety.pilot import DeployedPilot, Pilot, nominal_actor
from trainer.safety.reachability import ReachabilityLearner, SafetyValue
from trainer.safety.switching import LeastRestrictive, Smooth
from trainer.stages import Checkpoints, group_sizes
from trainer.tasks.pose_reach import task as pose_reach


class LearnSafetyValue:
    actor_groups = ("situation",)

    def build(self, env: GuardedEnv, learning: Learning, _: Checkpoints, device: str) -> ReachabilityLearner:
        config = env.run.config
        value = _make_value(config, group_sizes(env, self.actor_groups)["situation"], env.num_actions)
        start_from_layers(value.actor, frozen_run(env.run, "pose-reach").actor().mlp)
        return ReachabilityLearner(value, learning, config.reachability, device)


def _make_value(config: ReachabilityConfig, inputs: int, actions: int) -> SafetyValue:
    return SafetyValue(inputs, actions, config.learning.hidden, config.reachability.atoms)


def pilot(run: Run, guard: type[Smooth | LeastRestrictive] = Smooth) -> Pilot:
    value = run.network(lambda: _make_value(run.config, run.policy["inputs"]["situation"], run.policy["actions"]))
    return Pilot(nominal_actor(run), guard(value, run.config.switching))


def drivers(run: Run) -> dict[str, Any]:
    pilots = {"hcsf": pilot(run), "lrsf": pilot(run, LeastRestrictive), "unfiltered": Pilot(nominal_actor(run))}
    return {name: each.drive for name, each in pilots.items()}


TASK = guard_task(
    GuardedEnv,
    drivers,
    presets=REACHABILITY_PRESETS,
    stages={"hj": LearnSafetyValue()},
    graph=lambda run: pose_reach.graph_around(run, lambda controller: DeployedPilot(controller, pilot(run))),
    builds_on=("pose-reach",),
)

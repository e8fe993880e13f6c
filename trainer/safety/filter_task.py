"""`pose-reach-filter` as the shared commands see it."""

import dataclasses
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from tensordict import TensorDict
from torch import Tensor

from trainer.config import Learning
from trainer.frozen import frozen_run
from trainer.networks import start_from_layers
from trainer.run import Run
from trainer.safety.config import FILTER_PRESETS
from trainer.safety.env import FilterEnv
from trainer.safety.pilot import DeployedPilot, Pilot, compare, nominal_actor
from trainer.safety.residual import ResidualFilter
from trainer.stages import Checkpoints, Reinforce
from trainer.tasks import Graph, Task
from trainer.tasks.pose_reach import task as pose_reach
from trainer.tasks.pose_reach.show import show
from trainer.tasks.pose_reach.world import load_controller

FIRST_VALUE = 0.8
NOISE_MEMORY = 0.8


class PersistentPPO(PPO):
    """PPO whose exploration noise lasts for several steps. One step's correction hardly changes the risk of a drop."""

    _noise: Tensor | None = None

    def act(self, obs: TensorDict) -> Tensor:
        white = torch.randn_like(super().act(obs))
        last = white if self._noise is None else self._noise
        self._noise = NOISE_MEMORY * last + (1 - NOISE_MEMORY**2) ** 0.5 * white
        self.transition.actions = actions = self.actor.output_mean + self.actor.output_std * self._noise
        self.transition.actions_log_prob = self.actor.get_output_log_prob(actions)
        return actions


class LearnToFilter(Reinforce):
    def build(self, env: Any, learning: Learning, checkpoints: Checkpoints, device: str) -> PPO:
        algorithm = super().build(env, learning, checkpoints, device)
        start_from_layers(algorithm.actor.mlp, frozen_run(env.run, "pose-reach").actor().mlp)
        for model in (algorithm.actor, algorithm.critic):
            model.update_normalization(env.get_observations().to(device))
        torch.nn.init.constant_(algorithm.critic.mlp[-1].bias, FIRST_VALUE / algorithm.critic.mlp.gain)
        return algorithm


def chosen_w(run: Run) -> float:
    return run.config.filter.w if run.w is None else run.w


def residual_filter(run: Run) -> ResidualFilter:
    return ResidualFilter(load_controller(run)[1], run.actor().as_onnx(), chosen_w(run))


def pilot(run: Run) -> Pilot:
    return Pilot(nominal_actor(run), residual_filter(run))


def drivers(run: Run) -> dict[str, Any]:
    return {"filtered": pilot(run).drive, "unfiltered": Pilot(nominal_actor(run)).drive}


def with_dial(graph: Graph, run: Run) -> Graph:
    """Make `w` the graph's last input, unless one was asked for."""
    dial = {"w": torch.tensor([[chosen_w(run)]])} if run.w is None else {}
    metadata = graph.metadata | {"w": chosen_w(run)}
    return dataclasses.replace(graph, example_inputs=graph.example_inputs | dial, metadata=metadata)


def graph(run: Run) -> Graph:
    return with_dial(pose_reach.graph_around(run, lambda controller: DeployedPilot(controller, pilot(run))), run)


TASK = Task(
    presets=FILTER_PRESETS,
    stages={"b1": LearnToFilter(("filter",), ("filter", "privileged"), algorithm=PersistentPPO)},
    headline=("drops/per_minute", 20.0),
    set_up=pose_reach.set_up,
    make_env=lambda run, grasps, *rest: FilterEnv(run, pose_reach.train_rows(grasps), *rest),
    evaluate=lambda run, *rest: {"w": chosen_w(run)} | compare(run, drivers(run), *rest),
    show=lambda run, seed: show(run, seed, pilot(run).drive),
    graph=graph,
    drivers=drivers,
    builds_on=("pose-reach",),
)

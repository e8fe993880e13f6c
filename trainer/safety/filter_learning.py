"""The filter's network, and its two stages.

Thousands of drops are too few for a policy gradient to find out which states are risky. So stage b0 learns that by
regression, and stage b1's PPO starts from a filter that brakes as the risk rises.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor, nn

from trainer.config import Learning
from trainer.frozen import frozen_run
from trainer.networks import ACTOR_GAIN, CRITIC_GAIN, LayerNormMLP, make_actor, make_critic, start_from_layers
from trainer.run import Run
from trainer.safety.env import FilterEnv
from trainer.stages import Checkpoints, group_sizes, ppo_options

RISK_LEVELS = 9
BRAKE_BELOW, FIRST_BRAKE_SLOPE = 0.75, 2.5
"""At w = 0.5, stage b1 starts with no brake at this outlook, and a full stop at about 0.5."""
FIRST_VALUE = 0.8
NOISE_MEMORY = 0.7
ROLLOUTS_KEPT, OUTLOOK_STEPS, OUTLOOK_BATCH = 16, 32, 512


class RiskAwareMLP(nn.Module):
    """An MLP, plus a table's row, chosen by `outlook`: what the uncorrected policy would earn from here."""

    def __init__(self, inputs: int, outputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.layers = LayerNormMLP(inputs, outputs, hidden, ACTOR_GAIN)
        self.outlook = LayerNormMLP(inputs, 1, hidden, CRITIC_GAIN)
        self.table = nn.Parameter(torch.zeros(RISK_LEVELS, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.no_grad():
            level = self.outlook(inputs).clamp(0, 1) * (RISK_LEVELS - 1)
        shares = (1 - (level - torch.arange(RISK_LEVELS, device=level.device)).abs()).relu()
        return self.layers(inputs) + shares @ self.table


def make_filter_actor(sizes: Mapping[str, int], outputs: int, learning: Learning) -> MLPModel:
    actor = make_actor(sizes, outputs, learning)
    actor.mlp = RiskAwareMLP(actor.obs_dim, outputs, learning.hidden)
    return actor


def load_filter_actor(run: Run) -> MLPModel:
    return run.network(lambda: make_filter_actor(run.policy["inputs"], run.policy["actions"], run.config.learning))


class RiskLearner(PPO):
    """The frozen policy acts uncorrected. PPO's critic values it, and `outlook` is regressed onto the same returns."""

    def __init__(
        self, actor: MLPModel, critic: MLPModel, storage: RolloutStorage, learning: Learning, device: str
    ) -> None:
        super().__init__(actor, critic, storage, **_ppo_options(learning, device))
        learned = [*critic.parameters(), *actor.mlp.outlook.parameters()]
        self.optimizer = torch.optim.Adam(learned, learning.learning_rate)
        self._rollouts: deque[Tensor] = deque(maxlen=ROLLOUTS_KEPT)

    def act(self, obs: TensorDict) -> Tensor:
        return 0 * super().act(obs)

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        self._rollouts.append(torch.cat([self.storage.observations["filter"], self.storage.returns], dim=2))
        value_loss = super().update()[0]["value"]
        kept, errors = torch.cat(list(self._rollouts)).flatten(0, 1), []
        for rows in torch.randint(len(kept), (OUTLOOK_STEPS, OUTLOOK_BATCH)):
            inputs, returns = kept[rows].tensor_split([-1], dim=1)
            error = nn.functional.mse_loss(self.actor.mlp.outlook(self.actor.obs_normalizer(inputs)), returns)
            self.optimizer.zero_grad()
            error.backward()
            self.optimizer.step()
            errors.append(error.item())
        return {"value": value_loss, "outlook": sum(errors) / len(errors)}, {}


class PersistentPPO(PPO):
    """Its noise lasts for several steps, since one step's correction hardly changes the risk of a drop."""

    _noise: Tensor | None = None

    def act(self, obs: TensorDict) -> Tensor:
        white = torch.randn_like(super().act(obs))
        last = white if self._noise is None else self._noise
        self._noise = NOISE_MEMORY * last + (1 - NOISE_MEMORY**2) ** 0.5 * white
        self.transition.actions = actions = self.actor.output_mean + self.actor.output_std * self._noise
        self.transition.actions_log_prob = self.actor.get_output_log_prob(actions)
        return actions


class LearnRisk:
    actor_groups = ("filter",)

    def build(self, env: FilterEnv, learning: Learning, _: Checkpoints, device: str) -> PPO:
        actor, critic, storage = _untrained(env, learning, device)
        for layers in (actor.mlp.layers, actor.mlp.outlook):
            start_from_layers(layers, frozen_run(env.run, "pose-reach").actor().mlp)
        for layers in (actor.mlp.outlook, critic.mlp):
            nn.init.constant_(layers[-1].bias, FIRST_VALUE / layers.gain)
        for model in (actor, critic):
            model.update_normalization(env.get_observations())
        return RiskLearner(actor, critic, storage, learning, device)


class LearnToFilter:
    actor_groups = ("filter",)

    def build(self, env: FilterEnv, learning: Learning, checkpoints: Checkpoints, device: str) -> PPO:
        actor, critic, storage = _untrained(env, learning, device)
        earlier = checkpoints("b0")
        actor.load_state_dict(earlier["actor"])
        critic.load_state_dict(earlier["algorithm"]["critic_state_dict"])
        with torch.no_grad():
            shortfall = (BRAKE_BELOW - torch.linspace(0, 1, RISK_LEVELS)).relu()
            actor.mlp.table[:, env.correction.brake_column] = FIRST_BRAKE_SLOPE * shortfall
        return PersistentPPO(actor, critic, storage, **_ppo_options(learning, device))


def _untrained(env: FilterEnv, learning: Learning, device: str) -> tuple[MLPModel, MLPModel, RolloutStorage]:
    return (
        make_filter_actor(group_sizes(env, ("filter",)), env.num_actions, learning),
        make_critic(group_sizes(env, ("filter", "privileged")), learning),
        RolloutStorage("rl", env.num_envs, learning.rollout_steps, env.get_observations(), [env.num_actions], device),
    )


def _ppo_options(learning: Learning, device: str) -> dict[str, Any]:
    """The rate is fixed: steered by KL, it rises until the actor fits the noise of its few drops."""
    return ppo_options(learning) | {"learning_rate": learning.learning_rate, "schedule": "fixed", "device": device}

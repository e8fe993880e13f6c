"""The two training stages, and the policy that they store: an actor together with its estimator."""

from dataclasses import dataclass
from typing import NamedTuple

from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel

from trainer.config import Learning
from trainer.hand.scene import HandScene
from trainer.networks import make_actor
from trainer.run import Run
from trainer.stages import Checkpoints, Reinforce
from trainer.tasks.reorient.controller import Controller
from trainer.tasks.reorient.env import ReorientEnv
from trainer.tasks.reorient.hands import filtered_scene

ACTOR, CRITIC = ("touch", "task"), ("task", "privileged")


@dataclass(frozen=True)
class WithEstimator:
    """PPO on the true pose or, carrying on from that, on the estimate. The estimator learns in both."""

    oracle: bool
    actor_groups: tuple[str, ...] = ACTOR

    def build(self, env: ReorientEnv, learning: Learning, checkpoints: Checkpoints, device: str) -> PPO:
        env.world.oracle = self.oracle
        env.restart()
        algorithm = Reinforce(ACTOR, CRITIC, critic_from=None if self.oracle else "oracle").build(
            env, learning, checkpoints, device
        )
        # As a part of the actor it is stored in policy.npz. PPO's optimiser was made without it.
        algorithm.actor.estimator = env.world.controller.estimator
        if not self.oracle:
            algorithm.actor.load_state_dict(checkpoints("oracle")["actor"])
            algorithm.learning_rate = learning.fine_tuning_rate
            algorithm.desired_kl *= learning.fine_tuning_kl_scale
        return algorithm


class Policy(NamedTuple):
    scene: HandScene
    controller: Controller
    actor: MLPModel
    oracle: bool


def load_policy(run: Run) -> Policy:
    scene = filtered_scene(run.scene(), run.facts, run.config)
    controller = Controller(scene, run.facts["middle_m"], run.config)

    def actor_with_estimator() -> MLPModel:
        actor = make_actor(run.policy["inputs"], run.policy["actions"], run.config.learning)
        actor.estimator = controller.estimator
        return actor

    return Policy(scene, controller, run.network(actor_with_estimator), run.policy["stage"] == "oracle")

"""The task's settings. The cuboids, sensors, action limits and horizons are those of `reorient`."""

from dataclasses import dataclass, field, replace

from trainer.config import Learning, require
from trainer.sim.hand.actions import ActionConfig
from trainer.sim.hand.grip_servo import GripServoConfig
from trainer.tasks.reorient.config import SMALL, Objective, ReorientConfig, RewardConfig


@dataclass(frozen=True)
class GaitsConfig(ReorientConfig):
    """The grip servo takes the place of `moves`, so those have no effect."""

    gait_actions: ActionConfig = field(default_factory=ActionConfig)
    grip_servo: GripServoConfig = field(default_factory=GripServoConfig)
    """These two come from the frozen policy. They move the filter's output, within what `actions` allows."""
    hurry: float = 2.5
    """How much faster the cuboid may turn than would bring it to the goal just in time, since regrasps halt it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.hurry >= 1, "hurry must be 1 or more")


PACED = GaitsConfig(
    learning=Learning(
        samples={"touch": 7_000_000},
        envs=1024,
        rollout_steps=16,
        discount=0.98,
        entropy=0.0,
        learning_rate=7e-4,
        fine_tuning_rate=3e-4,
        averaged_iterations=20,
        warm_up_samples=300_000,
        mixed_precision=True,
    ),
    rewards=RewardConfig(angle_per_rad=2.0, limits_speed=False, joints=0.0, drop=2.0, loose_grip=0.03, reach=2.0),
    conditions=SMALL.conditions,
    estimator=replace(SMALL.estimator, epochs=1, minibatches=16),
)

TIME_OPTIMAL = replace(
    PACED, objective=Objective(paced=False, sees_time=False), rewards=replace(PACED.rewards, time_optimal=3.0)
)

PRESETS = {"small": PACED, "small-time-optimal": TIME_OPTIMAL}

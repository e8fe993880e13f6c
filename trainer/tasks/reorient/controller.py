"""Everything between a real hand's sensors and its filter except the policy. Training and export both run this."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainer import rotations
from trainer.hand.actions import Integrator
from trainer.hand.kinematics import FingerPoses
from trainer.hand.scene import HandScene
from trainer.tasks.reorient.config import TOUCH_HZ, ReorientConfig
from trainer.tasks.reorient.estimator import Estimator
from trainer.tasks.reorient.senses import LENGTH_UNIT_M, SAMPLES, Pose, Senses, Touch

FASTEST_RAD_S = 2.5
LEAST_TIME_TO_GO_S = 0.2
LATEST_S = -1.0
"""The remaining time is observed down to this."""


class Goals(NamedTuple):
    quat_wxyz: Tensor
    speed_rad_s: Tensor
    """(N, 1)"""
    remaining_s: Tensor
    """(N, 1) until the target time."""


class Tracked(NamedTuple):
    pose: Pose
    hidden: Tensor
    features: Tensor
    correction: Tensor


class Controller(nn.Module):
    def __init__(self, scene: HandScene, middle_m: Sequence[float], config: ReorientConfig) -> None:
        super().__init__()
        self._objective, self._guide, self._step_s = config.objective, config.guide, 1 / config.timing.policy_hz
        self._near_enough_rad = config.goals.tolerance_rad / 2
        self._filter_share = 1 - math.exp(-self._step_s / config.filter_s)
        self.senses = Senses(scene, middle_m, config.basis_points_a_side, TOUCH_HZ // config.timing.policy_hz)
        self.integrator = Integrator(scene.model, scene.moment, config.actions)
        touch = Touch(torch.zeros(1, SAMPLES, scene.joint_count), torch.zeros(1, SAMPLES, scene.model.nu))
        pose = Pose(torch.zeros(1, 3), torch.eye(1, 4))
        _, features = self._evidence(touch, self.fingers(touch), pose, torch.ones(1, 3))
        self.estimator = Estimator(features.shape[1], config.estimator.width)

    def fingers(self, touch: Touch) -> FingerPoses:
        return self.senses.fingers(touch.joint_pos[:, 0])

    def track(self, touch: Touch, fingers: FingerPoses, pose: Pose, half_size_m: Tensor, hidden: Tensor) -> Tracked:
        """Bring the estimate of a step ago up to date."""
        motion, features = self._evidence(touch, fingers, pose, half_size_m)
        correction, hidden = self.estimator(features, hidden)
        shift_m, turn_rad = (motion + correction).split(3, dim=1)
        return Tracked(
            Pose(pose.pos + shift_m, rotations.nudged(pose.quat_wxyz, turn_rad)), hidden, features, correction
        )

    def observe(
        self, touch: Touch, fingers: FingerPoses, pose: Pose, half_size_m: Tensor, goals: Goals
    ) -> tuple[Tensor, Tensor]:
        """The observation but for the touch stack. Also the guide: the action that would carry a stuck cuboid along."""
        grip = self.senses.grip(fingers, pose, half_size_m)
        to_goal_rad = rotations.turn_between(pose.quat_wxyz, goals.quat_wxyz)
        angle_rad = rotations.length(to_goal_rad)
        pace_rad_s, signals = self._pace(angle_rad, goals)
        turn_rad = to_goal_rad * (pace_rad_s * self._step_s / angle_rad)
        carried_m = torch.linalg.cross(turn_rad.T[None].expand_as(grip.lever_m), grip.lever_m, dim=1)
        guide = self.senses.fingers.moving(grip.jacobian, carried_m) / (self._filter_share * self.integrator.step)
        pressing = self.senses.fingers.pressing(grip.jacobian, grip.inward) / LENGTH_UNIT_M
        return torch.cat([to_goal_rad, angle_rad, grip.features, pressing, guide, pace_rad_s, *signals], dim=1), guide

    def command(self, action: Tensor, guide: Tensor, touch: Touch) -> Tensor:
        """The low-pass filter's next input."""
        action = action + self._guide * guide
        return self.integrator(action, action, touch.desired[:, 0], touch.joint_pos[:, 0])[0]

    def _pace(self, angle_rad: Tensor, goals: Goals) -> tuple[Tensor, list[Tensor]]:
        """The turning speed that the policy's signals call for, and those signals. It knows nothing else of time."""
        to_go_rad = (angle_rad - self._near_enough_rad).clamp(min=0)
        pace_rad_s, signals = (to_go_rad / LEAST_TIME_TO_GO_S).clamp(max=FASTEST_RAD_S), []
        if self._objective.sees_speed:
            signals.append(goals.speed_rad_s)
        if self._objective.sees_time:
            signals.append(goals.remaining_s.clamp(min=LATEST_S))
            pace_rad_s = pace_rad_s.minimum(to_go_rad / goals.remaining_s.clamp(min=LEAST_TIME_TO_GO_S))
        elif self._objective.sees_speed:
            pace_rad_s = pace_rad_s.minimum(goals.speed_rad_s)
        return pace_rad_s, signals

    def _evidence(self, touch: Touch, fingers: FingerPoses, pose: Pose, half_size_m: Tensor) -> tuple[Tensor, Tensor]:
        grip = self.senses.grip(fingers, pose, half_size_m)
        motion, features = self.senses.carried(touch, grip)
        return motion, torch.cat([self.senses.stack(touch), grip.features, features], dim=1)


class Deployed(nn.Module):
    """One control step, from touch to the filter's input and the next estimate: the module that is exported."""

    def __init__(self, controller: Controller, actor: nn.Module) -> None:
        super().__init__()
        self.controller, self.actor = controller, actor

    def forward(
        self,
        joint_pos: Tensor,
        desired: Tensor,
        half_size_m: Tensor,
        goal_quat_wxyz: Tensor,
        speed_rad_s: Tensor,
        remaining_s: Tensor,
        object_pos: Tensor,
        object_quat_wxyz: Tensor,
        memory: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        controller, touch = self.controller, Touch(joint_pos, desired)
        fingers = controller.fingers(touch)
        before = Pose(object_pos, object_quat_wxyz / rotations.length(object_quat_wxyz))
        tracked = controller.track(touch, fingers, before, half_size_m, memory)
        goals = Goals(goal_quat_wxyz, speed_rad_s, remaining_s)
        observation, guide = controller.observe(touch, fingers, tracked.pose, half_size_m, goals)
        action = self.actor(torch.cat([controller.senses.stack(touch), observation], dim=1))
        return controller.command(action, guide, touch), *tracked.pose, tracked.hidden

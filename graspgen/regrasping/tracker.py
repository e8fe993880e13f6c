"""The tracker: servo targets that move the object to a goal, from what a real robot can measure."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from graspgen.errors import InputError
from graspgen.motion.gaits.records import HOLDERS, POSITION, QUAT, SEGMENT, SPUN, STATE_SIZE, TASK, TRACK, WORK
from graspgen.motion.gaits.tracking import Progress, track_step
from graspgen.regrasping.beam_search import BeamSearch, is_worth_following, plan_rank
from graspgen.regrasping.effort import Effort
from graspgen.regrasping.orientations import angle_between
from graspgen.regrasping.schedule import Schedule
from graspgen.search.records import SCRATCH

if TYPE_CHECKING:
    from graspgen.regrasping.planner import RegraspPlanner

COARSE, PRECISE = (0.02, 0.4), (0.01, 0.2)
"""Tolerances in metres and radians."""

Submit = Callable[[Callable[[], np.ndarray]], Future[np.ndarray]]
"""Starts the search for a plan, or its refit, as `ThreadPoolExecutor.submit` does."""

_FIRST_READINGS, _SETTLING_STEPS = 2, 3
_COSTLIER_STEPS, _REFINING_STEPS = 100, 160
_SPIN_AHEAD_RAD = 2.0
_CAUTION = 0.5
_HOLDING_M, _TOUCHING_M = 0.004, 0.01
_NO_PLAN = np.zeros(0, SEGMENT)
_LOST_M = 0.025
_CLOSER_TOLERANCES = 0.25
_AIM_SHARE, _ARRIVED_SHARE, _LEFT_SHARE = 0.65, 0.75, 0.9  # of a tolerance, since the estimate is not exact


class Status(StrEnum):
    PLANNING = "planning"
    MOVING = "moving"
    ARRIVED = "arrived"
    UNREACHABLE = "unreachable"
    """No plan was found. The hand keeps its grip until the goal changes."""
    LOST = "lost"
    """Fewer than three fingertips are on the object."""


def plan_now(search: Callable[[], np.ndarray]) -> Future[np.ndarray]:
    """The `Submit` that makes the caller wait."""
    future: Future[np.ndarray] = Future()
    future.set_result(search())
    return future


class Tracker:
    """Follows the planner's gaits, and asks for another whenever the object or a finger strays from one.

    Poses and gravity are in the frame of the hand's root. Until its first plan it squeezes with every fingertip that
    touches. Whenever it has none later, it keeps its targets as they are.
    """

    def __init__(self, planner: RegraspPlanner, ctrl: ArrayLike, seed: int, submit: Submit, effort: Effort) -> None:
        self._planner, self._hand, self._submit, self._effort = planner, planner.scene.hand, submit, effort
        self._rng, self._tasks, self._tracks = np.random.default_rng(seed), np.zeros(1, TASK), np.zeros(1, TRACK)
        self._scratch, self._work = np.zeros(1, SCRATCH), np.zeros(1, WORK)
        self._task, self._track, self._work["caution"] = self._tasks[0], self._tracks[0], _CAUTION
        self._ctrl = self._track.ctrl[: len(self._hand.actuator_names)]
        self._ctrl[:] = _numbers("ctrl", ctrl, len(self._ctrl))
        self._goal, self._tolerance, self._spin_rad_s = np.zeros(7), np.array(PRECISE), 0.0
        self._plan = self._fallback = self._hold = _NO_PLAN
        self._beam: BeamSearch
        self._search: Future[np.ndarray] | None = None
        self._refit: Future[np.ndarray] | None = None
        self._schedule, self._expected_cost, self._next_search = Schedule(), 0.0, math.inf
        self._sent, self._calls, self._readings = self._ctrl.copy(), 0, 0
        self._segments, self._failures, self._closest = 0, 0, math.inf
        self._status, self._is_lost = Status.ARRIVED, False

    @property
    def status(self) -> Status:
        return Status.LOST if self._is_lost else self._status

    def set_goal(
        self, pos: ArrayLike, quat_wxyz: ArrayLike, spin_rad_s: float = 0.0, tolerance: tuple[float, float] = PRECISE
    ) -> None:
        """Head for this pose from now on. An object with an axis of symmetry may also keep turning about it.

        Setting the same goal again changes nothing.
        """
        position, orientation = _numbers("pos", pos, 3), _orientation("quat_wxyz", quat_wxyz)
        spin_rad_s, widths = _numbers("spin_rad_s", [spin_rad_s], 1)[0], _numbers("tolerance", tolerance, 2)
        if widths.min() <= 0:
            raise InputError(f"tolerance must be above 0, in metres and in radians, not {tolerance!r}.")
        if spin_rad_s and self._planner.scene.solid.symmetry_axis is None:
            raise InputError("Only an object with an axis of symmetry can be spun, and this one has none.")
        goal = np.append(orientation, position)
        if (*goal, *widths, spin_rad_s) == (*self._goal, *self._tolerance, self._spin_rad_s):
            return
        for job in filter(None, (self._search, self._refit)):
            job.cancel()
        self._goal, self._tolerance, self._spin_rad_s = goal, widths, spin_rad_s
        self._task.spins, self._task.goal[SPUN] = spin_rad_s != 0, self._track.estimate[SPUN]
        self._plan, self._fallback, self._search, self._refit = _NO_PLAN, _NO_PLAN, None, None
        self._failures, self._closest, self._next_search, self._status = 0, math.inf, _FIRST_READINGS, Status.PLANNING

    def step(
        self, joint_pos: ArrayLike, object_pos: ArrayLike, object_quat_wxyz: ArrayLike, gravity: ArrayLike
    ) -> np.ndarray:
        """The servo targets for the next control step. `gravity` is in m/s²."""
        joints = _numbers("joint_pos", joint_pos, len(self._hand.joint_names))
        pose = np.append(_orientation("object_quat_wxyz", object_quat_wxyz), _numbers("object_pos", object_pos, 3))
        down, limits = _numbers("gravity", gravity, 3), self._planner.limits
        if self._calls % limits.steps_per_update == 0:
            self._update(joints, pose, down)
        self._calls += 1
        self._sent = self._within_limits(self._sent, joints, limits.step_rad)
        return self._sent.copy()

    def _update(self, joints: np.ndarray, pose: np.ndarray, down: np.ndarray) -> None:
        poses, reading = np.array([pose, self._goal]), np.zeros(STATE_SIZE)
        self._planner.wrist.to_rest(joints, poses, down)
        reading[: len(self._hand.coordinates.joints)] = joints[self._hand.coordinates.joints]
        (reading[QUAT:SPUN], self._task.goal[QUAT:SPUN]), self._task.gravity = poses, down

        records = self._planner.world, self._planner.gait, self._scratch, self._work, self._tracks
        if not self._readings:
            self._track.estimate, self._track.unloaded_z = reading, reading[:QUAT]
            track_step(*records, _NO_PLAN, reading, self._task.gravity, 0.0)
            self._hold = np.zeros(1, SEGMENT)
            self._hold["holders"] = sum(1 << chain for chain in self._touching(_HOLDING_M))
        if self._refit and self._refit.done():
            self._take_refit(self._refit.result())
        if not len(self._plan) and self._readings >= self._next_search:
            self._get_plan()
        self._readings += 1

        moves = len(self._plan) > 0 and not self._refit
        before, pace = self._ctrl.copy(), self._pace() * moves
        progress = track_step(
            *records, self._plan[:1] if len(self._plan) else self._hold, reading, self._task.gravity, pace
        )
        if moves:
            self._note_progress(progress, pace)
        self._is_lost = not moves and self._has_lost_object()
        self._ctrl[:] = self._within_limits(before, joints, self._planner.limits.update_rad)

    def _within_limits(self, before: np.ndarray, joints: np.ndarray, step_rad: float) -> np.ndarray:
        """The kernel's targets, as near as the action limits allow. A wrist keeps those that it was given."""
        limits, servos = self._planner.limits, self._hand.servos
        ctrl = np.where(np.isfinite(self._ctrl) & ~self._planner.wrist.actuators, self._ctrl, before)
        measured = servos.moment @ joints
        ctrl = ctrl.clip(measured - limits.lead_rad, measured + limits.lead_rad)
        return ctrl.clip(servos.ctrl_lower, servos.ctrl_upper).clip(before - step_rad, before + step_rad)

    def _pace(self) -> float:
        """The share of the top speed. A spin that has got ahead of its rate waits for it."""
        if not self._spin_rad_s:
            return 1.0
        self._task.goal[SPUN] += self._spin_rad_s / self._planner.limits.update_hz
        behind_rad = np.clip(np.sign(self._spin_rad_s) * (self._task.goal[SPUN] - self._track.estimate[SPUN]), -1, 1)
        self._task.goal[SPUN] = self._track.estimate[SPUN] + np.sign(self._spin_rad_s) * behind_rad
        return float(np.clip(1 + 4 * behind_rad, 0.05, 1))

    def _note_progress(self, progress: int, pace: float) -> None:
        """Go on to the next segment, or give up the plan if it is late or has become much riskier."""
        segment, schedule = self._plan[0], self._schedule
        schedule.note(pace, segment["steps"], self._track.steps_left, self._track.odds)
        segment["overdue"] = schedule.overdue
        self._failures += progress == Progress.NO_GRIP
        if progress == Progress.NO_GRIP or (schedule.failed and progress != Progress.ENDED):
            self._plan = _NO_PLAN
        elif progress == Progress.ENDED:
            is_braking = self._spin_rad_s != 0 and len(self._plan) == 2  # A spin goes on by a new plan instead.
            self._segments += 1
            if self._segments >= 2 and self._is_getting_there():
                self._failures = 0
            self._begin(_NO_PLAN if is_braking else self._plan[1:])
            if len(self._plan):
                beam, plan, start = self._beam, self._plan, self._track.estimate.copy()
                self._refit = self._submit(lambda: beam.polish(plan, start, self._effort.refit_polishes))
                self._expected_cost = plan[-1]["cost"] - segment["cost"]

    def _is_getting_there(self) -> bool:
        """A plan that won't arrive counts only if it has come closer than ever, so that trying ends."""
        away = float(np.divide(self._errors(), COARSE).sum())
        is_closer, self._closest = away < self._closest - _CLOSER_TOLERANCES, min(away, self._closest)
        return is_closer or self._spin_rad_s != 0 or bool(self._plan[-1]["arrives"])

    def _begin(self, plan: np.ndarray) -> None:
        self._plan, self._schedule, self._hold, self._track.blended = plan, Schedule(), _NO_PLAN, 0.0

    def _take_refit(self, plan: np.ndarray) -> None:
        """The rest of the plan, fitted to where things really are. If it has become much worse, look for another."""
        self._plan, self._refit = plan, None
        if plan[-1]["cost"] > self._expected_cost + _COSTLIER_STEPS:
            self._plan, self._fallback = _NO_PLAN, plan

    def _get_plan(self) -> None:
        """Start a search, or take its result. After a failure, the object gets time to settle before the next."""
        self._search = self._search or self._start_search()
        if self._search is None or not self._search.done():
            return
        plan = min(self._search.result(), self._fallback, key=plan_rank)
        self._search, self._fallback = None, _NO_PLAN
        arrives = len(plan) > 0 and bool(plan[-1]["arrives"])
        if self._is_within(COARSE, _LEFT_SHARE):  # So close, the rest is worth only a small risk.
            is_taken = arrives and plan[-1]["cost"] < _REFINING_STEPS * (1 + self._failures / 4)
        else:
            helps = is_worth_following(plan) or (len(plan) > 0 and (self._failures > 0 or self._spin_rad_s != 0))
            helps &= not self._beyond_reach_m()  # Objects fall at the edge of the workspace, and to no purpose.
            is_taken = arrives or (helps and self._failures + 1 < self._effort.most_failures)
        self._failures += not (arrives and is_taken)
        if is_taken:
            self._begin(plan)
            self._segments, self._status = 0, Status.MOVING
        else:
            self._next_search = self._readings + _SETTLING_STEPS

    def _start_search(self) -> Future[np.ndarray] | None:
        """None if there is nothing to plan, and `status` says why."""
        if self._has_lost_object():
            return None
        if self._is_within(self._tolerance, _LEFT_SHARE if self._status == Status.ARRIVED else _ARRIVED_SHARE):
            self._status = Status.ARRIVED
        elif self._failures >= self._effort.most_failures or self._beyond_reach_m() > COARSE[0]:
            self._status = Status.ARRIVED if self._is_within(self._tolerance, 1.0) else Status.UNREACHABLE
        else:
            self._status, touching = Status.PLANNING, self._touching(_TOUCHING_M)
            tasks, start = self._tasks.copy(), self._track.estimate.copy()
            tolerance = self._tolerance if self._is_within(COARSE, 1.0) else np.maximum(self._tolerance, COARSE)
            tasks[0].tolerance_m, tasks[0].tolerance_rad = _AIM_SHARE * tolerance
            tasks[0].goal[SPUN] = start[SPUN] + np.sign(self._spin_rad_s) * _SPIN_AHEAD_RAD
            records = self._planner.world, self._planner.gait, tasks
            self._beam = search = BeamSearch(*records, self._effort, self._rng.spawn(1)[0])
            width = self._effort.width << min(self._failures, 1)
            return self._submit(lambda: search.run(start, touching, width))
        return None

    def _has_lost_object(self) -> bool:
        return bool(self._track.tip_gap[self._touching(0.0)[-1]] > _LOST_M)

    def _beyond_reach_m(self) -> float:
        return self._planner.beyond_reach_m(self._task.goal[POSITION:SPUN])

    def _touching(self, within_m: float) -> list[int]:
        """The chains whose tips are this close to the object, the nearest first, but at least as many as hold it."""
        gaps_m = self._track.tip_gap[1 : len(self._hand.fingers) + 1]
        return (1 + np.argsort(gaps_m)[: max(HOLDERS, np.count_nonzero(gaps_m < within_m))]).tolist()

    def _errors(self) -> tuple[float, float]:
        """The estimate's distance and angle from the goal."""
        estimate, goal = self._track.estimate, self._task.goal
        distance_m = float(np.linalg.norm(estimate[POSITION:SPUN] - goal[POSITION:SPUN]))
        return distance_m, angle_between(self._planner.scene, estimate[QUAT:POSITION], goal[QUAT:POSITION])

    def _is_within(self, tolerance: ArrayLike, share: float) -> bool:
        return not self._spin_rad_s and bool(np.less(self._errors(), np.multiply(share, tolerance)).all())


def _numbers(name: str, given: ArrayLike, count: int) -> np.ndarray:
    with suppress(TypeError, ValueError):
        values = np.array(given, float)
        if values.shape == (count,) and np.isfinite(values).all():
            return values
    raise InputError(f"{name} must be {count} finite numbers, not {given!r}.")


def _orientation(name: str, given: ArrayLike) -> np.ndarray:
    quat_wxyz = _numbers(name, given, 4)
    if abs((norm := np.linalg.norm(quat_wxyz)) - 1) > 0.1:
        raise InputError(f"{name} must be a unit quaternion, scalar first, not {given!r}.")
    return quat_wxyz / norm

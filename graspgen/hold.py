"""The hold test: squeeze the object, push it with its own weight, and see whether it stays."""

import copy
import enum
import math
from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.batch import Batch

from graspgen.scene import CONTACT_SOLIMP, CONTACT_SOLREF, OBJECT

GRAVITY_M_S2 = 10.0
TIMESTEP_S = 0.004
SQUEEZE_S = 0.2
LOOK_EVERY_S = 0.1
SCREEN_LOOK_EVERY_S = 0.02
SCREEN_SHORTEST_PUSH_S = 0.08
SCREEN_LIMIT_SHARE = 0.6
SCREEN_SPEED_FACTOR = 4.0
SIX_AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (-1, 0, 0), (0, -1, 0), (0, 0, -1))


@dataclass(frozen=True)
class HoldProtocol:
    """The defaults are those of DexGraspBench. The object's mass and friction are the scene's."""

    directions: tuple[tuple[float, float, float], ...] = SIX_AXES
    """Each push starts from the squeezed grasp. In the hand's frame, of any length."""
    seconds: float = 2.0
    """How long each push lasts."""
    torsional_friction: bool = True
    max_shift_m: float = 0.05
    max_turn_rad: float = math.radians(15)


class Outcome(enum.IntEnum):
    HELD = 0
    SHIFTED = 1
    TURNED = 2
    UNSTABLE = 3


@dataclass(frozen=True)
class HoldResult:
    """One entry a row. A row's test ends at its first failure."""

    outcome: np.ndarray
    """An `Outcome`."""
    push: np.ndarray
    """Index of the direction that failed; -1 if the squeeze alone lost the object, or the row held."""
    time_s: np.ndarray
    """How far into that push it failed."""
    shift_m: np.ndarray
    """The farthest that the object got from its stored position."""
    turn_rad: np.ndarray

    @property
    def held(self) -> np.ndarray:
        return self.outcome == Outcome.HELD


class HoldTest:
    """Tests rows of a scene. Simulation releases the GIL, and one instance can serve many threads."""

    def __init__(self, model: mujoco.MjModel, protocol: HoldProtocol | None = None) -> None:
        self.protocol = protocol or HoldProtocol()
        self.model = _test_model(model, self.protocol.torsional_friction)
        body = self.model.body(OBJECT)
        self._body = body.id
        start = self.model.jnt_qposadr[body.jntadr[0]]
        self._pose = slice(start, start + 7)
        directions = np.array(self.protocol.directions, float)
        self.pushes_n = GRAVITY_M_S2 * body.mass[0] * directions / np.linalg.norm(directions, axis=1, keepdims=True)

    def holds(self, qpos: np.ndarray, ctrl: np.ndarray) -> np.ndarray:
        """Whether each row of qpos (N, nq) and ctrl (N, nu) holds."""
        return self.run(qpos, ctrl).held

    def run(self, qpos: np.ndarray, ctrl: np.ndarray) -> HoldResult:
        """How each row of qpos (N, nq) and ctrl (N, nu) fares in the full-length test."""
        return self._simulate(qpos, ctrl, screening=False, on_step=lambda: None)

    def screen(self, qpos: np.ndarray, ctrl: np.ndarray, on_step: Callable[[], None] = lambda: None) -> np.ndarray:
        """Whether each row holds with room to spare, at a fraction of the full test's cost.

        The simulation is the same, but the limits are tighter, and a push ends once the object has settled: when it
        would stay within them even if it went on at several times its speed. `on_step` may raise to cancel.
        """
        return self._simulate(qpos, ctrl, screening=True, on_step=on_step).held

    def replay(self, qpos: np.ndarray, ctrl: np.ndarray) -> np.ndarray:
        """One row's motion: qpos (pushes, steps, nq) every `TIMESTEP_S`, each from the squeeze to its push's end."""
        batch = Batch(self.model, len(self.pushes_n), nthread=1)
        batch.qpos, batch.ctrl = qpos, ctrl
        squeeze = batch.rollout(round(SQUEEZE_S / TIMESTEP_S))["qpos"]
        batch.xfrc_applied[:, self._body, :3] = self.pushes_n
        return np.concatenate([squeeze, batch.rollout(round(self.protocol.seconds / TIMESTEP_S))["qpos"]], axis=1)

    def _simulate(self, qpos: np.ndarray, ctrl: np.ndarray, screening: bool, on_step: Callable[[], None]) -> HoldResult:
        count, protocol = len(qpos), self.protocol
        result = HoldResult(np.zeros(count, np.int8), np.full(count, -1), *np.zeros((3, count)))
        if count == 0:
            return result
        limits = np.array([protocol.max_shift_m, protocol.max_turn_rad]) * (SCREEN_LIMIT_SHARE if screening else 1)
        look_s = SCREEN_LOOK_EVERY_S if screening else LOOK_EVERY_S
        batch = Batch(self.model, count, nthread=1)
        batch.qpos, batch.ctrl = qpos, ctrl
        poses = batch.qpos[:, self._pose]
        stored = poses.copy()

        def look(rows: np.ndarray, push: int, time_s: float) -> np.ndarray:
            """Record how far these rows' objects have got, (rows, 2), and end the test of those that are lost."""
            moved = _displacement(stored[rows], poses[rows])
            result.shift_m[rows] = np.maximum(result.shift_m[rows], moved[:, 0])
            result.turn_rad[rows] = np.maximum(result.turn_rad[rows], moved[:, 1])
            causes = (Outcome.TURNED, Outcome.SHIFTED, Outcome.UNSTABLE)
            faults = (moved[:, 1] >= limits[1], moved[:, 0] >= limits[0], batch.warning[rows].any(axis=(1, 2)))
            for cause, at_fault in zip(causes, faults, strict=True):
                lost = rows[at_fault]
                result.outcome[lost], result.push[lost], result.time_s[lost] = cause, push, time_s
            return moved

        batch.step(nstep=round(SQUEEZE_S / TIMESTEP_S))
        look(np.arange(count), -1, 0.0)
        squeezed = batch.state.copy()
        for push, force_n in enumerate(self.pushes_n):
            batch.state[:] = squeezed
            batch.xfrc_applied[:, self._body, :3] = force_n
            rows = np.flatnonzero(result.held)
            for time_s in look_s * np.arange(1, max(round(protocol.seconds / look_s), 1) + 1):
                if not len(rows):
                    break
                on_step()
                before = poses[rows]
                batch.step(rows, round(look_s / TIMESTEP_S))
                moved = look(rows, push, time_s)
                going_on = result.held[rows]
                if screening and time_s >= SCREEN_SHORTEST_PUSH_S:
                    speeds = _displacement(before, poses[rows]) / look_s
                    furthest = moved + SCREEN_SPEED_FACTOR * speeds * (protocol.seconds - time_s)
                    going_on &= (furthest >= limits).any(axis=1)
                rows = rows[going_on]
        return result


def _displacement(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(N, 2): the distance and the angle between poses (N, 7), each a position and a quaternion."""
    first, second = (pose[:, 3:] / np.linalg.norm(pose[:, 3:], axis=1, keepdims=True) for pose in (before, after))
    cosine = np.abs((first * second).sum(axis=1))
    return np.column_stack([np.linalg.norm(after[:, :3] - before[:, :3], axis=1), 2 * np.arccos(cosine.clip(max=1))])


def _test_model(scene: mujoco.MjModel, torsional_friction: bool) -> mujoco.MjModel:
    """A weightless copy of the scene in which every contact, finger on finger too, is like the object's."""
    model = copy.copy(scene)
    model.opt.timestep, model.opt.noslip_iterations = TIMESTEP_S, 2
    model.opt.gravity[:] = 0
    model.geom_friction[:] = model.geom_friction[model.body(OBJECT).geomadr[0]]
    model.geom_condim[:] = 4 if torsional_friction else 3
    model.geom_solref[:], model.geom_solimp[:] = CONTACT_SOLREF, CONTACT_SOLIMP
    model.geom_margin[:] = model.geom_gap[:] = model.body_margin[:] = 0
    return model

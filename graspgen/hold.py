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

    def screen(self, qpos: np.ndarray, ctrl: np.ndarray, on_step: Callable[[], None] | None = None) -> np.ndarray:
        return self.holds(qpos, ctrl)

    def run(self, qpos: np.ndarray, ctrl: np.ndarray) -> HoldResult:
        """How each row of qpos (N, nq) and ctrl (N, nu) fares."""
        count = len(qpos)
        result = HoldResult(np.zeros(count, np.int8), np.full(count, -1), *np.zeros((3, count)))
        if count == 0:
            return result
        stored = np.asarray(qpos, float)[:, self._pose]
        batch = self._squeeze(qpos, ctrl)
        self._look(batch, stored, np.arange(count), result)
        squeezed = batch.state.copy()
        for push, force_n in enumerate(self.pushes_n):
            batch.state[:] = squeezed
            batch.xfrc_applied[:, self._body, :3] = force_n
            rows = np.flatnonzero(result.held)
            for look in range(1, math.ceil(self.protocol.seconds / LOOK_EVERY_S) + 1):
                if not len(rows):
                    break
                batch.step(rows, round(LOOK_EVERY_S / TIMESTEP_S))
                held = self._look(batch, stored, rows, result)
                result.push[rows[~held]], result.time_s[rows[~held]] = push, look * LOOK_EVERY_S
                rows = rows[held]
        return result

    def replay(self, qpos: np.ndarray, ctrl: np.ndarray) -> np.ndarray:
        """One row's motion: qpos (pushes, steps, nq) every `TIMESTEP_S`, each from the squeeze to its push's end."""
        batch = Batch(self.model, len(self.pushes_n), nthread=1)
        batch.qpos, batch.ctrl = qpos, ctrl
        squeeze = batch.rollout(round(SQUEEZE_S / TIMESTEP_S))["qpos"]
        batch.xfrc_applied[:, self._body, :3] = self.pushes_n
        return np.concatenate([squeeze, batch.rollout(round(self.protocol.seconds / TIMESTEP_S))["qpos"]], axis=1)

    def _squeeze(self, qpos: np.ndarray, ctrl: np.ndarray) -> Batch:
        batch = Batch(self.model, len(qpos), nthread=1)
        batch.qpos, batch.ctrl = qpos, ctrl
        batch.step(nstep=round(SQUEEZE_S / TIMESTEP_S))
        return batch

    def _look(self, batch: Batch, stored: np.ndarray, rows: np.ndarray, result: HoldResult) -> np.ndarray:
        """Record where these rows' objects have got to, and return which are still held."""
        shift_m, turn_rad = _displacement(stored[rows], batch.qpos[rows, self._pose])
        result.shift_m[rows] = np.maximum(result.shift_m[rows], shift_m)
        result.turn_rad[rows] = np.maximum(result.turn_rad[rows], turn_rad)
        unstable = batch.warning[rows].reshape(len(rows), -1).any(axis=1)
        result.outcome[rows] = np.select(
            [unstable, shift_m >= self.protocol.max_shift_m, turn_rad >= self.protocol.max_turn_rad],
            [Outcome.UNSTABLE, Outcome.SHIFTED, Outcome.TURNED],
        )
        return result.outcome[rows] == Outcome.HELD


def _displacement(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distance and angle between poses (N, 7), each a position and a quaternion."""
    first, second = (pose[:, 3:] / np.linalg.norm(pose[:, 3:], axis=1, keepdims=True) for pose in (before, after))
    cosine = np.abs((first * second).sum(axis=1))
    return np.linalg.norm(after[:, :3] - before[:, :3], axis=1), 2 * np.arccos(np.minimum(cosine, 1))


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

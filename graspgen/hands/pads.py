"""Which side of each link grasps, found from the way the fingers curl."""

from dataclasses import dataclass

import mujoco
import numpy as np

from graspgen.hands.anatomy import Finger, lineage
from graspgen.hands.coordinates import joint_ranges
from graspgen.hands.shapes import outline

_PARALLEL = np.cos(np.deg2rad(30))


def find_pads(model: mujoco.MjModel, palm: int, fingers: tuple[Finger, ...]) -> np.ndarray:
    """(nbody, 3) unit normals in each body's frame; zero for the bodies behind the palm."""
    ranges = joint_ranges(model)
    neutral = _posed(model, model.qpos0.clip(*ranges.T))
    digits = [_Digit.measure(model, neutral, finger) for finger in fingers]
    halfway = _posed(model, ranges.mean(axis=1))
    centre = np.mean([digit.tip_at(halfway) for digit in digits], axis=0)
    normals = np.zeros((model.nbody, 3))
    opened, closing = neutral.qpos.copy(), neutral.qpos.copy()
    senses = [_closing_sense(model, halfway, digit, centre) for digit in digits]
    for digit, sense in zip(digits, senses, strict=True):
        for body in digit.finger.bodies:
            normals[body] = neutral.xmat[body].reshape(3, 3).T @ (sense * _link_normal(model, neutral, digit, body))
        start, end = digit.stroke(ranges, sense)
        opened[digit.flexors], closing[digit.flexors] = start, (start + end) / 2

    facing = _palm_normal(model, _posed(model, opened), _posed(model, closing), digits, normals, palm)
    carriers = {model.body_weldid[body] for finger in fingers for body in lineage(model, finger.bodies[0])[:-1]}
    mounts = lineage(model, palm)[:-1]
    links = carriers - set(model.body_weldid[mounts]) | {model.body_weldid[palm]}
    for body in range(model.nbody):
        if model.body_weldid[body] in links and body not in mounts:
            normals[body] = neutral.xmat[body].reshape(3, 3).T @ facing
    return normals


def finger_length(model: mujoco.MjModel, fingers: tuple[Finger, ...]) -> float:
    """The median length from a finger's first bending joint, through the others, to its end."""
    data = _posed(model, model.qpos0.clip(*joint_ranges(model).T))
    digits = [_Digit.measure(model, data, finger) for finger in fingers]
    return float(np.median([digit.length_m for digit in digits]))


@dataclass(frozen=True, eq=False)
class _Digit:
    """A finger as a planar chain: the joints that bend it, base to tip, and its end."""

    finger: Finger
    flexors: np.ndarray
    signs: np.ndarray
    """+1 for each flexor that turns the same way as the last one, else -1."""
    tip_local_m: np.ndarray
    length_m: float

    @staticmethod
    def measure(model: mujoco.MjModel, data: mujoco.MjData, finger: Finger) -> "_Digit":
        joints = np.flatnonzero(np.isin(model.jnt_bodyid, finger.bodies))
        points = outline(model, data, finger.tip_bodies)
        arms = points - data.xanchor[joints[-1]]
        along = arms @ _unit((arms.min(axis=0) + arms.max(axis=0)) / 2 if len(joints) > 1 else arms.mean(axis=0))
        far = points[along >= 0.7 * along.max() + 0.3 * along.min()]
        frame = data.xmat[finger.tip_bodies[0]].reshape(3, 3)
        far_local = (far - data.xpos[finger.tip_bodies[0]]) @ frame
        tip_local = (far_local.min(axis=0) + far_local.max(axis=0)) / 2
        tip = data.xpos[finger.tip_bodies[0]] + frame @ tip_local

        levers = [np.linalg.norm(np.cross(data.xaxis[j], _unit(tip - data.xanchor[j]))) for j in joints]
        slides = model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_SLIDE
        bending = joints[(np.array(levers) > 0.4) | slides]
        last = bending[-1] if len(bending) else joints[-1]
        alignment = data.xaxis[joints] @ data.xaxis[last]
        flexes = (np.abs(alignment) > _PARALLEL) & (model.jnt_type[joints] == model.jnt_type[last])
        path = np.vstack([data.xanchor[joints[flexes]], tip])
        length = np.linalg.norm(np.cross(np.diff(path, axis=0), data.xaxis[last]), axis=1).sum()
        beyond = along.max() - (tip - data.xanchor[joints[-1]]) @ _unit(tip - data.xanchor[joints[-1]])
        length += max(beyond, 0)
        if model.jnt_type[last] == mujoco.mjtJoint.mjJNT_SLIDE:  # Its anchor may be anywhere, even at the jaw's centre.
            length = max(length, np.ptp(points, axis=0).max())
        return _Digit(finger, joints[flexes], np.sign(alignment[flexes]), tip_local, float(length))

    def tip_at(self, data: mujoco.MjData) -> np.ndarray:
        body = self.finger.tip_bodies[0]
        return data.xpos[body] + data.xmat[body].reshape(3, 3) @ self.tip_local_m

    def stroke(self, ranges: np.ndarray, sense: float) -> tuple[np.ndarray, np.ndarray]:
        """The flexors' limits at the start and the end of a movement in the direction `sense`."""
        low, high = ranges[self.flexors].T
        rising = self.signs * sense > 0
        return np.where(rising, low, high), np.where(rising, high, low)


def _closing_sense(model: mujoco.MjModel, halfway: mujoco.MjData, digit: _Digit, centre: np.ndarray) -> float:
    """+1 if the last flexor's angle rises as the finger closes.

    A finger curls up further forwards than backwards. One that doesn't closes towards the other fingertips.
    """
    spans = []
    for limits in digit.stroke(joint_ranges(model), 1.0):
        qpos = halfway.qpos.copy()
        qpos[digit.flexors[-1]] = limits[-1]
        qpos[digit.flexors[:-1]] = (qpos[digit.flexors[:-1]] + limits[:-1]) / 2
        data = _posed(model, qpos)
        spans.append(np.linalg.norm(digit.tip_at(data) - data.xanchor[digit.flexors[0]]))
    last = digit.flexors[-1]
    is_slide = model.jnt_type[last] == mujoco.mjtJoint.mjJNT_SLIDE
    if not is_slide and abs(spans[0] - spans[1]) > 0.1 * digit.length_m:
        return float(np.sign(spans[0] - spans[1]))
    moves = _link_normal(model, halfway, digit, digit.finger.tip_bodies[0])
    return 1.0 if moves @ (centre - digit.tip_at(halfway)) >= 0 else -1.0


def _link_normal(model: mujoco.MjModel, data: mujoco.MjData, digit: _Digit, body: int) -> np.ndarray:
    """The world direction in which the stretch of finger that holds `body` moves as the last flexor's angle rises."""
    axis = data.xaxis[digit.flexors[-1]]
    if model.jnt_type[digit.flexors[-1]] == mujoco.mjtJoint.mjJNT_SLIDE:
        return axis.copy()
    path = np.vstack([data.xanchor[digit.flexors], digit.tip_at(data)])
    start = max(np.isin(model.jnt_bodyid[digit.flexors], lineage(model, body)).sum() - 1, 0)
    moves = np.cross(axis, path[start + 1 :] - path[start])
    return _unit(moves[(np.linalg.norm(moves, axis=1) > 0.05 * digit.length_m).argmax()])


def _palm_normal(
    model: mujoco.MjModel,
    opened: mujoco.MjData,
    closing: mujoco.MjData,
    digits: list[_Digit],
    normals: np.ndarray,
    palm: int,
) -> np.ndarray:
    """The world direction that the open fingers face or, where they face each other, that they point in."""
    bases = [model.jnt_bodyid[digit.flexors[0]] for digit in digits]
    faces = np.mean([opened.xmat[body].reshape(3, 3) @ normals[body] for body in bases], axis=0)
    lift = np.mean([digit.tip_at(closing) - closing.xanchor[digit.flexors[0]] for digit in digits], axis=0)
    normal = _unit(faces + 0.3 * _unit(lift))
    # Palms are drawn square to their own frames, so an axis close to the estimate is the better answer.
    axes = opened.xmat[palm].reshape(3, 3).T
    nearest = np.abs(axes @ normal).argmax()
    return np.sign(axes[nearest] @ normal) * axes[nearest] if abs(axes[nearest] @ normal) > _PARALLEL else normal


def _posed(model: mujoco.MjModel, qpos: np.ndarray) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    return data


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)

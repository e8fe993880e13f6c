"""Position servos: the source's own where it has them, and ones that suit the hand's size where it doesn't."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from graspgen.errors import InputError
from graspgen.hands.coordinates import joint_ranges, linkage
from graspgen.hands.couplings import Mimic, tendon_row

# Strengths are forces at the end of a straight finger, so that they scale with the hand.
DEFAULT_TIP_FORCE_N = 6.0
_BELIEVABLE_TIP_FORCE_N = (0.2, 40.0)
_WRIST_STRENGTH = 20.0
# An added servo gives its default strength at this error. With the two time constants it settles in about
# 0.1 s without ringing, and is stable at steps of 8 ms.
_FULL_FORCE_ERROR_RAD = 0.25
_DAMPING_S = 0.03
_ARMATURE_S2 = 4e-4


@dataclass(frozen=True, eq=False)
class Servos:
    """Actuator force = kp * (ctrl - moment @ q); joint torque = moment.T @ force."""

    moment: np.ndarray
    kp: np.ndarray
    ctrl_lower: np.ndarray
    ctrl_upper: np.ndarray
    max_force: np.ndarray
    """What the real hand could give, whether or not its model enforces it."""


@dataclass(frozen=True)
class Drive:
    """An actuator as the source states it. Without `kp` it is not a position servo, and gets default gains."""

    name: str
    target: str
    on_tendon: bool = False
    gear: float = 1.0
    kp: float | None = None
    kv: float = 0.0
    ctrl_range: tuple[float, float] | None = None
    force_range: tuple[float, float] | None = None


def read_drives(source: mujoco.MjModel, hand: mujoco.MjSpec) -> list[Drive]:
    """The source's actuators that move the hand, one for each joint or tendon: a position servo if there is one."""
    drives: dict[tuple[str, bool], Drive] = {}
    for index in range(source.nactuator):
        kind, target = mujoco.mjtTrn(source.actuator_trntype[index]), source.actuator_trnid[index, 0]
        on_tendon = kind == mujoco.mjtTrn.mjTRN_TENDON
        if on_tendon and tendon_row(source, target) is None:
            raise InputError(
                f"actuator {source.actuator(index).name} pulls a spatial tendon, whose leverage changes with the pose. "
                "Drive the joints directly or by fixed tendons; with no actuators at all, servos are added."
            )
        if not on_tendon and kind not in (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT):
            continue
        name = source.tendon(target).name if on_tendon else source.joint(target).name
        known = drives.get((name, on_tendon))
        if (hand.tendon(name) if on_tendon else hand.joint(name)) and (known is None or known.kp is None):
            drives[name, on_tendon] = _read_drive(source, index, name, on_tendon)
    return list(drives.values())


def _read_drive(source: mujoco.MjModel, index: int, target: str, on_tendon: bool) -> Drive:
    gain, (push, pull, drag) = source.actuator_gainprm[index, 0], source.actuator_biasprm[index, :3]
    control = source.actuator_ctrladr[index]
    ctrl = source.actuator_ctrlrange[control] if source.actuator_ctrllimited[control] else None
    force = tuple(source.actuator_forcerange[index]) if source.actuator_forcelimited[index] else None
    gear = source.actuator_gear[source.actuator_outadr[index], 0]
    drive = Drive(source.actuator(index).name, target, on_tendon, gear, force_range=force)
    if source.actuator_gaintype[index] != mujoco.mjtGain.mjGAIN_FIXED:
        return drive
    if source.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE and pull < 0:
        integrates = source.actuator_dyntype[index] == mujoco.mjtDyn.mjDYN_INTEGRATOR
        targets = None if ctrl is None or integrates else tuple(np.sort((gain * ctrl + push) / -pull))
        return replace(drive, kp=-pull, kv=-drag, ctrl_range=targets)
    is_motor = source.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE and ctrl is not None
    peak = np.abs(force if force else gain * ctrl if is_motor else 0.0).max() * abs(gear)
    return replace(drive, gear=1.0, force_range=(-peak, peak) if peak else None)


def add_servos(
    spec: mujoco.MjSpec,
    model: mujoco.MjModel,
    drives: Sequence[Drive],
    mimics: Sequence[Mimic],
    efforts: Mapping[str, float],
    wrist: Sequence[int],
    reach_m: float,
) -> tuple[np.ndarray, list[str]]:
    """Give every driving joint of `spec` (compiled as `model`) a servo. Returns their strengths, and notes.

    `efforts` are the joints' own limits on actuator torque.
    """
    names = [model.joint(joint).name for joint in range(model.njnt)]
    driven = np.any([np.zeros(model.njnt), *(_moment(model, drive) for drive in drives)], axis=0)
    leader = linkage(names, mimics, driven)[0]
    added = [Drive(f"{names[joint]}_servo", names[joint]) for joint in np.unique(leader) if not driven[joint]]
    lever = np.where(model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE, 1.0, reach_m)
    lever[list(wrist)] *= _WRIST_STRENGTH
    joint_kp = DEFAULT_TIP_FORCE_N * lever / _FULL_FORCE_ERROR_RAD
    joint_kp[model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE] /= reach_m

    strengths, assumed = [], 0
    for drive in [*drives, *added]:
        row = _moment(model, drive)
        joint = np.abs(row).argmax()
        one_newton = lever[joint] / abs(row[joint])
        stated = [np.abs(drive.force_range).max()] if drive.force_range else []
        stated += [efforts[names[joint]] / abs(row[joint])] if names[joint] in efforts else []
        low, high = one_newton * np.array(_BELIEVABLE_TIP_FORCE_N)
        believed = low <= min(stated, default=0) <= high
        strengths.append(min(stated) if believed else DEFAULT_TIP_FORCE_N * one_newton)
        assumed += not believed
        if believed and not (drive.force_range and np.abs(drive.force_range).max() == min(stated)):
            drive = replace(drive, force_range=(-min(stated), min(stated)))
        if drive.kp is None:
            limit = drive.force_range if believed else None
            drive = replace(drive, kp=joint_kp[joint] / row[joint] ** 2, force_range=limit)
            for moved in np.flatnonzero(np.isin(leader, leader[row != 0])):
                copy = spec.joint(names[moved])
                copy.damping[0] = max(copy.damping[0], _DAMPING_S * joint_kp[moved])
                copy.armature = max(copy.armature, _ARMATURE_S2 * joint_kp[moved])
        _add_servo(spec, drive, np.sort(row[:, None] * joint_ranges(model)).sum(axis=0))
    for name in {name for mimic in mimics for name in mimic.joints}:
        spec.joint(name).armature = max(spec.joint(name).armature, 0.1 * _ARMATURE_S2 * joint_kp[names.index(name)])

    replaced = sum(drive.kp is None for drive in drives)
    notes = {
        f"added {len(added)} position servos": added,
        f"made position servos of {replaced} other actuators": replaced,
        f"assumed {DEFAULT_TIP_FORCE_N:g} N at the fingertip for {assumed} actuators with no believable limit": assumed,
    }
    return np.array(strengths), [note for note, applies in notes.items() if applies]


def read_servos(model: mujoco.MjModel, max_force: np.ndarray) -> Servos:
    """The servos of a finished hand."""
    data = mujoco.MjData(model)
    mujoco.mj_fwdPosition(model, data)
    moment = np.zeros((model.nu, model.nv))
    mujoco.mju_sparse2dense(moment, data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind)
    lower, upper = model.actuator_ctrlrange.T.copy()
    return Servos(moment, model.actuator_gainprm[:, 0].copy(), lower, upper, max_force)


def _moment(model: mujoco.MjModel, drive: Drive) -> np.ndarray:
    row = tendon_row(model, model.tendon(drive.target).id) if drive.on_tendon else None
    return drive.gear * (np.eye(model.njnt)[model.joint(drive.target).id] if row is None else row)


def _add_servo(spec: mujoco.MjSpec, drive: Drive, travel: np.ndarray) -> None:
    kind = mujoco.mjtTrn.mjTRN_TENDON if drive.on_tendon else mujoco.mjtTrn.mjTRN_JOINT
    actuator = spec.add_actuator(name=drive.name, target=drive.target, trntype=kind)
    actuator.set_to_position(kp=drive.kp, kv=drive.kv)
    actuator.gear[0], actuator.ctrlrange = drive.gear, drive.ctrl_range or travel
    if drive.force_range:
        actuator.forcerange = drive.force_range

"""From a name or a file to a `Hand`."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from graspgen.errors import InputError
from graspgen.hands.anatomy import find_fingers, find_palm, find_root, hand_bodies, wrist_joints
from graspgen.hands.coordinates import find_coordinates, joint_ranges
from graspgen.hands.couplings import Mimic, Tendon, read_equalities, read_tendons
from graspgen.hands.hand import Hand
from graspgen.hands.overlaps import NEARLY_ALWAYS, adjacent_pairs, overlap_shares
from graspgen.hands.pads import find_pads, finger_length
from graspgen.hands.profile import Profile, read_profile, with_bundled
from graspgen.hands.reading import compile_file
from graspgen.hands.servos import Drive, add_servos, read_drives, read_servos
from graspgen.hands.skeleton import STIFF_SOLIMP, STIFF_SOLREF, copy_skeleton
from graspgen.hands.sources import locate


def load_hand(source: str | Path, profile: Path | None = None) -> Hand:
    """Load `leap`, `shadow`, `menagerie:NAME` or an MJCF or URDF file. A TOML `profile` overrides what is derived."""
    path, name = locate(source)
    overrides = read_profile(Path(profile)) if profile else Profile()
    try:
        model, file_name, notes = compile_file(path)
        return _derive(name or file_name, model, overrides, notes)
    except InputError as error:
        raise InputError(f"{source}{f' with {profile}' if profile else ''}: {error}") from error


def _derive(name: str, source: mujoco.MjModel, profile: Profile, notes: list[str]) -> Hand:
    root = _index(profile.root, _names(source.body, source.nbody), "body") if profile.root else find_root(source)
    bodies = hand_bodies(source, root)
    spec = copy_skeleton(source, bodies, name)
    skeleton = spec.compile()
    joint_names, body_names = _names(skeleton.joint, skeleton.njnt), _names(skeleton.body, skeleton.nbody)
    source_joints = [source.joint(joint).id for joint in joint_names]

    tips = {finger: _index(tip, body_names, "body") for finger, tip in profile.fingers.items()}
    fingers = find_fingers(skeleton, tips)
    palm = _index(profile.palm, body_names, "body") if profile.palm else find_palm(skeleton, fingers)
    wrist, reach_m = wrist_joints(skeleton, palm), finger_length(skeleton, fingers)
    pad_normals = find_pads(skeleton, palm, fingers)
    for body, normal in profile.pad_normals.items():
        pad_normals[_index(body, body_names, "body")] = normal / (np.linalg.norm(normal) or 1.0)

    profile = with_bundled(profile, joint_names, read_tendons(skeleton))
    for joint in _joints_named(profile):
        _index(joint, joint_names, "joint")
    mimics, locked = read_equalities(source, source_joints)
    mimics = list({mimic.follower: mimic for mimic in (*mimics, *profile.mimics)}.values())
    _add_equalities(spec, mimics, locked)
    tendons, drives = _apply_tendons(spec, read_tendons(skeleton), read_drives(source, spec), profile.tendons)
    limited = [joint for joint in source_joints if source.jnt_actfrclimited[joint]]
    efforts = {source.joint(joint).name: np.abs(source.jnt_actfrcrange[joint]).max() for joint in limited}
    max_force, servo_notes = add_servos(spec, spec.compile(), drives, mimics, efforts, wrist, reach_m)
    notes = notes + servo_notes

    model = _as_saved(spec)[1]
    actuator_names = _names(model.actuator, model.nu)
    if isinstance(profile.max_force, float):
        max_force[:] = profile.max_force
        notes = [note for note in notes if not note.startswith("assumed")]
    elif profile.max_force:
        for actuator, force in profile.max_force.items():
            max_force[_index(actuator, actuator_names, "actuator")] = force
    servos = read_servos(model, max_force)
    couplings = (*tendons, *mimics)
    coordinates = find_coordinates(model, couplings, _fixed_joints(model, wrist, profile) | locked, servos.moment)

    def pairs(named: Iterable[tuple[str, str]]) -> set[tuple[int, ...]]:
        return {tuple(sorted(_index(body, body_names, "body") for body in pair)) for pair in named}

    shares = overlap_shares(model, coordinates)
    derived = {pair for pair, share in shares.items() if share >= NEARLY_ALWAYS} - pairs(profile.must_not_overlap)
    for first, second in sorted(adjacent_pairs(model) | derived | pairs(profile.may_overlap)):
        spec.add_exclude(bodyname1=body_names[first], bodyname2=body_names[second])
    xml, model = _as_saved(spec)

    overrides = (couplings, fingers, palm, profile.workspace_m, sorted(profile.fixed_joints.items()))
    searched = (pad_normals, max_force, coordinates.basis)
    digest = hashlib.sha256(repr((xml, overrides, [(part.round(4) + 0.0).tolist() for part in searched])).encode())
    return Hand(
        name=name,
        source_sha256=digest.hexdigest(),
        xml=xml,
        model=model,
        joint_names=joint_names,
        actuator_names=actuator_names,
        couplings=couplings,
        coordinates=coordinates,
        servos=servos,
        palm=palm,
        fingers=fingers,
        pad_normals=pad_normals,
        reach_m=reach_m,
        workspace_m=profile.workspace_m,
        notes=tuple(notes),
    )


def _as_saved(spec: mujoco.MjSpec) -> tuple[str, mujoco.MjModel]:
    """The spec's text and the model of that very text, since saving rounds its numbers."""
    spec.compile()
    xml = spec.to_xml()
    return xml, mujoco.MjModel.from_xml_string(xml)


def _add_equalities(spec: mujoco.MjSpec, mimics: Sequence[Mimic], locked: dict[str, float]) -> None:
    ties = [(mimic.follower, mimic.driver, mimic.gain, mimic.offset) for mimic in mimics]
    for follower, driver, gain, offset in [*ties, *((joint, "", 0.0, value) for joint, value in locked.items())]:
        equality = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT, name1=follower, name2=driver, solref=STIFF_SOLREF, solimp=STIFF_SOLIMP
        )
        # MuJoCo's polynomial relates the joints' offsets from their reference angles.
        constant = offset + (gain * spec.joint(driver).ref if driver else 0.0) - spec.joint(follower).ref
        equality.data[:5] = constant, gain, 0, 0, 0


def _apply_tendons(
    spec: mujoco.MjSpec, declared: list[Tendon], drives: list[Drive], wanted: Sequence[Tendon]
) -> tuple[list[Tendon], list[Drive]]:
    """Put a profile's limits on the model's tendons. A pair with no tendon gets one, driven unless its joints are."""
    tendons = {tendon.joints: tendon for tendon in declared}
    for pair in wanted:
        if pair.joints[::-1] in tendons:
            raise InputError(f"list the tendon's joints from base to tip: {', '.join(pair.joints[::-1])}.")
        if pair.joints not in tendons:
            tendon = tendons[pair.joints] = replace(pair, name="_".join(pair.joints))
            added = spec.add_tendon(name=tendon.name)
            for joint in tendon.joints:
                added.wrap_joint(joint, 1.0)
            if not any(drive.target in tendon.joints for drive in drives):
                drives = [*drives, Drive(f"{tendon.name}_servo", tendon.name, on_tendon=True)]
        tendons[pair.joints] = replace(
            tendons[pair.joints], order_tolerance_rad=pair.order_tolerance_rad, max_split_rad=pair.max_split_rad
        )
    return list(tendons.values()), drives


def _fixed_joints(model: mujoco.MjModel, wrist: list[int], profile: Profile) -> dict[str, float]:
    ranges = joint_ranges(model)
    for name, value in profile.fixed_joints.items():
        low, high = ranges[model.joint(name).id]
        if not low <= value <= high:
            raise InputError(f"fixed_joints puts {name} at {value:g}. Its range is {low:g} to {high:g} (radians).")
    still = {model.joint(joint).name: float(np.clip(0.0, *ranges[joint])) for joint in wrist}
    return {name: value for name, value in still.items() if name not in profile.free_joints} | profile.fixed_joints


def _joints_named(profile: Profile) -> list[str]:
    coupled = [joint for coupling in (*profile.mimics, *profile.tendons) for joint in coupling.joints]
    return [*profile.fixed_joints, *profile.free_joints, *coupled]


def _names(element: mujoco.MjModel, count: int) -> tuple[str, ...]:
    return tuple(element(index).name for index in range(count))


def _index(name: str, names: Sequence[str], kind: str) -> int:
    if name not in names:
        raise InputError(f"the hand has no {kind} {name!r}. Choose from: {', '.join(names)}.")
    return names.index(name)

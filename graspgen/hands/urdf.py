"""URDF files as they are published: ROS mesh addresses, mesh formats that MuJoCo doesn't read, and bad inertias."""

import os
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.etree import ElementTree

import mujoco
import numpy as np

from graspgen.errors import InputError
from graspgen.hands.coordinates import NO_TRAVEL

_FOLDERS_UP = 4
_MAX_STL_FACES = 200_000
_INERTIA = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")
_LARGEST_GYRATION_M, _ASSUMED_GYRATION_M = 0.5, 0.01


def urdf_spec(robot: ElementTree.Element, path: Path) -> tuple[mujoco.MjSpec, list[str]]:
    """The robot's links with their collision shapes, and notes on what was mended."""
    links, notes = robot.findall("link"), []
    has_collisions = robot.find("link/collision") is not None
    for link in links:
        for repeated in link.findall("inertial")[1:]:
            link.remove(repeated)
        for visual in link.findall("visual"):
            link.remove(visual)
            if not has_collisions:
                ElementTree.SubElement(link, "collision").extend(visual.findall("origin") + visual.findall("geometry"))
    if not has_collisions:
        notes.append("used the visual shapes, since there are no collision shapes")
    if mended := sum(_mend_inertia(inertial) for inertial in robot.findall("link/inertial")):
        notes.append(f"replaced {mended} impossible inertias")

    for joint in robot.findall("joint"):
        _mend_range(joint)
        _check_mimic(joint, robot)
    _float_from_the_world(robot)

    folders = [path.parent / element.get("meshdir", "") for element in robot.findall("mujoco/compiler")]
    folders += [*path.resolve().parents][:_FOLDERS_UP]
    folders += [Path(folder) for folder in os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep) if folder]
    names: dict[str, str] = {}
    assets = {}
    for mesh in robot.findall("link/collision/geometry/mesh"):
        address = mesh.get("filename", "")
        if address not in names:
            suffix, content = _readable(_find_mesh(address, folders))
            # MuJoCo knows a mesh by its file's stem, which the left and right parts of a hand often share.
            names[address] = f"{len(names)}_{PurePosixPath(address).stem}{suffix}"
            assets[names[address]] = content
        mesh.set("filename", names[address])
    for element in [child for child in robot if child.tag not in ("link", "joint")]:
        robot.remove(element)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"), assets=assets)
    for mesh_spec in spec.meshes:
        mesh_spec.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    return spec, notes


def _find_mesh(address: str, folders: list[Path]) -> Path:
    """The file that shares the longest end of its path with `address`, under the nearest of `folders`."""
    parts = PurePosixPath(unquote(address).replace("\\", "/").split("://")[-1]).parts
    for start in range(len(parts)):
        for folder in folders:
            if (found := _ignoring_case(folder, parts[start:])).is_file():
                return found
    raise InputError(
        f"its collision mesh {address!r} is not in the file's folder or the {_FOLDERS_UP - 1} above it. "
        "Put the meshes there, or add their package's folder to ROS_PACKAGE_PATH."
    )


def _ignoring_case(folder: Path, parts: tuple[str, ...]) -> Path:
    """CAD exporters on Windows write `link.STL` for `link.stl`."""
    for part in parts:
        exact = folder / part
        siblings = () if os.path.lexists(exact) else sorted(folder.glob("*"))
        folder = next((path for path in siblings if path.name.lower() == part.lower()), exact)
    return folder


def _readable(path: Path) -> tuple[str, bytes]:
    """The mesh in a format that MuJoCo reads, with that format's suffix."""
    content, suffix = path.read_bytes(), path.suffix.lower()
    faces = int.from_bytes(content[80:84], "little")
    if suffix == ".stl" and len(content) == 84 + 50 * faces and faces <= _MAX_STL_FACES:
        return suffix, content
    # Of an OBJ with several objects, MuJoCo keeps the faces of the first alone.
    if suffix == ".obj" and b"\nf " in content and content.count(b"\no ") + content.count(b"\ng ") <= 1:
        return suffix, content
    import trimesh  # Slow to import, and most hands don't need it.

    try:
        scene = trimesh.load_scene(path, file_type=suffix[1:], skip_materials=True)
        if suffix == ".dae":
            scene = scene.convert_units("meters")
        return ".obj", scene.to_mesh().convex_hull.export(file_type="obj").encode()
    # trimesh's parsers let through whatever a damaged file makes NumPy or Python raise.
    except Exception as error:
        raise InputError(f"its collision mesh {path} can't be read ({error}). Save it again as STL or OBJ.") from error


def _mend_range(joint: ElementTree.Element) -> None:
    """MuJoCo takes equal limits for none. That suits a follower, but URDF means that the joint can't move."""
    limit = joint.find("limit")
    if limit is not None and joint.get("type") in ("revolute", "prismatic") and joint.find("mimic") is None:
        lower, upper = (float(limit.get(end, 0)) for end in ("lower", "upper"))
        if lower > upper:
            raise InputError(f"joint {joint.get('name')} has its lower limit above its upper one. Swap them.")
        limit.attrib.update(lower=repr(lower), upper=repr(max(upper, lower + NO_TRAVEL / 2)))


def _check_mimic(joint: ElementTree.Element, robot: ElementTree.Element) -> None:
    """MuJoCo drops a mimic whose driver it can't find, and the follower would then move on its own."""
    mimic = joint.find("mimic")
    if mimic is not None and mimic.get("joint") not in [other.get("name") for other in robot.findall("joint")]:
        raise InputError(f"joint {joint.get('name')} mimics {mimic.get('joint')!r}, which is no joint. Mend that name.")


def _float_from_the_world(robot: ElementTree.Element) -> None:
    """MuJoCo takes a floating joint only from the link called world."""
    for parent in robot.findall("joint[@type='floating']/parent"):
        parent.set("link", "world")
        if robot.find("link[@name='world']") is None:
            ElementTree.SubElement(robot, "link", name="world")


def _mend_inertia(inertial: ElementTree.Element) -> bool:
    """Replace a tensor that no link of that mass could have, such as all zeros or the identity."""
    mass, inertia = inertial.find("mass"), inertial.find("inertia")
    if mass is None:
        mass = ElementTree.SubElement(inertial, "mass")
    if inertia is None:
        inertia = ElementTree.SubElement(inertial, "inertia")
    mass_kg = abs(float(mass.get("value", 0)))
    moments = np.linalg.eigvalsh(np.nan_to_num([float(inertia.get(key, 0)) for key in _INERTIA]).reshape(3, 3))
    if moments[0] > 0 and moments[2] <= mass_kg * _LARGEST_GYRATION_M**2:
        return False
    mass.set("value", repr(mass_kg))
    moment = max(mass_kg * _ASSUMED_GYRATION_M**2, 1e-9)
    inertia.attrib = {key: repr(moment if key[1] == key[2] else 0.0) for key in _INERTIA}
    return mass_kg > 0

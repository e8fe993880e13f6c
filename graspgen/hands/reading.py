"""Compiling MJCF and URDF files as they are published."""

import re
from pathlib import Path
from xml.etree import ElementTree

import mujoco

from graspgen.errors import InputError
from graspgen.hands.urdf import urdf_spec

MAX_FILE_BYTES = 50_000_000
MAX_BODIES = 1000
_LEAST_MASS_KG = 1e-4
_LEAST_INERTIA_KG_M2 = 1e-9


def compile_file(path: Path) -> tuple[mujoco.MjModel, str, list[str]]:
    """The file's model, with a name on every part; a name for it that can go in a folder's; and notes."""
    document = _parse(path)
    try:
        spec, notes = urdf_spec(document, path) if document.tag == "robot" else (_mjcf_spec(path), [])
        if len(spec.bodies) > MAX_BODIES:
            raise InputError(f"it has {len(spec.bodies)} bodies, and the limit is {MAX_BODIES}. Give the hand alone.")
        model = _compile(spec, notes)
    except InputError:
        raise
    except ValueError as error:
        cause = " ".join(str(error).split()).removeprefix("Error: ")
        raise InputError(f"MuJoCo can't compile it: {cause}. Mend that, or give the hand's main file.") from error
    # MJCF hands are all called right_hand.xml or the like, and URDF robots are often called "robot".
    name = document.get("model", "") if document.tag == "mujoco" else ""
    return model, re.sub(r"\W+", "_", name).strip("_")[:60] or re.sub(r"\W+", "_", path.stem), notes


def _parse(path: Path) -> ElementTree.Element:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(f"it takes {size / 1e6:.0f} MB, and the limit is {MAX_FILE_BYTES / 1e6:.0f} MB. Is it a hand?")
    content = path.read_bytes().lstrip()
    if re.search(rb'<xacro:|="[^"<>]*\$(\{|\(find)', re.sub(rb"(?s)<!--.*?-->", b"", content)):
        raise InputError(f"it is a xacro template. Expand it first: xacro {path.name} > hand.urdf")
    try:
        document = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"it is not valid XML ({error}). Give an MJCF or URDF file.") from error
    for element in document.iter():
        element.tag = element.tag.rpartition("}")[2]  # Some URDFs declare a namespace.
    if document.tag not in ("mujoco", "robot"):
        raise InputError(f"it starts with <{document.tag}>. Give an MJCF (<mujoco>) or URDF (<robot>) file.")
    return document


def _mjcf_spec(path: Path) -> mujoco.MjSpec:
    if path.suffix == ".xml":
        return mujoco.MjSpec.from_file(str(path))
    spec = mujoco.MjSpec.from_string(path.read_text(encoding="utf-8-sig"))
    spec.modelfiledir = f"{path.parent}/"
    return spec


def _compile(spec: mujoco.MjSpec, notes: list[str]) -> mujoco.MjModel:
    """Compile without whatever is only for show, since that is what goes missing and what takes the time."""
    compiler = spec.compiler
    compiler.fusestatic, compiler.discardvisual, compiler.balanceinertia = False, False, True
    compiler.boundmass = max(compiler.boundmass, _LEAST_MASS_KG)
    compiler.boundinertia = max(compiler.boundinertia, _LEAST_INERTIA_KG_M2)
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for light in spec.lights:
        light.texture = ""
    for element in (*spec.keys, *spec.sensors, *spec.skins, *spec.textures):
        spec.delete(element)
    _name_everything(spec)

    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    visuals = [geom for geom in spec.geoms if geom.meshname and not (geom.contype or geom.conaffinity)]
    visuals = [geom for geom in visuals if geom.name not in paired]
    from_geoms = compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    weighs = [geom.density > 0 and (from_geoms or not geom.parent.explicitinertial) for geom in visuals]
    _remove_geoms(spec, [geom for geom, has_mass in zip(visuals, weighs, strict=True) if not has_mass])
    try:
        return spec.copy().compile()
    except ValueError:
        _remove_geoms(spec, [geom for geom, has_mass in zip(visuals, weighs, strict=True) if has_mass])
        notes.append("left out the mass of visual meshes that can't be read")
        return spec.compile()


def _remove_geoms(spec: mujoco.MjSpec, geoms: list[mujoco.MjsGeom]) -> None:
    for geom in geoms:
        spec.delete(geom)
    used = {geom.meshname for geom in spec.geoms}
    for mesh in spec.meshes:
        if mesh.name not in used:
            spec.delete(mesh)


def _name_everything(spec: mujoco.MjSpec) -> None:
    for mesh in spec.meshes:
        mesh.name = mesh.name or Path(mesh.file).stem
    kinds = {"body": spec.bodies, "joint": spec.joints, "tendon": spec.tendons, "actuator": spec.actuators}
    for kind, elements in kinds.items():
        for index, element in enumerate(elements):
            if not element.name:
                element.name = f"unnamed_{kind}_{index}"

"""A file or a built-in name becomes a solid."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meshes.built_in import BUILT_IN_OBJECTS, built_in_points_m
from meshes.errors import InputError
from meshes.hulls import hull_of, simple_hull
from meshes.options import METRES_PER_UNIT, MeshOptions
from meshes.solid import ConvexPart, Solid, centre_of_mass, joined
from meshes.sources import is_built_in, object_name

HAND_SIZED_M = (0.015, 0.35)
DEFAULTS = MeshOptions()


@dataclass(frozen=True, eq=False)
class Measurement:
    name: str
    extents_m: np.ndarray
    faces: int
    problem: str | None

    @property
    def fits(self) -> bool:
        return self.problem is None


def measure(
    source: str | Path, options: MeshOptions = DEFAULTS, fits_m: tuple[float, float] = HAND_SIZED_M
) -> Measurement:
    solid = load_solid(source, options, fits_m)
    return Measurement(solid.name, solid.extents_m, len(solid.faces), None)


def load_solid(
    source: str | Path, options: MeshOptions = DEFAULTS, fits_m: tuple[float, float] = HAND_SIZED_M
) -> Solid:
    if is_built_in(source):
        parts = [hull_of(points) for points in built_in_points_m(str(source))]
        vertices, faces = joined(parts)
        content = vertices.tobytes()
    else:
        import trimesh

        if not Path(source).is_file():
            raise InputError(f"{source} is neither a file nor a built-in object ({', '.join(BUILT_IN_OBJECTS)}).")
        mesh = trimesh.load_mesh(source)
        vertices, faces, content = np.array(mesh.vertices), np.array(mesh.faces), Path(source).read_bytes()
        parts = [simple_hull(vertices, 0.003 * np.ptp(vertices, axis=0).max())]
    scale = METRES_PER_UNIT[options.unit or "m"] * (options.scale or 1)
    if options.size:
        scale = options.size / np.ptp(vertices, axis=0).max()
    centre = centre_of_mass(parts)
    transform = np.diag([scale, scale, scale, 1.0])
    transform[:3, 3] = -centre * scale
    return Solid(
        object_name(source),
        (vertices - centre) * scale,
        faces,
        tuple(ConvexPart((p.vertices_m - centre) * scale, p.faces) for p in parts),
        transform,
        np.array([0.0, 0, 1]) if source in ("lightbulb", "wineglass") else None,
        hashlib.sha256(content).hexdigest(),
        0.0,
        0.0,
    )

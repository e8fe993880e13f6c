"""Parsing a mesh file into surfaces, in the file's own coordinates."""

import io

import numpy as np
import trimesh

from meshes.errors import InputError, import_extra
from meshes.files import MeshFile, check_face_count, declared_faces
from meshes.point_clouds import reconstructed
from meshes.repair import bodies, repaired
from meshes.surface import Surface
from meshes.text_formats import tidied

_FLAT_SHARE_OF_SIZE = 1e-4
_STEP_CHORD_ERROR_MM = 0.1
_STEP_TURN_PER_FACE_RAD = 0.3


def read_surface(file: MeshFile) -> Surface:
    """Everything in the file as one repaired surface. A point cloud is given faces."""
    pieces = _parse(file, split_objects=False)
    has_faces = any(len(piece.faces) for piece in pieces)
    pieces = [piece for piece in pieces if len(piece.faces) or not has_faces]
    starts = np.cumsum([0] + [len(piece.vertices) for piece in pieces[:-1]])
    whole = Surface(
        np.concatenate([piece.vertices for piece in pieces]),
        np.concatenate([piece.faces + start for piece, start in zip(pieces, starts, strict=True)]),
    )
    _check_has_volume(file, whole.vertices)
    surface = repaired(whole if has_faces else reconstructed(whole.vertices, file.path))
    _check_has_volume(file, surface.vertices if surface.areas.any() else np.empty((0, 3)))
    return surface


def read_bodies(file: MeshFile) -> list[np.ndarray]:
    """The vertices of each object in the file, and of each connected piece of an object."""
    pieces = [piece for piece in _parse(file, split_objects=True) if len(piece.faces) and piece.longest_side > 0]
    return [body for piece in pieces for body in bodies(repaired(piece))]


def _parse(file: MeshFile, split_objects: bool) -> list[Surface]:
    """A surface for each node of the scene, with its transform applied."""
    check_face_count(file.path, declared_faces(file))
    if file.format == "step":
        import_extra("cascadio", "cad", f"Reading {file.path}")
    try:
        scene = _load_scene(file, split_objects)
        placed = [(scene.graph[node][0], scene.geometry[scene.graph[node][1]]) for node in scene.graph.nodes_geometry]
    # trimesh's parsers let through whatever a damaged file makes NumPy or Python raise.
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:100]}"
        raise InputError(
            f"{file.path} is not a valid {file.format.upper()} file ({cause}). Export it again."
        ) from error
    placed = [(to_file, shape) for to_file, shape in placed if isinstance(shape, trimesh.Trimesh | trimesh.PointCloud)]
    check_face_count(file.path, sum(len(getattr(shape, "faces", ())) for _, shape in placed))
    pieces = [_placed(file, shape, to_file) for to_file, shape in placed if len(shape.vertices)]
    if not pieces:
        raise InputError(
            f"{file.path} holds no {file.format.upper()} geometry. Check that it is whole, or export it again."
        )
    return pieces


def _load_scene(file: MeshFile, split_objects: bool) -> trimesh.Scene:
    with np.errstate(all="ignore"):
        return trimesh.load_scene(
            io.BytesIO(tidied(file)),
            file_type=file.format,
            resolver=file.buffers,
            process=False,
            skip_materials=True,
            split_objects=split_objects,
            tol_linear=_STEP_CHORD_ERROR_MM,
            tol_angular=_STEP_TURN_PER_FACE_RAD,
        )


def _placed(file: MeshFile, shape: trimesh.Trimesh | trimesh.PointCloud, to_file: np.ndarray) -> Surface:
    vertices = np.asarray(shape.vertices, float)
    faces = np.asarray(getattr(shape, "faces", ()), np.int64).reshape(-1, 3)
    if vertices.shape[1:] != (3,) or (len(faces) and not 0 <= faces.min() <= faces.max() < len(vertices)):
        raise InputError(f"{file.path} is damaged: some of its vertices are missing or incomplete. Export it again.")
    if len(faces):
        used, faces = np.unique(faces, return_inverse=True)
        vertices = vertices[used]
    else:
        # Depth cameras write NaN for the pixels that they could not measure.
        vertices = vertices[np.isfinite(vertices).all(axis=1)]
    if not (np.isfinite(vertices).all() and np.isfinite(to_file).all()):
        raise InputError(f"{file.path} has coordinates that are NaN or infinite. Repair it or export it again.")
    return Surface(vertices @ to_file[:3, :3].T + to_file[:3, 3], faces)


def _check_has_volume(file: MeshFile, vertices: np.ndarray) -> None:
    spreads = np.linalg.svd(vertices - vertices.mean(axis=0), compute_uv=False) if len(vertices) > 3 else np.zeros(3)
    if spreads[2] <= _FLAT_SHARE_OF_SIZE * spreads[0]:
        raise InputError(f"{file.path} is flat, so there is nothing to grasp. Give a mesh of a solid object.")

"""Collision shapes as points."""

from itertools import product

import mujoco
import numpy as np

_MAX_VERTICES = 100
_TOLERANCE_M = 1e-4
_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))


def mesh_vertices(model: mujoco.MjModel, mesh: int) -> np.ndarray:
    """(V, 3) in the frame of the geoms that use the mesh."""
    return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float)


def hull_vertices(points_m: np.ndarray) -> np.ndarray:
    """A few of the points, whose hull lies within 0.1 mm of the hull of all, as far as 100 points allow."""
    if len(points_m) <= _MAX_VERTICES:
        return points_m
    from meshes.hulls import few_corners  # It imports SciPy, which is slow and which the built-in hands don't need.

    return few_corners(points_m, _MAX_VERTICES, _TOLERANCE_M)[0]


def outline(model: mujoco.MjModel, data: mujoco.MjData, bodies: tuple[int, ...]) -> np.ndarray:
    """(N, 3) world points that outline the bodies' shapes: mesh vertices, and the corners of the others' boxes."""
    points = []
    for geom in np.flatnonzero(np.isin(model.geom_bodyid, bodies)):
        is_mesh = model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH
        local = mesh_vertices(model, model.geom_dataid[geom]) if is_mesh else _CORNERS * model.geom_aabb[geom, 3:]
        points.append(local @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom])
    return np.concatenate(points) if points else data.xpos[list(bodies)].copy()

"""Convex hulls with few corners."""

import numpy as np
from scipy.spatial import ConvexHull

from meshes.solid import MAX_PART_VERTICES, ConvexPart


def hull_of(points_m: np.ndarray) -> ConvexPart:
    """The exact hull."""
    hull = ConvexHull(points_m)
    corners, faces = np.unique(hull.simplices, return_inverse=True)
    a, b, c = points_m[hull.simplices].transpose(1, 0, 2)
    inward = np.einsum("ij,ij->i", np.cross(b - a, c - a), hull.equations[:, :3]) < 0
    faces[inward] = faces[inward, ::-1]
    return ConvexPart(points_m[corners], faces)


def simple_hull(points_m: np.ndarray, tolerance_m: float) -> ConvexPart:
    points_m = points_m[ConvexHull(points_m).vertices]
    if len(points_m) <= 8:
        return hull_of(points_m)
    axes = np.linalg.svd(points_m - points_m.mean(0), full_matrices=False)[2]
    along = points_m @ axes.T
    chosen = list({*along.argmin(0), *along.argmax(0)})
    while len(chosen) < 5:
        chosen.append(next(i for i in range(9) if i not in chosen))
    while len(chosen) < MAX_PART_VERTICES:
        planes = ConvexHull(points_m[chosen], qhull_options="QJ").equations
        height = (points_m @ planes[:, :3].T + planes[:, 3]).max(axis=1)
        if height.max() < tolerance_m:
            break
        chosen.append(height.argmax())
    return hull_of(points_m[chosen])

"""Convex hulls with few corners, and never flat."""

import numpy as np
from scipy.spatial import ConvexHull

from meshes.solid import MAX_PART_VERTICES, ConvexPart

MIN_THICKNESS_M = 0.0008
_CORNER_TOLERANCE_M = 0.0005
_TOO_FEW_TO_THIN_OUT = 8


def hull_of(points_m: np.ndarray) -> ConvexPart:
    """The exact hull of points that are not all in one plane."""
    hull = ConvexHull(points_m)
    corners, faces = np.unique(hull.simplices, return_inverse=True)
    a, b, c = points_m[hull.simplices].transpose(1, 0, 2)
    inward = np.einsum("ij,ij->i", np.cross(b - a, c - a), hull.equations[:, :3]) < 0
    faces[inward] = faces[inward, ::-1]
    return ConvexPart(points_m[corners], faces)


def planes_of(points_m: np.ndarray) -> np.ndarray:
    """(F, 4) outward unit normals and offsets of the hull's faces."""
    return ConvexHull(points_m).equations


def heights_m(planes: np.ndarray, points_m: np.ndarray) -> np.ndarray:
    """How far each point stands above the highest plane: negative inside the hull."""
    step = 1 + 40_000 // len(planes)  # So many heights stay in the cache.
    chunks_m = (points_m[start : start + step] for start in range(0, max(len(points_m), 1), step))
    return np.concatenate([(planes[:, :3] @ chunk_m.T + planes[:, 3:]).max(axis=0) for chunk_m in chunks_m])


def principal_axes(points_m: np.ndarray) -> np.ndarray:
    """(3, 3) unit rows, from the direction of least spread to that of most."""
    centred_m = points_m - points_m.mean(axis=0)
    return np.linalg.eigh(centred_m.T @ centred_m)[1].T


def thicken(points_m: np.ndarray) -> np.ndarray:
    """The points, spread along each direction in which they are thinner than MIN_THICKNESS_M."""
    for axis in principal_axes(points_m):
        missing_m = MIN_THICKNESS_M - np.ptp(points_m @ axis)
        if missing_m > 1e-9:
            points_m = np.concatenate([points_m - axis * missing_m / 2, points_m + axis * missing_m / 2])
    return points_m


def corners_of(points_m: np.ndarray) -> np.ndarray:
    points_m = thicken(points_m)
    return points_m[ConvexHull(points_m).vertices]


def simple_hulls(points_m: np.ndarray, tolerance_m: float) -> list[ConvexPart]:
    """The points' hull as one part or, where MAX_PART_VERTICES corners would miss it by the tolerance, as several."""
    all_m = corners_of(points_m)
    corners_m, miss_m = _fewer_corners(all_m, MAX_PART_VERTICES, _CORNER_TOLERANCE_M)
    if miss_m <= tolerance_m:
        return [hull_of(_pruned(corners_m, all_m, miss_m))]
    return [part for half_m in _halves(hull_of(points_m)) for part in simple_hulls(half_m, tolerance_m)]


def simplify_hull(
    points_m: np.ndarray, max_corners: int = MAX_PART_VERTICES, tolerance_m: float = _CORNER_TOLERANCE_M
) -> tuple[np.ndarray, float]:
    """At most `max_corners` of the hull's corners, and how far the hull stands out from theirs."""
    return _fewer_corners(corners_of(points_m), max_corners, tolerance_m)


def _fewer_corners(waiting_m: np.ndarray, max_corners: int, tolerance_m: float) -> tuple[np.ndarray, float]:
    """The corner that stands out most is added until the rest are close; closer on a thin hull, to keep its depth."""
    if len(waiting_m) <= _TOO_FEW_TO_THIN_OUT:
        return waiting_m, 0.0
    close_m = min(tolerance_m, np.ptp(waiting_m @ principal_axes(waiting_m)[0]) / 6)
    chosen_m = waiting_m[_tetrahedron(waiting_m)]
    while True:
        above_m = heights_m(planes_of(chosen_m), waiting_m)
        if above_m.max() <= close_m or len(chosen_m) == max_corners:
            return chosen_m, float(above_m.max())
        chosen_m = np.concatenate([chosen_m, waiting_m[[above_m.argmax()]]])
        waiting_m = waiting_m[above_m > 0]


def _pruned(corners_m: np.ndarray, points_m: np.ndarray, miss_m: float) -> np.ndarray:
    """Without the corners that later ones made needless: the points stand out no farther than before."""
    hull, kept = ConvexHull(corners_m), np.ones(len(corners_m), bool)
    for index, corner_m in enumerate(corners_m):
        kept[index] = False
        # The tip of a wedge stands little above either face, so it is measured along its own direction too.
        outward = hull.equations[(hull.simplices == index).any(axis=1), :3].sum(axis=0)
        kept[index] = (
            kept.sum() < _TOO_FEW_TO_THIN_OUT
            or ((corner_m - corners_m[kept]) @ outward).min() > miss_m * np.linalg.norm(outward)
            # Joggled, as the rest may be flat.
            or heights_m(ConvexHull(corners_m[kept], qhull_options="QJ").equations, points_m).max() > miss_m
        )
    return corners_m[kept]


def _halves(part: ConvexPart) -> list[np.ndarray]:
    """The corners of the two sides of a cut across the part's length."""
    along_m = (part.vertices_m - part.centroid_m) @ principal_axes(part.vertices_m)[2]
    start, end = part.faces.ravel(), np.roll(part.faces, 1, axis=1).ravel()
    crossing = (along_m[start] < 0) & (along_m[end] >= 0)
    start, end = start[crossing], end[crossing]
    share = (along_m[start] / (along_m[start] - along_m[end]))[:, None]
    cut_m = part.vertices_m[start] * (1 - share) + part.vertices_m[end] * share
    return [np.concatenate([part.vertices_m[side], cut_m]) for side in (along_m < 0, along_m >= 0)]


def _tetrahedron(points_m: np.ndarray) -> list[int]:
    """Four points that span a large volume: each is the farthest from the span of those before."""
    chosen = [int(np.linalg.norm(points_m - points_m.mean(axis=0), axis=1).argmax())]
    offsets_m = points_m - points_m[chosen[0]]
    for _ in range(3):
        lengths_m = np.linalg.norm(offsets_m, axis=1)
        chosen.append(int(lengths_m.argmax()))
        direction = offsets_m[chosen[-1]] / lengths_m.max()
        offsets_m = offsets_m - np.outer(offsets_m @ direction, direction)
    return chosen

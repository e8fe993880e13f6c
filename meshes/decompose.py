"""A surface in metres becomes convex parts: CoACD's cuts, then finer cuts where needed, then merging."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import ConvexHull

from meshes.air import Air
from meshes.coacd_cuts import split_by_coacd
from meshes.cutting import cut_until_convex
from meshes.hulls import simple_hulls, thickened
from meshes.merging import merged
from meshes.occupancy import Occupancy
from meshes.repair import welded
from meshes.solid import ConvexPart
from meshes.surface import Surface


def decompose(surface: Surface, occupancy: Occupancy, on_slow: Callable[[], None]) -> list[ConvexPart]:
    """Parts that are hulls of points of the solid itself, so nothing swells. `on_slow` is called before CoACD runs."""
    air = Air(occupancy)
    if air.excess(ConvexHull(thickened(surface.vertices))) <= 1:
        return simple_hulls(surface.vertices, air.tolerance_m)
    on_slow()
    corners_m = welded(surface, occupancy.pitch_m / 2).vertices
    points_m = np.concatenate([corners_m, occupancy.skin_m, occupancy.core_m()])
    pieces_m = cut_until_convex(split_by_coacd(surface, points_m), air)
    return [part for piece_m in merged(pieces_m, air) for part in simple_hulls(piece_m, air.tolerance_m)]

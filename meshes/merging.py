"""Joining neighbouring convex pieces for as long as their common hull stays out of the air."""

import heapq
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from meshes.air import Air
from meshes.hulls import heights_m, planes_of

# What a hull may hold beyond its pieces, as a layer over its surface, in tolerances. More than that is not air but
# other parts, and the overlap would count twice in the centre of mass.
_MAX_ADDED_LAYER = 0.5


@dataclass(frozen=True)
class _Group:
    corners_m: np.ndarray
    volume_m3: float
    """Of the pieces, not of their common hull."""
    neighbours: set[int]


def merged(pieces_m: list[np.ndarray], air: Air) -> list[np.ndarray]:
    """The hull corners of each group. The pair whose hull adds least is joined first."""
    neighbours = _neighbours(pieces_m, 1.5 * air.tolerance_m)
    groups = {i: _Group(piece_m, ConvexHull(piece_m).volume, neighbours[i]) for i, piece_m in enumerate(pieces_m)}
    offers: list[tuple[float, int, int, np.ndarray]] = []

    def offer_to_older_neighbours(index: int) -> None:
        group = groups[index]
        for other in sorted(other for other in group.neighbours if other < index):
            hull = ConvexHull(np.concatenate([group.corners_m, groups[other].corners_m]))
            added_layer_m = (hull.volume - group.volume_m3 - groups[other].volume_m3) / hull.area
            if added_layer_m <= _MAX_ADDED_LAYER * air.tolerance_m and air.excess(hull) <= 1:
                heapq.heappush(offers, (added_layer_m, index, other, hull.points[hull.vertices]))

    for index in groups:
        offer_to_older_neighbours(index)
    while offers:
        _, first, second, corners_m = heapq.heappop(offers)
        if first in groups and second in groups:
            index = max(groups) + 1
            one, other = groups.pop(first), groups.pop(second)
            around = (one.neighbours | other.neighbours) & groups.keys()
            for neighbour in around:
                groups[neighbour].neighbours.difference_update((first, second))
                groups[neighbour].neighbours.add(index)
            groups[index] = _Group(corners_m, one.volume_m3 + other.volume_m3, around)
            offer_to_older_neighbours(index)
    return [group.corners_m for group in groups.values()]


def _neighbours(pieces_m: list[np.ndarray], reach_m: float) -> list[set[int]]:
    low_m = np.array([piece_m.min(axis=0) for piece_m in pieces_m])
    high_m = np.array([piece_m.max(axis=0) for piece_m in pieces_m])
    neighbours: list[set[int]] = [set() for _ in pieces_m]
    for index, piece_m in enumerate(pieces_m):
        planes = planes_of(piece_m)
        boxes_meet = ((low_m < high_m[index] + reach_m) & (high_m > low_m[index] - reach_m)).all(axis=1)
        for other in np.flatnonzero(boxes_meet).tolist():
            if other != index and heights_m(planes, pieces_m[other]).min() < reach_m:
                neighbours[index].add(other)
                neighbours[other].add(index)
    return neighbours

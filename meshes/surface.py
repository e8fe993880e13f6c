"""A triangle mesh as plain arrays."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: np.ndarray
    """(V, 3)"""
    faces: np.ndarray
    """(F, 3); none for a point cloud."""

    @property
    def triangles(self) -> np.ndarray:
        return self.vertices[self.faces]

    @property
    def extents(self) -> np.ndarray:
        return np.ptp(self.vertices, axis=0)

    @property
    def longest_side(self) -> float:
        return float(self.extents.max())

    @property
    def areas(self) -> np.ndarray:
        a, b, c = self.triangles.transpose(1, 0, 2)
        return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2

    def sample(self, count: int) -> np.ndarray:
        """(count, 3) points, uniform by area and the same on every call."""
        rng, areas = np.random.default_rng(0), self.areas
        triangles = self.vertices[self.faces[rng.choice(len(areas), count, p=areas / areas.sum())]]
        return np.einsum("nc,nci->ni", rng.dirichlet(np.ones(3), count), triangles)

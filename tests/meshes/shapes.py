"""Meshes made in code, and slow, obvious measures of a solid."""

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from trimesh.triangles import closest_point


def saved(mesh, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    mesh.export(path)
    return path


def box(extents=(0.04, 0.05, 0.06), centre=(0, 0, 0)):
    return trimesh.creation.box(extents).apply_translation(centre)


def egg(subdivisions=3):
    return trimesh.creation.icosphere(subdivisions).apply_scale((0.015, 0.02, 0.025))


def cup(radius=0.03, height=0.05, wall=0.002, sections=48):
    inner = radius - wall
    profile = [(0, 0), (radius, 0), (radius, height), (inner, height), (inner, wall), (0, wall)]
    return trimesh.creation.revolve(profile, sections=sections)


def corner_bodies():
    return [box((0.06, 0.02, 0.02), (0.03, 0.01, 0.01)), box((0.02, 0.04, 0.02), (0.01, 0.04, 0.01))]


def corner():
    """An L of two boxes that share a face."""
    return trimesh.util.concatenate(corner_bodies())


def in_object_frame(solid, points):
    return trimesh.transform_points(np.asarray(points, float), solid.mesh_to_object)


def inside_parts(solid, points_m, margin_m=0.0):
    planes = [ConvexHull(part.vertices_m).equations for part in solid.parts]
    return np.any([(points_m @ p[:, :3].T + p[:, 3]).max(axis=1) <= margin_m for p in planes], axis=0)


def volume_m3(solid):
    return sum(ConvexHull(part.vertices_m).volume for part in solid.parts)


def distance_m(triangles_m, points_m):
    """To the nearest of all the triangles."""
    triangles_mm, count = triangles_m * 1000, len(triangles_m)
    nearest = (closest_point(triangles_mm, np.tile(point, (count, 1))) - point for point in points_m * 1000)
    return np.array([np.linalg.norm(offsets, axis=1).min() for offsets in nearest]) / 1000

"""Rewriting text meshes into the plain form that trimesh reads correctly.

As people save them, it silently skips indented lines, counts relative indices from the file's end and spans the
notches of concave faces.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from meshes.files import MeshFile

_MAX_CORNERS_TO_CLIP = 2000


def tidied(file: MeshFile) -> bytes:
    """The content without comments and spare white space; of an OBJ, only its vertices, faces and objects."""
    if not (file.format in ("obj", "off") or (file.format == "stl" and b"endfacet" in file.content[:1000].lower())):
        return file.content
    text = file.content.decode("utf-8-sig", errors="replace").replace("\\\r\n", " ").replace("\\\n", " ")
    lines = filter(None, (line.partition("#")[0].split() for line in text.splitlines()))
    return "\n".join(_obj_geometry(lines) if file.format == "obj" else map(" ".join, lines)).encode()


def _obj_geometry(lines: Iterable[list[str]]) -> Iterator[str]:
    vertices: list[str] = []
    for number, (keyword, *values) in enumerate(lines):
        if keyword == "v":
            vertices.append(" ".join(values[:3]))
            yield f"v {vertices[-1]}"
        elif keyword == "f":
            written = [value.partition("/")[0] for value in values]
            indices = [str(len(vertices) + 1 + int(index)) if index[0] == "-" else index for index in written]
            if 4 < len(indices) <= _MAX_CORNERS_TO_CLIP:
                corners = np.array([vertices[int(index) - 1].split() for index in indices], float)
                yield from (f"f {indices[a]} {indices[b]} {indices[c]}" for a, b, c in _ears(corners))
            else:
                yield f"f {' '.join(indices)}"
        elif keyword in ("o", "g"):
            yield f"o {number}"


def _ears(corners: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Triangles that tile a polygon (N, 3), each cut off at a convex corner and holding no other corner."""
    corners = corners - corners[0]
    facing = np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0)
    ring, misses = list(range(len(corners))), 0
    while len(ring) >= 3:
        triangle, others = corners[ring[:3]], corners[ring[3:]]
        normals = np.cross(facing, triangle[[1, 2, 0]] - triangle)
        is_convex = normals[0] @ (triangle[2] - triangle[0]) > 0
        offsets = others[:, None] - triangle
        held = ((offsets * normals).sum(axis=2) >= 0).all(axis=1) & offsets.any(axis=2).all(axis=1)
        # A polygon that crosses itself may have no ear; then any corner will do.
        if (is_convex and not held.any()) or misses > len(ring):
            yield ring[0], ring[1], ring[2]
            del ring[1]
            misses = 0
        else:
            ring.append(ring.pop(0))
            misses += 1

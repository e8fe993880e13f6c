"""Loading hands and meshes, and splitting a mesh into convex parts."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import coacd
import numpy as np
import trimesh

from benchmarks.speed.bench import Bench
from benchmarks.speed.measuring import Cost, call, python
from benchmarks.speed.tables import Row, row

LOAD = "import sys, meshes; meshes.load_solid(sys.argv[1])"
PARSE = "import sys, trimesh; trimesh.load(sys.argv[1])"
SHORT_SEARCH = {"mcts_nodes": 10, "mcts_iterations": 30, "mcts_max_depth": 2, "resolution": 1000}


def rows(bench: Bench) -> Iterator[Row]:
    hand = python("-c", "import graspgen; graspgen.load_hand('shadow')")
    yield row("`load_hand('shadow')`", [hand], "importing MuJoCo", [python("-c", "import mujoco")])

    sizes = bench.tenfold(50_000, least=200)
    for suffix in ("stl", "obj"):
        files = [_save(_egg(faces), bench.folder() / f"egg.{suffix}") for faces in sizes]
        cold, warm = zip(*(cold_and_warm(bench, file) for file in files), strict=True)
        parsed = [python("-c", PARSE, file) for file in files]
        yield row(f"A convex mesh in {suffix.upper()}, first load", cold, "`trimesh.load`", parsed, sizes, "faces")
        yield row("Later loads", warm, "`trimesh.load`", parsed, sizes, "faces", ("0.5 s", warm[1].seconds <= 0.5))

    sizes = bench.tenfold(10_000, least=200)
    files = [_save(_bent_egg(faces), bench.folder() / "bent.stl") for faces in sizes]
    cold = [python("-c", LOAD, file, environment=_empty_cache(bench)) for file in files]
    alone = [call(coacd_alone, file) for file in files]
    yield row("A bent mesh, split into convex parts", cold, "CoACD alone", alone, sizes, "faces")


def cold_and_warm(bench: Bench, file: Path) -> list[Cost]:
    environment = _empty_cache(bench)
    return [python("-c", LOAD, file, environment=environment) for _ in range(2)]


def coacd_alone(file: Path) -> list[np.ndarray]:
    """Each part's vertices, at CoACD's default threshold."""
    mesh = trimesh.load_mesh(file)
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    coacd.set_log_level("error")
    return [vertices for vertices, _ in coacd.run_coacd(coacd.Mesh(mesh.vertices, mesh.faces), **SHORT_SEARCH)]


def _empty_cache(bench: Bench) -> dict[str, str]:
    return os.environ | {"GRASPGEN_CACHE": str(bench.folder())}


def _egg(faces: int) -> trimesh.Trimesh:
    """Of about so many faces."""
    rings = round(math.sqrt(faces / 4))
    return trimesh.creation.uv_sphere(count=(rings + 1, rings)).apply_scale((0.02, 0.02, 0.05))


def _bent_egg(faces: int) -> trimesh.Trimesh:
    mesh = _egg(faces)
    mesh.vertices[:, 0] += 15 * mesh.vertices[:, 2] ** 2
    return mesh


def _save(mesh: trimesh.Trimesh, path: Path) -> Path:
    mesh.export(path)
    return path

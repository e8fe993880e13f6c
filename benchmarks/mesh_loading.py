"""Time to load a mesh, cold and warm, and the parts that result, beside CoACD alone.

python benchmarks/mesh_loading.py [MESH...] [--unit mm] [--no-baseline]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import coacd
import trimesh
import tyro

from meshes import MeshOptions, Solid, find_meshes, load_solid
from meshes.gap import gap_m
from meshes.holes import capped
from meshes.hulls import hull_of
from meshes.occupancy import Occupancy
from meshes.surface import Surface

MUG_TARGET_S = 30
WARM_TARGET_S = 0.5


@dataclass(frozen=True)
class Options:
    meshes: tyro.conf.Positional[tuple[Path, ...]] = ()
    """Files or folders. Default: a mug and a ball of 1.3 million faces, made here."""
    mesh: tyro.conf.OmitArgPrefixes[MeshOptions] = MeshOptions()  # noqa: RUF009
    baseline: bool = True
    """Also run CoACD alone, with its default threshold and a shortened search."""


def made_meshes(folder: Path) -> list[Path]:
    profile = [(0, 0), (0.04, 0), (0.04, 0.09), (0.036, 0.09), (0.036, 0.005), (0, 0.005)]
    handle = trimesh.creation.torus(0.025, 0.005)
    handle.update_faces(handle.triangles_center[:, 0] > 0)
    handle.vertices = handle.vertices[:, [0, 2, 1]] + (0.038, 0, 0.045)
    (trimesh.creation.revolve(profile, sections=128) + handle).export(folder / "mug.obj")
    trimesh.creation.icosphere(8, 0.025).export(folder / "dense_ball.stl")
    return [folder / "mug.obj", folder / "dense_ball.stl"]


def timed(action: Callable[[], object]) -> str:
    start_s, start_cpu_s = time.perf_counter(), sum(os.times()[:4])
    action()
    return f"{time.perf_counter() - start_s:.2f} s ({sum(os.times()[:4]) - start_cpu_s:.2f} CPU-s)"


def load_in_new_process(source: str | Path, options: MeshOptions) -> None:
    script = f"from pathlib import *; from meshes import *; load_solid({source!r}, {options!r})"
    subprocess.run([sys.executable, "-c", script], check=True)


def coacd_alone(solid: Solid) -> str:
    coacd.set_log_level("error")
    mesh, pieces = coacd.Mesh(solid.vertices_m, solid.faces), []
    search = {"mcts_nodes": 10, "mcts_iterations": 30, "mcts_max_depth": 2, "resolution": 1000}
    duration = timed(lambda: pieces.extend(coacd.run_coacd(mesh, **search)))
    parts = [hull_of(vertices) for vertices, _ in pieces]
    p99_m, max_m = gap_m(parts, Occupancy(capped(Surface(solid.vertices_m, solid.faces))[0]))
    corners = sum(len(part.vertices_m) for part in parts)
    return f"{len(parts)} parts, {corners} corners, gap {p99_m * 1e3:.1f}/{max_m * 1e3:.1f} mm, {duration}"


def report(name: str, source: str | Path, options: Options) -> None:
    cold, warm = (timed(lambda: load_in_new_process(source, options.mesh)) for _ in range(2))
    solid = load_solid(source, options.mesh)
    corners = sum(len(part.vertices_m) for part in solid.parts)
    print(
        f"{name} ({len(solid.faces):,} faces): {len(solid.parts)} parts, {corners} corners, "
        f"gap {solid.gap_p99_m * 1e3:.1f}/{solid.gap_max_m * 1e3:.1f} mm, cold {cold}, warm {warm}",
        flush=True,
    )
    if options.baseline and len(solid.parts) > 1:
        print(f"  CoACD alone: {coacd_alone(solid)}", flush=True)


def main(options: Options) -> None:
    print(f"Targets, imports included: a mug in {MUG_TARGET_S} s cold and {WARM_TARGET_S} s warm. Gap is p99/max.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GRASPGEN_CACHE"] = folder
        for name, source in find_meshes(options.meshes or made_meshes(Path(folder))):
            report(name, source, options)


if __name__ == "__main__":
    main(tyro.cli(Options))

"""Time what surrounds the search, each beside its baseline.

python benchmarks/building.py [start] [cores] [read] [hold] [cluster] [--mesh duck] [--hand leap]

The exit status is 1 if a target is missed. Targets are for two idle cores and warm caches.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar, get_args

import pyarrow.parquet as pq
import tyro

from graspgen.catalogue import build_grasps
from graspgen.grasp_set import GraspSet
from graspgen.hold import HoldTest
from graspgen.row_tables import scene_qpos

Part = Literal["start", "cores", "read", "hold", "cluster"]
Result = TypeVar("Result")


def timed(name: str, work: Callable[[], Result]) -> tuple[float, Result]:
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    result = work()
    seconds = time.perf_counter() - start
    print(f"{name:44} {seconds:7.2f} s {sum(os.times()[:4]) - cpu_start:7.2f} CPU-s", flush=True)
    return seconds, result


def meets(name: str, figure: float, least: float = 0, most: float = float("inf")) -> bool:
    print(f"  {name}: {figure:.4g} ({f'at least {least}' if least else f'at most {most}'})")
    return least <= figure <= most


@dataclass(frozen=True)
class Bench:
    mesh: str
    hand: str
    total: int
    hold_rows: int
    out: Path

    def build(self, **options: object) -> GraspSet:
        settings = {"total": self.total, "verify": "none", "overwrite": True} | options
        return build_grasps(self.mesh, self.hand, out=self.out, **settings)

    def start(self) -> bool:
        def python(name: str, *arguments: str) -> float:
            return timed(name, lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True))[0]

        command = ("-m", "pipelines.build_grasps", self.mesh, "--hand", self.hand, "--out", str(self.out / "tiny"))
        python("baseline: import mujoco, numba, pyarrow", "-c", "import mujoco, numba, pyarrow.parquet")
        help_s = python("--help", *command, "--help")
        tiny_s = python("--total 500", *command, "--total", "500")
        python("the same again: up to date", *command, "--total", "500")
        return meets("--help, s", help_s, most=0.5) & meets("tiny build, s", tiny_s, most=5)

    def cores(self) -> bool:
        one_s, _ = timed(f"{self.total:,} rows, one thread", lambda: self.build(workers=1, verify="sample"))
        two_s, _ = timed(f"{self.total:,} rows, two threads", lambda: self.build(workers=2, verify="sample"))
        return meets("speed-up", one_s / two_s, least=1.8)

    def read(self) -> bool:
        grasps = self.build()
        print(f"writing, with the card and pictures: {grasps.manifest['seconds']['writing']} s")
        plain_s, _ = timed("baseline: pyarrow.parquet.read_table", lambda: pq.read_table(grasps.files()))
        ours_s, _ = timed(f"rows(): {self.total:,} rows as arrays", grasps.rows)
        timed(
            "rows(): poses and ctrl",
            lambda: grasps.rows(columns=["joint_pos", "object_pos", "object_quat_wxyz", "ctrl"]),
        )
        return meets("times the baseline", ours_s / plain_s, most=3)

    def hold(self) -> bool:
        grasps = self.build(total=self.hold_rows, test=0)
        rows, test = grasps.rows(), HoldTest(grasps.model())
        qpos, ctrl = scene_qpos(rows), rows["ctrl"]
        _, held = timed(f"baseline: full test of {len(qpos)} rows", lambda: test.holds(qpos, ctrl))
        _, kept = timed("screening them", lambda: test.screen(qpos, ctrl))
        print(f"  {held.sum()} hold; screening keeps {(kept & held).sum()} of them and {(kept & ~held).sum()} others")
        return meets("share of the kept rows that hold", held[kept].mean(), least=0.995)

    def cluster(self) -> bool:
        from distributed import LocalCluster

        _, near = timed(f"baseline: {self.total:,} rows, two threads", lambda: self.build(workers=2))
        loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=loopback
        ) as dask:
            self.build(cluster=dask.scheduler_address, total=500)  # The workers import graspgen.
            _, far = timed("two Dask workers (CPU: client alone)", lambda: self.build(cluster=dask.scheduler_address))
        return meets("same files", far.manifest["files"] == near.manifest["files"], least=1)


def main(
    parts: tuple[Part, ...] = get_args(Part),
    /,
    mesh: str = "duck",
    hand: str = "leap",
    total: int = 500_000,
    hold_rows: int = 1000,
) -> None:
    with tempfile.TemporaryDirectory() as out:
        bench = Bench(mesh, hand, total, hold_rows, Path(out))
        bench.build(total=100)
        met = [getattr(bench, part)() for part in parts]
    sys.exit(not all(met))


if __name__ == "__main__":
    tyro.cli(main)

"""Reading a set's `train` split back."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

import graspgen
from benchmarks.speed.bench import Bench
from benchmarks.speed.measuring import call
from benchmarks.speed.tables import Row, row

STATE = ["joint_pos", "object_pos", "object_quat_wxyz", "ctrl"]


def rows(bench: Bench) -> Iterator[Row]:
    folders, baseline = [built.folder for built in bench.ducks()], "pyarrow reads the columns"
    for what, columns in (("`rows()` of the poses and `ctrl`", STATE), ("`rows()`", None)):
        ours, plain = ([call(read, folder, columns) for folder in folders] for read in (_arrays, _table))
        target = ("3 times the baseline", ours[1].seconds <= 3 * plain[1].seconds)
        yield row(what, ours, baseline, plain, bench.totals, "rows", target)
    yield row("Opening the viewer", [call(_view, folder) for folder in folders], baseline, plain, bench.totals, "rows")


def _arrays(folder: Path, columns: list[str] | None) -> None:
    graspgen.load_grasps(folder).rows(columns=columns)


def _table(folder: Path, columns: list[str] | None) -> None:
    for path in graspgen.load_grasps(folder).files():
        with pq.ParquetFile(path) as file:
            file.read(columns)


def _view(folder: Path) -> None:
    graspgen.view_grasps(folder, port=0).stop()

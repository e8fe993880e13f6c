"""The command `curate`, beside a plain copy of the same Parquet files."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed.bench import Bench
from benchmarks.speed.measuring import Cost, command, python
from benchmarks.speed.pose_files import conversations, draw, write_columns
from benchmarks.speed.tables import Row, row

FILES = 4
PICTURE_BYTES = 200_000
COPY = """import sys, pathlib, pyarrow.parquet as pq
for path in pathlib.Path(sys.argv[1]).glob("*.parquet"):
    source = pq.ParquetFile(path)
    with pq.ParquetWriter(pathlib.Path(sys.argv[2], path.name), source.schema_arrow) as writer:
        for group in range(source.num_row_groups):
            writer.write_table(source.read_row_group(group))
"""


def rows(bench: Bench) -> Iterator[Row]:
    for what, write, count in (
        ("Joint angles", write_columns, 500_000),
        (f"Conversations with pictures of {PICTURE_BYTES // 1000} kB", _write_pictures, 600),
    ):
        sizes = bench.tenfold(count, least=10 * FILES)
        ours, plain = zip(*(_curate_and_copy(bench, write, size) for size in sizes), strict=True)
        target = ("twice the baseline", ours[1].seconds <= 2 * plain[1].seconds)
        yield row(what, ours, "pyarrow copies the files", plain, sizes, "rows", target)


def _curate_and_copy(bench: Bench, write: Callable[[np.ndarray, Path], None], size: int) -> tuple[Cost, Cost]:
    source, copy, out = (bench.folder() for _ in range(3))
    for index in range(FILES):
        write(draw(size // FILES, seed=index), source / f"train-{index}.parquet")
    plain = python("-c", COPY, source, copy)
    shutil.rmtree(copy)
    ours = command("curate", source, "--hand", "shadow", "--drop", "tendon_split", "--out", out / "curated")
    for folder in (source, out):
        shutil.rmtree(folder)
    return ours, plain


def _write_pictures(poses: np.ndarray, path: Path) -> None:
    images = [{"bytes": os.urandom(PICTURE_BYTES), "path": "pose.png"} for _ in poses]
    pq.write_table(pa.table({"image": images, "conversations": conversations(poses)}), path, row_group_size=100)

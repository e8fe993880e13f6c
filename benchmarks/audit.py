"""Time auditing and curating, each beside its baseline, on data that is made here.

python benchmarks/audit.py [rules] [conversations] [collision] [curate] [small] [formats] [--scale 0.1]

The exit status is 1 if a target is missed. Targets are for two cores and --scale 1.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

import mujoco
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import tyro
from mujoco.batch import Batch

import curation
from graspgen.hands import load_hand

Part = Literal["rules", "conversations", "collision", "curate", "small", "formats"]
HAND = load_hand("shadow")
OTHER_RULES = ["tendon_split", "tendon_order", "mimic", "joint_limits", "non_finite", "duplicate"]
READ = (
    "import sys, pyarrow.parquet as pq\nfor batch in pq.ParquetFile(sys.argv[1], pre_buffer=False).iter_batches(): pass"
)
COPY = """import sys, pathlib, pyarrow.parquet as pq
for path in pathlib.Path(sys.argv[1]).glob("*.parquet"):
    source = pq.ParquetFile(path)
    with pq.ParquetWriter(pathlib.Path(sys.argv[2], path.name), source.schema_arrow) as writer:
        for group in range(source.num_row_groups):
            writer.write_table(source.read_row_group(group))
"""
# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def draw(rows: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).uniform(*HAND.model.jnt_range.T, (rows, HAND.model.nq)).astype(np.float32)


def columns(poses: np.ndarray) -> pa.Table:
    return pa.table(dict(zip(HAND.joint_names, poses.T, strict=True)))


def vectors(poses: np.ndarray) -> pa.Table:
    lists = pa.FixedSizeListArray.from_arrays(poses.ravel(), poses.shape[1]).cast(pa.list_(pa.float32()))
    return pa.table({"qpos": lists}, metadata={"joint_names": json.dumps(HAND.joint_names)})


def conversations(poses: np.ndarray) -> list[list[dict[str, object]]]:
    form = "".join(f"<{joint}>{{:.4f}}</{joint}>" for joint in HAND.joint_names)
    system = {"role": "system", "content": "Estimate the joint angles, as: " + form.replace("{:.4f}", "angle")}
    user = {
        "role": "user",
        "content": [{"type": "image", "content": "pose.png"}, {"type": "text", "content": "<Pose>"}],
    }
    answers = ([{"type": "text", "content": form.format(*pose)}] for pose in poses.tolist())
    return [[system, user, {"role": "assistant", "content": answer}] for answer in answers]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def process(*arguments: object) -> tuple[float, float]:
    """Seconds and peak GB of a Python process, start-up included."""
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", PEAK, sys.executable, *map(str, arguments)])
    return time.perf_counter() - start, int(peak) / 1e9


def command(name: str, source: Path, *options: object) -> tuple[float, float]:
    return process("-m", f"pipelines.{name}", source, "--hand", "shadow", *options)


def report(name: str, figure: str, baseline: str, target: str = "", met: bool = True) -> bool:
    print(f"{name:44} {figure:26} {baseline:40} {target} {'' if met else 'MISSED'}", flush=True)
    return met


def time_rules(folder: Path, scale: float) -> list[bool]:
    poses, path, met = draw(int(5e6 * scale)), folder / "poses.parquet", []
    for layout in (columns, vectors):
        pq.write_table(layout(poses), path)
        seconds, peak_gb = command("audit", path, "--skip", "self_collision")
        figure, baseline = (
            f"{seconds:.1f} s, {peak_gb:.2f} GB",
            f"pyarrow reads it in {process('-c', READ, path)[0]:.1f} s",
        )
        name = f"rules, {len(poses):,} rows as {layout.__name__}"
        met.append(report(name, figure, baseline, "10 s, 1 GB", seconds <= 10 and peak_gb <= 1))
    seconds, peak_gb = command("audit", path, "--skip", "self_collision", "--out", folder / "report")
    return [*met, report("  with the report", f"{seconds:.1f} s, {peak_gb:.2f} GB", "")]


def time_conversations(folder: Path, scale: float) -> list[bool]:
    chats, met = conversations(draw(rows := int(1e5 * scale))), []
    texts = [json.dumps(chat) for chat in chats]
    pq.write_table(pa.table({"conversations": texts}), folder / "chats.parquet", row_group_size=100)
    (folder / "chats.jsonl").write_text("".join(f'{{"conversations": {text}}}\n' for text in texts))
    del chats
    baseline = f"json.loads alone: {rows / timed(lambda: [len(json.loads(text)) for text in texts]):,.0f} rows/s"
    for name in ("chats.parquet", "chats.jsonl"):
        rate = rows / timed(lambda name=name: curation.audit(folder / name, HAND, skip=["self_collision"]).summary)
        met.append(report(f"conversations in {name}", f"{rate:,.0f} rows/s", baseline, "50,000 rows/s", rate >= 5e4))
    return met


def time_collision(folder: Path, scale: float) -> list[bool]:
    poses = draw(int(4096 * max(1, 50 * scale // 1)))
    pq.write_table(columns(poses), folder / "poses.parquet")
    batch = Batch(HAND.model, 4096)

    def bare() -> None:
        for chunk in poses.reshape(-1, 4096, HAND.model.nq):
            batch.bind("qpos")[:] = chunk
            batch.forward(stage=mujoco.mjtStage.mjSTAGE_POS)

    theirs = len(poses) / timed(bare)
    ours = len(poses) / timed(lambda: curation.audit(folder / "poses.parquet", HAND, skip=OTHER_RULES).summary)
    figure, baseline = f"{ours:,.0f} rows/s, {theirs / ours:.2f}x", f"MuJoCo's batch: {theirs:,.0f} rows/s"
    return [report("self_collision", figure, baseline, "1.5x", theirs / ours <= 1.5)]


def time_curate(folder: Path, scale: float) -> list[bool]:
    def pictures(seed: int) -> tuple[pa.Table, int]:
        poses = draw(int(2500 * scale), seed)
        images = [{"bytes": os.urandom(200_000), "path": "pose.png"} for _ in poses]
        return pa.table({"image": images, "conversations": [json.dumps(chat) for chat in conversations(poses)]}), 100

    def angles(seed: int) -> tuple[pa.Table, int]:
        return columns(draw(int(1.25e6 * scale), seed)), 1 << 20

    met = []
    for make in (pictures, angles):
        with tempfile.TemporaryDirectory(dir=folder) as work:
            source, copy = Path(work, "source"), Path(work, "copy")
            for made in (source, copy):
                made.mkdir()
            for shard in range(4):
                table, group_rows = make(shard)
                pq.write_table(table, source / f"train-{shard}.parquet", group_rows)
            size_gb = sum(path.stat().st_size for path in source.iterdir()) / 1e9
            plain_s = process("-c", COPY, source, copy)[0]
            seconds, peak_gb = command("curate", source, "--drop", "tendon_split", "--out", Path(work, "out"))
        name, figure = (
            f"curate {size_gb:.1f} GB of {make.__name__}",
            f"{seconds:.1f} s, {peak_gb:.2f} GB, {seconds / plain_s:.2f}x",
        )
        met.append(report(name, figure, f"pyarrow copies it in {plain_s:.1f} s", "2x", seconds <= 2 * plain_s))
    return met


def time_small(folder: Path, scale: float) -> list[bool]:
    pq.write_table(columns(draw(2000)), folder / "small.parquet")
    seconds, _ = command("audit", folder / "small.parquet", "--out", folder / "report")
    baseline = f"without the report: {command('audit', folder / 'small.parquet')[0]:.1f} s"
    help_s = process("-m", "pipelines.audit", "--help")[0]
    return [
        report("2,000 rows, report with rendered gallery", f"{seconds:.1f} s", baseline, "15 s", seconds <= 15),
        report("--help", f"{help_s:.2f} s", f"Python starts in {process('-c', '')[0]:.2f} s", "0.5 s", help_s <= 0.5),
    ]


def time_formats(folder: Path, scale: float) -> list[bool]:
    table = columns(poses := draw(int(1e5 * scale)))
    pyarrow.csv.write_csv(table, folder / "poses.csv")
    (folder / "poses.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    np.savez(folder / "poses.npz", qpos=poses, joint_names=HAND.joint_names)
    np.save(folder / "poses.npy", np.array([{"qpos": row} for row in table.to_pylist()]))
    baselines: dict[str, tuple[str, Callable[[Path], object]]] = {
        "poses.csv": ("pyarrow.csv", pyarrow.csv.read_csv),
        "poses.jsonl": ("json.loads", lambda path: [json.loads(line) for line in path.read_text().splitlines()]),
        "poses.npz": ("numpy.load", lambda path: np.load(path)["qpos"]),
        "poses.npy": ("numpy.load", lambda path: np.load(path, allow_pickle=True)),
    }
    for name, (reader, read) in baselines.items():
        ours = len(poses) / timed(
            lambda name=name: curation.audit(folder / name, HAND, skip=["self_collision"]).summary
        )
        theirs = len(poses) / timed(lambda name=name, read=read: read(folder / name))
        report(f"rules on {name}", f"{ours:,.0f} rows/s", f"{reader} alone: {theirs:,.0f} rows/s")
    return []


def main(parts: tuple[Part, ...] = get_args(Part), /, scale: float = 1.0) -> None:
    met = []
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            met += globals()[f"time_{part}"](Path(folder), scale)
    sys.exit(not all(met))


if __name__ == "__main__":
    tyro.cli(main)

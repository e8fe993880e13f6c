"""Random poses of the Shadow Hand, in each format that the audit reads, with the plainest way to parse it."""

import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import yaml

from graspgen import load_hand

HAND = load_hand("shadow")
NAMES = list(HAND.joint_names)
EPISODE_STEPS = 200


@dataclass(frozen=True)
class PoseFile:
    what: str
    suffix: str
    rows: int
    """The smaller size: what takes a fraction of a second."""
    write: Callable[[np.ndarray, Path], object]
    parser: str
    parse: Callable[[Path], object]
    least_rows_per_s: int = 0


def draw(rows: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).uniform(*HAND.model.jnt_range.T, (rows, HAND.model.nq)).astype(np.float32)


def columns(poses: np.ndarray) -> pa.Table:
    return pa.table(dict(zip(NAMES, poses.T, strict=True)))


def conversations(poses: np.ndarray) -> list[str]:
    """As JSON, in the layout of Menlo/robot-hand-poses."""
    form = "".join(f"<{joint}>{{:.4f}}</{joint}>" for joint in NAMES)
    turns = [
        {"role": "system", "content": "Estimate the joint angles, as: " + form.replace("{:.4f}", "angle")},
        {"role": "user", "content": [{"type": "image", "content": "pose.png"}, {"type": "text", "content": "<Pose>"}]},
        {"role": "assistant", "content": [{"type": "text", "content": "ANSWER"}]},
    ]
    before, after = json.dumps(turns).split("ANSWER")
    return [before + form.format(*pose) + after for pose in poses.tolist()]


def write_columns(poses: np.ndarray, path: Path) -> None:
    pq.write_table(columns(poses), path, use_dictionary=False)


def _write_vectors(poses: np.ndarray, path: Path) -> None:
    lists = pa.FixedSizeListArray.from_arrays(poses.ravel(), poses.shape[1]).cast(pa.list_(pa.float32()))
    pq.write_table(pa.table({"qpos": lists}, metadata={"joint_names": json.dumps(NAMES)}), path, use_dictionary=False)


def _write_chats(poses: np.ndarray, path: Path) -> None:
    pq.write_table(pa.table({"conversations": conversations(poses)}), path, row_group_size=100)


def _write_chat_lines(poses: np.ndarray, path: Path) -> None:
    path.write_text("".join(f'{{"conversations": {chat}}}\n' for chat in conversations(poses)))


def _write_lines(poses: np.ndarray, path: Path) -> None:
    path.write_text("".join(json.dumps(pose) + "\n" for pose in _dicts(poses)))


def _write_episodes(poses: np.ndarray, path: Path) -> None:
    with h5py.File(path, "w") as file:
        file.attrs["joint_names"] = NAMES
        for start in range(0, len(poses), EPISODE_STEPS):
            file[f"data/demo_{start // EPISODE_STEPS}/qpos"] = poses[start : start + EPISODE_STEPS]


def _dicts(poses: np.ndarray) -> list[dict[str, float]]:
    return [dict(zip(NAMES, pose, strict=True)) for pose in poses.astype(float).round(5).tolist()]


def _read_parquet(path: Path) -> int:
    return sum(map(len, pq.ParquetFile(path, pre_buffer=False).iter_batches()))


def _read_chats(path: Path) -> int:
    return sum(len(json.loads(chat)) for chat in pq.read_table(path)["conversations"].to_pylist())


def _read_lines(path: Path) -> int:
    with path.open() as lines:
        return sum(len(json.loads(line)) for line in lines)


def _read_episodes(path: Path) -> int:
    with h5py.File(path) as file:
        return sum(len(episode["qpos"][:]) for episode in file["data"].values())


POSE_FILES = (
    PoseFile("Parquet, a column a joint", "parquet", 500_000, write_columns, "pyarrow", _read_parquet, 500_000),
    PoseFile("Parquet, vectors", "parquet", 500_000, _write_vectors, "pyarrow", _read_parquet, 500_000),
    PoseFile("Parquet, conversations", "parquet", 10_000, _write_chats, "`json.loads`", _read_chats, 50_000),
    PoseFile("JSON Lines, conversations", "jsonl", 10_000, _write_chat_lines, "`json.loads`", _read_lines, 50_000),
    PoseFile("JSON Lines", "jsonl", 10_000, _write_lines, "`json.loads`", _read_lines),
    PoseFile(
        "Arrow",
        "arrow",
        100_000,
        lambda poses, path: pyarrow.feather.write_feather(columns(poses), path),
        "pyarrow",
        pyarrow.feather.read_table,
    ),
    PoseFile(
        "CSV",
        "csv",
        20_000,
        lambda poses, path: pyarrow.csv.write_csv(columns(poses), path),
        "pyarrow",
        pyarrow.csv.read_csv,
    ),
    PoseFile(f"HDF5, episodes of {EPISODE_STEPS}", "h5", 20_000, _write_episodes, "h5py", _read_episodes),
    PoseFile(
        "`.npz`",
        "npz",
        100_000,
        lambda poses, path: np.savez(path, qpos=poses, joint_names=NAMES),
        "`numpy.load`",
        lambda path: np.load(path)["qpos"],
    ),
    PoseFile(
        "A pickle of dicts",
        "pkl",
        10_000,
        lambda poses, path: path.write_bytes(pickle.dumps([{"qpos": pose} for pose in _dicts(poses)])),
        "`pickle.loads`",
        lambda path: pickle.loads(path.read_bytes()),
    ),
    PoseFile(
        "JSON",
        "json",
        10_000,
        lambda poses, path: path.write_text(json.dumps(_dicts(poses))),
        "`json.loads`",
        lambda path: json.loads(path.read_bytes()),
    ),
    PoseFile(
        "YAML",
        "yaml",
        300,
        lambda poses, path: path.write_text(yaml.dump(_dicts(poses), Dumper=yaml.CSafeDumper)),
        "PyYAML's C loader",
        lambda path: yaml.load(path.read_bytes(), yaml.CSafeLoader),
    ),
)

"""Poses with known faults, and the ways in which people save them."""

import functools
import io
import json

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import curation
from graspgen.hands import load_hand

SHADOW = functools.cache(lambda: load_hand("shadow"))
FINGERS = ("FF", "MF", "RF", "LF")
JOINTS = [
    *("WRJ2", "WRJ1", "FFJ4", "FFJ3", "FFJ2", "FFJ1", "MFJ4", "MFJ3", "MFJ2", "MFJ1", "RFJ4", "RFJ3", "RFJ2", "RFJ1"),
    *("LFJ5", "LFJ4", "LFJ3", "LFJ2", "LFJ1", "THJ5", "THJ4", "THJ3", "THJ2", "THJ1"),
]
ZERO_BASED = [f"robot0:{joint[:3]}{int(joint[3]) - 1}" for joint in JOINTS]
IMAGE_FEATURE = {"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})}


def audit(source, **options):
    return curation.audit(source, SHADOW(), **{"skip": ["self_collision"], **options})


def curate(source, out, drop=("tendon_split",), **options):
    return curation.curate(source, SHADOW(), out=out, drop=drop, **options)


def kept_rows(curated):
    return pq.read_table(curated.folder / "data")


def draw(rows, seed=0):
    """Each joint on its own within its range, to four decimals."""
    return np.random.default_rng(seed).uniform(*SHADOW().model.jnt_range.T, (rows, len(JOINTS))).round(4)


def splits_of(poses):
    """(rows, 4): middle joint less distal joint."""
    return np.stack([poses[:, JOINTS.index(f"{f}J2")] - poses[:, JOINTS.index(f"{f}J1")] for f in FINGERS], axis=1)


def is_split(poses):
    return (np.abs(splits_of(poses)) > 1.2).any(axis=1)


def as_dicts(poses, names=JOINTS):
    return [dict(zip(names, pose, strict=True)) for pose in poses.tolist()]


def as_columns(poses, names=JOINTS):
    return dict(zip(names, poses.T, strict=True))


def csv_text(poses, names=JOINTS, separator=",", decimal="."):
    rows = [separator.join(repr(value).replace(".", decimal) for value in pose) for pose in poses.tolist()]
    return "\n".join([separator.join(names), *rows]) + "\n"


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def tags(pose):
    return "".join(f"<lh_{joint}>{value}</lh_{joint}>" for joint, value in zip(JOINTS, pose, strict=True))


def conversation(answer):
    return [
        {"role": "system", "content": "Answer like this: " + tags([0.1] * len(JOINTS))},
        {"role": "user", "content": [{"type": "text", "content": "<Pose>"}]},
        {"role": "assistant", "content": [{"type": "text", "content": answer}]},
    ]


def png(shade, side=8, noise=False):
    pixels = (
        np.random.default_rng(shade).integers(0, 256, (side, side, 3)) if noise else np.full((side, side, 3), shade)
    )
    encoded = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(encoded, "PNG")
    return encoded.getvalue()


def hdf5(path, datasets, attributes=(), on="/"):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        file[on].attrs.update(attributes)


def write_menlo(path, poses, group_rows=100, **picture):
    """Row i's picture has the shade i."""
    images = [{"bytes": png(row, **picture), "path": f"{row}.png"} for row in range(len(poses))]
    said = [json.dumps(conversation(tags(pose))) for pose in poses.tolist()]
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"image": images, "conversations": said}, metadata=IMAGE_FEATURE), path, group_rows)
    return path


def write_columns(path, poses, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(as_columns(poses) | more), path)
    return path

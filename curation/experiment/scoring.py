"""Hits by group of joints, and gains with paired intervals."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from graspgen.hands import Hand

# The Menlo report's seven groups. They leave out the knuckles' flexion (J3) and LFJ5.
_SHADOW_GROUPS = {
    "first finger pair": r"FFJ[12]",
    "middle finger pair": r"MFJ[12]",
    "ring finger pair": r"RFJ[12]",
    "little finger pair": r"LFJ[12]",
    "thumb": r"THJ[1-5]",
    "wrist": r"WRJ[12]",
    "abduction": r"[FMRL]FJ4",
}


class Gain(NamedTuple):
    """A difference in the share of hits, and its 95% interval."""

    mean: float
    low: float
    high: float


def joint_groups(hand: Hand, labelled: Sequence[str]) -> dict[str, list[str]]:
    """The report's groups for a Shadow Hand; for any other, each finger and the wrist. Only `labelled` joints count."""
    names = hand.joint_names
    groups = {group: [n for n in names if re.search(f"{ending}$", n)] for group, ending in _SHADOW_GROUPS.items()}
    if not all(joints for group, joints in groups.items() if group != "wrist"):
        bodies = dict(zip(names, hand.model.jnt_bodyid, strict=True))
        groups = {finger.name: [name for name in names if bodies[name] in finger.bodies] for finger in hand.fingers}
        groups["wrist and palm"] = [name for name in names if not any(name in joints for joints in groups.values())]
    groups = {group: [name for name in joints if name in labelled] for group, joints in groups.items()}
    return {group: joints for group, joints in groups.items() if joints}


def group_hits(
    errors_rad: np.ndarray, joint_names: Sequence[str], groups: Mapping[str, list[str]], tolerance_rad: float
) -> dict[str, np.ndarray]:
    """From errors (..., poses, joints): whether each group is a hit (..., poses), and "overall" the share that are."""
    close = np.abs(errors_rad) <= tolerance_rad
    hits = {
        group: close[..., [joint_names.index(name) for name in joints]].all(axis=-1).astype(float)
        for group, joints in groups.items()
    }
    return hits | {"overall": np.mean(list(hits.values()), axis=0)}


def paired_gain(hits: np.ndarray, baseline_hits: np.ndarray) -> Gain:
    """Compare two arms' hits (seeds, poses), paired by seed and by pose.

    Both the seeds and the test poses are samples, so both variances count. A bootstrap is too narrow with three seeds;
    this is a t interval with Satterthwaite's degrees of freedom. It counts the noise that they share twice, which errs
    on the wide side.
    """
    differences = hits - baseline_hits
    mean, counts = float(differences.mean()), np.array(differences.shape)
    variances = np.array([differences.mean(axis=1).var(ddof=1), differences.mean(axis=0).var(ddof=1)]) / counts
    if not variances.any():
        return Gain(mean, mean, mean)
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    half_width = float(stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum()))
    return Gain(mean, max(mean - half_width, -1.0), min(mean + half_width, 1.0))

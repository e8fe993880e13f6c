"""Angles become radians. Values that can't be radians are refused, never guessed at."""

import re
from collections.abc import Sequence

import mujoco
import numpy as np

from curation.options import Unit
from curation.poses import joint_ranges
from graspgen.errors import InputError
from graspgen.hands import Hand

_DEGREES_IN_NAME = re.compile(r"(?i)([\W_](deg|degs|degrees?)|°)\W*$")
_SAMPLED_ROWS = 512
_BENT_RAD = 0.5
_ENOUGH_VALUES = 50_000


class Units:
    """Converts batches in place, and watches those that came without a unit."""

    def __init__(self, hand: Hand, unit: Unit | None) -> None:
        self._unit = unit
        self._hinges = hand.model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE
        self._lower, self._upper = joint_ranges(hand)
        self._values = self._outside = self._beyond_one = self._negative = 0
        self._largest_deg: dict[str, float] = {}
        self.applied: set[str] = set()

    def to_radians(self, angles: np.ndarray, names: Sequence[str | None], path: str) -> None:
        """`angles` is (joints, rows), and `names` is what the file calls each joint, which may state its unit."""
        if self._unit == "normalized":
            span = np.where(np.isfinite(self._upper - self._lower), self._upper - self._lower, np.nan)
            angles[:] = self._lower + (angles + 1) / 2 * span
        degrees = np.array([self._unit == "deg" or bool(name and _DEGREES_IN_NAME.search(name)) for name in names])
        if self._unit in (None, "deg") and degrees.any():
            largest = self._largest_deg.get(path, 0.0)
            self._largest_deg[path] = np.fmax.reduce(np.abs(angles[degrees]), axis=None, initial=largest)
            angles[degrees & self._hinges] = np.radians(angles[degrees & self._hinges])
        self.applied.add(self._unit or ("deg" if degrees.any() else "rad"))
        if self._unit is None:
            self._watch(angles)

    def files_like_radians(self) -> list[str]:
        """Files that were read as degrees, in which joints move, but never by more than π."""
        return [path for path, largest in self._largest_deg.items() if _BENT_RAD < largest <= np.pi]

    def check_not_normalized(self) -> None:
        """Normalised values stay near [-1, 1] and are often far outside joints whose range is narrower."""
        if self._outside >= max(10, 0.1 * self._values) and self._beyond_one <= 0.01 * self._values:
            raise InputError(
                f"the values look like normalised actions: they lie between -1 and 1, and "
                f"{self._outside / self._values:.0%} are well outside their joint's range. Pass --unit normalized, "
                "or --unit rad if they are radians."
                + " None is negative: map 0..1 onto -1..1 first."
                * (not self._negative)
            )

    def _watch(self, angles: np.ndarray) -> None:
        sample = angles[self._hinges, :: max(1, angles.shape[1] // _SAMPLED_ROWS)]
        excess = np.maximum(self._lower[self._hinges] - sample, sample - self._upper[self._hinges])
        far, moved = np.count_nonzero(excess > np.pi), np.count_nonzero(np.abs(sample) > 0)
        if far > 0.3 * moved:
            raise InputError(
                f"the values look like degrees: they reach {np.nanmax(np.abs(sample)):g}, and {far / moved:.0%} are "
                "over half a turn outside their joint's range. Pass --unit deg, or --unit rad if they are radians."
            )
        self._values += int(np.sum(~np.isnan(sample)))
        self._outside += int(np.sum(excess > 0.15))
        self._beyond_one += int(np.sum(np.abs(sample) > 1.2))
        self._negative += int(np.sum(sample < 0))
        if self._values >= _ENOUGH_VALUES:
            self.check_not_normalized()

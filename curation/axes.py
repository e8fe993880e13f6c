"""Joints whose axes point the other way in the data than in the hand's model."""

from collections.abc import Sequence

import numpy as np

from curation.poses import joint_index
from graspgen.hands import Hand, match_joints

# The Adroit model of the Shadow Hand, which DexGraspNet, DAPG and Gym use, counts joints from zero and turns these
# four the other way. Its thumb tip, the last of them, bends from 0 to -1.571.
_ADROIT_REVERSED = ("FFJ4", "MFJ4", "THJ2", "THJ1")
_PAST_ITS_LIMIT_RAD = 0.1


class Axes:
    """Turns round the joints that the user names, or else Adroit's where the first poses show that it made them."""

    def __init__(self, hand: Hand, negate: Sequence[str]) -> None:
        self._hand, self._settled = hand, bool(negate)
        self.negated = sorted({joint_index(hand, joint) for joint in negate if joint != "none"})
        self.are_adroits = False

    def align(self, angles_rad: np.ndarray, counts_from_zero: bool) -> None:
        """In place, on (joints, rows)."""
        if not self._settled:
            self._settled = True
            shadow = len(match_joints(_ADROIT_REVERSED, self._hand.joint_names).columns) == len(_ADROIT_REVERSED)
            if counts_from_zero and shadow:
                joints = [joint_index(self._hand, joint) for joint in _ADROIT_REVERSED]
                thumb_tip = angles_rad[joints[-1]]
                below, above = np.sum(thumb_tip < -_PAST_ITS_LIMIT_RAD), np.sum(thumb_tip > _PAST_ITS_LIMIT_RAD)
                if below > 20 * above:
                    self.negated, self.are_adroits = joints, True
        angles_rad[self.negated] *= -1

"""Rows of a grasp set as tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@dataclass(frozen=True)
class Grasps:
    joint_pos: Tensor
    object_pos: Tensor
    object_quat_wxyz: Tensor
    ctrl: Tensor

    @classmethod
    def of(cls, arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> "Grasps":
        return cls(*(torch.tensor(arrays[prefix + column], dtype=torch.float32) for column in COLUMNS))

    def arrays(self, prefix: str = "") -> dict[str, NDArray[np.float32]]:
        return {prefix + column: values.numpy() for column, values in vars(self).items()}

    def __len__(self) -> int:
        return len(self.ctrl)

    def __getitem__(self, rows: Tensor | slice) -> "Grasps":
        return Grasps(*(values[rows] for values in vars(self).values()))

    @property
    def qpos(self) -> Tensor:
        return torch.cat([self.joint_pos, self.object_pos, self.object_quat_wxyz], dim=1)


COLUMNS = [field.name for field in fields(Grasps)]

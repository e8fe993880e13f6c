"""How a mesh file is sized and split. Light to import: command lines are built from it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from meshes.errors import InputError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}


@dataclass(frozen=True)
class MeshOptions:
    """The object's size, and optionally its convex parts."""

    unit: Literal["m", "cm", "mm", "in"] | None = None
    """Unit of the file's coordinates. Default: the file's own (glTF, STEP), or else metres."""
    scale: float | None = None
    """Multiply the object's size by this, after the unit."""
    size: float | None = None
    """Resize the object so that its longest side has this length, in metres."""
    parts: Path | None = None
    """Your own convex parts, in the mesh's coordinates: a folder with a file for each, or one file with all."""

    def __post_init__(self) -> None:
        if self.unit is not None and self.unit not in METRES_PER_UNIT:
            raise InputError(f"--unit {self.unit} is unknown. Use one of: {', '.join(METRES_PER_UNIT)}.")
        for option, value in (("--scale", self.scale), ("--size", self.size)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{option} must be a positive number, not {value:g}.")
        if self.size is not None and self.scale is not None:
            raise InputError("--size and --scale both set the object's size. Give only one of them.")

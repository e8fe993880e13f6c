"""The options of identification. Nothing heavy is imported here, so that `--help` is quick."""

import math
from dataclasses import dataclass
from pathlib import Path

from graspgen.errors import InputError


@dataclass(frozen=True, kw_only=True)
class IdentifyOptions:
    mass: float
    """Of everything that swings, in kg. With the length, it is what turns angles into torques."""
    length: float
    """From the servo's axis to the centre of that mass, in m."""
    inertia: float = 0.0
    """Of that mass about its own centre, in kg m². Whatever is left out here counts as the servo's."""
    out: Path = Path("data/out/servo.toml")
    """The hand profile to write. The plot goes beside it, as a .png."""
    overwrite: bool = False

    def __post_init__(self) -> None:
        for name, value, most, unit in (("mass", self.mass, 20, "kilograms"), ("length", self.length, 2, "metres")):
            if not 0 < value <= most:
                raise InputError(f"--{name} is {value}. Give it in {unit}: above 0 and at most {most}.")
        if not 0 <= self.inertia < math.inf:
            raise InputError(f"--inertia is {self.inertia}. Give it in kg m²: 0 or more.")
        if Path(self.out).suffix.lower() != ".toml":
            raise InputError(f"--out is {self.out}. A hand profile's name must end in .toml.")

"""Measure whether curating a dataset of pictures and poses helps a model trained on it."""

import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from curation.experiment.options import CompareOptions
from curation.options import ReadOptions, Thresholds
from pipelines._command import run


@dataclass(frozen=True, kw_only=True)
class Command(CompareOptions):
    """Train one small model on the released, curated and randomly cut rows, and compare them. Needs the train extra."""

    source: Annotated[Positional[str], arg(metavar="SOURCE")]
    """A folder or a Hub dataset with pictures, poses, and the splits train and test."""
    hand: str = "shadow"
    """leap, shadow, menagerie:NAME, or an MJCF or URDF file."""
    out: Path = Path("data/out/comparison")
    """The result's folder."""
    reading: ReadOptions = field(default_factory=ReadOptions)
    thresholds: Thresholds = field(default_factory=Thresholds)


def main(command: Command) -> None:
    from curation.experiment.compare import compare_curation

    options = asdict(command)
    options |= options.pop("reading") | options.pop("thresholds")
    print(compare_curation(**options, say=lambda line: print(line, file=sys.stderr)))


if __name__ == "__main__":
    run(Command, main, "compare_curation")

"""Measure whether curating a dataset of pictures and poses helps a model trained on it."""

from dataclasses import dataclass
from pathlib import Path

from curation.experiment.options import CompareOptions
from pipelines._command import run
from pipelines._poses import PoseCommand, terminal_progress


@dataclass(frozen=True, kw_only=True)
class Command(CompareOptions, PoseCommand):
    """Train one small model on the released, the curated and randomly cut rows, and compare them. The source needs
    pictures and the splits train and test. Needs the train extra. Run it again to resume."""

    out: Path = Path("data/out/comparison")
    """The result's folder."""


def main(command: Command) -> None:
    from curation.experiment.compare import compare_curation

    with terminal_progress("comparison") as progress:
        result = compare_curation(**command.arguments(), progress=progress)
    print(f"{result}\n\nResults: {result.folder}")


if __name__ == "__main__":
    run(Command, main, "compare_curation")

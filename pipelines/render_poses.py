"""Render a simulated dataset of pictures and joint angles for any hand."""

from dataclasses import asdict, dataclass
from pathlib import Path

from curation.experiment.options import RenderOptions
from pipelines._command import run
from pipelines._poses import terminal_progress


@dataclass(frozen=True, kw_only=True)
class Command(RenderOptions):
    """Render random poses of a hand, in the layout of Menlo/robot-hand-poses."""

    hand: str = "shadow"
    """leap, shadow, menagerie:NAME, or an MJCF or URDF file."""
    out: Path = Path("data/out/poses")
    """The dataset's folder."""


def main(command: Command) -> None:
    from curation.experiment.render import render_poses

    with terminal_progress("poses") as progress:
        folder = render_poses(**asdict(command), progress=progress)
    print(f"Wrote {command.train:,} train and {command.test:,} test rows to {folder}")


if __name__ == "__main__":
    run(Command, main, "render_poses")

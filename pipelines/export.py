"""Export a trained policy as one ONNX graph, from sensor readings to joint targets."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from graspgen.errors import import_extra
from pipelines._command import run


@dataclass(frozen=True)
class Options:
    """Export a run's policy with its observation and action code, for a control loop that has only onnxruntime."""

    run: tyro.conf.Positional[Path]
    """A folder that train wrote, such as data/policies/pose-reach."""
    out: Path | None = None
    """Default: RUN/policy.onnx."""
    w: float | None = None
    """Fix a safety filter's correction weight, from 0 to 2. Default: it is an input of the graph."""


def main(options: Options) -> None:
    import_extra("rsl_rl", "train", "Export")
    from trainer import export

    print(f"Wrote {export(options.run, options.out, options.w)}")


if __name__ == "__main__":
    run(Options, main, "export")

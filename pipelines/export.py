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


def main(options: Options) -> None:
    import_extra("rsl_rl", "train", "Export")
    from trainer import export

    print(f"Wrote {export(options.run, options.out)}")


if __name__ == "__main__":
    run(Options, main, "export")

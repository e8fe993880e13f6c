"""Run every speed benchmark in turn. Each prints its figures beside their baselines from the same run.

    python benchmarks/everything.py [MESH...] [--quick] [--judge SCRIPT]

It takes about half an hour on two idle cores, and needs the extras `train` and `cluster`. `--quick` builds sets of
50,000 rows and audits a tenth of the data. The exit status is 1 if a benchmark misses a target or fails.
"""

import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tyro

from meshes import BUILT_IN_OBJECTS


@dataclass(frozen=True)
class Options:
    meshes: tyro.conf.Positional[tuple[Path, ...]] = ()
    """Timed as well as the built-in objects."""
    quick: bool = False
    judge: Path | None = None
    """See grasps.py."""


def main(options: Options) -> int:
    meshes = [str(mesh.resolve()) for mesh in options.meshes]
    judge = ["--judge", str(options.judge.resolve())] if options.judge else []
    failed = []
    with tempfile.TemporaryDirectory() as sets:
        duck, cube = f"{sets}/leap-duck", f"{sets}/leap-cube"
        total = "50000" if options.quick else "500000"
        for name, *arguments in (
            ("grasps", *BUILT_IN_OBJECTS, *map(shlex.quote, meshes), "--total", total, "--keep", sets, *judge),
            ("building",),
            ("mesh_loading", *meshes),
            ("pictures", duck),
            ("audit", "--scale", "0.1" if options.quick else "1"),
            ("publishing", duck),
            ("trainer_speed", cube),
            ("cabinet_speed",),
            ("depth_rendering",),
        ):
            print(f"\n## {name}\n", flush=True)
            command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
            if subprocess.run(command, cwd=Path(__file__).parent.parent).returncode:
                failed.append(name)
    print(f"\nMissed a target or failed: {', '.join(failed) or 'none'}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(tyro.cli(Options, description=__doc__)))

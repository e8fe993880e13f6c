"""Watch a trained policy in the browser, or write an animation of it."""

from dataclasses import dataclass, fields
from pathlib import Path

import tyro

from graspgen.errors import import_extra
from pipelines._command import run
from trainer.options import PlayOptions


@dataclass(frozen=True)
class Options(PlayOptions):
    """Watch a run's policy. The viewer is served to this machine alone, until Ctrl-C."""

    run: tyro.conf.Positional[Path]
    """A folder that train wrote, such as data/policies/pose-reach."""


def main(options: Options) -> None:
    import_extra("rsl_rl", "train", "Playing a policy")
    from trainer import play

    given = {field.name: getattr(options, field.name) for field in fields(PlayOptions)}
    play(options.run, lambda url: print(f"Open {url} in a browser. Ctrl-C stops the viewer.", flush=True), **given)
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    run(Options, main, "play")

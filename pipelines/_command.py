"""What every command shares: option parsing and exit statuses."""

import os
import sys
from collections.abc import Callable
from typing import NoReturn, TypeVar

import tyro

from graspgen.errors import InputError

Options = TypeVar("Options")

CHECK_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def run(options_type: type[Options], main: Callable[[Options], int | None], name: str) -> NoReturn:
    """Parse the command line into `options_type`, call `main` and exit with its status."""
    try:
        options = tyro.cli(
            options_type,
            prog=f"python -m pipelines.{name}",
            config=(tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
        )
        sys.exit(main(options))
    except BrokenPipeError:
        os._exit(PIPE_CLOSED)  # The reader has left, as `head` does; an ordinary exit would flush to it again.
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(INTERRUPTED)

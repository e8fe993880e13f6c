"""The error that every package raises for input that the user can mend."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the file or option, the cause and the remedy; commands print it and exit 2."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that comes with an optional extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the {extra!r} extra ({error}). In a clone of graspgen, run: pip install '.[{extra}]'"
        ) from error

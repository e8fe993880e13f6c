"""Errors that users can mend."""

from meshes.errors import InputError, import_extra

__all__ = ["InputError", "NoGraspError", "import_extra"]


class NoGraspError(InputError):
    """The search gave up. The message names the test that rejected most attempts."""

"""What a user chooses about a publication."""

import re
from dataclasses import dataclass

from graspgen.errors import InputError


@dataclass(frozen=True, kw_only=True)
class PublishOptions:
    public: bool = False
    """Make a new repository public. An existing one keeps its visibility."""
    dry_run: bool = False
    """Print the files, deletions and card, and change nothing."""
    license: str | None = None
    """The Hub's identifier of your licence, such as cc-by-4.0. A curated set keeps its source's."""
    config: str | None = None
    """Name of a single set's configuration. By default HAND-OBJECT, or `default` for a curated dataset."""
    replace: bool = False
    """Replace data that graspgen didn't write, after tagging the old revision."""
    allow_paths: bool = False
    """Publish absolute paths that came with the source. Your own home folder's is still refused."""
    create_pr: bool = False
    """Open a pull request, and leave the main branch as it is."""

    def __post_init__(self) -> None:
        if self.license is not None and not re.fullmatch(r"[A-Za-z0-9.+_-]+", self.license):
            raise InputError(f"--license {self.license!r} is not one of the Hub's identifiers, such as cc-by-4.0.")

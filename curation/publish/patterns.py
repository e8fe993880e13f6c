"""Which files a configuration in a card serves to `datasets.load_dataset`."""

import bisect
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

from fsspec.utils import glob_translate

Config = Mapping[str, Any]


def split_patterns(config: Config) -> dict[str, list[str]]:
    """Each split's globs, from any of the forms that `data_files` may take."""
    patterns: dict[str, list[str]] = {}
    for item in as_list(config.get("data_files", "**")):
        split, globs = (item["split"], item["path"]) if isinstance(item, Mapping) else ("train", item)
        rooted = (posixpath.normpath(posixpath.join(config.get("data_dir") or "", glob)) for glob in as_list(globs))
        patterns.setdefault(split, []).extend(rooted)
    return patterns


def served_files(config: Config, sorted_paths: Sequence[str]) -> set[str]:
    return matching([glob for globs in split_patterns(config).values() for glob in globs], sorted_paths)


def matching(globs: Sequence[str], sorted_paths: Sequence[str]) -> set[str]:
    """Each glob only looks at paths with its literal start, so hundreds of configurations stay quick."""
    found: set[str] = set()
    for glob in globs:
        start = re.split(r"[*?\[]", glob)[0]
        first, last = (bisect.bisect_left(sorted_paths, bound) for bound in (start, start + "\U0010ffff"))
        found.update(filter(re.compile(glob_translate(glob)).match, sorted_paths[first:last]))
    return found


def as_list(value: Any) -> list[Any]:
    """Card metadata may give one value in place of a list."""
    return value if isinstance(value, list) else [] if value is None else [value]

"""Which files are data, and of which split. The conventions are those of the `datasets` library."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from fsspec.utils import glob_translate

from curation.formats.registry import FORMATS, format_of
from graspgen.errors import InputError

Splits = dict[str, list[str]]

_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_SHARD = re.compile(r"(?:^|/)data/(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*$")
_SPLIT_NAME = re.compile(r"\w+(\.\w+)*")
_NOT_DATA = (
    "config.json",
    "dataset_info.json",
    "dataset_infos.json",
    "dataset_dict.json",
    "state.json",
    "manifest.json",
)


def data_files(paths: Iterable[str]) -> list[str]:
    """The paths that a reader could take, sorted."""
    return sorted(
        path
        for path in paths
        if format_of(path)
        and posixpath.basename(path) not in _NOT_DATA
        and not any(part.startswith((".", "__", "~$")) for part in path.split("/"))
    )


def splits_in_card(config: Mapping[str, Any], paths: list[str]) -> Splits:
    """The splits of one entry of a card's `configs`. Image folders name their pictures, which bring their metadata."""
    folder = str(config.get("data_dir") or "")
    listed = config.get("data_files")
    if not listed:
        return splits_by_name(_matching([posixpath.join(folder, "**")], paths))
    if isinstance(listed, list) and isinstance(listed[0], dict):
        listed = {entry.get("split"): entry.get("path") for entry in listed}
    splits = {}
    for split, patterns in (listed if isinstance(listed, dict) else {"train": listed}).items():
        globs = [posixpath.join(folder, str(glob)) for glob in (patterns if isinstance(patterns, list) else [patterns])]
        if not _SPLIT_NAME.fullmatch(str(split)):
            raise InputError(f"its card names a split {split!r}. A split's name is letters, digits and underscores.")
        splits[str(split)] = _one_format(_matching(globs, paths))
        if not splits[str(split)]:
            raise InputError(f"its card lists {', '.join(globs)} for the split {split!r}, and no pose file matches.")
    return splits


def splits_by_name(paths: list[str]) -> Splits:
    """Splits from shard names, else from folder names, else from file names; else everything is `train`.

    Unlike `datasets`, one test_tube.csv doesn't hide the files beside it: where no name says train, they are `train`.
    """
    paths = [path for path in paths if is_image_metadata(path)] or paths
    for split_of in (_shard_split, _folder_split, _file_split, lambda _: "train"):
        splits: Splits = {}
        for path in paths:
            if split := split_of(path):
                splits.setdefault(split, []).append(path)
        formats = {format_of(path) for named in splits.values() for path in named}
        rest = [path for path in paths if not split_of(path) and format_of(path) in formats]
        if rest and split_of is not _shard_split:
            splits.setdefault("train", rest)
        if splits:
            order = sorted(splits, key=lambda name: [*_KEYWORDS, name].index(name))
            return {split: _one_format(splits[split]) for split in order}
    return {}


def is_image_metadata(path: str) -> bool:
    return posixpath.basename(path).lower() in ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def _matching(globs: list[str], paths: list[str]) -> list[str]:
    patterns = [re.compile(glob_translate(re.sub(r"\*\*(?=[^/])", "**/*", posixpath.normpath(glob)))) for glob in globs]
    return list(dict.fromkeys(path for pattern in patterns for path in paths if pattern.match(path)))


def _one_format(paths: list[str]) -> list[str]:
    paths = [path for path in paths if is_image_metadata(path)] or paths
    counts = Counter(map(format_of, paths))
    commonest = max(FORMATS, key=counts.__getitem__)
    return [path for path in paths if format_of(path) is commonest]


def _shard_split(path: str) -> str | None:
    return shard[1] if (shard := _SHARD.search(path)) else None


def _folder_split(path: str) -> str | None:
    return _keyword_in(PurePosixPath(path).parent.as_posix())


def _file_split(path: str) -> str | None:
    return _keyword_in(posixpath.basename(path))


def _keyword_in(text: str) -> str | None:
    found = (
        split for split, words in _KEYWORDS.items() if re.search(f"(?i)(^|[-._ /0-9])({words})($|[-._ /0-9])", text)
    )
    return next(found, None)

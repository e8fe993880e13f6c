"""The pictures of a dataset's rows: embedded in a column, or files that a metadata table names."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from curation.formats.table import is_list, is_text, text_leaves
from curation.layouts.cells import decode
from curation.options import ReadOptions
from curation.sources.source import Source, open_source
from graspgen.errors import InputError

_PATH_COLUMN = re.compile(r"(?i)(^|_)(file_?name|(image|img|rgb)(_?(path|file))?)s?$")
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm", ".avif")
_NAMES_A_PICTURE = rf"""(?i)({"|".join(map(re.escape, _PICTURE_SUFFIXES))})($|["'\\])"""


def is_picture_name(name: str) -> bool:
    return name.lower().endswith(_PICTURE_SUFFIXES)


def is_media(kind: pa.DataType) -> bool:
    """Whether this is how `datasets` stores a picture, or a list of them."""
    kind = kind.value_type if is_list(kind) else kind
    return pa.types.is_struct(kind) and "bytes" in kind.names


def picture_column(schema: pa.Schema) -> str | None:
    for field in schema:
        binary = field.type in (pa.binary(), pa.large_binary()) and any(word in field.name for word in ("im", "rgb"))
        named = is_text(field.type.value_type if is_list(field.type) else field.type) and _PATH_COLUMN.search(
            field.name
        )
        if is_media(field.type) or binary or named:
            return field.name
    return None


def picture_names(rows: pa.Table) -> set[str]:
    """The picture files that rows name, at any depth of any column, and inside JSON such as a conversation's."""
    chunks = (chunk for column in rows.columns for chunk in column.chunks)
    leaves = (leaf for chunk in chunks for leaf in text_leaves(chunk, of_embedded_files=False))
    cells = [leaf.filter(pc.match_substring_regex(leaf, _NAMES_A_PICTURE)).to_pylist() for leaf in leaves]
    return set(filter(is_picture_name, _texts(cells)))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value := decode(value), str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def picture_path(source: Source, table_path: str, name: str) -> str | None:
    """The file that a table means by `name`, from its own folder or the dataset's, if it lies within the dataset."""
    if "\0" in name or len(name) >= 1024:
        return None
    folders = (posixpath.dirname(table_path), source.home)
    paths = (posixpath.normpath(posixpath.join(folder, name.replace("\\", "/"))) for folder in folders)
    return next((path for path in paths if source.store.size(path) is not None), None)


def picture_bytes(source: Source, table_path: str, cell: Any) -> bytes | None:
    if isinstance(cell, list):
        cell = next(iter(cell), None)
    if isinstance(cell, dict):
        cell = cell["bytes"] or cell.get("path")
    if isinstance(cell, str):
        return source.store.read(path) if (path := picture_path(source, table_path, cell)) else None
    return cell if isinstance(cell, bytes) else None


def read_pictures(source: str | Path, split: str, **options: Any) -> Iterator[bytes | None]:
    """The encoded picture of each row of a split, in the order of `read_poses`. `options` are `ReadOptions`'."""
    dataset = open_source(source, ReadOptions(**options))
    for path in dataset.splits[split]:
        with dataset.open(path, lambda names: 0) as table:
            if (column := picture_column(table.schema)) is None:
                raise InputError("none of its columns holds pictures.")
            for rows in table.batches([column]):
                yield from (picture_bytes(dataset, path, cell) for cell in rows.objects(column))

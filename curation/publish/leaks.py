"""Stop a publication that would give away a local path, the user name in it, or a token."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from curation.formats.table import text_leaves
from curation.publish.local_paths import MAY_HOLD_A_PATH, find_local_path
from graspgen.errors import InputError

_TOKEN = re.compile(r"hf_[A-Za-z0-9]{30,}")
_BATCH_ROWS = 1024


def refuse_leaks(folder: Path, names: Iterable[str], allow_paths: bool) -> None:
    """graspgen writes none of these, but a curated set carries its source's text and picture paths unchanged."""
    private = {str(path) for path in (Path.home(), folder.resolve()) if path != path.parent}
    suspect = "|".join([_TOKEN.pattern, MAY_HOLD_A_PATH, *map(re.escape, private)])
    for name in names:
        for text in _texts(folder / name, suspect):
            if _TOKEN.search(text):
                raise InputError(
                    f"{folder / name} holds what looks like a Hub token. Remove it from the source and make the set "
                    "again. Nothing was uploaded."
                )
            for path in private:
                if path in text and re.search(rf"(?<![\w.<]){re.escape(path)}(?![\w-])", text):
                    raise InputError(
                        f"{folder / name} holds the local path {path}. Remove it from the source and make the set "
                        "again. Nothing was uploaded."
                    )
            if not allow_paths and (other := find_local_path(text)):
                raise InputError(
                    f"{folder / name} holds the local path {other[:200]}. Remove it from the source and make the set "
                    "again, or pass --allow-paths if anyone may see it. Nothing was uploaded."
                )


def _texts(path: Path, suspect: str) -> Iterator[str]:
    """A text file; or a table's metadata, and those of its text cells in which the pattern `suspect` is found."""
    if path.suffix == ".parquet":
        with pq.ParquetFile(path) as table:
            yield from (
                value.decode(errors="replace") for pair in (table.metadata.metadata or {}).items() for value in pair
            )
            leaves = map(table.schema.column, range(table.metadata.num_columns))
            if columns := [leaf.path for leaf in leaves if leaf.logical_type.type in ("STRING", "JSON")]:
                for batch in table.iter_batches(_BATCH_ROWS, columns=columns):
                    for cells in text_leaves(batch.to_struct_array()):
                        yield from cells.filter(pc.match_substring_regex(cells, suspect)).unique().to_pylist()
    else:
        with path.open(encoding="utf-8", errors="replace") as file:
            if "\0" not in (start := file.read(8000)):  # Git's test for text
                yield start + file.read()

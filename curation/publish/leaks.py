"""Stop a publication that would give away a local path, the user name in it, or a token."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow.parquet as pq

from graspgen.errors import InputError

_TEXT_SUFFIXES = {"", ".cff", ".html", ".ipynb", ".json", ".jsonl", ".md", ".mtl", ".obj", ".txt", ".urdf", ".xml"}
_TOKEN = re.compile(r"hf_[A-Za-z0-9]{30,}")


def refuse_leaks(folder: Path, names: Iterable[str]) -> None:
    """graspgen writes none of these, but a curated set carries its source's text and picture paths unchanged."""
    private = {str(path) for path in (Path.home(), folder.resolve()) if path != path.parent}
    for name in names:
        for text in _texts(folder / name):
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


def _texts(path: Path) -> Iterator[str]:
    """A text file; or a table's metadata and the paths that `datasets` stores beside pictures, but not its data."""
    if path.suffix.lower() in _TEXT_SUFFIXES:
        yield path.read_text(encoding="utf-8", errors="replace")
    elif path.suffix == ".parquet":
        with pq.ParquetFile(path) as table:
            yield str(table.metadata.metadata)
            leaves = (table.schema.column(index).path for index in range(table.metadata.num_columns))
            if columns := [leaf for leaf in leaves if leaf.endswith(("path", "file_name", "source_file"))]:
                yield from (str(batch.to_pydict()) for batch in table.iter_batches(columns=columns))

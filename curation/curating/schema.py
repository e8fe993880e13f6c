"""Rows of any format as Parquet columns. Parquet and Arrow columns are left exactly as they are."""

import json
import posixpath
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from curation.formats.parquet import ArrowTable, ParquetTable
from curation.formats.registry import ARROW, PARQUET, format_of
from curation.formats.table import Records, Rows, Table, is_list, is_text, to_json
from curation.reading import PoseReader
from curation.sources.partitions import with_partitions
from curation.sources.pictures import is_picture_name, picture_path
from curation.sources.source import Source
from curation.sources.splits import is_image_metadata
from graspgen.errors import InputError

_MEDIA = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_EMBEDDED_ROWS = 100
_FETCHES_AT_ONCE = 8


def common_schema(reader: PoseReader) -> pa.Schema:
    """One type for each column of the files whose format has none of its own. Where no type fits, it is JSON."""
    kinds: dict[str, pa.DataType] = {}
    for path, layout in reader.layouts.items():
        if format_of(path) not in (PARQUET, ARROW):
            with reader.open(path) as table:
                for field in (
                    field for rows in table.batches(layout.columns, everything=True) for field in rows.table.schema
                ):
                    kinds[field.name] = _wider(kinds.get(field.name, field.type), field.type)
    return pa.schema(kinds)


def whole_rows(reader: PoseReader, path: str, table: Table, schema: pa.Schema) -> Iterator[Rows]:
    """A file's rows with all their columns. An image folder's get their pictures, as `datasets` would load them."""
    for rows in table.batches(reader.layouts[path].columns, everything=True):
        if not isinstance(table, ParquetTable | ArrowTable):
            names = {"joint_names": json.dumps(list(table.joint_names))} if table.joint_names else None
            columns = [_conform(rows, field) for field in schema]
            rows = Rows(pa.table(columns, schema=schema.with_metadata(names or {})), rows.broken)
        rows = Rows(with_partitions(rows.table, path, reader.source.partitions), rows.broken)
        if is_image_metadata(path) and any(map(_media_name, rows.table.schema)):
            for start in range(0, len(rows), _EMBEDDED_ROWS):
                broken = {row - start: why for row, why in rows.broken.items() if 0 <= row - start < _EMBEDDED_ROWS}
                yield Rows(_embed(reader.source, path, rows.table.slice(start, _EMBEDDED_ROWS)), broken)
        else:
            yield rows


def _wider(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    try:
        return pa.unify_schemas([pa.schema({"": first}), pa.schema({"": second})], promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.json_()


def _conform(rows: Rows, field: pa.Field) -> pa.Array:
    column = rows.column(field.name)
    if column.type == field.type:
        return column
    if field.type == pa.json_():
        return to_json(rows.objects(field.name))
    return pa.array(rows.objects(field.name), field.type) if isinstance(rows, Records) else column.cast(field.type)


def _media_name(field: pa.Field) -> str | None:
    """What `datasets` calls the column that it makes from a column of file names."""
    suffix, default = ("file_names", "images") if is_list(field.type) else ("file_name", "image")
    holds_text = is_text(field.type.value_type if is_list(field.type) else field.type)
    if holds_text and (field.name == suffix or field.name.endswith(f"_{suffix}")):
        return field.name.removesuffix(suffix).removesuffix("_") or default
    return None


def _embed(source: Source, path: str, table: pa.Table) -> pa.Table:
    def load(name: Any) -> Any:
        if isinstance(name, list):
            return [load(item) for item in name]
        if name is None:
            return None
        if not (found := picture_path(source, path, name)):
            raise InputError(f"it names the file {name!r}, which is not in the dataset. Restore it, or remove its row.")
        if not is_picture_name(found):
            raise InputError(f"it names the file {name!r}, and only pictures can be embedded in a curated dataset.")
        return {"bytes": source.store.read(found), "path": posixpath.normpath(name)}

    features: dict[str, Any] = {}
    for index, field in enumerate(table.schema):
        if name := _media_name(field):
            several = is_list(field.type)
            with ThreadPoolExecutor(_FETCHES_AT_ONCE if source.store.revision else 1) as threads:
                pictures = list(threads.map(load, table[index].to_pylist()))
            embedded = pa.array(pictures, pa.list_(_MEDIA) if several else _MEDIA)
            table = table.set_column(index, field.name if name in table.column_names else name, embedded)
            features[table.column_names[index]] = (
                {"feature": {"_type": "Image"}, "_type": "List"} if several else {"_type": "Image"}
            )
    described = {b"huggingface": json.dumps({"info": {"features": features}})}
    return table.replace_schema_metadata((table.schema.metadata or {}) | described)

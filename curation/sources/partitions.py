"""Hive partitions: columns that a dataset keeps in its folders' names, such as object=mug/."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

import pyarrow as pa

_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def partition_values(path: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {unquote(key): None if value == _NULL else unquote(value) for key, equals, value in pairs if key and equals}


def partition_schema(paths: Iterable[str]) -> pa.Schema:
    """Whole numbers where every value is one. Codes such as 007 stay text."""
    is_integer: dict[str, bool] = {}
    for path in paths:
        for key, value in partition_values(path).items():
            is_integer[key] = is_integer.get(key, True) and (value is None or bool(_INTEGER.fullmatch(value)))
    return pa.schema({key: pa.int64() if integer else pa.string() for key, integer in is_integer.items()})


def with_partitions(table: pa.Table, path: str, schema: pa.Schema) -> pa.Table:
    """Rows of the file `path`, with the partition columns that it doesn't hold itself."""
    values = partition_values(path)
    for field in schema:
        if field.name not in table.column_names:
            value = pa.scalar(values.get(field.name), pa.string()).cast(field.type)
            table = table.append_column(field, pa.repeat(value, len(table)))
    return table

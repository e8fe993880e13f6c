"""Text files and the numbers in them."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
_MISSING = ("", "na", "n/a", "#n/a", "null", "none")


def text_lines(file: BinaryIO) -> Iterator[str]:
    """The file's lines from its start, leaving it open."""
    file.seek(0)
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    try:
        while line := text.readline():
            yield line
    finally:
        if not file.closed:
            text.detach()


def parse_numbers(cells: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """Cells as float64, null where empty; and which of them hold something that isn't a number, if any do.

    No joint reaches 1,000, so a comma is a decimal mark.
    """
    try:
        return cells.cast(pa.float64()), None
    except pa.ArrowInvalid:
        cells = pc.utf8_trim(cells, " \t\r\n\xa0\u202f\"'")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\u2212", "-")
    numeric = pc.match_substring_regex(cells, _NUMBER)
    other = pc.invert(pc.or_(numeric, pc.is_in(pc.utf8_lower(cells), pa.array(_MISSING)))).fill_null(False)
    return pc.if_else(numeric, cells, None).cast(pa.float64()), other if other.true_count else None

"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from curation.formats.table import BATCH_BYTES, BATCH_ROWS, Broken, FileContext, Rows, Table
from curation.formats.text import parse_numbers, text_lines
from graspgen.errors import InputError

_SEPARATORS = ",;\t| "
_HEAD_LINES = 100
_NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_UNIT = re.compile(r"(?i)\s*[(\[]?(rad|radians?|deg|degrees?|°|-)[)\]]?\s*")
_TOTAL = re.compile(r"(?i)\s*((grand |sub)?totals?|sum|average):?\s*")
# Codes such as 007 and +4930, inches, and integers too long for int64, are text.
_INTEGER = r"^-?(0|[1-9]\d{0,17})$"
_CODE = r"""^[-+]?(0\d|\d{19,}$)|^\+\d+$|["']"""
_THOUSANDS = r"^-?[1-9]\d{0,2},\d{3}$"

csv.field_size_limit(BATCH_BYTES)


class SpreadsheetTable(Table):
    """Cells are text while auditing. Only a copy of everything needs the columns' types, which take one more pass."""

    def __init__(self, file: BinaryIO, context: FileContext) -> None:
        self._file = file
        head = list(itertools.islice(text_lines(file), _HEAD_LINES))
        guesses = [(*_find_header(head, separator, context), separator) for separator in _SEPARATORS]
        _, self._skipped_rows, self._header, self._separator = max(guesses, key=lambda guess: guess[0])
        lines = [line for line in head[max(self._skipped_rows - 1, 0) :] if line.strip()]
        self._padded = self._separator == " " or all(f"{self._separator} " in line for line in lines)
        self._names = _column_names(self._header, context)
        self.schema = pa.schema([(name, pa.string()) for name in self._names])

    def batches(self, columns: Sequence[str], everything: bool = False) -> Iterator[Rows]:
        types = self._types(columns) if everything else {}
        for rows in self._read(self._names if everything else columns):
            if everything:
                typed = {name: _convert(rows.column(name), kind) for name, kind in types.items()}
                rows = Rows(pa.table(typed), rows.broken, rows.lines)
            yield rows

    def _types(self, pose_columns: Sequence[str]) -> dict[str, pa.DataType]:
        fitting = {name: [pa.null(), pa.bool_(), pa.int64(), pa.float64(), pa.string()] for name in self._names}
        ambiguous = set(self._names)
        holding: dict[str, set[str]] = {",": set(), r"\.": set(), r"(?i)\d|nan|inf": set()}
        for rows in self._read(self._names):
            for name, kinds in fitting.items():
                cells = pc.utf8_trim_whitespace(rows.column(name))
                cells = cells.filter(pc.not_equal(cells, ""))
                kinds[:] = [kind for kind in kinds if _fits(cells, kind)]
                if not _all(pc.or_(*(pc.match_substring_regex(cells, form) for form in (_THOUSANDS, _INTEGER)))):
                    ambiguous.discard(name)
                for pattern, names in holding.items():
                    if name not in names and pc.match_substring_regex(cells, pattern).true_count:
                        names.add(name)
        # A column stays as it was written where nothing tells whether 1,234 is a thousand, where it has only words such
        # as "none", and where it has 1,2 though the poses have decimal points.
        commas, points, numbers = holding.values()
        ambiguous |= set(self._names) - numbers | (commas if points.intersection(pose_columns) else set())
        return {
            name: pa.string() if name in ambiguous and kinds[0] == pa.float64() else kinds[0]
            for name, kinds in fitting.items()
        }

    def _read(self, columns: Sequence[str]) -> Iterator[Rows]:
        width = len(self._names)
        reader = csv.reader(
            text_lines(self._file), delimiter=self._separator, skipinitialspace=self._padded, strict=True
        )
        rows: list[Sequence[str | None]] = []
        broken, lines, size, end = {}, [], 0, 0
        try:
            for index, cells in enumerate(reader):
                start, end, text = end + 1, reader.line_num, "".join(cells)
                if index < self._skipped_rows or not text.strip() or (self._header[0] and cells == self._header):
                    continue
                if index == self._skipped_rows and 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > width:
                    continue
                if len(cells) < width or "".join(cells[width:]).strip():
                    reason = f"the table has {width} columns, and this row {len(cells)}"
                    broken[len(rows)] = Broken(reason, self._separator.join(cells))
                elif _TOTAL.fullmatch(cells[0] or cells[min(1, width - 1)]):
                    broken[len(rows)] = Broken("it sums up other rows, and is no pose", self._separator.join(cells))
                rows.append([None] * width if len(rows) in broken else cells)
                lines.append(start)
                size += len(text)
                if len(rows) == BATCH_ROWS // 4 or size >= BATCH_BYTES:
                    yield Rows(self._transpose(rows, columns), broken, lines)
                    rows, broken, lines, size = [], {}, [], 0
        except csv.Error as error:
            raise InputError(f"line {end + 1} has a quotation mark that isn't closed or doubled ({error}).") from error
        if rows:
            yield Rows(self._transpose(rows, columns), broken, lines)

    def _transpose(self, rows: list[Sequence[str | None]], columns: Sequence[str]) -> pa.Table:
        cells = dict(zip(self._names, zip(*rows, strict=False), strict=False))
        return pa.table({name: pa.array(cells[name], pa.string()) for name in columns})


def _find_header(head: list[str], separator: str, context: FileContext) -> tuple[tuple[int, ...], int, list[str]]:
    """How well the separator fits, the number of rows above the data, and the header's cells (empty if none)."""
    try:
        rows = list(csv.reader(head, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        rows = []
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        return (0, 0, 0), 0, [""]
    numbers = [sum(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in filled]
    width, agreeing = Counter(len(row) for row, cells in zip(rows, filled, strict=True) if cells).most_common(1)[0]
    splits, regularity = int(width > 1 and separator != " "), sum(numbers) + agreeing
    data = next((index for index, count in enumerate(numbers) if count > max(1, len(filled[index]) / 2)), len(rows))
    if data < len(rows) and filled[data] == [str(place) for place in range(len(filled[data]))]:
        return (splits, 0, regularity), data + 1, rows[data]  # what pandas writes above an array
    scores = [
        (context.count_joints(row), len(set(row)) - count) for row, count in zip(filled[:data], numbers, strict=False)
    ]
    if not scores or (max(scores)[0] == 0 and max(scores)[1] < width / 2 and data < len(rows)):
        return (splits, 0, regularity), data, [""] * width
    header = scores.index(max(scores))
    return (splits, scores[header][0], regularity), header + 1, rows[header]


def _column_names(header: list[str], context: FileContext) -> list[str]:
    names = [" ".join(cell.split()) for cell in header]
    while any(names) and not names[-1]:
        names.pop()
    if names[0].startswith("# "):  # as numpy.savetxt writes a header
        names[0] = names[0][2:]
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        if name and seen[name] and context.count_joints([name]):
            raise InputError(f"two columns are both called {name!r}. Rename or remove one.")
        names[place] = f"{name}.{seen[name]}" if name and seen[name] else name or f"Unnamed: {place}"
        seen[name] += 1
    return names


def _fits(cells: pa.Array, kind: pa.DataType) -> bool:
    if kind == pa.bool_():
        return _all(pc.is_in(pc.utf8_lower(cells), pa.array(["true", "false"])))
    if kind == pa.int64():
        return _all(pc.match_substring_regex(cells, _INTEGER))
    if kind == pa.float64():
        return parse_numbers(cells)[1] is None and not pc.match_substring_regex(cells, _CODE).true_count
    return kind == pa.string() or len(cells) == 0


def _convert(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == pa.null():
        return pa.nulls(len(cells))
    if kind == pa.float64():
        return parse_numbers(cells)[0]
    if kind != pa.string():
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    return pc.if_else(pc.equal(cells, ""), None, cells).cast(kind)


def _all(truths: pa.Array) -> bool:
    return truths.false_count == 0

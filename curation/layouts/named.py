"""Poses whose joints are named in the data itself."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from curation.formats.table import Records, Rows
from curation.layouts.cells import Cells, InOneColumn, columns_of_dicts, decode, shorten
from curation.layouts.vector import as_vector


@dataclass(frozen=True)
class ColumnPerJoint:
    columns: tuple[str, ...]
    names: tuple[str, ...]
    description: str = "one column per joint"
    others: tuple[str, ...] = ()
    """The columns beside them. They may hold pictures, so they are named and not read."""
    takes_new_keys: bool = False
    """Whether a joint's key may first appear in any row."""

    def read(self, rows: Rows) -> Cells:
        sources = dict(zip(self.names, self.columns, strict=True))
        if isinstance(rows, Records) and self.takes_new_keys:
            sources |= {name: name for name in rows.names}
        unread = dict.fromkeys(self.others, pa.nulls(len(rows)))
        return Cells(unread | {name: rows.column(column) for name, column in sources.items()})


@dataclass(frozen=True)
class DictOfJoints(InOneColumn):
    @property
    def description(self) -> str:
        return f"a dict of joints in {self.column}"

    def read(self, rows: Rows) -> Cells:
        if not isinstance(rows, Records) and pa.types.is_struct((structs := rows.column(self.column)).type):
            return Cells(dict(zip(structs.type.names, structs.flatten(), strict=True)), partial=True)
        poses = [decode(value) for value in rows.objects(self.column)]
        problems = {
            row: f"{self.column} is {shorten(pose)}, not a dict of joints"
            for row, pose in enumerate(poses)
            if not isinstance(pose, dict)
        }
        return _cells([{} if row in problems else pose for row, pose in enumerate(poses)], problems)


@dataclass(frozen=True)
class NamesBesideVector:
    """Each row brings its own names, in any order, as ROS's JointState does."""

    column: str
    names_column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, self.names_column)

    @property
    def description(self) -> str:
        return f"a vector in {self.column}, named by {self.names_column}"

    def read(self, rows: Rows) -> Cells:
        poses, problems = [], {}
        for row, cells in enumerate(zip(*map(rows.objects, self.columns), strict=True)):
            values, names = (as_vector(cell) or [] for cell in cells)
            pose = dict(zip(map(str, names), values, strict=False))
            if not len(pose) == len(values) == len(names):
                problems[row] = f"{len(values)} values for {len(set(map(str, names)))} different names"
            poses.append(pose)
        return _cells(poses, problems)


def _cells(poses: list[dict[str, Any]], problems: dict[int, str]) -> Cells:
    """A key that is there without a value is a lost value, unlike a key that is left out."""
    filled = [
        {name: float("nan") if value is None else value for name, value in pose.items()}
        if None in pose.values()
        else pose
        for pose in poses
    ]
    return Cells(columns_of_dicts(filled), problems, partial=True)

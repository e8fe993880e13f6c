"""From a source's files to batches of poses: find the layout, match the joints, convert the units."""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from curation.axes import Axes
from curation.batches import PoseBatch
from curation.formats.other_poses import PoseLike
from curation.formats.parquet import ParquetTable
from curation.formats.table import Records, Rows, Table
from curation.layouts.cells import Cells, Layout, shorten, to_numbers
from curation.layouts.detect import LayoutFinder, NoPosesError
from curation.layouts.vector import Vector
from curation.options import ReadOptions
from curation.poses import Poses
from curation.sources.partitions import partition_values
from curation.sources.source import Source, open_source
from curation.units import Units
from graspgen.errors import InputError
from graspgen.hands import Hand, JointMatch, load_hand, match_joints

_EPISODE_COLUMNS = ("episode_index", "episode_id", "episode_idx", "episode", "trajectory_id", "traj_id", "demo_id")
_EPISODE_FILE = re.compile(r"(?i)(^|/)(episode|demo|traj(ectory)?)[-_]?\d+[./]")
_LONGEST_NAME = 120
_IF_NO_POSES = (
    "If that file holds no poses, give the pose file alone, or list the pose files under `configs` in a README.md."
)


class PoseReader:
    """Reads a source's poses, and remembers how it understood them."""

    def __init__(self, source: Source, hand: Hand, options: ReadOptions) -> None:
        self.source, self.hand = source, hand
        self.layouts: dict[str, Layout] = {}
        self.other_poses: dict[str, list[PoseLike]] = {}
        """By file, what looks like poses and is not in its layout."""
        self.units = Units(hand, options.unit)
        self._axes = Axes(hand, options.negate)
        self._match = functools.lru_cache(1024)(lambda names: match_joints(names, hand.joint_names))
        self._matches: dict[tuple[str, ...], JointMatch] = {}
        self._finder = LayoutFinder(
            self._match, self.count_joints, hand.joint_names, source.vector_names, options.joints, options.column
        )
        self._last_parquet: tuple[ParquetTable, Layout] | None = None

    def count_joints(self, names: Sequence[str]) -> int:
        try:
            return len(self._match(tuple(name for name in names if len(name) <= _LONGEST_NAME)).columns)
        except InputError:
            return len(self.hand.joint_names)  # they are joints; reading them will say what is ambiguous

    def open(self, path: str) -> AbstractContextManager[Table]:
        return self.source.open(path, self.count_joints)

    def batches(self, with_episodes: bool = False) -> Iterator[PoseBatch]:
        for _, path in self.source.files:
            with self.open(path) as table:
                yield from self._read_file(path, table, with_episodes)
        try:
            self.units.check_not_normalized()
        except InputError as error:
            raise InputError(f"{self.source.store.name}: {error}") from error

    def describe(self) -> dict[str, Any]:
        """The layout, the unit, and each of the hand's joints with the names that the data gives it."""
        matched: dict[str, dict[str, None]] = {joint: {} for joint in self.hand.joint_names}
        for names, match in self._matches.items():
            for joint, index in match.columns.items():
                matched[joint][names[index]] = None
        others = list(dict.fromkeys(name for match in self._matches.values() for name in match.unmatched))
        return {
            "layout": "; ".join(dict.fromkeys(layout.description for layout in self.layouts.values())),
            "unit": ", ".join(sorted(self.units.applied)),
            "files_like_radians": self.units.files_like_radians(),
            "joints": {joint: ", ".join(names) for joint, names in matched.items() if names},
            "missing_joints": [joint for joint, names in matched.items() if not names],
            "other_names": others,
            "second_set_of_joints": self.count_joints(others) > 1,
            "numbering_shifts": sorted({match.shift for match in self._matches.values()} - {0}),
            "negated_joints": [self.hand.joint_names[joint] for joint in self._axes.negated],
            "adroit_axes": self._axes.are_adroits,
            "unread_files": self.source.unread,
            "unaudited_poses": [f"{like.key} in {path}" for path, found in self.other_poses.items() for like in found],
        }

    def _read_file(self, path: str, table: Table, with_episodes: bool) -> Iterator[PoseBatch]:
        if isinstance(table, ParquetTable) and not table.file.metadata.num_rows:
            return
        try:
            layout = self.layouts[path] = self._find_layout(table)
        except NoPosesError as error:
            raise InputError(f"{error} {_IF_NO_POSES}" if len(self.source.store.sizes) > 1 else str(error)) from error
        widths = {len(self.hand.joint_names), *([len(layout.names)] if isinstance(layout, Vector) else [])}
        read = {*layout.columns, *(column.partition(".")[0] for column in layout.columns)}
        self.other_poses[path] = [
            like for like in table.pose_like if like.fits(widths) and not (like.in_rows and like.key in read)
        ]
        present = {name.lower(): name for name in table.schema.names}
        episode = next((present[name] for name in _EPISODE_COLUMNS if with_episodes and name in present), None)
        columns = list(dict.fromkeys([*layout.columns, *([episode] if episode else [])]))
        file_episode, start = self._episode_of_file(path) if with_episodes else None, 0
        names: dict[str, None] = {}
        for rows in table.batches(columns):
            cells = layout.read(rows)
            names |= dict.fromkeys(name for name in cells.columns if len(name) <= _LONGEST_NAME)
            poses, problems = self._to_poses(path, rows, cells, tuple(names))
            labels = rows.objects("name") if isinstance(rows, Records) and "name" not in columns else ()
            episodes = rows.column(episode) if episode else None
            if file_episode and not episode:
                episodes = pa.repeat(file_episode, len(rows))
            yield PoseBatch(path, start, poses, problems, labels, episodes, bool(rows.broken))
            start += len(rows)

    def _episode_of_file(self, path: str) -> str | None:
        """The name of the episode that all of a file belongs to, if its own name or its folder's says so."""
        if key := next((key for key in partition_values(path) if key.lower() in _EPISODE_COLUMNS), None):
            before, folder, after = path.partition(f"{key}=")
            return before + folder + after.partition("/")[0]
        return path if len(self.source.files) > 1 and _EPISODE_FILE.search(path) else None

    def _find_layout(self, table: Table) -> Layout:
        """Parquet shards that are alike share a layout, which spares a look into each."""
        if not isinstance(table, ParquetTable):
            return self._finder.find(table)
        if self._last_parquet is None or not table.schema.equals(self._last_parquet[0].schema, check_metadata=True):
            self._last_parquet = table, self._finder.find(table)
        return self._last_parquet[1]

    def _to_poses(self, path: str, rows: Rows, cells: Cells, names: tuple[str, ...]) -> tuple[Poses, dict[int, str]]:
        match = self._matches[names] = self._match(names)
        if not match.columns:
            raise InputError(
                f"none of the names {', '.join(names[:8])} is a joint of the hand {self.hand.name} "
                f"({', '.join(self.hand.joint_names[:8])} ...). Check --hand and --joints."
            )
        given = [names[match.columns[joint]] if joint in match.columns else None for joint in self.hand.joint_names]
        angles = np.empty((len(given), len(rows)))
        lost = np.zeros(angles.shape, bool)
        problems: dict[int, str] = {}
        for joint, name in enumerate(given):
            if (column := cells.columns.get(name) if name else None) is None:
                angles[joint], lost[joint] = np.nan, name is not None and not cells.partial
                continue
            angles[joint], others = (column, {}) if isinstance(column, np.ndarray) else to_numbers(column)
            problems |= {row: f"{name} is {shorten(other)}, not a number" for row, other in others.items()}
            if not (finite := np.isfinite(angles[joint])).all():
                angles[joint, ~finite] = np.nan
                lost[joint] = ~finite & np.asarray(column.is_valid()) if cells.partial else ~finite  # type: ignore[union-attr]
        if cells.partial:
            empty = np.flatnonzero(np.isnan(angles).all(axis=0) & ~lost.any(axis=0)).tolist()
            problems = dict.fromkeys(empty, "it gives none of the hand's joints") | problems
        problems |= cells.problems | {row: broken.reason for row, broken in rows.broken.items()}
        if rows.lines:
            problems = {row: f"line {rows.lines[row]}: {reason}" for row, reason in problems.items()}
        angles[:, list(problems)], lost[:, list(problems)] = np.nan, False
        self.units.to_radians(angles, given, path)
        self._axes.align(angles, counts_from_zero=match.shift == 1)
        return Poses(self.hand, angles, lost), dict(sorted(problems.items()))


def open_reader(
    source: str | Path, hand: str | Path | Hand, options: ReadOptions, profile: Path | None = None
) -> PoseReader:
    return PoseReader(
        open_source(source, options), hand if isinstance(hand, Hand) else load_hand(hand, profile), options
    )


def read_poses(source: str | Path, hand: str | Path | Hand, **options: Any) -> dict[str, np.ndarray]:
    """Each split's poses as (rows, joints) radians in the hand's order, NaN where the data gives no angle.

    `options` are those of `ReadOptions`.
    """
    reader = open_reader(source, hand, ReadOptions(**options))
    files: dict[str, list[np.ndarray]] = {path: [] for _, path in reader.source.files}
    for batch in reader.batches():
        files[batch.path].append(batch.poses.angles_rad.T)
    none = np.empty((0, len(reader.hand.joint_names)))
    splits = reader.source.splits
    return {
        split: np.concatenate([none, *(part for path in splits[split] for part in files[path])]) for split in splits
    }

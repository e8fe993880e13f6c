"""Find the rows in nested lists, dicts and arrays.

They are either records (one dict or vector a pose) or parallel arrays (one index a pose), and parallel arrays may
come in episodes.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from curation.formats.other_poses import PoseLike, find_pose_like
from curation.formats.table import (
    BATCH_BYTES,
    BATCH_ROWS,
    NAME_KEYS,
    PEEK_ROWS,
    POSE_KEYS,
    Broken,
    FileContext,
    Records,
    Rows,
    Table,
    to_arrow,
)
from graspgen.errors import InputError

_CONTAINER_KEYS = ("poses", "data", "grasps", "episodes", "demos", "trajectories", "frames", "rows", "states")
_WIDEST_OTHER = 4
"""Rows of up to this many numbers are points or rotations, not a hand."""
_MOST_REPEATED_VALUES = 4096


def open_tree(tree: Any, context: FileContext) -> Table:
    tree = _plain(tree)
    names: list[str] = []
    passed_over: list[PoseLike] = []
    while isinstance(tree, dict):
        names = _pop_names(tree) or names
        if (key := _container_key(tree, context)) is None:
            break
        passed_over += _pose_like_beside(tree, [key], context)
        tree = tree[key]
    table = _open_rows(tree, context)
    table.joint_names = table.joint_names or names
    if isinstance(table, _ParallelArrays):
        leaves = {key: leaf for episode in table.episodes.values() for key, leaf in episode.items()}
        passed_over += (like for item in leaves.items() for like in find_pose_like(*item, context.count_joints, True))
    table.pose_like = [*table.pose_like, *passed_over]
    return table


def _pose_like_beside(tree: Mapping[Any, Any], read: Collection[Any], context: FileContext) -> list[PoseLike]:
    others = ((str(key), value) for key, value in tree.items() if key not in read)
    return [like for key, value in others for like in find_pose_like(key, value, context.count_joints, False)]


def _open_rows(tree: Any, context: FileContext) -> Table:
    if hasattr(tree, "shape"):
        if tree.dtype.names:
            return _ParallelArrays({None: {name: tree[name] for name in tree.dtype.names}})
        if tree.ndim == 3:
            return _ParallelArrays({f"{context.path}/{index}": {"pose": steps} for index, steps in enumerate(tree)})
        return _ParallelArrays({None: {"pose": tree if tree.ndim == 2 else np.reshape(tree, (1, -1))}})
    if not isinstance(tree, list | dict):
        raise InputError("it holds a single value, not a list of poses.")
    if isinstance(tree, dict) and context.count_joints(list(tree)) and all(isinstance(v, dict) for v in tree.values()):
        index = list({key: None for series in tree.values() for key in series})  # how pandas writes a table
        tree = {"index": index} | {column: [series.get(key) for key in index] for column, series in tree.items()}
    entries = tree if isinstance(tree, dict) else dict(enumerate(tree))
    numbered = all(re.search(r"\d", str(key)) for key, entry in entries.items() if isinstance(entry, dict))
    episodes = {key: entry for key, entry in entries.items() if isinstance(entry, dict) or _is_steps(entry)}
    if episodes and numbered and all(_is_episode(entry, key, context) for key, entry in episodes.items()):
        # Keys that differ in more than a number, such as 025_mug and 011_banana, only sort poses that stand alone.
        series = len({re.sub(r"\d+", "", str(key)) for key in episodes}) == 1
        table = _ParallelArrays(
            {
                f"{context.path}/{key}": episodes[key] if isinstance(episodes[key], dict) else {"pose": episodes[key]}
                for key in sorted(episodes, key=lambda key: [part.zfill(20) for part in re.split(r"(\d+)", str(key))])
            },
            "episode" if series or re.search("(?i)episode|demo|traj|rollout|seq", str([*episodes])) else "group",
        )
        table.pose_like = _pose_like_beside(entries, episodes, context)
        return table
    if isinstance(tree, dict) and (stacked := _unstack(tree)):
        return _ParallelArrays({f"{context.path}/{index}": episode for index, episode in enumerate(stacked)})
    if isinstance(tree, dict) and _holds_steps(tree, context):
        return _ParallelArrays({None: tree})
    if isinstance(tree, dict) and (context.count_joints(list(tree)) or _holds_one_pose(tree)):
        return _RecordList({0: tree}, context)
    return _RecordList(entries, context)


class _RecordList(Table):
    def __init__(self, entries: Mapping[Any, Any], context: FileContext) -> None:
        # A key that a hand-written pose leaves out is a joint that it doesn't set; an empty cell would be a fault.
        key_sets = {tuple(entry) for entry in entries.values() if isinstance(entry, dict)}
        flat = {keys for keys in key_sets if context.count_joints(keys)}
        nest = len(set(map(frozenset, flat))) > 1 or any(isinstance(key, str) for key in entries)
        records: list[dict[str, Any]] = []
        broken = {}
        for key, entry in entries.items():
            if not (isinstance(entry, dict | list) or hasattr(entry, "shape")):
                broken[len(records)] = Broken(f"entry {key!r} is not a pose", f"{key}: {entry}")
                records.append({})
                continue
            if isinstance(entry, dict) and len(entry) == 1 and isinstance(key, int):
                ((only_key, only_value),) = entry.items()
                if isinstance(only_value, dict) and only_key not in POSE_KEYS and len(key_sets) > 1:
                    key, entry = only_key, only_value  # a list of `- name: {joint: angle}`
            label = {"name": key} if isinstance(key, str) else {}
            if not isinstance(entry, dict):
                entry = {"pose": entry}
            elif (nest or label) and context.count_joints(list(entry)):
                label |= {"name": entry["name"]} if "name" in entry else {}
                entry = {"pose": {name: value for name, value in entry.items() if name != "name"}}
            records.append({"key": key, **entry} if label and "name" in entry else label | entry)
        self._rows = Records(records, broken)
        self.schema = self._rows.table.schema

    def batches(self, columns: Sequence[str], everything: bool = False) -> Iterator[Rows]:
        if len(self._rows):
            yield self._rows


class _ParallelArrays(Table):
    def __init__(self, episodes: Mapping[str | None, dict[str, Any]], label: str = "episode") -> None:
        """`label` is the column that gets each episode's name."""
        self._label = label
        self.episodes = {name: dict(_leaves(episode)) for name, episode in episodes.items()}
        for leaves in self.episodes.values():
            self.joint_names = _pop_names(leaves) or self.joint_names
        if len({tuple(_pop_names(dict(_leaves(episode))) or self.joint_names) for episode in episodes.values()}) > 1:
            raise InputError("its episodes name their joints in different orders. Save them in one order.")
        name, first = next(iter(self.episodes.items()))
        fields = [(key, _column(leaf[:1]).type) for key, leaf in first.items() if _length(leaf) is not None]
        self.schema = pa.schema(fields + [(label, pa.string())] * (name is not None))

    def peek(self, column: str) -> list[Any]:
        leaf = next(iter(self.episodes.values())).get(column, [])
        return _column(leaf[:PEEK_ROWS]).to_pylist() if len(getattr(leaf, "shape", ())) < 3 else []

    def batches(self, columns: Sequence[str], everything: bool = False) -> Iterator[Rows]:
        for name, leaves in self.episodes.items():
            wanted = [column for column in columns if name is None or column != self._label]
            lengths = {_length(leaves.get(column)) for column in wanted}
            if len(lengths) != 1 or (steps := lengths.pop()) is None:
                raise InputError(f"{name or 'it'} must hold {', '.join(wanted)}, as arrays of one length.")
            chosen = leaves if everything else {column: leaves[column] for column in wanted}
            varying = {key: leaf for key, leaf in chosen.items() if _length(leaf) == steps}
            constant = {key: _constant(key, leaf, steps) for key, leaf in chosen.items() if key not in varying}
            if name is not None:
                constant[self._label] = pa.array([name])
            row_bytes = sum(getattr(leaf, "nbytes", 0) for leaf in varying.values()) // max(steps, 1)
            batch_rows = max(1, min(BATCH_ROWS, BATCH_BYTES // (row_bytes + 1)))
            for start in range(0, steps, batch_rows):
                first = np.zeros(min(batch_rows, steps - start), int)
                table = {key: _column(leaf[start : start + batch_rows]) for key, leaf in varying.items()}
                yield Rows(pa.table(table | {key: value.take(first) for key, value in constant.items()}))


def _plain(node: Any) -> Any:
    """The same tree with text for keys, lists for tuples and object arrays, and text for bytes in arrays."""
    if isinstance(node, np.ndarray) and node.dtype.kind in "OSU":
        node = (np.char.decode(node, "utf-8") if node.dtype.kind == "S" else node).tolist()
    if isinstance(node, dict):
        return {str(key): value if type(value) is float else _plain(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [value if type(value) is float else _plain(value) for value in node]
    if isinstance(node, np.ndarray | np.generic):
        return np.asarray(node) if node.ndim else node.item()
    return node


def _pop_names(tree: dict[str, Any]) -> list[str]:
    for wanted in NAME_KEYS[:5] if _holds_one_pose(tree) else NAME_KEYS:
        for key, value in tree.items():
            if key.rpartition(".")[2].lower() == wanted:
                names = re.findall(r"""[^\s,\[\]"']+""", value) if isinstance(value, str) and "," in value else value
                widths = {_width(leaf) for _, leaf in _leaves(tree)}
                is_names = isinstance(names, list) and names and all(isinstance(name, str) for name in names)
                if is_names and (wanted.startswith(("joint", "dof")) or len(names) in widths):
                    del tree[key]
                    return names
    return []


def _container_key(tree: dict[str, Any], context: FileContext) -> str | None:
    """The key under which a document with a heading keeps its poses."""
    containers = [
        key
        for key, value in tree.items()
        if isinstance(value, list | dict)
        and not (isinstance(value, dict) and context.count_joints(list(value)))
        and any(isinstance(item, dict) for item in (value.values() if isinstance(value, dict) else value))
    ]
    named = [key for key in tree if key.lower() in _CONTAINER_KEYS and isinstance(tree[key], list | dict)]
    if len(named) == 1 and (named[0] in containers or not _is_steps(tree[named[0]])):
        return named[0]
    if len(groups := [key for key in containers if _is_group(tree[key], context)]) > 1:
        raise InputError(f"it holds several lists of poses ({', '.join(groups[:8])}). Save each in a file of its own.")
    others = [value for key, value in tree.items() if key not in containers and not np.isscalar(value)]
    return containers[0] if len(containers) == 1 and not others else None


def _unstack(tree: dict[str, Any]) -> list[dict[str, Any]]:
    """The episodes of arrays that are (episodes, steps, ...), if the poses are such an array."""
    leaves = dict(_leaves(tree))
    poses = [leaf for key, leaf in leaves.items() if key.rpartition(".")[2].lower() in (*POSE_KEYS, "poses")]
    if not poses or any(not isinstance(leaf, np.ndarray) or leaf.ndim != 3 for leaf in poses):
        return []
    count = len(poses[0])
    return [
        {key: leaf[index] if _length(leaf) == count else leaf for key, leaf in leaves.items()} for index in range(count)
    ]


def _is_group(value: list[Any] | dict[str, Any], context: FileContext) -> bool:
    """Whether these are many poses, rather than the fields of one."""
    if isinstance(value, list):
        return all(isinstance(item, dict) for item in value)
    poses = [key for key, item in value.items() if isinstance(item, dict) and context.count_joints(list(item))]
    return len(poses) == len(value) > 1 and not set(poses) & set(POSE_KEYS)


def _is_episode(entry: Any, key: Any, context: FileContext) -> bool:
    if not isinstance(entry, dict):
        return isinstance(key, int) or bool(re.search(r"(episode|demo|traj)\D*\d", key))
    return _holds_steps(entry, context) and not _holds_one_pose(entry)


def _holds_steps(tree: dict[str, Any], context: FileContext) -> bool:
    leaves = dict(_leaves(tree))
    series = [key for key, leaf in leaves.items() if _length(leaf) is not None]
    return any(map(_is_steps, leaves.values())) or context.count_joints(series) > 0


def _holds_one_pose(tree: dict[str, Any]) -> bool:
    values = [tree[key] for key in POSE_KEYS if key in tree]
    return any(
        all(map(np.isscalar, value.values())) if isinstance(value, dict) else _width([value]) > _WIDEST_OTHER
        for value in values
    )


def _is_steps(leaf: Any) -> bool:
    return _width(leaf) > _WIDEST_OTHER or (_width(leaf) > 1 and len(leaf) > _WIDEST_OTHER**2)


def _width(leaf: Any) -> int:
    """The length of the rows of a matrix of numbers, and 0 for anything else."""
    if hasattr(leaf, "shape"):
        return leaf.shape[1] if len(leaf.shape) == 2 else 0
    first = leaf[0] if isinstance(leaf, list) and leaf else []
    return len(first) if _length(first) and isinstance(first[0], int | float | np.number) else 0


def _length(leaf: Any) -> int | None:
    return len(leaf) if isinstance(leaf, list) or len(getattr(leaf, "shape", ())) else None


def _leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if fields := getattr(getattr(value, "dtype", None), "names", None):
            value = {name: value[name] for name in fields}
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _column(values: Any) -> pa.Array:
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
        return to_arrow(values.tolist() if isinstance(values, np.ndarray) and values.ndim > 1 else list(values))
    array = pa.array(np.ascontiguousarray(values, values.dtype.newbyteorder("=")).reshape(-1))
    for axis in range(values.ndim - 1, 0, -1):
        offsets = np.arange(math.prod(values.shape[:axis]) + 1) * values.shape[axis]
        array = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), array)
    return array


def _constant(key: str, leaf: Any, steps: int) -> pa.Array:
    """What describes a whole episode or file, as the one value that each of its rows repeats."""
    if _is_steps(leaf) or math.prod(getattr(leaf, "shape", [_length(leaf) or 1])) > _MOST_REPEATED_VALUES:
        raise InputError(f"{key} has {len(leaf):,} entries for {steps:,} poses, so it can't be cut with them.")
    return _column(np.asarray(leaf)[None] if hasattr(leaf, "shape") else [leaf])

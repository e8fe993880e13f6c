"""Which rows of a split are one episode."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curation.scan import Scan
from graspgen.errors import InputError


def episode_numbers(scan: Scan, split: str) -> np.ndarray | None:
    """Each row's episode, numbered from 0; None where rows stand alone."""
    paths = [path for path in scan.source.splits[split] if len(scan.flags[path])]
    if not any(path in scan.episodes for path in paths):
        return None
    if lacking := [path for path in paths if path not in scan.episodes]:
        raise InputError(f"{lacking[0]} doesn't say which episode its rows are of, though other files do. Add that.")
    by_file = [_filled([part.cast(pa.string()) for part in scan.episodes[path]]) for path in paths]
    labels = _filled([part for file in by_file for part in file.chunks])
    if labels.null_count:
        return None
    codes, lengths = _codes(labels), [len(file) for file in by_file]
    counts = _counts(np.split(codes, np.cumsum(lengths)[:-1]))
    return _codes(pa.array(np.repeat(counts, lengths) * len(codes) + codes)) if counts[-1] else codes


def _filled(parts: Sequence[pa.Array]) -> pa.ChunkedArray:
    """A row that can't be read lies within the episode before it."""
    return pc.fill_null_backward(pc.fill_null_forward(pa.chunked_array(parts)))


def _codes(labels: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return pc.index_in(labels, pc.unique(labels)).to_numpy()


def _counts(files: Sequence[np.ndarray]) -> list[int]:
    """For each file, how often the numbering of episodes has started again.

    Shards of one recording share only the episodes that their ends cut through. Any other number that comes back is
    another episode, unless the rows are shuffled.
    """
    orders = [codes[np.diff(codes, prepend=-1) != 0].tolist() for codes in files]
    if any(len(order) > len(set(order)) for order in orders):
        return [0] * len(files)
    if len({order[0] for order in orders}) == 1:
        return list(range(len(files)))
    counts, count = [], 0
    seen: set[int] = set()
    firsts: set[int] = set()
    lasts: set[int] = set()
    for order in orders:
        cut_through = ({order[0]} & lasts) | ({order[-1]} & firsts)
        if seen.intersection(order) - cut_through:
            count, seen, firsts, lasts = count + 1, set(), set(), set()
        seen.update(order)
        firsts.add(order[0])
        lasts.add(order[-1])
        counts.append(count)
    return counts

"""Formats that hold nested lists, dicts and arrays: YAML, JSON, pickles, NumPy and HDF5."""

import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any, BinaryIO

import numpy as np
import yaml

from curation.formats.json_lines import JsonLinesTable
from curation.formats.table import NAME_KEYS, FileContext, Table
from curation.formats.text import text_lines
from curation.formats.tree import open_tree
from curation.formats.unpickle import unpickle
from graspgen.errors import InputError

_MOST_YAML_VALUES = 20_000_000


class _YamlLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise InputError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}. Rename one.")
                seen.add(key.value)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


def open_yaml(file: BinaryIO, context: FileContext) -> Table:
    documents = [document for document in yaml.load_all(file, _YamlLoader) if document is not None]
    if _count_values(documents, {}) > _MOST_YAML_VALUES:
        raise InputError(f"it holds over {_MOST_YAML_VALUES:,} values. Save the poses as Parquet or JSON Lines.")
    return open_tree(documents[0] if len(documents) == 1 else documents, context)


def open_json(file: BinaryIO, context: FileContext) -> Table:
    try:
        return open_tree(json.loads("".join(text_lines(file)), object_pairs_hook=_without_repeats), context)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return JsonLinesTable(file, context)  # which is what `datasets` writes under the name .json


def open_json_lines(file: BinaryIO, context: FileContext) -> Table:
    one_list = re.match(rb"\s*\[\s*\{", file.read(256))
    return open_json(file, context) if one_list else JsonLinesTable(file, context)


def open_pickle(file: BinaryIO, context: FileContext) -> Table:
    tree = unpickle(file)
    _require_end(file)
    return open_tree(tree, context)


def open_npy(file: BinaryIO, context: FileContext) -> Table:
    array = _read_npy(file)
    _require_end(file)
    return open_tree(array, context)


def open_npz(file: BinaryIO, context: FileContext) -> Table:
    with zipfile.ZipFile(file) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        return open_tree({name.removesuffix(".npy"): _read_npy(archive.open(name)) for name in members}, context)


def open_hdf5(file: BinaryIO, context: FileContext) -> Table:
    import h5py

    def mirror(group: h5py.Group) -> dict[str, Any]:
        """Datasets stay on disk until they are sliced. Links to other files are not followed."""
        tree = {key: value for key, value in group.attrs.items() if not isinstance(value, h5py.Empty)}
        for key in group:
            if isinstance(group.get(key, getlink=True), h5py.ExternalLink):
                raise InputError(f"{key} is a link to another file. Audit that file.")
            item = group[key]
            if isinstance(item, h5py.Group):
                tree[key] = mirror(item)
            elif isinstance(item, h5py.Dataset) and item.shape is not None:
                if item.external or item.is_virtual:
                    raise InputError(f"{item.name} is stored in another file. Audit that file.")
                tree |= {name: value for name, value in item.attrs.items() if name in NAME_KEYS and name not in group}
                text = h5py.check_string_dtype(item.dtype)
                tree[key] = item.asstr()[()] if text else item if item.ndim else item[()]
        return tree

    return open_tree(mirror(h5py.File(file, "r")), context)


def _read_npy(file: Any) -> np.ndarray:
    formats = np.lib.format
    read_header = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    if dtype.hasobject:
        return unpickle(file)
    if isinstance(getattr(file, "raw", None), io.FileIO) and all(shape) and shape:
        mapped = np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran else "C")
        file.seek(mapped.offset + mapped.nbytes)
        return mapped
    file.seek(0)
    return formats.read_array(file)


def _require_end(file: BinaryIO) -> None:
    """Recorders often save into one open file again and again, and the usual loaders then give the first part alone."""
    if file.read(64).strip():
        raise InputError("it holds several objects, saved one after another. Load them all, and save them as one.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise InputError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is repeated. Rename one.")
    return mapping


def _count_values(node: Any, counted: dict[int, int]) -> int:
    """The size of a document with its aliases written out."""
    if not isinstance(node, list | Mapping):
        return 1
    if id(node) not in counted:
        children = node.values() if isinstance(node, Mapping) else node
        counted[id(node)] = sum(_count_values(child, counted) for child in children)
    return counted[id(node)]

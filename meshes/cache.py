"""Results kept on disk as plain arrays, under a hash of everything that decides them."""

import hashlib
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from meshes.atomic import atomic_file

Arrays = dict[str, np.ndarray]

# Raise this when a change to this package alters what it computes.
_VERSION = 6


def cache_folder() -> Path:
    """$GRASPGEN_CACHE, or else the user's cache folder. Anything in it may be deleted at any time."""
    chosen = os.environ.get("GRASPGEN_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("graspgen")


def cached(key: tuple[str | float | None, ...], compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` returned for this key before. A damaged entry is made again, and an unwritable cache skipped."""
    path = cache_folder() / "meshes" / f"{hashlib.sha256(repr((_VERSION, key)).encode()).hexdigest()}.npz"
    with suppress(OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile), path.open("rb") as file:
        arrays = dict(np.load(file, allow_pickle=False))
        if str(arrays.pop("digest", None)) == _digest(arrays):
            return arrays
    arrays = compute()
    with suppress(OSError), atomic_file(path) as draft:
        np.savez(draft, allow_pickle=False, digest=_digest(arrays), **arrays)
    return arrays


def _digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()

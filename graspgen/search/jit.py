"""How kernels are compiled and cached."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

from meshes.kernels import cached_if_possible

from .linking import OneUnitCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# No kernel allocates, so reference counting is off. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy", "_nrt": False}


def kernel(function: Function) -> Function:
    """Compiled, for the CPU or CUDA, when a kernel calls it; plain Python when Python does."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A `kernel` that is called so often that the call itself shows."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


@cache
def _source_sha256(*folders: Path) -> str:
    files = sorted({file for folder in folders for file in folder.glob("*.py")})
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _is_ours(value: object) -> bool:
    return inspect.isfunction(value) and value.__module__.startswith("graspgen.")


def named_for_source(function: Function) -> Function:
    """Numba's cache watches a function's own file alone, but it names its files after the function.

    So the name gets a hash of the kernels that it may call: the search's, and those of each folder that its own file
    takes a function from.
    """
    ours = [each for each in (function, *function.__globals__.values()) if _is_ours(each)]
    folders = sorted({Path(__file__).parent, *(Path(inspect.getfile(each)).parent for each in ours)})
    function.__qualname__ += "_" + _source_sha256(*folders)[:12]
    return function


def entry_point(function: Function) -> Function:
    """A kernel that Python calls: cached on disk, and run without the GIL."""
    return cached_if_possible(
        numba.njit, named_for_source(function), nogil=True, pipeline_class=OneUnitCompiler, **_OPTIONS
    )

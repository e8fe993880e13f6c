"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No kernel allocates, so reference counting is off. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy", "_nrt": False}

SOURCE_SHA256 = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()


def kernel(function: Function) -> Function:
    """Compiled, for the CPU or CUDA, when a kernel calls it; plain Python when Python does."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A `kernel` that is called so often that the call itself shows."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def named_for_source(function: Function) -> Function:
    """Numba's cache watches a function's own file alone, but it names its files after the function."""
    function.__qualname__ += "_" + SOURCE_SHA256[:12]
    return function


def entry_point(function: Function) -> Function:
    """A kernel that Python calls: cached on disk, and run without the GIL."""
    return numba.njit(cache=True, nogil=True, **_OPTIONS)(named_for_source(function))

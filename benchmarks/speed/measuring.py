"""What a piece of work costs. Each gets a new process, so that it finds nothing warm and its memory is its own."""

import math
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from multiprocessing import get_context
from typing import Any

_MAXRSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_s: float = math.nan
    peak_gb: float = math.nan
    """Of the largest single process."""
    result: Any = None


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> Cost:
    """A call in this process, whose memory is therefore unknown."""
    began, cpu_began = time.perf_counter(), sum(os.times()[:4])
    result = function(*arguments, **options)
    return Cost(time.perf_counter() - began, sum(os.times()[:4]) - cpu_began, result=result)


def call(function: Callable[..., Any], *arguments: Any) -> Cost:
    """A call in a new process. The time leaves out the imports of the function's module; the memory has them."""
    return _isolated(f"{function.__name__} {' '.join(map(str, arguments))}", function, *arguments)


def python(*arguments: object, environment: Mapping[str, str] | None = None) -> Cost:
    """A Python command line, start-up included. The result is what it printed."""
    words = [str(argument) for argument in arguments]
    return _isolated(" ".join(words), _output, [sys.executable, *words], dict(environment or os.environ))


def command(name: str, *arguments: object, environment: Mapping[str, str] | None = None) -> Cost:
    return python("-m", f"pipelines.{name}", *arguments, environment=environment)


def _isolated(label: str, function: Callable[..., Any], *arguments: Any) -> Cost:
    # A child's peak memory starts from its parent's. The fork server stays small, however large this process grows.
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        cost = process.submit(_with_peak, function, *arguments).result()
    label = " ".join(label.split())
    print(f"{cost.seconds:7.2f} s {cost.cpu_s:7.2f} CPU-s {cost.peak_gb:5.2f} GB  {label:.100}", file=sys.stderr)
    return cost


def _with_peak(function: Callable[..., Any], *arguments: Any) -> Cost:
    with redirect_stdout(sys.stderr):  # Only tables go to stdout.
        cost = timed(function, *arguments)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return replace(cost, peak_gb=peak / _MAXRSS_PER_GB)


def _output(words: list[str], environment: dict[str, str]) -> str:
    finished = subprocess.run(words, env=environment, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"{' '.join(words)} exited {finished.returncode}:\n{finished.stderr}{finished.stdout}")
    return finished.stdout

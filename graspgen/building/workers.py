"""Where a build's tasks run: on this machine's threads, or (see `cluster.py`) on Dask workers."""

import ctypes
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

from graspgen.common.cores import core_count

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_OBJECTS = 32
"""At once. Finished shards wait in memory for the disk, and this helps to bound them."""
_MOST_LOCAL_OBJECTS = 8  # Part of each object's work holds the GIL, so more would only take memory.


class Workers:
    """Runs tasks, which are pure functions: only the caller touches files, so workers need no shared disk."""

    reports_as_it_goes = True
    """Whether what tasks tell a `reporter` arrives."""

    def __init__(self, threads: int | None = None, executor: Executor | None = None) -> None:
        self.local_threads = threads or core_count()
        self.threads_for_one_task = 1 if executor else self.local_threads
        """How many a task may start while the others wait for it, as they do for a pilot."""
        self._closed = False
        self._cores = threading.Semaphore(self.local_threads)
        self._executor = executor or ThreadPoolExecutor(self.local_threads)
        self._objects = _ObjectThreads()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._executor.shutdown(wait=False)
        self._objects.stop()

    @property
    def stopped(self) -> bool:
        """Whether no more tasks will run."""
        return self._closed

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run one task and wait for it. Here that is on the caller's thread, once a core is free."""
        with self._cores:
            if self.stopped:
                raise CancelledError
            return function(*arguments)

    def share(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Make something that many tasks need. What comes back is good only as an argument of a task."""
        return self.call(function, *arguments)

    def each(
        self, function: Callable[..., Result], items: Iterable[Item], *arguments: Any
    ) -> Iterator[tuple[Item, Result]]:
        """Each item with the result of the task `function(item, *arguments)`, as they finish."""
        return as_finished(lambda item: self._submit(function, item, *arguments), items, self._tasks_at_once)

    def each_object(self, build: Callable[[Item], Result], objects: list[Item]) -> list[Result]:
        """Run whole builds, several at once, so that the serial stages of one leave no core idle."""
        if len(objects) == 1 or self._objects_at_once() == 1:
            return [build(item) for item in objects]
        indices, self.threads_for_one_task = range(len(objects)), 1
        results = dict(
            as_finished(lambda index: self._objects.start(build, objects[index]), indices, self._objects_at_once)
        )
        return [results[index] for index in indices]

    def reporter(self, listener: Callable[[Item], None]) -> Callable[[Item], None]:
        """A callback through which a running task tells of its progress, and is stopped."""

        def report(news: Item) -> None:
            if self.stopped:
                raise CancelledError
            listener(news)

        return report

    def _submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._executor.submit(self.call, function, *arguments)

    def _tasks_at_once(self) -> int:
        return 2 * self.local_threads

    def _objects_at_once(self) -> int:
        """One more than the cores, which takes over while another waits for the disk."""
        return min(self.local_threads + 1, _MOST_LOCAL_OBJECTS) if self.local_threads > 1 else 1


class _ObjectThreads:
    """Ctrl-C reaches the main thread alone, and a decomposition or a pilot may run for many seconds on another."""

    def __init__(self) -> None:
        self._threads, self._busy, self._lock = ThreadPoolExecutor(MOST_OBJECTS), set[int](), threading.Lock()

    def start(self, build: Callable[[Item], Result], item: Item) -> Future[Result]:
        return self._threads.submit(self._run, build, item)

    def stop(self) -> None:
        """Raise `KeyboardInterrupt` in every build that is running, and wait until each has tidied up."""
        with self._lock:
            for thread in self._busy:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
        self._threads.shutdown()

    def _run(self, build: Callable[[Item], Result], item: Item) -> Result:
        try:
            with self._lock:
                self._busy.add(threading.get_ident())
            return build(item)
        finally:
            with self._lock:
                self._busy.discard(threading.get_ident())


def as_finished(
    start: Callable[[Item], Future[Result]], items: Iterable[Item], at_once: Callable[[], int]
) -> Iterator[tuple[Item, Result]]:
    """Start a few items at a time, so that results can't pile up. Stopping early cancels those that wait."""
    waiting = iter(items)
    running: dict[Future[Result], Item] = {}
    try:
        while True:
            for item in itertools.islice(waiting, max(0, at_once() - len(running))):
                running[start(item)] = item
            if not running:
                return
            for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:  # Wakes as a cluster grows.
                yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()

"""What `build_grasps` shows in a terminal: progress on stderr, and the closing tables."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich import box, progress
from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from graspgen.catalogue import BuildResult
from graspgen.grasp_set import GraspSet
from graspgen.manifest import Manifest
from graspgen.progress import Progress
from graspgen.survey import Survey

LOG_EVERY_S = 10.0


def plain_console(stderr: bool = False) -> Console:
    """Prints names and paths as they are."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_table(table: Table) -> None:
    """Fitted to a terminal. For a pipe or a log, no line is wrapped or padded."""
    console = plain_console()
    if console.is_terminal:
        console.print(table)
        return
    for line in console.render_lines(table, console.options.update_width(10_000), pad=False):
        print("".join(segment.text for segment in line).rstrip())


class TerminalProgress(Progress):
    """One set's progress: a bar in a terminal, or a line now and then in a log."""

    def __init__(self, bars: progress.Progress, label: str) -> None:
        self._bars, self._label, self._lock = bars, label, threading.Lock()
        self._task = bars.add_task(label, total=None, rows="")
        self._stage, self._total, self._done, self._logged_at = "", 0, 0, 0.0

    def stage(self, name: str, total: int | None = None, done: int = 0) -> None:
        with self._lock:
            if name != self._stage:
                self._bars.remove_task(self._task)
                self._task = self._bars.add_task(f"{self._label}: {name}", total=None, rows="")
                self._logged_at = -math.inf
            self._stage, self._total, self._done = name, total or 0, done
            self._show()

    def advance(self, rows: int) -> None:
        with self._lock:
            self._done += rows
            if self._stage:
                self._show()

    def note(self, text: str) -> None:
        self._bars.console.print(text, soft_wrap=True)

    def close(self) -> None:
        with self._lock:
            self._stage = ""
            self._bars.remove_task(self._task)

    def _show(self) -> None:
        rows = f"{self._done:,}/{self._total:,} rows" if self._total else ""
        self._bars.update(self._task, total=self._total or None, completed=self._done, rows=rows)
        if self._bars.disable and time.monotonic() - self._logged_at > LOG_EVERY_S:
            self._logged_at = time.monotonic()
            self.note(f"{self._label}: {self._stage} {rows}".rstrip())


class Display:
    """The progress of all the sets of one command."""

    def __init__(self, console: Console, names: list[str]) -> None:
        self._labels = {
            name: f"[{number}/{len(names)}] {name}" if len(names) > 1 else name for number, name in enumerate(names, 1)
        }
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[rows]}"),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=console,
            refresh_per_second=4,
            transient=True,
            disable=not console.is_terminal,
        )

    @contextmanager
    def watch(self, name: str) -> Iterator[Progress]:
        watcher = TerminalProgress(self.bars, self._labels[name])
        try:
            yield watcher
        finally:
            watcher.close()


def set_table(grasps: GraspSet) -> Table:
    """Rows, rejections by reason, share held, time per stage, and where the files are."""
    manifest, table = grasps.manifest, Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
    table.add_row("rows", _listed(f"{count:,} {split}" for split, count in manifest["rows"].items()))
    for stage, reasons in manifest["rejections"].items():
        kept = manifest["kept"][stage]
        if attempts := kept + sum(reasons.values()):
            shares = [f"{name} {_percent(count / attempts)}" for name, count in _largest_first(reasons) if count]
            table.add_row(stage, f"kept {kept:,} of {attempts:,} attempts; rejected: {_listed(shares) or 'none'}")
    table.add_row("held", _held(manifest))
    seconds = manifest["seconds"]
    stages = _listed(f"{stage} {spent:.1f}" for stage, spent in seconds.items())
    table.add_row("time", f"{sum(seconds.values()):.1f} s: {stages}")
    table.add_row("files", f"{grasps.folder} ({decimal(sum(file['bytes'] for file in manifest['files'].values()))})")
    return table


def catalogue_table(results: list[BuildResult]) -> Table:
    table = _table("object", "status", "rows", "held", "folder, or what went wrong")
    for result in results:
        if result.grasps is None:
            table.add_row(result.name, result.status, "", "", result.error, style="red")
        else:
            manifest = result.grasps.manifest
            held = "" if manifest["share_held"] is None else f"{manifest['share_held']:.0%}"
            rows = f"{sum(manifest['rows'].values()):,}"
            table.add_row(result.name, result.status, rows, held, str(result.grasps.folder))
    return table


def survey_table(surveys: list[Survey], free_bytes: int) -> Table:
    table = _table("object", "size (mm)", "faces", "disk", "fit")
    for found in surveys:
        size = " x ".join(f"{1e3 * side:,.1f}" for side in found.extents_m or ())
        fit = found.problem or ("fits; its folder exists" if found.exists else "fits")
        faces, disk = f"{found.faces:,}" if found.faces else "", decimal(found.bytes) if found.bytes else ""
        table.add_row(found.name, size, faces, disk, fit, style="red" if found.problem else None)
    sizes = [found.bytes for found in surveys]
    table.caption = (
        f"About {decimal(sum(sizes))} in all, and {decimal(max(sizes))} more during a build. "
        f"{decimal(free_bytes)} is free."
    )
    return table


def _table(*headers: str) -> Table:
    columns = (Column(header, overflow="fold") for header in headers)
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left")


def _held(manifest: Manifest) -> str:
    hold = manifest["hold"]
    if manifest["share_held"] is None:
        return "not tested"
    low, high = hold["interval_95"]
    return (
        f"{manifest['share_held']:.1%} of {hold['rows_tested']} random train rows "
        f"(95% interval {math.floor(100 * low)}-{math.ceil(100 * high)}%)"
    )


def _largest_first(counts: dict[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda entry: -entry[1])


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items)

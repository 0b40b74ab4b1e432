"""Progress on standard error: a bar on a terminal, plain lines anywhere else and in log.txt."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)


class Reporter:
    """Leaves warnings to the caller, and says nothing else."""

    def say(self, line: str) -> None:
        pass

    def warn(self, message: object, *_: object, **__: object) -> None:
        warnings.warn(str(message), stacklevel=2)

    def show(self, activity: str, done: float) -> None:
        """`done` is the share of this attempt's work that is finished."""


class LoggingReporter(Reporter):
    def __init__(self, log: Path, bar: Progress) -> None:
        self._log, self._bar = log, bar
        self._task = bar.add_task("starting", total=1)

    def say(self, line: str) -> None:
        self._bar.console.print(line, markup=False, emoji=False, highlight=False, soft_wrap=True)
        with self._log.open("a", encoding="utf-8") as log:
            log.write(line + "\n")

    def warn(self, message: object, *_: object, **__: object) -> None:
        self.say(f"warning: {message}")

    def show(self, activity: str, done: float) -> None:
        self._bar.update(self._task, description=activity, completed=done)


@contextmanager
def reporting(log: Path) -> Iterator[Reporter]:
    terminal = sys.stderr.isatty()
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("left:"),
        TimeRemainingColumn(),
        console=Console(stderr=True, force_terminal=terminal),
        disable=not terminal,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=120,
    )
    reporter = LoggingReporter(log, bar)
    if terminal:
        bar.start()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = reporter.warn
            yield reporter
    finally:
        if terminal:
            bar.stop()

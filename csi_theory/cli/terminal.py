"""The logger on standard error: plain lines, and on a terminal a progress bar below them."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from csi_theory.log import MessageFormatter, logger, steps


class Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # While there is a bar, rich has replaced sys.stderr, and prints above the bar.
        print(MessageFormatter().format(record), file=sys.stderr, flush=True)


class Bar(logging.Handler):
    _progress: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        done = vars(record)["done"]
        if done >= 1:
            return self.close()
        if self._progress is None:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True, soft_wrap=True)
            self._progress = Progress(
                console=console, transient=True, refresh_per_second=2, speed_estimate_period=120
            )
            self._task = self._progress.add_task("starting", total=1)
            self._progress.start()
        self._progress.update(self._task, description=record.getMessage(), completed=done)

    def close(self) -> None:
        if self._progress is not None:
            self._progress.stop()
        self._progress = None


@contextmanager
def showing_progress() -> Iterator[None]:
    lines, bar, level = Lines(), Bar(), logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(lines)
    if sys.stderr.isatty():
        steps.setLevel(logging.DEBUG)
        steps.addHandler(bar)
    try:
        yield
    finally:
        bar.close()
        steps.removeHandler(bar)
        logger.removeHandler(lines)
        logger.setLevel(level)

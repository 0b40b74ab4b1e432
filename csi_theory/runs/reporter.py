"""Progress on standard error: a bar on a terminal, plain lines anywhere else and in log.txt."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import Progress


class Reporter(NamedTuple):
    """By default it is silent."""

    say: Callable[[str], None] = lambda line: None
    # It takes the activity, and the share of this attempt's work that is finished.
    show: Callable[[str, float], None] = lambda activity, done: None


@contextmanager
def reporting(log: Path) -> Iterator[Reporter]:
    """Meanwhile, Python's warnings are said too."""
    terminal = sys.stderr.isatty()
    console = Console(stderr=True, force_terminal=terminal)
    bar = Progress(console=console, transient=True, refresh_per_second=2, speed_estimate_period=120)
    task = bar.add_task("starting", total=1)

    def say(line: str) -> None:
        console.print(line, markup=False, emoji=False, highlight=False, soft_wrap=True)
        with log.open("a", encoding="utf-8") as file:
            file.write(line + "\n")

    def show(activity: str, done: float) -> None:
        bar.update(task, description=activity, completed=done)

    with bar if terminal else nullcontext(), warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        yield Reporter(say, show)

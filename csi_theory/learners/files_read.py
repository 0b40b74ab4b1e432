"""The files that a user's model reads as it answers, such as a checkpoint. No hash covers them."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_watchers: list[set[str]] = []


@contextmanager
def noting_files(paths: set[str]) -> Iterator[None]:
    """Add to `paths` each file that Python opens for reading, unless it is a library's."""
    _install_hook()
    _watchers.append(paths)
    try:
        yield
    finally:
        _watchers.pop()


def stamps(paths: Iterable[str]) -> str:
    """Text that names the files, and changes when one does. Empty for no files."""
    found = {path: Path(path).stat() for path in sorted(paths) if Path(path).is_file()}
    listed = {
        path: [stat.st_size, stat.st_mtime_ns] for path, stat in found.items() if stat.st_size
    }
    return json.dumps(listed) if listed else ""


def are_unchanged(earlier: str) -> bool:
    return not earlier or stamps(json.loads(earlier)) == earlier


@cache  # an audit hook cannot be removed
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _watchers or isinstance(arguments[0], int):
            return
        path = os.fsdecode(arguments[0])
        is_library = "site-packages" in path or path.endswith((".py", ".pyc"))
        if not is_library and not arguments[2] & os.O_WRONLY:
            _watchers[-1].add(os.path.relpath(path))

    sys.addaudithook(hook)

"""Execute a user's Python file, and note what it takes from its own folder."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from csi_theory.errors import InputError
from csi_theory.targets.blame import locate

T = TypeVar("T")

SOURCE, BESIDE = "task.py", "beside"  # a run's copies of a user's file, and of what that reads
MOST_BYTES = 100_000_000  # a larger file is not copied
_OURS = [
    Path(__file__).parents[2] / p for p in ("csi_theory", "neural", "paper_figs", "simulations")
]

_watchers: list[set[str]] = []
_siblings: set[str] = set()  # modules from users' folders
_folders: set[str] = set()  # those that we have put on sys.path


def home(file: Path) -> Path:
    """The folder whose modules and files `file` sees."""
    folder = file.resolve().parent
    return folder / BESIDE if file.name == SOURCE and (folder / BESIDE).is_dir() else folder


def execute(file: Path) -> ModuleType:
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    path = file.resolve()
    source = file.read_bytes()
    if b"\0" in source:
        raise InputError(f"{file} is not Python source in UTF-8")
    # A name of its own, so that a file called random.py or neural.py shadows nothing.
    module = ModuleType("csi_target_" + hashlib.sha256(bytes(path)).hexdigest()[:12])
    module.__file__ = str(home(file) / path.name)
    sys.modules[module.__name__] = module
    exec(compile(source, str(path), "exec", dont_inherit=True), module.__dict__)
    return module


@contextmanager
def watching(file: Path) -> Iterator[dict[str, bytes]]:
    """Let `file` import from its folder. Afterwards, the dict holds all that it read from there."""
    folder = home(file)
    opened: set[str] = set()
    found: dict[str, bytes] = {}
    _forget_other_folders(folder)
    _listen()
    before = set(sys.modules)
    _watchers.append(opened)
    try:
        yield found
    finally:
        _watchers.pop()
    paths = {Path(name).resolve() for name in opened if not name.endswith(".pyc")}
    for name in sys.modules.keys() - before:
        origin = vars(sys.modules[name]).get("__file__") if sys.modules[name] else None
        if origin and _is_beside(Path(origin), folder) and not name.startswith("csi_target_"):
            paths.add(Path(origin))
            _siblings.add(name)
    for path in sorted(paths - {file.resolve()}):
        if _is_beside(path, folder) and path.is_file() and path.stat().st_size <= MOST_BYTES:
            found[path.relative_to(folder).as_posix()] = path.read_bytes()


def _forget_other_folders(folder: Path) -> None:
    """Two users' files may each have a helper.py, and one may have been edited since."""
    while _siblings:
        sys.modules.pop(_siblings.pop(), None)
    if str(folder) in _folders and str(folder) in sys.path:
        sys.path.remove(str(folder))
    if str(folder) not in sys.path:
        earlier = [sys.path.index(name) for name in _folders if name in sys.path]
        sys.path.insert(min(earlier, default=len(sys.path)), str(folder))
        _folders.add(str(folder))


def _is_beside(path: Path, folder: Path) -> bool:
    libraries = [*_OURS, Path(sys.prefix) / "lib", Path(sys.base_prefix) / "lib"]
    return (
        path.is_relative_to(folder)
        and not any(map(path.is_relative_to, libraries))
        and not any(p[0] == "." or p == "site-packages" for p in path.relative_to(folder).parts)
    )


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open":
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                _watchers[-1].add(os.fsdecode(path))

    sys.addaudithook(note)


def make(cls: type[T], file: Path) -> T:
    try:
        return cls()
    except TypeError as error:
        if locate(error, file):
            raise
        raise InputError(f"{file}: {cls.__name__}() must work without arguments") from error

"""Writes that happen whole or not at all, and reads that notice damage."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from csi_theory.errors import InputError

TEMPORARY = ".csi-tmp-"
SUMS = "SHA256SUMS"

Files = dict[str, bytes]  # by their path within a folder
Row = dict[str, Any]
Tables = dict[str, list[Row]]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_all(files: Mapping[str, bytes]) -> str:
    """Of a lone file, its own digest; of none, the empty string."""
    digests = [digest(files[name]) for name in sorted(files)]
    return digest("".join(digests).encode()) if len(digests) > 1 else "".join(digests)


def temporary(path: Path) -> Path:
    return path.with_name(TEMPORARY + path.name)


def write_file(file: Path, data: bytes) -> None:
    _write(temporary(file), data)
    temporary(file).replace(file)
    _sync(file.parent)


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """A new folder of `files` and their checksums, in the format of `sha256sum`."""
    sums = "".join(f"{digest(data)}  {name}\n" for name, data in files.items())
    temporary(folder).mkdir()
    write_files(temporary(folder), {**files, SUMS: sums.encode()})
    _sync(temporary(folder))
    temporary(folder).rename(folder)
    _sync(folder.parent)


def remove_folder(folder: Path) -> None:
    """Renamed first, so that a kill never leaves half of it under its own name."""
    if folder.exists():
        shutil.rmtree(folder.rename(temporary(folder)))


def remove_temporaries(folder: Path) -> None:
    for path in folder.glob(TEMPORARY + "*"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def read_sums(folder: Path, remedy: str) -> dict[str, str]:
    """The digest of each file that `write_folder` wrote."""
    sums = folder / SUMS
    if not sums.is_file():
        raise InputError(f"{sums} is missing; {remedy}")
    text = sums.read_text("utf-8", "replace")
    lines = [re.fullmatch(r"([0-9a-f]{64}) [ *](.+)", line) for line in text.splitlines()]
    listed = {line[2]: line[1] for line in lines if line and is_inside(line[2])}
    if not text.endswith("\n") or len(listed) < len(lines):
        raise InputError(f"{sums} is damaged; {remedy}")
    return listed


def is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def read_folder(folder: Path, remedy: str, only: Callable[[str], bool] = bool) -> Files:
    """The files that `write_folder` wrote, or those of them whose names pass `only`."""
    files = {}
    for name, expected in read_sums(folder, remedy).items():
        if not only(name):
            continue
        if not (folder / name).is_file():
            raise InputError(f"{folder / name} is missing; {remedy}")
        files[name] = (folder / name).read_bytes()
        if digest(files[name]) != expected:
            raise InputError(f"{folder / name} is damaged (it does not match {SUMS}); {remedy}")
    return files


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        _write(folder / name, data)


@contextmanager
def locked(file: Path, holder: str) -> Iterator[None]:
    try:
        lock = filelock.FileLock(file).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"{file.parent} is in use by another {holder}; if none is running, delete {file}"
        ) from None
    with lock:
        yield


def _sync(folder: Path) -> None:
    """Without this, a power cut can undo a rename. Some systems cannot sync a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _write(file: Path, data: bytes) -> None:
    with file.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())

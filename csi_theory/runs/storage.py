"""Writes that happen whole or not at all, and reads that notice damage."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from csi_theory.errors import InputError

TEMPORARY = ".csi-tmp-"
SUMS = "SHA256SUMS"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def temporary(path: Path) -> Path:
    return path.with_name(TEMPORARY + path.name)


def write_file(file: Path, data: bytes) -> None:
    _write(temporary(file), data)
    temporary(file).replace(file)


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """A new folder of `files` and their checksums, in the format of `sha256sum`."""
    sums = "".join(f"{digest(data)}  {name}\n" for name, data in files.items())
    temporary(folder).mkdir()
    for name, data in {**files, SUMS: sums.encode()}.items():
        _write(temporary(folder) / name, data)
    temporary(folder).rename(folder)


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


def read_checked(file: Path, remedy: str) -> bytes:
    """A file that `write_folder` wrote."""
    sums = file.with_name(SUMS)
    for needed in (file, sums):
        if not needed.is_file():
            raise InputError(f"{needed} is missing; {remedy}")
    lines = [line.split() for line in sums.read_text("ascii", "replace").splitlines()]
    expected = [line[0] for line in lines if line[1:] == [file.name] and len(line[0]) == 64]
    if not expected:
        raise InputError(f"{sums} is damaged; {remedy}")
    data = file.read_bytes()
    if digest(data) != expected[0]:
        raise InputError(f"{file} is damaged (it does not match {SUMS}); {remedy}")
    return data


def _write(file: Path, data: bytes) -> None:
    with file.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())

"""Paths as the public functions take them."""

from collections.abc import Sequence
from pathlib import Path

PathLike = str | Path
Paths = PathLike | Sequence[PathLike] | None


def to_path(path: PathLike) -> Path:
    return Path(path).expanduser()


def to_paths(paths: Paths) -> list[Path]:
    several = [paths] if isinstance(paths, str | Path) else paths or []
    return list(dict.fromkeys(map(to_path, several)))

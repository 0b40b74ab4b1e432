"""Which code and pickles this user has run, as Jupyter remembers the notebooks that a user ran."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from csi_theory.errors import InputError
from csi_theory.log import logger
from csi_theory.store import storage
from csi_theory.store.manifest import Manifest

SOURCE = "task.py"
CODE_FOLDERS = BESIDE, LEARNER, OBJECTS = "beside", "learner", "objects"
SAVED = "model/"  # what a user's class saved, and may unpickle
SHOWN = 5


def _trusted_folder() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data, "csi", "trusted")


def remember(digests: Iterable[str]) -> None:
    folder = _trusted_folder()
    try:
        for digest in digests:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / digest).touch()
    except OSError as error:
        logger.warning(f"{folder}: {error.strerror}, so opening this run will need --trust-code")


def require_trust(run: Path, trust_code: bool) -> None:
    """Refuse a run with code that this user has not run. With `trust_code`, remember it."""
    known = _trusted_folder()
    new = {
        file: digest
        for file, digest in _loadable(run).items()
        if not (known / digest).exists() and not _is_data(file)
    }
    if trust_code:
        remember(new.values())
    elif new:
        names = [file.relative_to(run).as_posix() for file in new]
        more = f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else ""
        raise InputError(
            f"{run} holds code or pickles that you have not run before: {', '.join(names[:SHOWN])}"
            f"{more}. If you trust them, add --trust-code, or trust_code=True in Python"
        )


def _loadable(run: Path) -> dict[Path, str]:
    """With their digests. Nothing is loaded from a folder unless it matches that folder's list."""
    files = {}
    config = Manifest.read(run / "config.json").config
    named = {name.rpartition(":")[0] for name in (config.learner, config.teacher)}
    for file in sorted(run.glob("*.py")):  # a user's own notes beside them are never run
        if file.name == SOURCE or file.name in named:
            files[file] = storage.digest(file.read_bytes())
    for sums in sorted([*run.glob(f"*/{storage.SUMS}"), *run.glob(f"*/*/{storage.SUMS}")]):
        folder = sums.parent
        for name, digest in storage.read_sums(folder, "move its folder away").items():
            if folder.name in CODE_FOLDERS or name.startswith(SAVED):
                files[folder / name] = digest
    return files


def _is_data(file: Path) -> bool:
    """Whether no loader can take it for code."""
    if file.suffix == ".py":
        return False
    try:
        json.loads(file.read_bytes())
    except (ValueError, OSError, RecursionError):
        return file.suffix == ".safetensors"
    return True

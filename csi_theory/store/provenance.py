"""What a run records of each attempt, so that it can be repeated."""

import json
import platform
import re
import subprocess
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from csi_theory.errors import InputError
from csi_theory.store.storage import write_file
from csi_theory.version import __version__


def record_attempt(folder: Path, hardware: str, threads: int, first_round: int) -> None:
    libraries = {name: _version(name) for name in ("torch", "numpy", "safetensors", "transformers")}
    attempt = {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "first_round": first_round,
        "device": hardware,
        "threads": threads,
        "processor": processor(),
        "commit": _commit(),
        "versions": {"python": platform.python_version(), "csi": __version__, **libraries},
    }
    file = folder / "attempts.json"
    try:
        attempts = [*json.loads(file.read_bytes()), attempt] if file.exists() else [attempt]
    except (ValueError, TypeError):
        raise InputError(f"{file} is damaged; delete it to resume without that record") from None
    write_file(file, (json.dumps(attempts, indent=2) + "\n").encode())


def processor() -> str:
    info = Path("/proc/cpuinfo")
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)", info.read_text(), re.M)) if info.is_file() else {}
    if "model name" not in cpu:
        return platform.processor() or platform.machine()
    # Processors of one name round differently if their vector instructions differ.
    vectors = [name for name in ("avx", "avx2", "avx512f") if name in cpu.get("flags", "").split()]
    family = f"family {cpu.get('cpu family')}, model {cpu.get('model')}"
    return f"{cpu['model name']} ({', '.join([family, *vectors[-1:]])})"


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _commit() -> str | None:
    """None unless this package runs from its own checkout."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "-C", str(root), "describe", "--always", "--dirty"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    except OSError:
        return None

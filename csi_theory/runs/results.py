"""A run's config and tables, read without its weights: all that a figure needs."""

import csv
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from csi_theory.core.sizes import read_size
from csi_theory.errors import InputError
from csi_theory.runs.config import Config
from csi_theory.runs.schema import build, flatten
from csi_theory.tables import csv_bytes

FORMAT = 1
Row = dict[str, Any]

COLUMNS = {
    # Slice 'all' at the sizes that `test.ahead` and `test.every` ask for; other slices at a round's
    # new sizes. After the last round, all of them at every size.
    "metrics": ("round", "size", "slice", "correct", "total"),
    # The slices at the round's largest new size, `step` steps into the round.
    "curve": ("round", "step", "size", "slice", "correct", "total"),
    # `parts` and the last three count among accepted examples, for Proposition B.1.
    "counts": (
        *("round", "size", "proposed", "rejected", "unreadable", "accepted"),
        *("parts", "wrong_parts", "rule_failures", "wrong_labels"),
    ),
    # `flops` is this round's training; `seed_accuracy` the worst on the seed sizes, in round 0.
    "rounds": (
        *("round", "examples", "steps", "examples_seen", "tokens", "flops", "seed_accuracy"),
        *("seconds", "cpu_seconds"),
    ),
    # `round` first trains the size (empty if none does); tests of a `trained_whole` size were seen.
    "sizes": ("size", "round", "trained_whole"),
}


@dataclass(frozen=True)
class Results:
    """Each table is a list of rows with the keys in `COLUMNS`. An empty cell is None."""

    config: Config
    metrics: list[Row]
    curve: list[Row]
    counts: list[Row]
    rounds: list[Row]
    sizes: list[Row]

    @classmethod
    def read(cls, folder: Path) -> "Results":
        return cls(read_config(folder), **{name: _read_table(folder, name) for name in COLUMNS})

    @property
    def finished(self) -> bool:
        return len(self.rounds) > self.config.rounds


def read_config(folder: Path) -> Config:
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} is not a run directory: it has no config.json")
    return parse_config(folder / "config.json")


def parse_config(file: Path) -> Config:
    try:
        stored = json.loads(file.read_bytes())
        if stored["format"] <= FORMAT:
            return build(Config, flatten(stored["config"]))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is damaged, or is not a run's config ({error})") from None
    raise InputError(f"{file} has format {stored['format']}; upgrade csi, which reads {FORMAT}")


def write_table(name: str, rows: Iterable[Mapping[str, Any]]) -> bytes:
    return csv_bytes(rows, COLUMNS[name])


def _read_table(folder: Path, name: str) -> list[Row]:
    file = folder / f"{name}.csv"
    try:
        with file.open(encoding="utf-8-sig", newline="") as lines:
            rows = csv.DictReader(lines)
            return [{key: _read_cell(key, row[key]) for key in COLUMNS[name]} for row in rows]
    except (OSError, ValueError, KeyError, TypeError, AttributeError, csv.Error):
        raise InputError(f"{file} is missing or damaged; its csi run command rebuilds it") from None


def _read_cell(key: str, text: str) -> Any:
    if key == "slice":
        return text
    if key == "size":
        return read_size(text)
    return None if text == "" else int(text) if text.isdigit() else float(text)

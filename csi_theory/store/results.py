"""A run's config and tables, read without its weights: all that a figure needs."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.core.sizes import FEWEST_IN_BIN, Size, bins, read_size, write_bin, write_size
from csi_theory.errors import InputError
from csi_theory.store import migrate, storage
from csi_theory.store.directory import RunDirectory
from csi_theory.store.manifest import RunRecord
from csi_theory.store.storage import Row as Row
from csi_theory.store.storage import Tables as Tables
from csi_theory.tables import cell_text, csv_bytes

SOLVED = 0.9  # the paper calls a size solved above this accuracy
# Problems count as they were drawn. The last two count those that the model was not trained on.
SCORE = ("correct", "total", "unseen_correct", "unseen_total")

COLUMNS = {
    # Slice 'all' at the sizes that `test.ahead` and `test.every` ask for; other slices at a round's
    # new sizes. After the last round, all of them at every size.
    "metrics": ("round", "size", "slice", *SCORE),
    # The slices at the round's largest new size, `step` steps into the round.
    "curve": ("round", "step", "size", "slice", *SCORE),
    # `parts` and the last three count among accepted examples, for Proposition B.1. The last three
    # are empty without true labels.
    "counts": (
        *("round", "size", "proposed", "rejected", "unreadable", "accepted"),
        *("parts", "wrong_parts", "rule_failures", "wrong_labels"),
    ),
    # `flops` is this round's training; `seed_accuracy` the worst on the seed sizes, in round 0.
    # `distinct` counts the problems of its examples that no earlier round had.
    "rounds": (
        *("round", "examples", "steps", "examples_seen", "tokens", "flops", "seed_accuracy"),
        *("seconds", "cpu_seconds", "distinct"),
    ),
    # `round` first trains the size (empty if none does); a `trained_whole` size has no unseen test.
    "sizes": ("size", "round", "trained_whole"),
    # `held_out` is exact match on the round's own held-out examples, where the learner keeps some.
    "training": ("round", "step", "loss", "held_out"),
    # At sizes without true labels: how often the model's answer is its own composition.
    "agreement": ("round", "size", "problems", "reached", "agreed"),
    # With `test.baselines`: the seed model composing at inference, and its mean calls an answer.
    "inference": ("round", "size", "slice", *SCORE, "calls"),
    # How a teacher labelled the seed. `problems` were asked, and `labels` kept; `checked` could be
    # compared with their composition. `fit` is how often the seed model gives a kept label back.
    "teacher": (
        *("round", "problems", "labels", "refused", "cut_off", "unreadable", "checked"),
        *("contradicted", "requests", "prompt_tokens", "reply_tokens", "fit"),
    ),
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
    training: list[Row] = field(default_factory=list)
    agreement: list[Row] = field(default_factory=list)
    inference: list[Row] = field(default_factory=list)
    teacher: list[Row] = field(default_factory=list)
    mistakes: list[Row] = field(default_factory=list)  # a wrong answer beside its label, by round
    record: RunRecord = field(default_factory=RunRecord)

    @classmethod
    def read(cls, folder: Path, last_round: int | None = None) -> "Results":
        """From the rounds' own files, or from the CSV files of a folder that holds no round."""
        directory = RunDirectory(folder)
        config, _, record = directory.manifest()
        if not directory.round_folder(0).exists():
            tables = migrate.tables({name: _read_table(folder, name) for name in COLUMNS})
            return cls(config, **tables, record=record)
        count = directory.rounds() if last_round is None else last_round + 1
        tables = merge([directory.tables(number) for number in range(count)])
        for row in chain(*tables.values()):
            if "size" in row:
                row["size"] = read_size(row["size"])
        return cls(config, **tables, record=record)

    @property
    def last_round(self) -> int:
        return len(self.rounds) - 1

    @property
    def finished(self) -> bool:
        return self.last_round in (self.config.rounds, self.record.last_round)

    @property
    def on_files(self) -> bool:
        return "data" in self.record.hashes

    def scores(self, number: int, slice_: str = "all") -> list[Row]:
        return [row for row in self.metrics if (row["round"], row["slice"]) == (number, slice_)]

    def accuracy(self, number: int, slice_: str = "all") -> dict[Size, float]:
        return {row["size"]: share([row]) for row in self.scores(number, slice_)}

    def estimate(self, number: int) -> dict[Size, float]:
        """The agreement, which estimates accuracy where there is no true label."""
        rows = (row for row in self.agreement if row["round"] == number and row["reached"])
        return {row["size"]: row["agreed"] / row["reached"] for row in rows}


def merge(by_round: Sequence[Tables]) -> Tables:
    """The rows of all rounds, with every column. Of the tables of sizes, the latest holds."""
    merged: Tables = {name: [] for name in (*COLUMNS, "mistakes")}
    for tables in by_round:
        for name in merged.keys() & tables.keys():
            rows = [dict.fromkeys(COLUMNS.get(name, ())) | row for row in tables[name]]
            merged[name] = rows if name == "sizes" else merged[name] + rows
    return migrate.tables(merged)


def total(rows: Sequence[Row], key: str) -> int:
    return sum(row[key] for row in rows)


def share(rows: Sequence[Row], part: str = "correct", whole: str = "total") -> float:
    return total(rows, part) / max(total(rows, whole), 1)


def binned(rows: Sequence[Row], fewest: int = FEWEST_IN_BIN) -> dict[str, list[Row]]:
    """Rows of metrics by the name of their size, with sparse sizes pooled in bins."""
    by_size = {read_size(write_size(row["size"])): row for row in rows}
    groups = bins({size: row["total"] for size, row in by_size.items()}, fewest)
    return {write_bin(sizes): [by_size[size] for size in sizes] for sizes in groups}


def write_table(name: str, rows: Iterable[Mapping[str, Any]]) -> bytes:
    return csv_bytes(rows, COLUMNS[name])


def write_tables(folder: Path, by_round: Sequence[Tables]) -> None:
    merged = merge(by_round)
    for name in COLUMNS:
        storage.write_file(folder / f"{name}.csv", write_table(name, merged[name]))


def _read_table(folder: Path, name: str) -> list[Row]:
    file = folder / f"{name}.csv"
    if not file.exists():
        return []
    try:
        with file.open(encoding="utf-8-sig", newline="") as lines:
            rows = list(csv.DictReader(lines))
        table = [{key: _read_cell(key, row.get(key, "")) for key in COLUMNS[name]} for row in rows]
        if any(not 0 <= r["correct"] <= r["total"] > 0 for r in table if "correct" in r):
            raise ValueError
        return table
    except (ValueError, TypeError, AttributeError, csv.Error):
        raise InputError(f"{file} is damaged") from None


def _read_cell(key: str, text: str) -> Any:
    if key == "slice":
        return cell_text(text)
    if key == "size":
        return read_size(text)
    if not text:
        return None
    return int(text) if text.isdigit() else float(text)

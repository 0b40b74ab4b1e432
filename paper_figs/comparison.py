"""The numbers that compare methods: scores with intervals over seeds, differences and costs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from csi_theory.core.sizes import FEWEST_IN_BIN, Size, bins, dimensions, write_bin
from csi_theory.store.results import Results, Row
from paper_figs.estimates import Estimate, wilson
from paper_figs.grids import agreement_scores
from paper_figs.study import Runs

ACCURACY, AGREEMENT = "accuracy", "agreement (an estimate)"
WHOLE = "all"  # stands for the whole test set, in place of a size


@dataclass(frozen=True)
class Method:
    name: str
    runs: Runs
    baseline: str = ""  # "seed" or "inference", to score the runs' seed models in that way

    @property
    def strategy(self) -> str:
        return self.baseline or self.runs[0].config.strategy

    @property
    def label(self) -> str:
        return f"{self.name} (upper baseline)" if self.strategy == "oracle" else self.name

    @property
    def note(self) -> str:
        notes = [
            f"seed {run.config.seed} stopped after round {self.last_round(run)}"
            for run in self.runs
            if not run.finished and not self.baseline
        ]
        if self.strategy == "oracle":
            notes.insert(0, "it trains on true labels that no other method sees")
        if self.baseline == "inference" and self.runs[0].agreement:
            notes.append("it agrees with itself by construction, so only test labels can score it")
        return "; ".join(notes)

    def last_round(self, run: Results) -> int:
        return 0 if self.baseline else len(run.rounds) - 1

    def last_rows(self, run: Results) -> list[Row]:
        """The last round's accuracy and agreement, in every slice."""
        if self.baseline == "inference":
            return [row | {"measure": ACCURACY} for row in run.inference]
        rows = [row | {"measure": ACCURACY} for row in run.metrics]
        rows += [row | {"measure": AGREEMENT} for row in agreement_scores(run)]
        return [row | {"calls": 1} for row in rows if row["round"] == self.last_round(run)]

    def scores(self, run: Results) -> list[Row]:
        """Those on the test file, if there is one."""
        rows = self.last_rows(run)
        test_file = [row for row in rows if row["slice"] == "test" and run.config.data_hash]
        return test_file or [row for row in rows if row["slice"] == "all"]

    def costs(self) -> Row:
        """The means over seeds."""
        labels, flops = [], []
        for run in self.runs:
            rounds = run.rounds[: self.last_round(run) + 1]
            first = 1 if run.config.teacher else 0  # a teacher's labels are not true ones
            labelled = rounds[first:] if self.strategy == "oracle" else rounds[first:1]
            labels.append(sum(row["examples"] for row in labelled))
            flops.append(sum(row["flops"] for row in rounds))
        return {"true_labels": fmean(labels), "training_flops": fmean(flops)}


class SizeBin(NamedTuple):
    name: str
    measure: str
    sizes: list[Size]


def compare_methods(methods: Sequence[Method], most_bins: int | None = None) -> list[Row]:
    """For each method, a row for the whole test set and then one for each size or bin of sizes."""
    size_bins = _size_bins(methods, most_bins)
    filtered = [method for method in methods if method.strategy == "filtered"]
    reference = filtered[0] if len(filtered) == 1 else None
    reference_counts = _counts(reference, size_bins) if reference else {}
    rows = []
    for method in methods:
        costs_and_note = method.costs() | {"note": method.note}
        for (name, measure), counts in _counts(method, size_bins).items():
            mean, low, high = _estimate(counts).t_interval()
            row = {"method": method.name, "size": name, "mean": mean, "low": max(low, 0.0)}
            row |= {"high": min(high, 1.0), "measure": measure, "seeds": len(counts)}
            row["problems"] = fmean(count["total"] for count in counts.values())
            row["model_calls"] = fmean(count["calls"] for count in counts.values())
            if method is not reference:
                row |= _difference(counts, reference_counts.get((name, measure), {}))
            rows.append(row | costs_and_note)
    return rows


def largest_side(row: Row) -> int:
    """A shape such as 3×5 counts as size 5."""
    return max(dimensions(row["size"]))


def _size_bins(methods: Sequence[Method], most_bins: int | None) -> list[SizeBin]:
    """The whole test set, and then groups of neighbouring sizes that have enough problems."""
    problems: dict[str, dict[Size, int]] = {ACCURACY: {}, AGREEMENT: {}}
    for method in methods:
        for row in method.scores(method.runs[0]):
            problems[row["measure"]].setdefault(largest_side(row), row["total"])
    # Where agreement fills in, accuracy would speak for the small sizes alone.
    measure = AGREEMENT if problems[AGREEMENT] else ACCURACY
    size_bins = [SizeBin(WHOLE, measure, list(problems[measure]))]
    for measure, by_size in problems.items():
        fewest = min(FEWEST_IN_BIN, methods[0].runs[0].config.test.problems)
        if most_bins and len(by_size) > most_bins:
            fewest = max(fewest, sum(by_size.values()) // most_bins)
        size_bins += [SizeBin(write_bin(sizes), measure, sizes) for sizes in bins(by_size, fewest)]
    return size_bins


def _counts(method: Method, size_bins: Sequence[SizeBin]) -> dict[tuple[str, str], dict[int, Row]]:
    """By a bin's name and measure, and then by seed: the bin's pooled scores and mean calls."""
    counts: dict[tuple[str, str], dict[int, Row]] = defaultdict(dict)
    scores = [method.scores(run) for run in method.runs]
    for name, measure, sizes in size_bins:
        for run, rows in zip(method.runs, scores, strict=True):
            within = [r for r in rows if r["measure"] == measure and largest_side(r) in sizes]
            if within:
                totals = [row["total"] for row in within]
                counts[name, measure][run.config.seed] = {
                    "correct": sum(row["correct"] for row in within),
                    "total": sum(totals),
                    "calls": run.config.voters * fmean([r["calls"] or 0 for r in within], totals),
                }
    return counts


def _estimate(counts: dict[int, Row]) -> Estimate:
    return Estimate({seed: wilson([count]) for seed, count in counts.items()})


def _difference(ours: dict[int, Row], theirs: dict[int, Row]) -> Row:
    """Paired by seed, among the seeds on which both methods had as many test problems."""
    paired = {s: c for s, c in theirs.items() if s in ours and c["total"] == ours[s]["total"]}
    if not paired:
        return {}
    mean, low, high = (_estimate(ours) - _estimate(paired)).t_interval()
    return {"difference": mean, "difference_low": max(low, -1.0), "difference_high": min(high, 1.0)}

"""The numbers that compare methods: scores with intervals over seeds, differences and costs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from csi_theory.core.sizes import dimensions
from csi_theory.store.results import Results, Row
from paper_figs.estimates import Estimate, wilson
from paper_figs.grids import agreement_scores
from paper_figs.study import Runs

ACCURACY, AGREEMENT = "accuracy", "agreement (an estimate)"
WHOLE = "all"  # stands for the whole test set, in place of a size
FEWEST_PROBLEMS = 30  # a size with fewer shares a bin with its neighbours


@dataclass(frozen=True)
class Method:
    name: str
    runs: Runs
    seed_model: bool = False  # whether round 0 is scored, in place of the last finished round

    @property
    def strategy(self) -> str:
        return "seed" if self.seed_model else self.runs[0].config.strategy

    @property
    def label(self) -> str:
        return f"{self.name} (upper baseline)" if self.strategy == "oracle" else self.name

    @property
    def note(self) -> str:
        notes = [
            f"seed {run.config.seed} stopped after round {self.last_round(run)}"
            for run in self.runs
            if not run.finished and not self.seed_model
        ]
        if self.strategy == "oracle":
            notes.insert(0, "an oracle, trained on true labels that no other method sees")
        return "; ".join(notes)

    def last_round(self, run: Results) -> int:
        return 0 if self.seed_model else len(run.rounds) - 1

    def scores(self, run: Results) -> list[Row]:
        """Those on the test file, if there is one. Otherwise agreement fills in for accuracy."""
        number = self.last_round(run)
        metrics = [row | {"measure": ACCURACY} for row in run.metrics if row["round"] == number]
        test_file = [row for row in metrics if row["slice"] == "test"]
        if test_file and run.config.data_hash:
            return test_file
        scores = [row for row in metrics if row["slice"] == "all"]
        scored = {row["size"] for row in scores}
        return scores + [
            row | {"measure": AGREEMENT}
            for row in agreement_scores(run)
            if row["round"] == number and row["size"] not in scored
        ]

    def costs(self) -> Row:
        """The means over seeds."""
        labels, flops = [], []
        for run in self.runs:
            rounds = run.rounds[: self.last_round(run) + 1]
            labelled = rounds if self.strategy == "oracle" else rounds[:1]
            labels.append(sum(row["examples"] for row in labelled))
            flops.append(sum(row["flops"] for row in rounds))
        calls = self.runs[0].config.voters
        return {"true_labels": fmean(labels), "training_flops": fmean(flops), "model_calls": calls}


class SizeBin(NamedTuple):
    name: str
    measure: str
    sizes: list[int]


def compare_methods(methods: Sequence[Method], most_bins: int | None = None) -> list[Row]:
    """For each method, a row for the whole test set and then one for each size or bin of sizes."""
    bins = _size_bins(methods, most_bins)
    filtered = [method for method in methods if method.strategy == "filtered"]
    reference = filtered[0] if len(filtered) == 1 else None
    reference_counts = _counts(reference, bins) if reference else {}
    rows = []
    for method in methods:
        costs_and_note = method.costs() | {"note": method.note}
        for (name, measure), counts in _counts(method, bins).items():
            mean, low, high = _estimate(counts).t_interval()
            row = {"method": method.name, "size": name, "mean": mean, "low": max(low, 0.0)}
            row |= {"high": min(high, 1.0), "measure": measure, "seeds": len(counts)}
            row["problems"] = fmean(count["total"] for count in counts.values())
            if method is not reference:
                row |= _difference(counts, reference_counts.get((name, measure), {}))
            rows.append(row | costs_and_note)
    return rows


def largest_side(row: Row) -> int:
    """A shape such as 3×5 counts as size 5."""
    return max(dimensions(row["size"]))


def _size_bins(methods: Sequence[Method], most_bins: int | None) -> list[SizeBin]:
    """The whole test set, and then runs of neighbouring sizes that have enough problems."""
    problems: dict[str, dict[int, int]] = {ACCURACY: {}, AGREEMENT: {}}
    for method in methods:
        for row in method.scores(method.runs[0]):
            problems[row["measure"]].setdefault(largest_side(row), row["total"])
    fewest = min(FEWEST_PROBLEMS, methods[0].runs[0].config.test.problems)
    measure = AGREEMENT if problems[AGREEMENT] else ACCURACY
    bins = [SizeBin(WHOLE, measure, sorted(problems[measure]))]
    for measure, by_size in problems.items():
        enough = max(fewest, sum(by_size.values()) / most_bins) if most_bins else fewest
        groups: list[list[int]] = [[]]
        for size in sorted(by_size):
            groups[-1].append(size)
            later = sum(count for other, count in by_size.items() if other > size)
            if sum(by_size[member] for member in groups[-1]) >= enough and later >= fewest:
                groups.append([])
        for sizes in filter(None, groups):
            name = f"{sizes[0]}..{sizes[-1]}" if len(sizes) > 1 else str(sizes[0])
            bins.append(SizeBin(name, measure, sizes))
    return bins


def _counts(method: Method, bins: Sequence[SizeBin]) -> dict[tuple[str, str], dict[int, Row]]:
    """By a bin's name and measure, and then by seed: `correct` and `total` within the bin."""
    counts: dict[tuple[str, str], dict[int, Row]] = defaultdict(dict)
    scores = {run.config.seed: method.scores(run) for run in method.runs}
    for name, measure, sizes in bins:
        for seed, rows in scores.items():
            within = [r for r in rows if r["measure"] == measure and largest_side(r) in sizes]
            if within:
                sums = {key: sum(row[key] for row in within) for key in ("correct", "total")}
                counts[name, measure][seed] = sums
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

"""The numbers that compare methods: scores and differences with their intervals, and costs."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from csi_theory.config.schema import settings_of
from csi_theory.core.sizes import FEWEST_IN_BIN, Size, bins, dimensions, write_bin
from csi_theory.errors import InputError
from csi_theory.store.results import SCORE, SOLVED, Results, Row, share, total
from paper_figs.estimates import mean_difference, mean_score
from paper_figs.grids import agreement_scores
from paper_figs.records import read_runs
from paper_figs.study import Runs, identity, one_per_seed

ACCURACY, AGREEMENT = "accuracy", "agreement (an estimate)"
WHOLE = "all"  # stands for the whole test set, in place of a size
MOST_EXPERIMENTS = 24
BASELINES = {"seed": "seed model", "inference": "composing at inference"}
MEANINGS = {
    "seed": "no further training",
    "direct": "self-labelling",
    "unfiltered": "all composed labels",
    "filtered": "accepted composed labels",
    "leaves": "seed model's composed labels",
    "agreement": "two cuts agree",
    "inference": "composing, no retraining",
    "matched": "composing, equal training",
}


@dataclass(frozen=True)
class Method:
    """A row of a comparison: one experiment under several seeds."""

    name: str
    runs: Runs
    baseline: str = ""  # "seed" or "inference", to score the runs' seed models in that way

    @property
    def strategy(self) -> str:
        return self.baseline or self.runs[0].config.strategy

    @property
    def label(self) -> str:
        meaning = "upper baseline" if self.strategy == "oracle" else MEANINGS.get(self.name)
        return f"{self.name} ({meaning})" if meaning else self.name

    def notes(self) -> list[str]:
        notes = []
        if self.strategy == "oracle":
            notes.append("it trains on true labels that no other method sees")
        if self.baseline == "inference" and self.runs[0].agreement:
            notes.append("it agrees with itself by construction, so only test labels can score it")
        for run in self.runs:
            if not run.finished and not self.baseline:
                notes.append(f"seed {run.config.seed} stopped after round {self.last_round(run)}")
        failures = defaultdict(list)
        for run in self.runs:
            for failure, score in self.failures(run).items():
                failures[failure].append(f"{score:.3f} with seed {run.config.seed}")
        return notes + [f"{failure} ({', '.join(scores)})" for failure, scores in failures.items()]

    def failures(self, run: Results) -> dict[str, float]:
        """Which of the run's models did not solve what it trained on, with its score there."""
        scores = {"the seed model failed to learn its worst size": run.rounds[0]["seed_accuracy"]}
        last = self.last_round(run)
        trained = {row["size"] for row in run.sizes if row["round"] in range(last + 1)}
        rows = [row for row in run.scores(last) if row["size"] in trained]
        if last and rows:
            scores["the final model failed to learn the sizes that it trained on"] = share(rows)
        return {text: x for text, x in scores.items() if x is not None and x <= SOLVED}

    def last_round(self, run: Results) -> int:
        return 0 if self.baseline else run.last_round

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
        test_file = [row for row in rows if row["slice"] == "test" and run.on_files]
        return test_file or [row for row in rows if row["slice"] == "all"]

    def costs(self) -> Row:
        """The means over seeds."""
        labels, flops = [], []
        for run in self.runs:
            rounds = run.rounds[: self.last_round(run) + 1]
            first = 1 if run.config.teacher else 0  # a teacher's labels are not true ones
            labelled = rounds[first:] if self.strategy == "oracle" else rounds[first:1]
            labels.append(sum(map(_distinct, labelled)))
            flops.append(total(rounds, "flops"))
        return {"true_labels": fmean(labels), "training_flops": fmean(flops)}


def _distinct(round_: Row) -> int:
    """Runs of earlier releases did not count their distinct problems."""
    return int(round_["examples"] if round_["distinct"] is None else round_["distinct"])


def methods_under(folder: Path) -> list[Method]:
    """The methods of the runs at any depth under `folder`, named after their folders."""
    runs = read_runs(folder)
    if not runs:
        raise InputError(f"{folder} holds no run with scores")
    return methods_of({"/".join(path.parts) or folder.resolve().name: runs[path] for path in runs})


def methods_of(runs: Iterable[Results] | Mapping[str, Results]) -> list[Method]:
    """Group runs that differ only in their seed, and add the baselines that they scored.

    Args:
        runs: A list, whose methods are named by the settings that tell them apart, or a dict
            from names to runs.

    Returns:
        The methods, in the order of the runs.

    Raises:
        InputError: There is no run, or there are more experiments than one picture can show.
    """
    named = list(runs.items()) if isinstance(runs, Mapping) else _named_by_settings(list(runs))
    groups: dict[Hashable, list[tuple[str, Results]]] = defaultdict(list)
    for number, (name, run) in enumerate(named):
        scoring = [key for key in settings_of(run.config) if key.startswith("test.")]
        groups[identity(run, scoring) if run.finished else number].append((name, run))
    if not 0 < len(groups) <= MOST_EXPERIMENTS:
        raise InputError(
            f"a comparison takes 1 to {MOST_EXPERIMENTS} experiments, not {len(groups)}"
        )
    methods: dict[str, Method] = {}
    for number, group in enumerate(groups.values(), start=1):
        own = one_per_seed(run for _, run in group)
        names = [_without_seed(name, run.config.seed) for name, run in group]
        name = " + ".join(dict.fromkeys(names)) if len(own) > 1 else group[0][0]
        if name in methods:
            name += f" #{number}"
        methods[name] = Method(name, own)
        seed_sizes = {row["size"] for row in own[0].sizes if row["round"] == 0}
        extrapolates = any(run.accuracy(0).keys() - seed_sizes for run in own)
        scored = {"seed": len(own[0].rounds) > 1 and extrapolates, "inference": own[0].inference}
        for baseline in filter(scored.get, BASELINES):
            title = f"{name} ({BASELINES[baseline]})"
            methods[title] = Method(title, own, baseline)
    return list(methods.values())


def _named_by_settings(runs: Runs) -> list[tuple[str, Results]]:
    settings = [settings_of(run.config) for run in runs]
    named = []
    for run, own in zip(runs, settings, strict=True):
        keys = [key for key in own if key not in ("seed", "strategy") and "test." not in key]
        varied = [key for key in keys if any(other.get(key) != own[key] for other in settings)]
        words = [run.config.strategy, *(f"{key}={own[key]}" for key in varied)]
        named.append((", ".join(words), run))
    return named


def _without_seed(name: str, seed: int) -> str:
    """
    >>> _without_seed("t5-1", 1), _without_seed("try-2,seed=2/a", 2)
    ('t5', 'try-2/a')
    """
    word = "seed[-_= ]?" if "seed" in name else "s?"
    return re.sub(rf"(^|[-_,/ ]){word}{seed}(?=$|[,/])", "", name).strip(",/") or name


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
        shared = method.costs() | {"note": "; ".join(method.notes())}
        shared["failed_runs"] = sum(bool(method.failures(run)) for run in method.runs)
        for (name, measure), by_seed in _counts(method, size_bins).items():
            counts = list(by_seed.values())
            row: Row = {"method": method.name, "size": name, "measure": measure}
            row["mean"], row["low"], row["high"] = mean_score(counts)
            row["seeds"] = len(counts)
            row["problems"] = fmean(count["total"] for count in counts)
            row["model_calls"] = fmean(count["calls"] for count in counts)
            if measure == ACCURACY:
                row |= unseen_scores(counts)
            if method is not reference:
                row |= _difference(by_seed, reference_counts.get((name, measure), {}))
            rows.append(row | shared)
    return rows


def largest_side(row: Row) -> int:
    """A shape such as 3×5 counts as size 5."""
    return max(dimensions(row["size"]))


def middle_size(row: Row) -> float:
    return fmean(map(int, row["size"].split("..")))


def _size_bins(methods: Sequence[Method], most_bins: int | None) -> list[SizeBin]:
    """The whole test set, and then groups of neighbouring sizes that have enough problems."""
    problems: dict[str, dict[Size, int]] = {ACCURACY: {}, AGREEMENT: {}}
    for method in methods:
        for run in method.runs:
            for row in method.scores(run):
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
                calls = fmean([r["calls"] or 0 for r in within], [r["total"] for r in within])
                count = pooled(within) | {"calls": run.config.voters * calls}
                counts[name, measure][run.config.seed] = count
    return counts


def pooled(rows: Sequence[Row]) -> Row:
    """Agreement does not count unseen problems."""
    return {key: total(rows, key) for key in SCORE if key in rows[0]}


def unseen_scores(counts: Sequence[Row]) -> Row:
    """The share of test problems that were trained on, and the accuracy on the others."""
    row = {"seen_share": fmean(1 - count["unseen_total"] / count["total"] for count in counts)}
    unseen = [{"correct": c["unseen_correct"], "total": c["unseen_total"]} for c in counts]
    unseen = [count for count in unseen if count["total"]]
    if unseen:
        row["unseen_mean"], row["unseen_low"], row["unseen_high"] = mean_score(unseen)
    return row


def _difference(ours: dict[int, Row], theirs: dict[int, Row]) -> Row:
    """Paired by seed, among the seeds on which both methods had as many test problems."""
    seeds = [seed for seed in ours if seed in theirs]
    seeds = [seed for seed in seeds if ours[seed]["total"] == theirs[seed]["total"]]
    if not seeds:
        return {}
    mean, low, high = mean_difference([ours[s] for s in seeds], [theirs[s] for s in seeds])
    return {"difference": mean, "difference_low": low, "difference_high": high}

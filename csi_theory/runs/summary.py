"""How a round went, and why a run came out weak, in words."""

from collections.abc import Sequence
from statistics import fmean

from csi_theory.config.keys import Config
from csi_theory.config.schedule import scored_fully
from csi_theory.core.sizes import FEWEST_IN_BIN, Size, bins, read_size, write_bin, write_size
from csi_theory.datasets.truth import ALL, TEST
from csi_theory.store.results import SOLVED, Results, Row, Tables

NOISY = 0.02  # a share of wrong labels that is worth naming
SELDOM = 0.2  # an acceptance that is


def binned(rows: Sequence[Row], fewest: int = FEWEST_IN_BIN) -> dict[str, tuple[float, int]]:
    """The accuracy and the number of problems by size, with sparse sizes pooled in bins."""
    by_size = {read_size(write_size(row["size"])): row for row in rows}
    scores = {}
    for sizes in bins({size: row["total"] for size, row in by_size.items()}, fewest):
        pooled = [by_size[size] for size in sizes]
        scores[write_bin(sizes)] = _share(pooled, "correct", "total"), _total(pooled, "total")
    return scores


def round_line(tables: Tables, new: Sequence[Size], planned: int, config: Config) -> str:
    """`planned` is the number of rounds, or 0 if that is not known in advance."""
    summary, names = tables["rounds"][0], set(map(write_size, new))
    number = summary["round"]
    scored = [row for row in tables["metrics"] if row["slice"] == ALL]
    tested = [row for row in tables["metrics"] if row["slice"] == TEST]
    agreement = [row for row in tables.get("agreement", []) if row["size"] in names]
    proposed = _total(tables.get("counts", []), "proposed")
    if number:
        new_scores = binned([row for row in scored if row["size"] in names])
        worst = min((accuracy for accuracy, _ in new_scores.values()), default=None)
    else:
        worst = summary["seed_accuracy"]

    words = [
        f"round {number}/{planned}" if planned else f"round {number}",
        f"to {write_size(new[-1])}",
        f"kept {summary['examples']:,}/{proposed:,}" if proposed else "seed",
    ]
    if worst is not None:
        words.append(f"worst new {worst:.3f}")
    if _total(agreement, "reached"):
        words.append(f"agreement {_share(agreement, 'agreed', 'reached'):.3f} (an estimate)")
    elif worst is None:
        words.append("unscored")
    if tested:
        words.append(f"test {_share(tested, 'correct', 'total'):.3f}")
    elif scored and worst is not None and scored_fully(config, number):
        words.append(f"mean {fmean(row['correct'] / row['total'] for row in scored):.3f}")
    return "  ".join([*words, f"{summary['seconds']:.0f}s"])


def diagnose(results: Results) -> list[str]:
    """Likely causes, if some trained size ends unsolved. They rest on the run's tables alone."""
    last = results.config.rounds
    trained = {row["size"] for row in results.sizes if row["round"] is not None}
    final = results.accuracy(last) | results.estimate(last)
    if all(value > SOLVED for size, value in final.items() if size in trained):
        return []
    causes, counts = [], results.counts
    seed = results.rounds[0]["seed_accuracy"]
    if seed is not None and seed <= SOLVED:
        causes.append(
            f"examples not fitted: the seed model scores {seed:.3f} at its worst size. Try more"
            " seed examples, more train.seed_steps, or positions in the task"
        )
    audited = [row for row in counts if row["wrong_parts"] is not None]
    if (share := _share(audited, "wrong_parts", "parts")) > NOISY:
        causes.append(
            f"wrong parts: the model's label was wrong for {share:.1%} of the parts. Try a stronger"
            " seed model, a smaller --step, or a filter"
        )
    elif (share := _share(counts, "unreadable", "proposed")) > NOISY:
        causes.append(f"wrong parts: {share:.1%} of the problems had a part that got no label")
    elif not audited and (_held_out(results) or 0) > SOLVED and (seed or 0) > SOLVED:
        causes.append(
            "wrong parts, perhaps: the model fits its pseudo-labels, yet contradicts its answers"
            " to their parts. csi certify shows examples"
        )
    if (share := _share(audited, "rule_failures", "accepted")) > NOISY:
        causes.append(f"a faulty rule: it fails on {share:.1%} even of true parts. Try csi check")
    if counts and (share := _share(counts, "accepted", "proposed")) < SELDOM:
        causes.append(
            f"a rejecting rule: it accepted {share:.1%} of the problems, so training saw few, or"
            " only one kind. csi check shows which"
        )
    if last and (not _fitted(results) or not causes):
        held_out = _held_out(results)
        evidence = (
            "no other cause shows"
            if held_out is None
            else f"the last round gets {held_out:.3f} of its held-out pseudo-labels right"
        )
        causes.append(
            f"examples not fitted: {evidence}. Try more train.steps or examples, or a larger model"
        )
    return causes


def _held_out(results: Results) -> float | None:
    rows = (row for row in reversed(results.training) if row["round"] == results.config.rounds)
    return next((row["held_out"] for row in rows), None)


def _fitted(results: Results) -> bool:
    return (held_out := _held_out(results)) is None or held_out > SOLVED


def _total(rows: Sequence[Row], key: str) -> int:
    return sum(row[key] for row in rows)


def _share(rows: Sequence[Row], part: str, whole: str) -> float:
    return _total(rows, part) / max(_total(rows, whole), 1)

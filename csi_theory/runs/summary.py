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


def teacher_lines(config: Config, row: Row) -> list[tuple[str, str]]:
    """What the teacher did, from its row of the table `teacher`."""
    labelled = (
        "{name} gave the seed {labels:,} labels for {problems:,} problems; they are a model's, not"
        " true labels ({refused:,} replies refused, {cut_off:,} cut off, {unreadable:,} unreadable)"
    )
    consistency = "no label of the teacher's could be compared with its own composition"
    if row["checked"]:
        consistency = (
            "the teacher contradicts its own composition on {contradicted:,} of {checked:,}"
            f" problems ({row['contradicted'] / row['checked']:.1%}), whose labels are left out"
        )
    cost = "{requests:,}"
    if row["prompt_tokens"]:
        cost += ", with {prompt_tokens:,} prompt tokens and {reply_tokens:,} reply tokens"
    fit = "it gives back the teacher's label for {fit:.1%} of its training problems"
    lines = {"teacher": labelled, "consistency": consistency, "requests": cost, "seed model": fit}
    return [(name, text.format(name=config.teacher, **row)) for name, text in lines.items()]


def diagnose(results: Results) -> list[str]:
    """Likely causes, if some trained size ends unsolved. They rest on the run's tables alone."""
    if _is_solved(results):
        return []
    causes = []
    seed, held_out = results.rounds[0]["seed_accuracy"], _held_out(results)
    audited = [row for row in results.counts if row["wrong_parts"] is not None]
    wrong_parts = _share(audited, "wrong_parts", "parts")
    unreadable = _share(results.counts, "unreadable", "proposed")
    accepted = _share(results.counts, "accepted", "proposed")
    # A wrong part can slip a problem past a sound filter, and that counts as a rule failure too.
    on_true_parts = sum(max(row["rule_failures"] - row["wrong_parts"], 0) for row in audited)
    failures = on_true_parts / max(_total(audited, "accepted"), 1)

    if seed is not None and seed <= SOLVED:
        causes.append(
            f"examples not fitted: the seed model scores {seed:.3f} at its worst size. Try more"
            " seed examples, more train.seed_steps, or positions in the task"
        )
    if results.teacher:
        causes.append(
            "wrong seed labels, perhaps: the rounds inherit the teacher's mistakes. csi certify"
            " lists the small problems to label and compare"
        )
    if wrong_parts > NOISY:
        causes.append(
            f"wrong parts: the model's label was wrong for {wrong_parts:.1%} of the parts. Try a"
            " stronger seed model, a smaller --step, or a filter"
        )
    elif unreadable > NOISY:
        causes.append(f"wrong parts: {unreadable:.1%} of the problems had a part that got no label")
    elif not audited and (held_out or 0) > SOLVED and (seed or 0) > SOLVED:
        causes.append(
            "wrong parts, perhaps: the model fits its pseudo-labels, yet contradicts its answers"
            " to their parts. csi certify shows examples"
        )
    if failures > NOISY:
        unfiltered = results.config.strategy in ("unfiltered", "agreement")
        cause = "a missing filter" if unfiltered else "a faulty rule"
        causes.append(
            f"{cause}: the rule fails on {failures:.1%} even of true parts. Try csi check"
        )
    if results.counts and accepted < SELDOM:
        causes.append(
            f"a rejecting rule: it accepted {accepted:.1%} of the problems, so training saw few, or"
            " only one kind. csi check shows which"
        )
    unfitted = held_out is not None and held_out <= SOLVED
    if results.config.rounds and (unfitted or not causes):
        evidence = "no other cause shows"
        if held_out is not None:
            evidence = f"the last round gets {held_out:.3f} of its held-out pseudo-labels right"
        causes.append(
            f"examples not fitted: {evidence}. Try more train.steps or examples, or a larger model"
        )
    return causes


def _is_solved(results: Results) -> bool:
    """Sparse sizes are judged in bins, so that one wrong row does not call for a diagnosis."""
    trained = {row["size"] for row in results.sizes if row["round"] is not None}
    rows = [row for row in results.metrics if row["slice"] == ALL]
    for row in results.agreement:
        if row["reached"]:
            rows.append({**row, "correct": row["agreed"], "total": row["reached"]})
    final = [
        row for row in rows if row["round"] == results.config.rounds and row["size"] in trained
    ]
    return all(accuracy > SOLVED for accuracy, _ in binned(final).values())


def _held_out(results: Results) -> float | None:
    rows = (row for row in reversed(results.training) if row["round"] == results.config.rounds)
    return next((row["held_out"] for row in rows), None)


def _total(rows: Sequence[Row], key: str) -> int:
    return sum(row[key] for row in rows)


def _share(rows: Sequence[Row], part: str, whole: str) -> float:
    return _total(rows, part) / max(_total(rows, whole), 1)

"""Why a run came out weak, in words."""

from csi_theory.datasets.evaluation import TEST
from csi_theory.store.results import SOLVED, Results, binned, share, total

NOISY = 0.02  # a share of wrong labels that is worth naming
SELDOM = 0.2  # an acceptance that is


def diagnose(results: Results) -> list[str]:
    """Likely causes, if some trained size ends unsolved. They rest on the run's tables alone."""
    example = [
        f"for example, the model answers {row['problem']!r:.60} with {row['answer']!r:.60}, where"
        f" the label is {row['label']!r:.60}"
        for row in results.mistakes
        if row["round"] == results.last_round
    ]
    if not _is_solved(results):
        return _causes(results) + example
    tests = results.scores(results.last_round, TEST)
    return example if tests and share(tests) <= SOLVED else []


def _causes(results: Results) -> list[str]:
    causes = []
    seed = results.rounds[0]["seed_accuracy"]
    last_round = [row for row in results.training if row["round"] == results.last_round]
    held_out = last_round[-1]["held_out"] if last_round else None
    audited = [row for row in results.counts if row["wrong_parts"] is not None]
    wrong_parts = share(audited, "wrong_parts", "parts")
    unreadable = share(results.counts, "unreadable", "proposed")
    accepted = share(results.counts, "accepted", "proposed")
    # A wrong part can slip a problem past a sound filter, and that counts as a rule failure too.
    on_true_parts = sum(max(row["rule_failures"] - row["wrong_parts"], 0) for row in audited)
    failures = on_true_parts / max(total(audited, "accepted"), 1)

    if seed is not None and seed <= SOLVED:
        causes.append(
            f"examples not fitted: the seed model scores {seed:.3f} at its worst size. Try more"
            " seed examples, more train.seed_steps, or positions in the task"
        )
    if results.config.strategy == "direct" and results.last_round:
        return [*causes, "no composition: direct trains on the model's own answers, right or wrong"]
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
    if results.last_round and (unfitted or not causes):
        evidence = "no other cause shows"
        if held_out is not None:
            evidence = f"the last round gets {held_out:.3f} of its held-out pseudo-labels right"
        causes.append(
            f"examples not fitted: {evidence}. Try more train.steps or examples, or a larger model"
        )
    return causes


def _is_solved(results: Results) -> bool:
    """Sparse sizes are judged in bins, so that one wrong row does not call for a diagnosis."""
    last = results.last_round
    trained = {row["size"] for row in results.sizes if row["round"] is not None}
    rows = results.scores(last)
    for row in results.agreement:
        if row["round"] == last and row["reached"]:
            rows.append({**row, "correct": row["agreed"], "total": row["reached"]})
    groups = binned([row for row in rows if row["size"] in trained])
    return all(share(group) > SOLVED for group in groups.values())

"""`csi bounds --run`: Proposition B.1 on the rates that a run measured, as data and in words."""

from pathlib import Path
from typing import Any

from csi_theory.bounds.text import Report, join, paragraph, show, table, up
from csi_theory.numerals import read_whole
from csi_theory.store.noise import COUNTS, RATES, rates_by_round
from csi_theory.store.results import Results

LEGEND = (
    "m is the mean number of parts, eps the share of parts predicted wrongly, and xi the share of"
    " examples on which the rule fails even with true labels. All are counted among accepted"
    " examples, against true labels that training never saw. They are averages, whereas Theorem B.4"
    " needs a noise bound that holds at every input."
)


def measured_noise(folder: Path) -> Report:
    """The rates of each round. `unscored` counts the accepted examples that had no true label."""

    def whole(key: str, cell: Any) -> int | None:
        name = f"{folder / 'counts.csv'} is damaged: {key}"
        return None if cell is None else read_whole(cell, name, most=10**15)

    counts = [
        {key: whole(key, row[key]) for key in ("round", *COUNTS)}
        for row in Results.read(folder).counts
    ]
    rounds = rates_by_round(counts)
    accepted = sum(row["accepted"] or 0 for row in counts if row["round"])
    unscored = accepted - sum(row["accepted"] for row in rounds)
    answers = {"run": str(folder), "rounds": rounds, "unscored": unscored}
    return Report(_text(rounds, unscored), answers, rounds)


def _text(rounds: list[dict[str, Any]], unscored: int) -> str:
    if not rounds:
        why = (
            "it has no true labels to check its pseudo-labels against"
            if unscored
            else "no finished round has accepted a pseudo-label"
        )
        return paragraph(f"This run has no measured rates for Proposition B.1: {why}.")
    worst = max(rounds, key=lambda row: row["noise"])
    held = sum(row["noise"] <= row["noise_bound"] for row in rounds)
    headline = (
        f"The share of wrong pseudo-labels is within Proposition B.1's bound in {held} of"
        f" {len(rounds)} rounds. It is highest in round {worst['round']}, at {up(worst['noise'])}"
        f" against a bound of {up(worst['noise_bound'])}."
    )
    if unscored:
        headline += f" The {show(unscored)} examples without true labels are left out."
    rows = [["round", "accepted", "m", "eps", "xi", "bound m eps + xi", "measured noise"]]
    for row in rounds:
        rows.append([str(row["round"]), show(row["accepted"]), *(up(row[key]) for key in RATES)])
    return join(paragraph(headline), table(rows, ">" * 7), paragraph(LEGEND), gap="\n\n")

"""`csi certify`."""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath, Whole
from csi_theory.core.sizes import write_size
from csi_theory.errors import InputError
from csi_theory.numerals import read_real
from csi_theory.tables import aligned

if TYPE_CHECKING:
    from csi_theory.runs.certificate import Tally

SHOWN = 3  # contradictions


@click.command()
@options.stored_run
@click.option("--sizes", metavar="A..B", help="[default: every size of the run]")
@click.option("--problems", type=Whole(1, 100_000), default=1000, help="A size.  [default: 1,000]")
@click.option("--rule", metavar="TARGET", help="Another exact rule, as addition:Carry or FILE.py.")
@click.option("--delta", default="0.05", help="The chance that a bound fails.  [default: 0.05]")
@click.option("--seed", type=Whole(), default=0, help="Of the problems and cuts.  [default: 0]")
@click.option(
    "--labels", type=UserPath(), multiple=True, metavar="FILE", help="More true labels of leaves."
)
@options.as_json
def certify(
    folder: Path,
    round: int,
    sizes: str | None,
    problems: int,
    rule: str | None,
    delta: str,
    seed: int,
    labels: Sequence[Path],
    as_json: bool,
    **machine: Any,
) -> None:
    """Prove a lower bound on a run's accuracy, with no true label above the seed sizes."""
    from csi_theory.runs.certify import ask_for_labels, certify

    if not 0 < (risk := float(read_real(delta, "--delta"))) <= 0.5:
        raise InputError(f"--delta must be above 0 and at most 0.5, not {delta}")

    def progress(size: Any) -> None:
        if sys.stderr.isatty():
            click.echo(f"size {write_size(size)}\r", nl=False, err=True)

    run = options.open_stored(folder, round, **machine)
    wanted = options.read_sizes(sizes) if sizes else None
    tallies = certify(run, rule, wanted, problems, seed, labels, progress)
    every, text = list(tallies.values()), run.text
    lacking, files = ask_for_labels(run, [x for tally in every for x in tally.unlabelled])
    with run.experiment.blaming():
        contradictions = [
            {
                "problem": text.write_problem(x),
                "answer": None if answer is None else text.write_answer(answer),
                "composed": text.write_answer(resolution.label),
            }
            for x, answer, resolution, _ in [c for t in every for c in t.contradictions][:SHOWN]
            if resolution
        ]
    rows = [{"size": write_size(s), **_row([t], risk / len(every))} for s, t in tallies.items()]
    report = {
        "sizes": rows,
        "all": _row(every, risk),
        "delta": risk,
        "contradictions": contradictions,
        "unlabelled_leaves": lacking,
        "leaf_files": list(map(str, files)) if lacking else [],
    }
    click.echo(json.dumps(report, indent=2) if as_json else _text(report))


def _row(tallies: Sequence["Tally"], delta: float) -> dict[str, Any]:
    from csi_theory.runs.certificate import lower_bound

    problems, reached, agreed, proved = (
        sum(getattr(tally, key) for tally in tallies)
        for key in ("problems", "reached", "agreed", "proved")
    )
    return {
        "problems": problems,
        "reached": reached / problems,
        "agreement": agreed / problems,
        "proved": proved / problems,
        "certified": lower_bound(proved, problems, delta),
    }


def _text(report: dict[str, Any]) -> str:
    def down(value: float) -> str:
        return f"{math.floor(round(value * 1000, 9)) / 1000:.3f}"

    heads = ["size", "problems", "reached", "agreement", "proved", "certified"]
    rows = [*report["sizes"], *[{"size": "all", **report["all"]}] * (len(report["sizes"]) > 1)]
    cells = [[r["size"], f"{r['problems']:,}", *(down(r[key]) for key in heads[2:])] for r in rows]
    blocks = [
        f"With {1 - report['delta']:.4g} confidence, and if the rule is exact, the accuracy on"
        f" problems like these is at least {down(report['all']['certified'])}.",
        "\n".join(aligned([heads, *cells], ">" * len(heads))),
        "reached:   the rule builds a label from the model's answers to small parts, the leaves\n"
        "agreement: that label is the model's own answer too; an estimate, not a bound\n"
        "proved:    true labels also confirm every leaf\n"
        "certified: a lower bound on the accuracy; those of the sizes hold all at once",
    ]
    if found := report["contradictions"]:
        lines = (f"  {key:10}{shown!r}" for each in found for key, shown in each.items())
        blocks.append("\n".join(["The model contradicts its own composition on:", *lines]))
    if lacking := report["unlabelled_leaves"]:
        blocks.append(
            f"{lacking:,} leaves have no true label, and prove nothing yet. Fill in the labels"
            f" in {', '.join(report['leaf_files'])}, and repeat this command."
        )
    return "\n\n".join(blocks)

"""`csi certify`."""

import json
import sys
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import Any

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath, Whole
from csi_theory.core.sizes import write_size
from csi_theory.datasets.readers import read_format
from csi_theory.errors import InputError
from csi_theory.numerals import read_real
from csi_theory.tables import aligned

LEGEND = """\
seen:      the problem was among the training examples
reached:   the rule composes its label from the true labels of small parts, the leaves
proved:    that label confirms the model's answer
certified: a lower bound on the accuracy, and upper an upper one; those of the sizes hold at once"""


@click.command()
@options.stored_run
@click.option("--sizes", metavar="A..B", help="The sizes to certify.  [default: all of the run]")
@click.option(
    "--problems",
    type=Whole(1, 100_000),
    default=1000,
    help="How many for each size.  [default: 1,000]",
)
@click.option("--rule", metavar="TARGET", help="Another exact rule, as addition:Carry or FILE.py.")
@click.option("--delta", default="0.05", help="The chance that a bound fails.  [default: 0.05]")
@click.option("--seed", type=Whole(), default=0, help="Decides the problems.  [default: 0]")
@click.option(
    "--labels",
    type=UserPath(),
    multiple=True,
    metavar="FILE",
    help="A file with more labels of leaves.",
)
@options.file_format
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
    columns: Sequence[str],
    encoding: str | None,
    as_json: bool,
    **machine: Any,
) -> None:
    """Bound a run's accuracy from below and above, with no true label above the seed sizes."""
    from csi_theory.runs.certify import certify

    risk = float(read_real(delta, "--delta"))
    if not 0 < risk <= 0.5:
        raise InputError(f"--delta must be above 0 and at most 0.5, not {delta}")

    def progress(size: Any) -> None:
        if sys.stderr.isatty():
            click.echo(f"size {write_size(size)}\r", nl=False, err=True)

    run = options.open_stored(folder, round, **machine)
    wanted = options.read_sizes(sizes) if sizes else None
    format = read_format(columns, encoding)
    report = certify(run, rule, wanted, problems, risk, seed, labels, progress, format)
    click.echo(json.dumps(report, indent=2) if as_json else _text(report))


def _rounded(value: float, rounding: str = ROUND_FLOOR) -> Decimal:
    return Decimal(repr(value)).quantize(Decimal("0.001"), rounding)


def _text(report: dict[str, Any]) -> str:
    blocks = [_headline(report), _table(report)]
    if report["contradictions"]:
        lines = ["The model's answer differs from the composed label on:"]
        for each in report["contradictions"]:
            lines += [f"  {key:10}{each[key]!r}" for key in ("problem", "answer", "composed")]
            if not each["refuted"]:
                lines[-1] += "  (from guessed labels)"
        blocks.append("\n".join(lines))
    if report["unlabelled_leaves"]:
        first = report["first_leaves"]
        reached, certified = _rounded(first["reached"]), _rounded(first["certified"])
        blocks.append(
            f"Leaves without a true label: {report['unlabelled_leaves']:,}. Fill in the labels in"
            f" {', '.join(report['leaf_files'])} from the top, and repeat this command.\nIf they"
            f" turn out as guessed, the first {first['leaves']} will reach {reached} of the"
            f" problems, and certify {certified}."
        )
    return "\n\n".join(blocks)


def _headline(report: dict[str, Any]) -> str:
    total = report["all"]
    confidence = Context(12, ROUND_FLOOR).subtract(1, Decimal(repr(report["delta"])))
    sizes = f"sizes {total['size']}" if len(report["sizes"]) > 1 else f"size {total['size']}"
    lines = [
        f"The accuracy at {sizes} is at least {_rounded(total['certified'])} and at most"
        f" {_rounded(total['upper'], ROUND_CEILING)}, each with {confidence} confidence."
    ]
    if report["covered"] < 1:
        lines.append(
            f"This speaks for only {_rounded(report['covered']):.1%} of your problems; the others"
            " are of sizes that were not asked for, or of which the run held none out."
        )
    lines.append(
        "It assumes that the rule is exact on whole labels, and that the leaves' labels are true."
        f"\nThat was tested on {report['compared']:,} known labels."
    )
    if report["suspects"]:
        lines.append(
            f"Labelled rows that contradict the rule were left out ({report['suspects']:,}), so it"
            " rests on the rows that remain. If those left out are right, the rule is not exact."
        )
    return "\n".join(lines)


def _table(report: dict[str, Any]) -> str:
    rows, legend = list(report["bins"]), LEGEND
    if len(rows) > 1 or report["file"]:
        rows.append(report["all"] | {"size": "all"})
    if report["file"]:
        rows.append(report["file"] | {"size": "file"})
        legend += (
            "\nfile:      any rows of the unlabelled file; the bounds of all hold for these too"
        )
    cells = [["size", "problems", "seen", "reached", "proved", "certified", "upper"]]
    for row in rows:
        shares = [_rounded(row[key]) for key in ("reached", "proved", "certified")]
        shares.append(_rounded(row["upper"], ROUND_CEILING))
        cells.append([row["size"], f"{row['problems']:,}", f"{row['seen']:,}", *map(str, shares)])
    return "\n".join([*aligned(cells, ">" * len(cells[0])), "", legend])

"""`csi reproduce`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from csi_theory.cli.sweep import Summary, Sweeper, read_numbers, read_seeds, say, sweep_options
from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.sweeps.file import read_sweep
from csi_theory.sweeps.jobs import Job

FIGURES = range(1, 10)
SIMULATE = "simulate", ("simulation.csv", "simulation.json", "figure5.png")
TRIALS = "trials", ("settings.json", "one_round.csv", "many_rounds.csv", "roundwise.png")


@click.command()
@click.option(
    "--seeds",
    multiple=True,
    metavar="0,1,2",
    help="Which seeds to train, as a list or a range: 0..2.  [default: 0]",
)
@click.option("--only", multiple=True, metavar="3,4", help="Only these figures, and their runs.")
@click.option(
    "--preset",
    type=click.Choice(PAPER_PRESETS),
    default="laptop",
    show_default=True,
    help="unaided is the authors' format at a CPU's size; paper is their scale, for GPUs;"
    " smoke only tries the machinery.",
)
@sweep_options
def reproduce(seeds: Sequence[str], only: Sequence[str], preset: str, **options: Any) -> None:
    """Train the paper's runs, then draw its figures and judge its claims.

    If you interrupt it, the same command resumes.
    """
    # 5a and 5b are one picture.
    named = [re.sub(r"fig(ure)?s?|(?<=\d)[ab]", "", text.lower()) for text in only]
    figures = read_numbers(named, "--only", len(FIGURES)) if only else []
    for number in figures:
        if number not in FIGURES:
            raise InputError(f"there is no Figure {number}; the figures are 1 to {FIGURES[-1]}")
    with importing("paper_figs"):
        from paper_figs import PAPER_SWEEP
    cells = read_sweep(
        PAPER_SWEEP,
        tags=[str(number) for number in figures or FIGURES],
        base={"preset": preset},
        axes={"seed": read_seeds(seeds or ["0"])},
    )
    commands: dict[str, tuple[str, Sequence[str]]] = {}
    if 5 in (figures or FIGURES):
        commands["figure5"] = SIMULATE
    if not figures:
        commands["trials"] = TRIALS

    def draw(out: Path, jobs: Sequence[Job]) -> Summary:
        from paper_figs.draw import draw_all

        drawn = draw_all(out / "runs", out / "figures", figures, preset)
        for line in drawn.missing:
            say(line)
        return Summary(drawn.files)

    Sweeper(**options).sweep(cells, commands, ["figures"], draw)

"""`csi reproduce`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from csi_theory.cli.options import option, say
from csi_theory.cli.sweep import Command, Summary, Sweeper, read_numbers, read_seeds, sweep_options
from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.sweeps.file import read_sweep
from csi_theory.sweeps.jobs import Job

FIGURES = range(1, 10)
SIMULATE = "figure5", "simulate", ("simulation.csv", "simulation.json", "figure5.png")
TRIALS = "trials", "trials", ("settings.json", "one_round.csv", "many_rounds.csv", "roundwise.png")


@click.command()
@option("--seeds 0,1,2", "The random seeds, as a list or a range.  [default: 0]", multiple=True)
@option("--only 3,4", "Make only these figures, and train only their runs.", multiple=True)
@option(
    "--preset NAME",
    "laptop (default); unaided, the authors' format at a CPU's size; paper, their scale, for GPUs;"
    " or smoke, which only shows that the code runs.",
    type=click.Choice(PAPER_PRESETS),
    default="laptop",
)
@sweep_options
def reproduce(seeds: Sequence[str], only: Sequence[str], preset: str, **options: Any) -> None:
    """Train the paper's runs, then draw its figures and judge its claims.

    To resume after an interruption, repeat the command.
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
    commands: list[Command] = [SIMULATE] if 5 in (figures or FIGURES) else []
    if not figures:
        commands.append(TRIALS)

    def draw(out: Path, jobs: Sequence[Job]) -> Summary:
        from paper_figs.draw import draw_all

        files, missing = draw_all(out / "runs", out / "figures", figures, preset)
        for line in missing:
            say(line)
        return Summary(files)

    Sweeper(**options).sweep(cells, commands, ["figures"], draw)

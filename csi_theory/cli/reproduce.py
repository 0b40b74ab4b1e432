"""`csi reproduce`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from csi_theory.cli.sweep import Sweeper, say, sweep_options, words
from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.sweeps.file import read_sweep

FIGURES = range(1, 10)
MOST_SEEDS = 100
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

    Interrupt it anywhere, and the same command goes on.
    """
    # 5a and 5b are one picture.
    named = [re.sub(r"fig(ure)?s?|(?<=\d)[ab]", "", text.lower()) for text in only]
    figures = _numbers(named, "--only", len(FIGURES)) if only else []
    if unknown := [number for number in figures if number not in FIGURES]:
        raise InputError(f"there is no Figure {unknown[0]}; the figures are 1 to {FIGURES[-1]}")
    with importing("paper_figs"):
        from paper_figs import PAPER_SWEEP
    cells = read_sweep(
        PAPER_SWEEP,
        tags=[str(number) for number in figures or FIGURES],
        base={"preset": preset},
        axes={"seed": _numbers(seeds, "--seeds", MOST_SEEDS) if seeds else [0]},
    )
    commands: dict[str, tuple[str, Sequence[str]]] = {}
    commands |= {"figure5": SIMULATE} if 5 in (figures or FIGURES) else {}
    commands |= {} if figures else {"trials": TRIALS}

    def draw(runs: Path, out: Path) -> list[Path]:
        from paper_figs.draw import draw_all

        drawn = draw_all(runs, out, figures, preset)
        for line in drawn.missing:
            say(line)
        return list(drawn.files)

    Sweeper(**options).sweep(cells, commands, draw)


def _numbers(texts: Sequence[str], flag: str, most: int) -> list[int]:
    """
    >>> _numbers(["4, 0 .. 2", "7-8"], "--seeds", 10)
    [0, 1, 2, 4, 7, 8]
    """
    numbers: set[int] = set()
    for word in words([re.sub(r"\s*(\.{2,3}|[-–…])\s*", "-", t) for t in texts]) or [""]:
        match = re.fullmatch(r"\[?(\d{1,18})(?:-(\d{1,18}))?\]?", word)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise InputError(f"{flag} takes whole numbers, as in 2,3 or 2..4, not {word!r}")
        numbers.update(span[: most + 1])
        if len(numbers) > most:
            raise InputError(f"{flag} takes at most {most} numbers")
    return sorted(numbers)

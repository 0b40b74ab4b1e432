"""`csi figures`, which draws results, and `csi recorded`, which hands out recorded runs."""

import atexit
import gc
from collections.abc import Sequence
from pathlib import Path

import click

from csi_theory.cli.options import as_json, option, prints_result
from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.extras import importing
from csi_theory.result import Result


@click.command()
@click.argument("numbers", nargs=-1, metavar="[N]...")
@option("--out DIR", "Where to write the files.  [default: out/figures]", default="out/figures")
@option("--runs DIR", "A folder with your own runs, at any depth.  [default: the recorded results]")
@option(
    "--preset NAME",
    f"Whose runs make the figures: {', '.join(PAPER_PRESETS)}.  [default: the one with most runs]",
    type=click.Choice(PAPER_PRESETS),
)
@as_json
@prints_result
def figures(numbers: Sequence[str], out: Path, runs: Path | None, preset: str | None) -> Result:
    """Draw the paper's figures and judge its claims.

    N is a figure's number, from 1 to 9, or one of our further pictures: agreement, long-runs,
    rival, cut, retraining, sample-sizes or roundwise. Without N, it draws all of these, and a
    heatmap of every other run under --runs. Earlier files in --out are replaced.

    `csi figures compare --runs DIR` instead writes the files of `csi compare` (table.md, table.tex,
    table.csv and compare.png) for runs that you already have.
    """
    with importing("paper_figs"):
        from paper_figs import draw_figures
    # Looking for garbage among the tables' rows, now and at exit, would take a tenth of the time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    return draw_figures(" ".join(numbers).replace(",", " ").split(), out, runs, preset)


@click.command()
@click.argument("name", default="")
@option("--out DIR", "A new folder, for the configs and tables of the runs.")
@as_json
@prints_result
def recorded(name: str, out: Path | None) -> Result:
    """List the recorded runs behind the figures, or write them to a folder.

    NAME is a run's name, or the part before a slash for all the runs of that group. To repeat a
    run, pass its config.json to `csi run --config`.
    """
    with importing("paper_figs"):
        from paper_figs import recorded_runs
    return recorded_runs(name, out)

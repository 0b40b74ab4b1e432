"""`csi figures`: draw the paper's figures and judge its claims."""

import gc
from collections.abc import Iterable
from pathlib import Path

import click

from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.errors import InputError


@click.command()
@click.argument("numbers", nargs=-1, metavar="[N]...")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out/figures",
    show_default=True,
    help="Where the pictures and claims.md are written, replacing earlier ones.",
)
@click.option(
    "--runs",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder with your own runs, at any depth.  [default: the recorded results]",
)
@click.option(
    "--preset",
    type=click.Choice(PAPER_PRESETS),
    help="Whose runs make the figures.  [default: the preset with most]",
)
def figures(numbers: tuple[str, ...], out: Path, runs: Path | None, preset: str | None) -> None:
    """Draw the paper's figures and judge its claims.

    N is a figure's number, from 1 to 9, or a picture past the paper: agreement, long-runs, rival
    or cut. Without any, the theory pictures are drawn too, and with --runs a heatmap of each run
    of one round or more that no numbered figure uses.

    `csi figures compare --runs DIR` draws your own runs on one plot, and nothing else.
    """
    words = " ".join(numbers).lower().replace(",", " ").split()
    if "compare" in words:
        if runs is None or preset or len(words) > 1:
            raise InputError("compare takes --runs DIR and --out DIR alone, and needs the first")
        from paper_figs.compare import draw_comparison

        click.echo(draw_comparison(runs.expanduser(), out.expanduser()))
        return
    from paper_figs.draw import BEYOND, RECORDED, draw_all

    wanted = [word if word in BEYOND else _number(word, BEYOND) for word in words]
    folder, out = (runs or RECORDED).expanduser(), out.expanduser()
    gc.freeze()  # spares the collector from rescanning matplotlib's modules
    files, missing = draw_all(folder, out, wanted, preset, others=runs is not None)
    gc.unfreeze()
    click.echo("\n".join(map(str, files)))
    if {*map(str, wanted)} - {file.stem.removeprefix("figure") for file in files}:
        raise InputError(" ".join(missing))
    for line in missing:
        click.echo(line, err=True)


def _number(word: str, names: Iterable[str]) -> int:
    digit = word.removeprefix("figure").rstrip("ab")  # 5a and 5b are one picture
    if len(digit) != 1 or digit not in "123456789":
        raise InputError(f"there is no Figure {word}; choose from 1 to 9, {', '.join(names)}")
    return int(digit)

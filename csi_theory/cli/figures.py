"""`csi figures`, which draws results, and `csi recorded`, which hands out recorded runs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from csi_theory.cli.options import option, say, words
from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.errors import InputError
from csi_theory.extras import importing

with importing("paper_figs"):
    from paper_figs.records import RECORDED, recorded_names, unpack


@click.command()
@click.argument("numbers", nargs=-1, metavar="[N]...")
@option("--out DIR", "Where to write the files.  [default: out/figures]", default="out/figures")
@option("--runs DIR", "A folder with your own runs, at any depth.  [default: the recorded results]")
@option(
    "--preset NAME",
    f"Whose runs make the figures: {', '.join(PAPER_PRESETS)}.  [default: the one with most runs]",
    type=click.Choice(PAPER_PRESETS),
)
def figures(numbers: Sequence[str], out: Path, runs: Path | None, preset: str | None) -> None:
    """Draw the paper's figures and judge its claims.

    N is a figure's number, from 1 to 9, or one of our further pictures: agreement, long-runs,
    rival, cut or retraining. Without N, it draws all of these, the trials of the bounds, and a
    heatmap of every other run under --runs. Earlier files in --out are replaced.

    `csi figures compare --runs DIR` instead writes the files of `csi compare` (table.md, table.tex,
    table.csv and compare.png) for runs that you already have.
    """
    from paper_figs.compare import write_comparison
    from paper_figs.comparison import methods_under
    from paper_figs.draw import BEYOND, draw_all

    names = [word.lower() for word in words(numbers)]
    if "compare" in names:
        if runs is None or preset or len(names) > 1:
            raise InputError("compare needs --runs DIR, and takes no other option but --out DIR")
        write_comparison(methods_under(runs), out)
        click.echo(out / "compare.png")
        return
    wanted = [name if name in BEYOND else _number(name, BEYOND) for name in names]
    files, missing = draw_all(runs or RECORDED, out, wanted, preset, others=runs is not None)
    source = f"the runs under {runs}" if runs else "the recorded results that come with csi"
    first = out / "figure2.png" if out / "figure2.png" in files else files[0]
    click.echo(f"These files were drawn from {source}; nothing was trained.")
    click.echo(f"Open {first} first. claims.md gives a verdict on each of the paper's claims.\n")
    click.echo("\n".join(map(str, files)))
    if {*map(str, wanted)} - {file.stem.removeprefix("figure") for file in files}:
        raise InputError(" ".join(missing))
    for line in missing:
        say(line)


@click.command()
@click.argument("name", default="")
@option("--out DIR", "A new folder, for the configs and tables of the runs.")
def recorded(name: str, out: Path | None) -> None:
    """List the recorded runs behind the figures, or write them to a folder.

    NAME is a run's name, or the part before a slash for all the runs of that group. To repeat a
    run, pass its config.json to `csi run --config`.
    """
    if out is None:
        click.echo("\n".join(recorded_names(name)))
    elif any(out.glob("*")):
        raise InputError(f"{out} is not empty; choose a new --out")
    else:
        unpack(name, out)


def _number(word: str, names: Iterable[str]) -> int:
    digit = word.removeprefix("figure").rstrip("ab")  # 5a and 5b are one picture
    if len(digit) != 1 or digit not in "123456789":
        raise InputError(f"there is no Figure {word}; choose from 1 to 9, {', '.join(names)}")
    return int(digit)

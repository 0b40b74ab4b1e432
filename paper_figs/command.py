"""`csi figures`, which draws results, and `csi recorded`, which hands out recorded runs."""

import gc
from collections.abc import Iterable
from pathlib import Path

import click

from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.errors import InputError
from paper_figs.records import RECORDED, recorded_names, unpack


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

    N is a figure's number, from 1 to 9, or a picture that goes past the paper: agreement,
    long-runs, rival, cut or retraining. Without N, all of them are drawn, and so are the theory
    pictures. With --runs, each run that no numbered figure uses also gets a heatmap.

    `csi figures compare --runs DIR` instead compares your own runs, in one picture and one table.
    """
    words = " ".join(numbers).lower().replace(",", " ").split()
    folder, out = (runs or RECORDED).expanduser(), out.expanduser()
    if "compare" in words:
        if runs is None or preset or len(words) > 1:
            raise InputError("compare needs --runs DIR, and takes no other option but --out DIR")
        from paper_figs.compare import methods_under, write_comparison

        write_comparison(methods_under(folder), out)
        click.echo(out / "compare.png")
        return
    from paper_figs.draw import BEYOND, draw_all

    wanted = [word if word in BEYOND else _number(word, BEYOND) for word in words]
    gc.freeze()  # spares the collector from rescanning matplotlib's modules
    files, missing = draw_all(folder, out, wanted, preset, others=runs is not None)
    gc.unfreeze()
    source = f"the runs under {runs}" if runs else "the recorded results that come with csi"
    first = out / "figure2.png" if out / "figure2.png" in files else files[0]
    click.echo(f"These files were drawn from {source}; nothing was trained.")
    click.echo(f"Open {first} first. claims.md gives a verdict on each of the paper's claims.\n")
    click.echo("\n".join(map(str, files)))
    if {*map(str, wanted)} - {file.stem.removeprefix("figure") for file in files}:
        raise InputError(" ".join(missing))
    for line in missing:
        click.echo(line, err=True)


@click.command()
@click.argument("name", default="")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder, for the config and tables of the runs.",
)
def recorded(name: str, out: Path | None) -> None:
    """List the recorded runs behind the figures, or write them to a folder.

    NAME is a run's name, or the part before a slash for all the runs of that group. To repeat a
    run, pass its config.json to `csi run --config`.
    """
    if out is None:
        click.echo("\n".join(recorded_names(name)))
    elif any(out.expanduser().glob("*")):
        raise InputError(f"{out} is not empty; choose a new --out")
    else:
        unpack(name, out.expanduser())


def _number(word: str, names: Iterable[str]) -> int:
    digit = word.removeprefix("figure").rstrip("ab")  # 5a and 5b are one picture
    if len(digit) != 1 or digit not in "123456789":
        raise InputError(f"there is no Figure {word}; choose from 1 to 9, {', '.join(names)}")
    return int(digit)

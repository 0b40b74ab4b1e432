"""`csi compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import click

from csi_theory.cli.options import option, say, words
from csi_theory.cli.run import experiment_options, read_flags
from csi_theory.cli.sweep import Summary, Sweeper, read_seeds, sweep_options
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.store.results import Results
from csi_theory.sweeps.cells import Cell, make_cell
from csi_theory.sweeps.jobs import Job

METHODS = ("seed", "direct", "unfiltered", "filtered", "leaves", "inference", "oracle")
UNTRAINED = ("seed", "inference")  # the filtered run scores these two with its seed model
# A run may stall after any round, so each round is scored at every size. No table uses slices.
SCORING = {"test.ahead": True, "test.every": 1, "test.slice_problems": 0, "test.curve_points": 0}


@click.command()
@experiment_options
@option("--seeds 0,1,2", "The random seeds, as a list or a range.  [default: 0..2]", multiple=True)
@option(
    "--methods NAME,...",
    f"What to compare with filtered.  [default: {', '.join(METHODS)}]",
    multiple=True,
)
@sweep_options
def compare(
    target: str,
    file: Path | None,
    pairs: Sequence[str],
    strategy: str | None,
    tensorboard: bool,
    seeds: Sequence[str],
    methods: Sequence[str],
    **flags: Any,
) -> None:
    """Compare the method with every baseline, and write the table for a paper.

    TARGET and the flags that describe a run are those of `csi run`, except that --strategy adds
    one more method, such as agreement. --out receives table.md, table.tex, table.csv and
    compare.png. To resume an interrupted comparison, repeat its command. For example:

    \b
      csi compare addition --dry-run
      csi compare addition --seeds 0..2 --out out/main
    """
    sweeper = Sweeper(**{field.name: flags.pop(field.name) for field in fields(Sweeper)})
    settings, given = read_flags(file, pairs, flags)
    if seeds and flags["seed"] is not None:
        raise InputError("give either --seed or --seeds, not both")
    seeds = seeds or [str(settings["seed"]) if "seed" in given else "0..2"]
    names = _read_methods(methods, strategy)

    def cells_of(method: str) -> list[Cell]:
        cells = []
        for seed in read_seeds(seeds):
            own = {"strategy": method, "seed": seed, "test.baselines": method == "filtered"}
            name = f"methods/strategy={method},seed={seed}"
            chosen = [*SCORING, *given, *own]
            cell = make_cell(
                name, target, SCORING | settings | own, Path(), sweeper.machine, chosen
            )
            if tensorboard:
                cell.command.append("--tensorboard")
            cells.append(cell)
        for remark in cells[0].experiment.check():
            if method == "filtered":  # the other methods would repeat it
                say(remark)
        return cells

    cells = cells_of("filtered")  # a fault here is in the command, and no one method's
    left_out = {}
    for name in names:
        try:
            cells += [] if name in ("filtered", *UNTRAINED) else cells_of(name)
        except InputError as error:
            left_out[name] = str(error)
            say(f"{name} is left out: {error}")
    with importing("paper_figs"):
        from paper_figs.compare import FILES
    summarise = partial(_summarise, names, left_out)
    sweeper.sweep(cells, outputs=FILES, summarise=summarise, stalls_are_results=True)


def _read_methods(values: Sequence[str], strategy: str | None) -> list[str]:
    known = (*METHODS, "agreement")
    asked = [name.lower() for name in words(values)] or METHODS
    for name in asked:
        if name not in known:
            raise InputError(f"there is no method {name!r}; choose from {', '.join(known)}")
    return [name for name in known if name in (*asked, "filtered", strategy)]


def _summarise(
    names: Sequence[str], left_out: Mapping[str, str], out: Path, jobs: Sequence[Job]
) -> Summary:
    from paper_figs.compare import FILES, write_comparison
    from paper_figs.comparison import Method

    runs = [Results.read(job.folder) for job in jobs if job.found.rounds and not job.found.damage]
    methods, left_out = [], dict(left_out)
    for name in names:
        strategy, baseline = ("filtered", name) if name in UNTRAINED else (name, "")
        own = [run for run in runs if run.config.strategy == strategy]
        if own:
            methods.append(Method(name, own, baseline))
        else:
            left_out.setdefault(name, "its runs failed")
    if not methods:
        return Summary()
    notes = [f"{name} is left out: {reason}." for name, reason in left_out.items()]
    table = write_comparison(methods, out, notes)
    return Summary([out / name for name in FILES], table.text(), {"left_out": left_out})

"""`reproduce`, which trains the paper's runs and draws its figures."""

import re
from dataclasses import replace
from typing import Any

from csi_theory.config.settings import read_toml
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.log import logger
from csi_theory.sweeps.execution import Options, words
from csi_theory.sweeps.file import expand
from csi_theory.sweeps.report import Sweep
from csi_theory.sweeps.sweep import add_checked, read_numbers

with importing("paper_figs"), importing("simulations"):
    import paper_figs
    import simulations
    from paper_figs.draw import draw_all

FIGURES = range(1, 10)
SIMULATED = {  # by folder: what fills it, the figure that it is for, and its last file
    "figure5": (simulations.simulate, 5, "figure5.png"),
    "trials": (simulations.trials, None, "roundwise.png"),
}


def reproduce(*, seeds: Any = 0, only: Any = (), preset: str = "laptop", **options: Any) -> Sweep:
    """Train the paper's runs, draw its figures and judge its claims, as `csi reproduce` does.

    Args:
        seeds: one, several, or text such as "0..2".
        only: likewise, the figures to make; by default all.
        preset: "laptop", "unaided", "paper" or "smoke".
        **options: those of `sweep`.

    Returns:
        A row for each job, and the figures' files.

    Raises:
        InputError: there is no such figure or preset, or `out` holds other runs.
    """
    how = Options(**options)
    named = [re.sub(r"fig(ure)?s?|(?<=\d)[ab]", "", word.lower()) for word in words(only)]
    figures = read_numbers(named, "--only") if only else []
    if unknown := [number for number in figures if number not in FIGURES]:
        raise InputError(f"there is no Figure {unknown[0]}; the figures are 1 to {FIGURES[-1]}")
    table = read_toml(paper_figs.PAPER_SWEEP)
    table["base"]["preset"], table["axes"]["seed"] = preset, read_numbers(seeds, "--seeds")
    with how.planning(["figures"]) as plan:
        add_checked(plan, expand(table, tags=words(figures or FIGURES)))
    for name, (function, figure, last_file) in SIMULATED.items():
        if not figures or figure in figures:
            job = plan.new(name, function)
            job.state = "finished" if (job.folder / last_file).exists() else "new"
            plan.jobs[job] = None
    sweep, directory = how.execute(plan), plan.directory
    if how.dry_run or how.status:
        return sweep
    files, missing = draw_all(directory.runs, directory.path / "figures", figures, preset)
    for line in missing:
        logger.warning(line)
    return replace(sweep, files=[*sweep.files, *files])

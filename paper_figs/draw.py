"""Draw everything that a folder of runs allows, and say what it lacks."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from paper_figs import arms, beyond, panels, slices, style, theory
from paper_figs.diagram import diagram
from paper_figs.heatmaps import run_figure
from paper_figs.page import claims_page
from paper_figs.simulation import figure5
from paper_figs.study import Study, read_study
from paper_figs.style import Drawing

FIGURES: dict[int, Callable[[Study], Drawing]] = {
    1: lambda study: diagram(),
    2: panels.three_tasks,
    3: partial(panels.three_strategies, target="addition"),
    4: slices.carries,
    5: lambda study: figure5(study.simulation),
    6: partial(panels.three_strategies, target="run-length"),
    7: slices.boundaries,
    8: partial(panels.ablation, target="run-length"),
    9: partial(panels.ablation, target="addition"),
}
# For each picture past the paper: what finds its runs, and what draws them.
BEYOND: dict[str, tuple[Callable[[Study], Any], Callable[[Any], Drawing]]] = {
    "agreement": (arms.agreement, beyond.agreement),
    "long-runs": (arms.long_runs, beyond.long_runs),
    "rival": (arms.rivals, beyond.rival),
    "cut": (arms.cut, beyond.cut),
    "retraining": (arms.retraining, beyond.retraining),
}


@style.styled()
def draw_all(
    runs: Path,
    out: Path,
    wanted: Sequence[int | str] = (),
    preset: str | None = None,
    *,
    others: bool = True,
) -> tuple[list[Path], list[str]]:
    """Draw the paper's figures from the runs at any depth under `runs`, and write claims.md.

    Without `wanted`, draw all nine, the theory pictures, those past the paper that have runs and,
    if `others`, a heatmap of every other run. A figure with none of its runs is not written; one
    with some marks the gaps. Returns the files, and a line for each picture that lacks runs.
    """
    study = read_study(runs, preset)
    out.mkdir(parents=True, exist_ok=True)
    files, missing = [], []
    for number in (n for n in FIGURES if n in (wanted or FIGURES)):
        drawing = FIGURES[number](study)
        if drawing.rows:
            files.append(drawing.save(out / f"figure{number}"))
        if drawing.missing:
            named = "; ".join(drawing.missing)
            missing.append(f"Figure {number} lacks {named}. Run: {study.command(number)}")
    for name in (n for n in BEYOND if n in (wanted or BEYOND)):
        find, draw = BEYOND[name]
        if found := find(study):
            files.append(draw(found).save(out / name))
        elif wanted:
            command = f"csi sweep examples/beyond.toml --out DIR --only {name}"
            if name == "retraining":
                command = "csi compare addition --out DIR"
            missing.append(f"The picture {name} lacks its runs. Run, in a clone: {command}")
    raced = [run for found in arms.rivals(study).values() for run in chain(*found.values())]
    unfinished = [path for path, runs in study.others.items() if not runs[0].finished]
    names = ", ".join(path.as_posix() for path in unfinished if study.others[path][0] not in raced)
    if names:
        missing.append(f"No comparison counts these unfinished runs: {names}")

    if not wanted:
        trials = runs / "trials"
        if trials.is_dir():
            files += theory.draw_trials(trials, out)
        else:
            missing.append(f"The theory pictures lack their trials. Run: csi trials --out {trials}")
    if others and not wanted:
        for path, name in _names(study.others, runs).items():
            rows = panels.heatmap_rows(study.others[path])
            if rows:
                files.append(style.save(run_figure(study.others[path]), out / "other" / name, rows))
    (out / "claims.md").write_text(claims_page(study), encoding="utf-8", newline="\n")
    return [*files, out / "claims.md"], missing


def _names(paths: Iterable[Path], root: Path) -> dict[Path, str]:
    """A distinct file name for each run's folder."""
    names: dict[Path, str] = {}
    for path in paths:
        name = re.sub(r"\W+", "-", "-".join(path.parts) or root.resolve().name)[-60:] or "run"
        while name.lower() in map(str.lower, names.values()):
            name += "+"
        names[path] = name
    return names

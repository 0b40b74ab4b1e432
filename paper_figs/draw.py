"""Draw everything that a folder of runs allows, and say what it lacks."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from paper_figs import arms, beyond, panels, slices, style, theory
from paper_figs.diagram import diagram
from paper_figs.heatmaps import run_figure
from paper_figs.page import claims_page
from paper_figs.panels import Drawing
from paper_figs.simulation import figure5
from paper_figs.study import Study, read_study


def _simulation(study: Study) -> Drawing:
    if study.simulation is None:
        return Drawing(style.new_figure(1), [], ["the ridge simulation"])
    return Drawing(*figure5(study.simulation), [])


FIGURES: dict[int, Callable[[Study], Drawing]] = {
    1: lambda study: diagram(),
    2: panels.three_tasks,
    3: partial(panels.three_strategies, target="addition"),
    4: slices.carries,
    5: _simulation,
    6: partial(panels.three_strategies, target="run-length"),
    7: slices.boundaries,
    8: partial(panels.ablation, target="run-length"),
    9: partial(panels.ablation, target="addition"),
}
BEYOND: dict[str, Callable[[Study], Drawing | None]] = {
    "agreement": beyond.agreement,
    "long-runs": beyond.long_runs,
    "rival": beyond.rival,
    "cut": beyond.cut,
    "retraining": beyond.retraining,
}


class Drawn(NamedTuple):
    files: list[Path]  # each picture's PNG, then claims.md
    missing: list[str]  # a line for each picture that lacks runs, with the command that makes them


@style.styled()
def draw_all(
    runs: Path,
    out: Path,
    wanted: Sequence[int | str] = (),
    preset: str | None = None,
    *,
    others: bool = True,
) -> Drawn:
    """Draw the paper's figures from the runs at any depth under `runs`, and write claims.md.

    Without `wanted`, draw all nine, the theory pictures, those past the paper that have runs and,
    if `others`, a heatmap of every other run. A figure with none of its runs is not written; one
    with some marks the gaps.
    """
    study = read_study(runs, preset)
    out.mkdir(parents=True, exist_ok=True)
    files, missing = [], []
    for number in (n for n in FIGURES if n in (wanted or FIGURES)):
        figure, rows, lacking = FIGURES[number](study)
        if rows:
            files.append(style.save(figure, out / f"figure{number}", rows))
        if lacking:
            named = "; ".join(lacking)
            missing.append(f"Figure {number} lacks {named}. Run: {study.command(number)}")
    for name in (n for n in BEYOND if n in (wanted or BEYOND)):
        drawing = BEYOND[name](study)
        if drawing:
            files.append(style.save(drawing.figure, out / name, drawing.rows))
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
            files += [theory.draw_sample_sizes(out, trials), theory.draw_roundwise(out, trials)]
        else:
            missing.append(f"The theory pictures lack their trials. Run: csi trials --out {trials}")
    if others and not wanted:
        for path, name in _names(study.others, runs).items():
            rows = panels.heatmap_rows(study.others[path])
            if rows:
                files.append(style.save(run_figure(study.others[path]), out / "other" / name, rows))
    (out / "claims.md").write_text(claims_page(study), encoding="utf-8", newline="\n")
    return Drawn([*files, out / "claims.md"], missing)


def _names(paths: Iterable[Path], root: Path) -> dict[Path, str]:
    """A distinct file name for each run's folder."""
    names: dict[Path, str] = {}
    for path in paths:
        name = re.sub(r"\W+", "-", "-".join(path.parts) or root.resolve().name)[-60:] or "run"
        while name.lower() in map(str.lower, names.values()):
            name += "+"
        names[path] = name
    return names

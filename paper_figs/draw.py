"""The public functions that draw one picture, or every picture."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from csi_theory.errors import InputError
from csi_theory.log import logger
from csi_theory.result import Result
from paper_figs import beyond, panels, slices, style, theory
from paper_figs.compare import ComparisonTable
from paper_figs.comparison import methods_under
from paper_figs.diagram import diagram
from paper_figs.heatmaps import run_figure
from paper_figs.page import claims_page
from paper_figs.records import RECORDED
from paper_figs.simulation import figure5
from paper_figs.study import Runs, Study, read_study
from paper_figs.style import Drawing
from paper_figs.theory import TRIALS

PICTURES: dict[str, Callable[[Study], Drawing]] = {
    "figure1": lambda study: diagram(),
    "figure2": panels.three_tasks,
    "figure3": partial(panels.three_strategies, target="addition"),
    "figure4": slices.carries,
    "figure5": lambda study: figure5(study.simulation),
    "figure6": partial(panels.three_strategies, target="run-length"),
    "figure7": slices.boundaries,
    "figure8": partial(panels.ablation, target="run-length"),
    "figure9": partial(panels.ablation, target="addition"),
    **{name: partial(beyond.lines_picture, name=name) for name in beyond.PANELS},
    "rival": beyond.rival,
    "retraining": beyond.retraining,
}


@dataclass(frozen=True)
class DrawnFigures(Result):
    """The files that were written: a PNG stands for its PDF, SVG and CSV too."""

    source: str
    files: list[Path]
    missing: list[str]

    def __str__(self) -> str:
        first = next((file for file in self.files if file.name == "figure2.png"), self.files[0])
        lines = [f"These files were drawn from {self.source}; nothing was trained."]
        lines.append(f"Open {first} first.")
        if self.files[-1].name == "claims.md":
            lines[-1] += " claims.md gives a verdict on each of the paper's claims."
        return "\n".join([*lines, "", *map(str, self.files)])

    def to_dict(self) -> dict[str, Any]:
        return {"source": self.source, "files": [*map(str, self.files)], "missing": self.missing}

    def rows(self) -> list[dict[str, Any]]:
        return [{"name": file.stem, "file": str(file)} for file in self.files]


@style.styled()
def figure(name: int | str, runs: Path | str | None = None, preset: str | None = None) -> Figure:
    """Draw one picture of `csi figures`, and write nothing.

    Args:
        name: A figure's number, or a name such as "rival", "compare" or "other/my-run".
        runs: A folder with your own runs, at any depth. The default is the recorded results.
        preset: Whose runs make the paper's figures. The default is the one with most runs.

    Returns:
        A matplotlib figure.

    Raises:
        InputError: There is no such picture, or none of its runs.
    """
    folder = Path(runs or RECORDED).expanduser()
    if name == "compare":
        return ComparisonTable(methods_under(folder)).plot()
    study = read_study(folder, preset)
    others = _other_runs(study, folder)
    if name in others:
        return run_figure(others[str(name)])
    drawing, lack = _draw(_read_name(name), study, folder)
    if not drawing.rows:
        raise InputError(lack)
    if lack:
        logger.warning(lack)
    return drawing.figure


def draw_figures(
    names: Iterable[int | str] = (),
    out: Path | str = "out/figures",
    runs: Path | str | None = None,
    preset: str | None = None,
) -> DrawnFigures:
    """Write pictures as PNG, PDF, SVG and CSV, and judge the paper's claims in claims.md.

    Args:
        names: As for `figure`. The default is every picture that has runs. "compare" alone writes
            the files of `csi compare` for the runs under `runs`.
        out: The folder to write to. Earlier files in it are replaced.
        runs: As for `figure`.
        preset: As for `figure`.

    Returns:
        The files, and a sentence for each picture that lacks runs.

    Raises:
        InputError: A picture that was named does not exist, or has none of its runs.
    """
    words = [str(name).lower() for name in ([names] if isinstance(names, str | int) else names)]
    folder, out = Path(runs or RECORDED).expanduser(), Path(out).expanduser()
    source = f"the runs under {runs}" if runs else "the recorded results that come with csi"
    if "compare" in words:
        if runs is None or preset or len(words) > 1:
            raise InputError("compare needs --runs DIR, and takes no other option but --out DIR")
        ComparisonTable(methods_under(folder)).write(out)
        return DrawnFigures(source, [out / "compare.png", out / "table.md"], [])
    files, missing = draw_all(folder, out, words, preset, others=runs is not None)
    if {*map(_read_name, words)} - {file.stem for file in files}:
        raise InputError(" ".join(missing))
    for line in missing:
        logger.warning(line)
    return DrawnFigures(source, files, missing)


@style.styled()
def draw_all(
    runs: Path,
    out: Path,
    wanted: Sequence[int | str] = (),
    preset: str | None = None,
    *,
    others: bool = True,
) -> tuple[list[Path], list[str]]:
    """The files that were written, and a line for each picture that lacks runs."""
    names = [*map(_read_name, wanted)] or [*PICTURES, *TRIALS]
    study = read_study(runs, preset)
    out.mkdir(parents=True, exist_ok=True)
    files, missing = [], []
    for name in dict.fromkeys(names):
        drawing, lack = _draw(name, study, runs)
        if drawing.rows:
            files.append(drawing.save(out / name))
        if lack and (wanted or name.startswith("figure") or name == TRIALS[0]):
            missing.append(lack)
    if others and not wanted:
        for name, own in _other_runs(study, runs).items():
            if rows := panels.heatmap_rows(own):
                files.append(style.save(run_figure(own), out / name, rows))
    unfinished = [each for each in study.others if not each.runs[0].finished]
    if left := [each.folder.as_posix() for each in unfinished if "rival" not in each.place]:
        missing.append(f"No comparison counts these unfinished runs: {', '.join(left)}")
    (out / "claims.md").write_text(claims_page(study), encoding="utf-8", newline="\n")
    return [*files, out / "claims.md"], missing


def _draw(name: str, study: Study, folder: Path) -> tuple[Drawing, str]:
    """A picture, and a sentence on what it lacks."""
    if name in TRIALS:
        trials = folder / "trials"
        if trials.is_dir():
            return theory.read_trial(name, trials), ""
        lack = f"The theory pictures lack their trials. Run: csi trials --out {trials}"
        return Drawing(Figure(), []), lack
    drawing = PICTURES[name](study)
    if drawing.missing:
        number, lacks = name.removeprefix("figure"), "; ".join(drawing.missing)
        return drawing, f"Figure {number} lacks {lacks}. Run: {study.command(number)}"
    command = f"csi sweep examples/beyond.toml --out DIR --only {name}"
    if name == "retraining":
        command = "csi compare addition --out DIR"
    lack = f"The picture {name} lacks its runs. Run, in a clone: {command}"
    return drawing, "" if drawing.rows else lack


def _read_name(name: int | str) -> str:
    """Figures 5a and 5b are one picture, as are 7a and 7b."""
    word = re.sub(r"^(?:figure)?(\d)[ab]?$", r"figure\1", str(name).lower())
    if word not in (*PICTURES, *TRIALS):
        further = [key for key in (*PICTURES, *TRIALS) if not key.startswith("figure")]
        raise InputError(f"there is no Figure {name}; choose from 1 to 9, {', '.join(further)}")
    return word


def _other_runs(study: Study, root: Path) -> dict[str, Runs]:
    """The runs that no figure of the paper shows, each under a distinct file name."""
    named: dict[str, Runs] = {}
    for _, folder, runs in study.others:
        name = re.sub(r"\W+", "-", "-".join(folder.parts) or root.resolve().name)[-60:] or "run"
        while f"other/{name}".lower() in map(str.lower, named):
            name += "+"
        named[f"other/{name}"] = runs
    return named

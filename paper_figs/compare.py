"""A user's own runs on one plot: accuracy by size, after each run's last round."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import cycle, product
from pathlib import Path
from statistics import fmean

from csi_theory.config.schema import settings_of
from csi_theory.core.sizes import Size, dimensions
from csi_theory.errors import InputError
from csi_theory.store.results import Results, Row
from paper_figs import style
from paper_figs.panels import accuracy_axes, band, over_seeds, spread
from paper_figs.study import Runs, identity, one_a_seed, read_whole, run_folders

MOST_EXPERIMENTS = 24
MARKERS = "os^D"


@style.styled()
def draw_comparison(folder: Path, out: Path) -> Path:
    experiments, rows = _experiments(folder), list[Row]()
    figure = style.new_figure(max(3, 0.8 + 0.3 * len(experiments)))
    axes = figure.subplots()
    looks = cycle(product(MARKERS, style.COLOURS))
    for (name, runs), (marker, colour) in zip(experiments.items(), looks, strict=False):
        last = len(runs[0].rounds) - 1
        curves = {
            ("accuracy", "-"): [run.accuracy(last) for run in runs],
            ("agreement", ":"): [run.estimate(last) for run in runs],
        }
        seed_sizes = {row["size"] for row in runs[0].sizes if row["round"] == 0}
        if last and any(run.accuracy(0).keys() - seed_sizes for run in runs):
            curves["seed model", "--"] = [run.accuracy(0) for run in runs]
        for (measure, dashes), by_seed in curves.items():
            if values := over_seeds(map(_by_largest_side, by_seed)):
                notes = [f"{len(runs)} seeds"] * (len(runs) > 1)
                notes += [measure] * (measure != "accuracy") + ["seed model"] * (not last)
                label = style.plain(name, 44) + f" ({', '.join(notes)})" * bool(notes)
                line = {"linestyle": dashes, "marker": marker if dashes == "-" else ""}
                band(axes, values, colour, label=f" {label}", **line)  # a leading _ would hide it
                keys = {"run": name, "measure": measure}
                rows += [keys | {"size": size} | spread(values[size]) for size in sorted(values)]
    bands = " (bands: range over seeds)" * any(len(runs) > 1 for runs in experiments.values())
    accuracy_axes(axes, "size", f"After the last round{bands}")
    figure.legend(loc="outside right center")
    return style.save(figure, out / "compare", rows)


def _experiments(folder: Path) -> dict[str, Runs]:
    """Runs that differ in their seed alone are one experiment, named after its first folder."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    groups: dict[Hashable, dict[Path, Results]] = defaultdict(dict)
    for path in run_folders(folder):
        run = read_whole(path)
        scoring = [key for key in settings_of(run.config) if key.startswith("test.")]
        groups[identity(run.config, scoring) if run.finished else path][path] = run
    if not groups:
        raise InputError(f"{folder} holds no run with scores")
    if len(groups) > MOST_EXPERIMENTS:
        raise InputError(
            f"{folder} holds {len(groups)} experiments, and one plot tells {MOST_EXPERIMENTS}"
            " apart; give --runs a folder with fewer"
        )
    named: dict[str, Runs] = {}
    for group in groups.values():
        (path, first), runs = next(iter(group.items())), one_a_seed(group.values())
        name = "/".join(path.relative_to(folder).parts) or folder.resolve().name
        short = re.sub(r"[-_,/]?seed[-_=]?\d+", "", name).strip("-_,/")
        if len(runs) > 1 and short and short not in named:
            name = short
        if not first.finished:
            name += f", unfinished at round {len(first.rounds) - 1}"
        named[name] = runs
    return named


def _by_largest_side(scores: Mapping[Size, float]) -> dict[int, float]:
    """A shape such as 3×5 counts as size 5."""
    pooled = over_seeds({max(dimensions(size)): score} for size, score in scores.items())
    return {size: fmean(values) for size, values in pooled.items()}

"""The figures that are made of heatmaps: Figures 2, 3, 6, 8 and 9."""

from collections.abc import Sequence
from itertools import product
from statistics import fmean

from matplotlib.axes import Axes

from csi_theory.store.results import Results, Row
from paper_figs import style
from paper_figs.estimates import final_accuracy, solved_size
from paper_figs.grids import Grid, final_by_size
from paper_figs.heatmaps import UNITS, add_key, heatmap
from paper_figs.lines import accuracy_axes, draw_lines, line_key, spread
from paper_figs.study import PAPER_STRATEGIES, Runs, Study
from paper_figs.style import Drawing

COLOURS = {"filtered": style.BLUE, "unfiltered": style.VERMILION, "direct": style.GREEN}
NAMES = {"filtered": "filtered", "unfiltered": "unfiltered", "direct": "direct (self-labelling)"}


def three_tasks(study: Study) -> Drawing:
    targets = ("run-length", "addition", "multiplication")
    found = {target: study.runs(target) for target in targets if study.runs(target)}
    figure, panels = style.new_panels(len(found), 2.7)
    rows = []
    for axes, (target, runs) in zip(panels, found.items(), strict=True):
        rows += _heatmap_panel(axes, runs, target, {"task": target})
    add_key(figure, panels, found.values())
    return Drawing(figure, rows, [f"filtered {t}" for t in targets if t not in found])


def three_strategies(study: Study, target: str) -> Drawing:
    found = [strategy for strategy in PAPER_STRATEGIES if study.runs(target, strategy)]
    missing = [f"{strategy} {target}" for strategy in PAPER_STRATEGIES if strategy not in found]
    figure = style.new_figure(4.6)
    if not found:
        return Drawing(figure, [], missing)
    rows = []
    cells = figure.add_gridspec(2, len(found), height_ratios=(4, 3))
    panels = [figure.add_subplot(cells[0, place]) for place in range(len(found))]
    for axes, name in zip(panels, found, strict=True):
        rows += _heatmap_panel(axes, study.runs(target, name), NAMES[name], {"strategy": name})
    last = figure.add_subplot(cells[1, :])
    methods = {label: study.runs(target, strategy) for strategy, label in NAMES.items()}
    draw_lines(last, methods, final_by_size, "size")
    accuracy_axes(last, f"{UNITS[target]}, last round")
    last.legend(handles=line_key([last]), loc="lower right", bbox_to_anchor=(1, 0.97), ncols=4)
    add_key(figure, panels, methods.values())
    return Drawing(figure, rows, missing)


def ablation(study: Study, target: str) -> Drawing:
    cells = study.ablations.get(target, {})
    strengths, amounts = study.ablation_axes(target)
    figure, panels = style.new_panels(len(cells), 2, len(amounts))
    rows = []
    for axes, ((strength, amount), runs) in zip(panels, cells.items(), strict=True):
        reached = fmean(run.rounds[0]["seed_accuracy"] for run in runs)
        steps = runs[0].config.train.steps
        title = f"{amount:,} examples, {steps:,} steps\nseed {strength:g} (reached {reached:.3f})"
        keys = {"seed_asked": strength, "seed_reached": reached, "examples": amount, "steps": steps}
        rows += _heatmap_panel(axes, runs, title, keys)
    for axes in panels[: -len(amounts)]:
        axes.set(xlabel="", xticks=[])
    add_key(figure, panels, cells.values())
    absent = [f"{s:g} with {n}" for s, n in product(strengths, amounts) if (s, n) not in cells]
    missing = f"{target} at seed_accuracy with data.examples {', '.join(absent)}"
    return Drawing(figure, rows, [missing] if absent else [])


def heatmap_rows(runs: Sequence[Results]) -> list[Row]:
    cells = Grid.of(runs).cells
    return [{"round": t, "size": size} | spread(cells[t, size]) for t, size in sorted(cells)]


def _heatmap_panel(axes: Axes, runs: Runs, title: str, keys: Row) -> list[Row]:
    axes.set_title(title, pad=14, linespacing=1.1)
    heatmap(axes, Grid.of(runs), runs[0].config.target, width=1.7, height=1.2)
    axes.annotate(
        _summary(runs), (0, 1), (0, 4), "axes fraction", "offset points", color=style.GREY, size=8
    )
    place = axes.get_subplotspec()
    if place and not place.is_first_col():
        axes.set_ylabel("")
        if axes.get_ylim() == axes.figure.axes[0].get_ylim():
            axes.set_yticks([])
    return [keys | row for row in heatmap_rows(runs)]


def _summary(runs: Runs) -> str:
    """Final accuracy and the size solved, with their ranges over seeds."""
    finals = [interval.value for interval in final_accuracy(runs).by_seed.values()]
    final = "–".join(dict.fromkeys(f"{value:.3f}" for value in (min(finals), max(finals))))
    _, least, most = solved_size(runs).overall
    solved = "–".join(dict.fromkeys(f"{size:g}" for size in (least, most)))
    return f"final {final}, " + (f"solved to {solved}" if most else "not solved")

"""The pictures that go past the paper, of the runs that examples/beyond.toml names."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.ticker import ScalarFormatter

from csi_theory.store.results import Results, Row
from paper_figs import style
from paper_figs.comparison import MEANINGS, Method
from paper_figs.estimates import label_noise
from paper_figs.grids import final_by_size, frontier
from paper_figs.heatmaps import UNITS
from paper_figs.lines import LOOKS, accuracy_axes, draw_lines, line_key, zoom
from paper_figs.slices import by_excess
from paper_figs.study import MAIN, Runs, Study
from paper_figs.style import Drawing

# The place of each line's runs, where the panel fills in {}.
AGREEMENT = {
    "filtered": "{}/strategy=filtered",
    "unfiltered": "{}/strategy=unfiltered",
    "two cuts agree": "{}/strategy=agreement",
}
RANDOM_CUTS = {"unfiltered, random cuts": "random-cuts"}
LONG_RUNS = {
    "the paper's rule": "run-length/strategy=filtered",
    "long runs, random cuts": "long-runs/rule.cut=random*",
    "long runs, unbalanced cuts": "long-runs/rule.cut=unbalanced*",
    "long runs, merging rule": "long-runs/rule.merge=True",
}
CUT = {
    "learned and rotary positions": "addition/strategy=unfiltered",
    "rotary positions alone": "no-learned-positions",
}
THEIR_WAY = {
    "as in the paper": "run-length/strategy={}",
    "as in the authors' code": "authors/*join*strategy={}",
}
SELF_LABELLED = {
    "as in the paper": "run-length/strategy=direct",
    "as in the authors' code": "authors/strategy=direct",
    "that, and without positions": "authors/model.rotary_base=0,*",
}
RIVALS = {
    "composing, the paper's schedule": ("addition/strategy=filtered", "{}/*step=2,*"),
    "composing, doubling": ("addition-long", "{}/*step=double*"),
    "self-labelling, one digit a round": ("rival-rotary/voters=1", "{}/rounds=[0-9][0-9]"),
    "self-labelling by vote": ("rival-rotary/voters=5", "{}/*voters=5"),
}
RETRAINING = ("filtered", "inference", "matched", "leaves")
EXCESS = "run's excess over the longer half"


class Panel(NamedTuple):
    title: str
    places: Mapping[str, str]
    xlabel: str = "digits"
    series: Callable[[Results], Mapping[int, float]] = final_by_size

    def methods(self, study: Study, finished: bool = True) -> dict[str, Runs]:
        """Nothing if the runs are only the paper's, which have their own figures."""
        found = {name: study.at(place) for name, place in self.places.items()}
        found = {name: [r for r in found[name] if r.finished or not finished] for name in found}
        papers = [f"{task}/strategy={strategy}" for task, strategy in MAIN]
        return found if any(found[n] for n in found if self.places[n] not in papers) else {}


def _in_block(block: str, places: Mapping[str, str]) -> dict[str, str]:
    return {name: place.format(block) for name, place in places.items()}


def _noise_by_round(run: Results) -> dict[int, float]:
    return {number: label_noise(run, number) for number in range(1, len(run.rounds))}


PANELS = {
    "agreement": [
        Panel("addition", _in_block("addition", AGREEMENT) | RANDOM_CUTS),
        Panel("run-length", _in_block("run-length", AGREEMENT), "string length"),
        Panel("subtraction", _in_block("subtract", AGREEMENT)),
    ],
    "long-runs": [
        Panel("new sizes, all rounds", LONG_RUNS, EXCESS, by_excess),
        Panel("all sizes, last round", LONG_RUNS, EXCESS, partial(by_excess, fresh=False)),
        Panel("uniform strings, last round", LONG_RUNS, "string length"),
    ],
    "authors": [
        Panel("filtered", _in_block("filtered", THEIR_WAY), "string length"),
        Panel("unfiltered", _in_block("unfiltered", THEIR_WAY), "string length"),
        Panel("direct (self-labelling)", SELF_LABELLED, "string length"),
    ],
    "cut": [
        Panel("last round", CUT),
        Panel("share of wrong pseudo-labels", CUT, "round", _noise_by_round),
    ],
}
_UNPENALISED = {name: places[0] for name, places in RIVALS.items()}
_PENALISED = {name: places[1] for name, places in RIVALS.items()}
RIVAL_PANELS = [
    Panel("no distance penalty", _UNPENALISED),
    Panel("distance penalty 0.5", _in_block("rival-weak-penalty", _PENALISED)),
    Panel("distance penalty 1", _in_block("rival", _PENALISED)),
]


def lines_picture(study: Study, name: str) -> Drawing:
    found = [(panel, panel.methods(study)) for panel in PANELS[name]]
    return _draw_panels([(panel, methods) for panel, methods in found if methods])


def _draw_panels(found: Sequence[tuple[Panel, dict[str, Runs]]]) -> Drawing:
    figure, panels = style.new_panels(len(found), 2.3)
    rows = []
    for axes, (panel, methods) in zip(panels, found, strict=True):
        points = draw_lines(axes, methods, panel.series, "x")
        rows += [{"panel": panel.title} | point for point in points]
        if panel.series is _noise_by_round:
            axes.set(title=panel.title, xlabel=panel.xlabel, ylim=(0, 1))
        else:
            accuracy_axes(axes, panel.xlabel, style.plain(panel.title, 36))
            zoom(axes, points)
    style.legend_below(figure, line_key(panels), columns=3)
    return Drawing(figure, rows)


def rival(study: Study) -> Drawing:
    """A line for each seed. Unfinished runs count: a vote that stalls is a result."""
    found = {panel.title: panel.methods(study, finished=False) for panel in RIVAL_PANELS}
    found = {title: methods for title, methods in found.items() if methods}
    figure, panels = style.new_panels(len(found), 2.7)
    rows = []
    for axes, (title, methods) in zip(panels, found.items(), strict=True):
        for look, (name, runs) in zip(LOOKS, methods.items(), strict=False):
            for run in runs:
                keys = {"panel": title, "method": name, "seed": run.config.seed}
                points = frontier(run)
                rows += [keys | {"round": t, "flops": f, "solved_to": n} for t, f, n in points]
                flops, sizes = [f for _, f, _ in points], [max(n, 1) for _, _, n in points]
                axes.plot(flops, sizes, label=name, markevery=[0, -1], **look)
        axes.set(xscale="log", yscale="log", xlabel="training FLOPs", title=title, ylim=(0.7, 1600))
        axes.sharex(panels[0])
        panels[0].set_ylabel("digits solved (1: none)")
        axes.minorticks_off()
        axes.yaxis.set_major_formatter(ScalarFormatter())
        axes.grid(axis="y")
    style.legend_below(figure, line_key(panels, band=False), columns=2)
    return Drawing(figure, rows)


def comparisons(study: Study) -> dict[str, dict[str, Method]]:
    """The methods of each folder that `csi compare` made, under a title."""
    by_folder: dict[tuple[Path, str], dict[str, Method]] = defaultdict(dict)
    scored = [each for each in study.experiments if each.runs[0].rounds]
    scored.sort(key=lambda each: (each.config.target, each.runs[0].rounds[0]["examples"]))
    for _, folder, runs in scored:
        config, count = runs[0].config, runs[0].rounds[0]["examples"]
        labels = f"{config.data.noise:.0%} wrong" if config.data.noise else f"{count:,} seed"
        title = f"{config.target.partition('.')[0]}, {labels} labels"
        methods = by_folder[folder.parent, title]
        if runs[0].finished and config.rounds:
            methods[config.strategy] = Method(config.strategy, runs)
        if runs[0].finished and runs[0].inference:
            name = "inference" if config.rounds else "matched"
            methods[name] = Method(name, runs, "inference")
    found = {}
    for (folder, title), methods in by_folder.items():
        if {"filtered", "inference"} <= methods.keys():
            found[folder.as_posix() if title in found else title] = methods
    return found


def retraining(study: Study) -> Drawing:
    def scored(method: Method | None) -> Runs:
        if method and method.baseline:
            return [replace(r, metrics=r.inference, rounds=r.rounds[:1]) for r in method.runs]
        return method.runs if method else []

    found = []
    for title, methods in comparisons(study).items():
        unit = UNITS.get(methods["filtered"].runs[0].config.target, "size")
        lines = {f"{name} ({MEANINGS[name]})": scored(methods.get(name)) for name in RETRAINING}
        lines["bound on inference (Proposition B.1)"] = _bounded(scored(methods["inference"]))
        found.append((Panel(title, {}, unit), lines))
    return _draw_panels(found)


def _bounded(runs: Runs) -> Runs:
    """Scores as if each call added the error of the seed model's worst size."""

    def least(row: Row, accuracy: float) -> Row:
        return row | {"correct": row["total"] * max(0, 1 - row["calls"] * (1 - accuracy))}

    return [
        replace(run, metrics=[least(row, accuracy) for row in run.metrics])
        for run in runs
        if (accuracy := run.rounds[0]["seed_accuracy"]) is not None
    ]

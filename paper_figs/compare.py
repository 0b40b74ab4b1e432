"""Write a comparison of methods: its tables in CSV, Markdown and LaTeX, and its picture."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from csi_theory.config.schema import settings_of
from csi_theory.errors import InputError
from csi_theory.store.results import Results, Row
from csi_theory.tables import aligned, csv_bytes, latex_table, markdown_table, markdown_text
from paper_figs import style
from paper_figs.comparison import ACCURACY, AGREEMENT, WHOLE, Method, compare_methods, largest_side
from paper_figs.panels import COLOURS, accuracy_axes, spread
from paper_figs.records import read_runs
from paper_figs.study import Runs, identity, one_per_seed

MOST_EXPERIMENTS = 24
MOST_TABLE_ROWS = 24  # of the table by size, so that it fits on a page
BASELINES = {"seed": "seed model", "inference": "composing at inference"}
COLUMNS = (
    *("method", "size", "mean", "low", "high", "measure", "seeds", "problems"),
    *("difference", "difference_low", "difference_high"),
    *("true_labels", "training_flops", "model_calls", "note"),
)
PICTURE_FILES = ("compare.png", "compare.pdf", "compare.svg", "compare.csv")
FILES = ("table.md", "table.tex", "table.csv", *PICTURE_FILES)


class TextTable(NamedTuple):
    heads: list[str]
    rows: list[list[str]]
    caption: str

    def text(self) -> str:
        lines = aligned([self.heads, *self.rows], "<" + ">" * (len(self.heads) - 1))
        return "\n".join([*lines, "", *textwrap.wrap(self.caption, 100)])

    def markdown(self) -> str:
        heads, *rows = ([*map(markdown_text, row)] for row in (self.heads, *self.rows))
        return f"{markdown_table(heads, rows)}\n{markdown_text(self.caption)}\n"


@style.styled()
def write_comparison(methods: Sequence[Method], out: Path, notes: Sequence[str] = ()) -> TextTable:
    """Write `FILES`, with `notes` in the caption of the main table. Returns that table."""
    rows = compare_methods(methods)
    tables = [_main_table(methods, rows, notes), _size_table(methods)]
    style.save(_picture(methods, rows), out / "compare", list(_single_sizes(methods)))
    (out / "table.csv").write_bytes(csv_bytes(rows, COLUMNS, floats=".10g"))
    (out / "table.md").write_bytes("\n".join(table.markdown() for table in tables).encode())
    latex = ["% This needs \\usepackage{booktabs}.", *(latex_table(*table) for table in tables)]
    (out / "table.tex").write_bytes("\n".join(latex).encode())
    return tables[0]


def methods_under(folder: Path) -> list[Method]:
    """Runs that differ only in their seed are one method, which is named after their folders."""
    groups: dict[Hashable, dict[Path, Results]] = defaultdict(dict)
    for path, run in read_runs(folder).items():
        scoring = [key for key in settings_of(run.config) if key.startswith("test.")]
        groups[identity(run.config, scoring) if run.finished else path][path] = run
    if not groups:
        raise InputError(f"{folder} holds no run with scores")
    if len(groups) > MOST_EXPERIMENTS:
        raise InputError(
            f"{folder} holds {len(groups)} experiments, and one plot tells {MOST_EXPERIMENTS}"
            " apart; give --runs a folder with fewer"
        )
    methods: dict[str, Method] = {}

    def add_baseline(name: str, runs: Runs, baseline: str) -> None:
        name = f"{name} ({BASELINES[baseline]})"
        methods[name] = Method(name, runs, baseline)

    for group in groups.values():
        runs = one_per_seed(group.values())
        paths = ["/".join(path.parts) or folder.resolve().name for path in group]
        name = _shared_name(paths) if len(runs) > 1 else paths[0]
        if not name or name in methods:
            name = " + ".join(paths)
        methods[name] = Method(name, runs)
        seed_sizes = {row["size"] for row in runs[0].sizes if row["round"] == 0}
        if len(runs[0].rounds) > 1 and any(run.accuracy(0).keys() - seed_sizes for run in runs):
            add_baseline(name, runs, "seed")
        if runs[0].inference:
            add_baseline(name, runs, "inference")
    return list(methods.values())


def _shared_name(paths: Sequence[str]) -> str:
    """The first path without the numbers in which the paths differ.

    >>> _shared_name(["t5-0", "t5-1"]), _shared_name(["step=2,seed=0/a", "step=2,seed=1/a"])
    ('t5', 'step=2/a')
    """
    pieces = [re.split(r"([-_,/ ]*(?:seed[-_= ]?|(?<![a-z])s)?\d+)", path) for path in paths]
    shared = [same[0] for same in zip(*pieces, strict=False) if len({*same}) == 1]
    return "".join(shared).strip("-_,/ ")


def _main_table(methods: Sequence[Method], rows: Sequence[Row], notes: Sequence[str]) -> TextTable:
    whole = {row["method"]: row for row in rows if row["size"] == WHOLE}
    measure = next((row["measure"] for row in whole.values()), ACCURACY)
    heads = ["method", measure, "minus filtered", "true labels", "training FLOPs", "model calls"]
    lines = []
    for method in methods:
        row, costs = whole.get(method.name, {}), method.costs()
        flops = f"{costs['training_flops']:.2e}" if costs["training_flops"] else "not counted"
        labels = f"{costs['true_labels']:,.0f}"
        calls = f"{row['model_calls']:.1f}" if row else ""
        lines.append([method.label, score_text(row), difference_text(row), labels, flops, calls])
    caption = ["The whole test set.", _how_scored(rows), "Model calls are those for one answer."]
    if len({row["problems"] for row in whole.values()}) > 1:
        caption.append("The methods had different test problems, so compare them by size.")
    caption += [f"{method.name}: {method.note}." for method in methods if method.note]
    return TextTable(heads, lines, " ".join([*caption, *notes]))


def _size_table(methods: Sequence[Method]) -> TextTable:
    rows = compare_methods(methods, MOST_TABLE_ROWS)
    by_size: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in sorted((row for row in rows if row["size"] != WHOLE), key=_middle):
        name = row["size"] if row["measure"] == ACCURACY else f"{row['size']}, {AGREEMENT}"
        by_size[name][row["method"]] = row
    lines = [
        [name, *(score_text(found.get(method.name, {})) for method in methods)]
        for name, found in by_size.items()
    ]
    heads = ["size", *(method.label for method in methods)]
    return TextTable(heads, lines, f"Accuracy by size. {_how_scored(rows)}")


def _how_scored(rows: Sequence[Row]) -> str:
    seeds = sorted({row["seeds"] for row in rows})
    sentences = []
    several = [str(count) for count in seeds if count > 1]
    if several:
        sentences.append(
            f"Means over {' or '.join(several)} seeds, with 95% t intervals, which have no width"
            " where all seeds score the same."
        )
    if 1 in seeds:
        sentences.append("With one seed, the 95% interval covers only the draw of test problems.")
    if any(row["measure"] == AGREEMENT for row in rows):
        sentences.append(
            "Where there are no test labels, a model's agreement with its own composition"
            " estimates its accuracy. It can be high for a model that is wrong."
        )
    return " ".join(sentences)


def score_text(row: Row) -> str:
    return "{mean:.3f} ({low:.3f}, {high:.3f})".format_map(row) if row else ""


def difference_text(row: Row) -> str:
    if "difference" not in row:
        return ""
    text = "{difference:+z.3f} ({difference_low:+z.3f}, {difference_high:+z.3f})".format_map(row)
    return text.replace("-", "−")


def _picture(methods: Sequence[Method], rows: Sequence[Row]) -> Figure:
    figure = style.new_figure(max(3, 0.8 + 0.3 * len(methods)))
    axes = figure.subplots()
    draw_methods(axes, methods, rows)
    accuracy_axes(axes, "size", "After the last round (bands: 95% intervals)")
    if any(row["measure"] == AGREEMENT for row in rows):
        axes.set_ylabel(f"accuracy; dotted: {AGREEMENT}")
    figure.legend(loc="outside right center")
    return figure


def draw_methods(axes: Axes, methods: Sequence[Method], rows: Sequence[Row]) -> None:
    """A line for each method. They often coincide, so each has its own marker too."""
    looks = zip(methods, cycle(style.PALETTE), cycle("osD^v<>"), strict=False)
    for method, spare_colour, marker in looks:
        colour = COLOURS.get(method.name, spare_colour)
        label = " " + style.plain(method.label, 60)  # a leading _ would hide it
        for measure in (ACCURACY, AGREEMENT):
            own = [row for row in rows if (row["method"], row["measure"]) == (method.name, measure)]
            own = [row for row in own if row["size"] != WHOLE]
            if not own:
                continue
            sizes = [_middle(row) for row in own]
            means, lows, highs = ([row[key] for row in own] for key in ("mean", "low", "high"))
            dashes = ":" if measure == AGREEMENT else "--" if method.baseline else "-"
            style.shade(axes, sizes, lows, highs, colour)
            every = 1 + len(sizes) // 25
            axes.plot(sizes, means, dashes + marker, c=colour, label=label, markevery=every)
            label = ""


def _middle(row: Row) -> float:
    return fmean(map(int, row["size"].split("..")))


def _single_sizes(methods: Sequence[Method]) -> Iterator[Row]:
    """The rows of compare.csv, which has no bins and gives the range over seeds."""
    for method in methods:
        values: dict[tuple[str, int], dict[int, list[float]]] = defaultdict(dict)
        own = BASELINES.get(method.baseline, ACCURACY)
        for run in method.runs:
            for row in method.last_rows(run):
                if row["slice"] == "all":
                    measure = own if row["measure"] == ACCURACY else "agreement"
                    shapes = values[measure, largest_side(row)].setdefault(run.config.seed, [])
                    shapes.append(row["correct"] / row["total"])
        for (measure, size), by_seed in sorted(values.items()):
            keys = {"run": method.name.removesuffix(f" ({own})"), "measure": measure, "size": size}
            yield keys | spread([fmean(shapes) for shapes in by_seed.values()])

"""A comparison of methods as its readers get it: tables in four formats, and a picture."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from csi_theory.result import Result
from csi_theory.store.results import Row, share
from csi_theory.tables import aligned, csv_bytes, latex_table, markdown_table, markdown_text
from paper_figs import style
from paper_figs.comparison import (
    ACCURACY,
    AGREEMENT,
    BASELINES,
    WHOLE,
    Method,
    compare_methods,
    largest_side,
    middle_size,
    pooled,
    unseen_scores,
)
from paper_figs.lines import accuracy_axes, spread

MOST_TABLE_ROWS = 24  # of the table by size, so that it fits on a page
COLUMNS = (
    *("method", "size", "mean", "low", "high", "measure", "seeds", "problems"),
    *("difference", "difference_low", "difference_high"),
    *("true_labels", "training_flops", "model_calls", "note"),
    *("seen_share", "unseen_mean", "unseen_low", "unseen_high", "failed_runs"),
)
PICTURE_FILES = ("compare.png", "compare.pdf", "compare.svg", "compare.csv")
FILES = ("table.md", "table.tex", "table.csv", *PICTURE_FILES)
LINES: dict[str, dict[str, Any]] = {
    ACCURACY: {"color": style.BLUE, "marker": "o", "markersize": 2.5, "linewidth": 1.1},
    AGREEMENT: {"color": style.VERMILION, "marker": "v", "linestyle": ":"},
    "accuracy on unseen problems": {"color": style.INK, "marker": "x", "linestyle": ""},
    "filtered": {"color": "#C4C4C4", "linewidth": 4.5, "zorder": 1.5},
}


class TextTable(NamedTuple):
    heads: list[str]
    rows: list[list[str]]
    caption: str


class ComparisonTable(Result):
    """Methods side by side, on the whole test set and by size.

    Args:
        methods: What to compare. `methods_of` makes them from a list of runs.
        notes: Sentences for the caption.
    """

    def __init__(self, methods: Sequence[Method], notes: Sequence[str] = ()) -> None:
        self.methods = list(methods)
        self.notes = list(notes)
        self._rows = compare_methods(methods)

    def rows(self) -> list[Row]:
        """The rows of table.csv."""
        return [{key: row.get(key) for key in COLUMNS} for row in self._rows]

    def to_dict(self) -> dict[str, Any]:
        return {"rows": self.rows(), "notes": self.notes}

    def __str__(self) -> str:
        return self.text()

    def text(self) -> str:
        """The table of the whole test set, with its caption."""
        heads, rows, caption = self._main_table()
        lines = aligned([heads, *rows], "<" + ">" * (len(heads) - 1))
        return "\n".join([*lines, "", *textwrap.wrap(caption, 100)])

    def markdown(self) -> str:
        """The tables of the whole test set and by size."""
        blocks = []
        for heads, rows, caption in (self._main_table(), self._size_table()):
            heads, *rows = ([*map(markdown_text, row)] for row in (heads, *rows))
            blocks.append(f"{markdown_table(heads, rows)}\n{markdown_text(caption)}\n")
        return "\n".join(blocks)

    def latex(self) -> str:
        """The tables of the whole test set and by size, for the booktabs package."""
        tables = [latex_table(*self._main_table()), latex_table(*self._size_table())]
        return "\n".join(["% This needs \\usepackage{booktabs}.", *tables])

    @style.styled()
    def plot(self) -> Figure:
        """Accuracy by size. Methods often coincide, so each has a panel of its own."""
        rows = [row for row in self._rows if row["size"] != WHOLE]
        own = {m.name: [row for row in rows if row["method"] == m.name] for m in self.methods}
        methods = [method for method in self.methods if own[method.name]]
        lines = math.ceil(len(methods) / 4) or 1
        columns = math.ceil(len(methods) / lines) or 1
        figure = style.new_figure(0.6 + 1.65 * lines, min(style.WIDTH, 2.4 + 1.6 * columns))
        for place, method in enumerate(methods):
            first = figure.axes[0] if place else None
            axes = figure.add_subplot(lines, columns, place + 1, sharex=first)
            reference = [] if method.name == "filtered" else own.get("filtered", [])
            _draw_method(axes, own[method.name], reference)
            accuracy_axes(axes, "size")
            axes.set_title(_panel_title(style.plain(method.label)), size=8.5, linespacing=1.1)
        drawn = {line.get_label() for axes in figure.axes for line in axes.lines}
        key = [Line2D([], [], label=name, **LINES[name]) for name in LINES if name in drawn]
        band = Patch(color=style.BLUE, alpha=0.18, linewidth=0, label="95% interval")
        style.legend_below(figure, [*key, band], columns=min(columns + 1, 4))
        return figure

    def write(self, out: Path | str) -> list[Path]:
        """Write `FILES` into the folder `out`, and return their paths."""
        out = Path(out)
        style.save(self.plot(), out / "compare", list(_single_sizes(self.methods)))
        (out / "table.csv").write_bytes(csv_bytes(self._rows, COLUMNS, floats=".10g"))
        (out / "table.md").write_bytes(self.markdown().encode())
        (out / "table.tex").write_bytes(self.latex().encode())
        return [out / name for name in FILES]

    def _main_table(self) -> TextTable:
        whole = {row["method"]: row for row in self._rows if row["size"] == WHOLE}
        measure = next((row["measure"] for row in whole.values()), ACCURACY)
        any_seen = any(row.get("seen_share") for row in whole.values())
        any_failed = any(row["failed_runs"] for row in whole.values())
        lines = []
        for method in self.methods:
            row, costs = whole.get(method.name, {}), method.costs()
            cells = {"method": method.label, measure: score_text(row)}
            if any_seen:
                cells["seen"] = _percent(row["seen_share"]) if row else ""
                cells["accuracy on unseen"] = score_text(row, "unseen_")
            cells["minus filtered"] = difference_text(row)
            cells["true labels"] = f"{costs['true_labels']:,.0f}"
            flops = costs["training_flops"]
            cells["training FLOPs"] = f"{flops:.2e}" if flops else "not counted"
            cells["model calls"] = f"{row['model_calls']:.1f}" if row else ""
            if any_failed:
                cells["failed to learn"] = f"{row['failed_runs']} of {row['seeds']}" if row else ""
            lines.append(list(cells.values()))
        caption = ["The whole test set.", _how_scored(list(whole.values()))]
        caption.append("True labels count distinct problems, and model calls are for one answer.")
        if len({row["problems"] for row in whole.values()}) > 1:
            caption.append("The methods had different test problems, so compare them by size.")
        noted = defaultdict(list)  # methods share a seed model, and so its failure
        for method in self.methods:
            for note in method.notes():
                noted[note].append(method.name)
        caption += [f"{', '.join(names)}: {note}." for note, names in noted.items()]
        return TextTable(list(cells), lines, " ".join([*caption, *self.notes]))

    def _size_table(self) -> TextTable:
        rows = compare_methods(self.methods, MOST_TABLE_ROWS)
        by_size: dict[str, dict[str, Row]] = defaultdict(dict)
        for row in sorted((row for row in rows if row["size"] != WHOLE), key=middle_size):
            name = row["size"] if row["measure"] == ACCURACY else f"{row['size']}, {AGREEMENT}"
            by_size[name][row["method"]] = row
        lines = []
        for name, found in by_size.items():
            own = [found.get(method.name, {}) for method in self.methods]
            lines.append([name, *map(score_text, own)])
            if any(row.get("seen_share") for row in own):
                shares = [_percent(row["seen_share"]) if row else "" for row in own]
                lines.append([f"{name}, seen", *shares])
                unseen = [score_text(row, "unseen_") for row in own]
                if any(unseen):
                    lines.append([f"{name}, on unseen", *unseen])
        heads = ["size", *(method.label for method in self.methods)]
        return TextTable(heads, lines, f"Accuracy by size. {_how_scored(rows)}")


def _how_scored(rows: Sequence[Row]) -> str:
    seeds = sorted({row["seeds"] for row in rows})
    sentences = []
    several = [str(count) for count in seeds if count > 1]
    if several:
        sentences.append(
            f"Means over {' or '.join(several)} seeds, with 95% intervals that cover the seeds and"
            " the draw of test problems."
        )
    if 1 in seeds:
        sentences.append("With one seed, the 95% interval covers only the draw of test problems.")
    if any(row.get("seen_share") for row in rows):
        sentences.append("Seen is the share of test problems that were also trained on.")
    if any(row["measure"] == AGREEMENT for row in rows):
        sentences.append(
            "Where there are no test labels, a model's agreement with its own composition"
            " estimates its accuracy. It can be high for a model that is wrong."
        )
    return " ".join(sentences)


def score_text(row: Row, prefix: str = "") -> str:
    if prefix + "mean" not in row:
        return ""
    mean, low, high = (row[prefix + key] for key in ("mean", "low", "high"))
    return f"{mean:.3f} ({low:.3f}, {high:.3f})"


def difference_text(row: Row) -> str:
    if "difference" not in row:
        return ""
    text = "{difference:+z.3f} ({difference_low:+z.3f}, {difference_high:+z.3f})".format_map(row)
    return text.replace("-", "−")


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.3g}%"


def _panel_title(label: str) -> str:
    """The name, and below it what the name means."""
    parts = label.replace(" (", "\n(", 1).splitlines()
    return "\n".join(textwrap.fill(part, 30) for part in parts)


def _draw_method(axes: Axes, rows: Sequence[Row], reference: Sequence[Row]) -> None:
    def line(name: str, points: Sequence[Row], key: str = "mean") -> None:
        if points:
            xs, ys = [*map(middle_size, points)], [row[key] for row in points]
            axes.plot(xs, ys, label=name, markevery=1 + len(xs) // 25, **LINES[name])

    for measure in (ACCURACY, AGREEMENT):
        own = [row for row in rows if row["measure"] == measure]
        lows, highs = [row["low"] for row in own], [row["high"] for row in own]
        style.shade(axes, [*map(middle_size, own)], lows, highs, LINES[measure]["color"])
        line(measure, own)
        line("filtered", [row for row in reference if row["measure"] == measure])
    partly_seen = [row for row in rows if row.get("seen_share") and "unseen_mean" in row]
    line("accuracy on unseen problems", partly_seen, "unseen_mean")


def _single_sizes(methods: Sequence[Method]) -> Iterator[Row]:
    """The rows of compare.csv, which has no bins and gives the range over seeds."""
    for method in methods:
        values: dict[tuple[str, int], dict[int, list[Row]]] = defaultdict(dict)
        own = BASELINES.get(method.baseline, ACCURACY)
        for run in method.runs:
            for row in method.last_rows(run):
                if row["slice"] == "all":
                    measure = own if row["measure"] == ACCURACY else "agreement"
                    values[measure, largest_side(row)].setdefault(run.config.seed, []).append(row)
        for (measure, size), by_seed in sorted(values.items()):
            row = {"run": method.name.removesuffix(f" ({own})"), "measure": measure, "size": size}
            row |= spread([share(shapes) for shapes in by_seed.values()])
            if measure != "agreement":
                row |= unseen_scores([pooled(shapes) for shapes in by_seed.values()])
            yield row

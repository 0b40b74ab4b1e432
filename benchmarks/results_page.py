"""Make the tables of docs/results.md, and the manual's pictures, from the recorded results."""

import re
from pathlib import Path
from statistics import fmean

from csi_theory.tables import markdown_table
from paper_figs import figure, style
from paper_figs.beyond import comparisons
from paper_figs.claims import claims
from paper_figs.compare import ComparisonTable, difference_text
from paper_figs.comparison import WHOLE, Method, compare_methods
from paper_figs.heatmaps import run_figure
from paper_figs.page import interval_text
from paper_figs.records import RECORDED, read_runs
from paper_figs.study import read_study

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def claims_table(laptop, unaided):
    def cell(claim):
        if not claim.ours:
            return ""
        return f"{interval_text(claim.ours.overall)} **{claim.verdict}**"

    rows = []
    for aided, plain in zip(claims(laptop), claims(unaided), strict=True):
        statement, _, measure = aided.statement.partition(": ")
        if aided.paper is not None and "−" not in measure:
            statement += f": {measure}"
        paper = "" if aided.paper is None else f" ({aided.paper:g})"
        unaided_cell = "" if aided.figure == 5 else cell(plain)  # the simulation has no preset
        rows.append([f"{aided.figure}. {statement}{paper}", cell(aided), unaided_cell])
    return markdown_table(["figure and claim (the paper's value)", "`laptop`", "`unaided`"], rows)


def retraining_table(study):
    rows = []
    for title, methods in comparisons(study).items():
        compared = compare_methods(list(methods.values()))
        whole = {row["method"]: row for row in compared if row["size"] == WHOLE}
        gaps = [difference_text(whole[name]) for name in ("inference", "matched")]
        seeds = [
            fmean(run.rounds[0]["seed_accuracy"] for run in methods[name].runs)
            for name in ("inference", "matched")
        ]
        worst = "{:.2f}, {:.2f}".format(*seeds)
        rows.append([title, worst, f"{whole['filtered']['mean']:.3f}", *gaps])
    heads = ["task and seed", "worst seed size: seed model, trained longer", "filtered"]
    return markdown_table([*heads, "inference − filtered", "matched − filtered"], rows)


def tables(laptop, unaided):
    return [claims_table(laptop, unaided), retraining_table(laptop)]


def pictures(page):
    for file in [*re.findall(r"\(img/(.*)\.png\)", page), "sample-sizes", "roundwise"]:
        name = file.removesuffix("-unaided")
        yield file, figure(name, preset="laptop" if name == file else "unaided")
    runs = read_runs(RECORDED)

    def named(pattern):
        return [run for path, run in runs.items() if path.match(pattern)]

    yield "reverse", run_figure(named("examples/reverse"))
    yield "addition-long", run_figure(named("addition-long/*"))
    composed = named("words/t5-small,*")
    direct = named("words/t5-small-direct")  # which scored its seed model at every size
    methods = [Method("seed", direct, "seed"), Method("direct", direct)]
    yield "words", ComparisonTable([*methods, Method("filtered", composed)]).plot()


if __name__ == "__main__":
    page = PAGE.read_text(encoding="utf-8")
    for table in tables(read_study(RECORDED, "laptop"), read_study(RECORDED, "unaided")):
        head = table.splitlines(keepends=True)[0]
        old = re.search(re.escape(head) + r"(\|.*\n)*", page)[0]
        page = page.replace(old, table)
    PAGE.write_text(page, encoding="utf-8")
    for name, picture in pictures(page):
        style.write_picture(picture, PAGE.parent / "img" / f"{name}.png")

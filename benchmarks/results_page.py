"""Bring the tables of docs/results.md up to date with the recorded results."""

import re
from pathlib import Path

from csi_theory.tables import markdown_table
from paper_figs.arms import retraining
from paper_figs.claims import claims
from paper_figs.compare import difference_text
from paper_figs.comparison import WHOLE, compare_methods
from paper_figs.estimates import final_accuracy, last_scores
from paper_figs.page import beyond_rows, interval_text
from paper_figs.records import RECORDED
from paper_figs.study import read_study

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def seeds_table(laptop, unaided):
    def cell(runs):
        return ", ".join(f"{final(run):.3f} ({worst(run):.3f})" for run in runs)

    def final(run):
        return final_accuracy([run]).overall.value

    def worst(run):
        return min(row["correct"] / row["total"] for row in last_scores(run))

    rows = [
        [f"{task}, {strategy}", cell(runs), cell(unaided.runs(task, strategy))]
        for (task, strategy), runs in laptop.main.items()
    ]
    return markdown_table(["runs", "`laptop`", "`unaided`"], rows)


def claims_table(laptop, unaided):
    def cell(claim):
        if not claim.ours:
            return ""
        return f"{interval_text(claim.ours.overall)} **{claim.verdict}**"

    rows = []
    for aided, plain in zip(claims(laptop), claims(unaided), strict=True):
        paper = "" if aided.paper is None else f" ({aided.paper:g})"
        unaided_cell = "" if aided.figure == 5 else cell(plain)  # the simulation has no preset
        rows.append([f"{aided.figure}. {aided.statement}{paper}", cell(aided), unaided_cell])
    return markdown_table(["figure and claim (the paper's value)", "`laptop`", "`unaided`"], rows)


def beyond_table(laptop):
    rows = [[picture, runs, values] for picture, runs, _, _, values in beyond_rows(laptop)]
    return markdown_table(["picture", "runs", "seeds 0, 1 and 2"], rows)


def retraining_table(study):
    rows = []
    for (noise, target), methods in sorted(retraining(study).items(), key=lambda item: item[0][1]):
        whole = {row["method"]: row for row in compare_methods(methods) if row["size"] == WHOLE}
        means = [f"{row['mean']:.3f}" for row in whole.values()]
        gaps = [difference_text(whole[name]) for name in ("leaves", "inference")]
        calls = f"{whole['inference']['model_calls']:.1f}"
        rows.append([f"{target.partition('.')[0]}, {noise:.0%}", *means, *gaps, calls])
    heads = ["task, wrong seed labels", "filtered", "leaves", "inference"]
    return markdown_table([*heads, "leaves − filtered", "inference − filtered", "calls"], rows)


def tables(laptop, unaided):
    paper = [seeds_table(laptop, unaided), claims_table(laptop, unaided)]
    return [*paper, beyond_table(laptop), retraining_table(laptop)]


if __name__ == "__main__":
    page = PAGE.read_text(encoding="utf-8")
    for table in tables(read_study(RECORDED, "laptop"), read_study(RECORDED, "unaided")):
        head = table.splitlines(keepends=True)[0]
        old = re.search(re.escape(head) + r"(\|.*\n)*", page)[0]
        page = page.replace(old, table)
    PAGE.write_text(page, encoding="utf-8")

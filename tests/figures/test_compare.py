"""The tables that compare methods, on made-up runs whose right values are known."""

import csv
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from scipy import stats

from csi_theory.store.results import Results
from csi_theory.tables import cell_text, csv_bytes, latex_text
from paper_figs.compare import methods_under, write_comparison
from paper_figs.comparison import AGREEMENT, Method, compare_methods

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def template(made_up_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("template") / "run"
    return Results.read(made_up_run(folder, "addition", rounds=1, **{"test.slice_problems": 0}))


@pytest.fixture
def run(template):
    def run(scores, seed=0, slice_="all", agreement=(), **settings):
        """`scores` maps a size to (correct, total) after round 1. The seed model has none right."""
        metrics = [
            {"round": t, "size": size, "slice": slice_, "correct": correct * t, "total": total}
            for t in (0, 1)
            for size, (correct, total) in scores.items()
        ]
        rounds = [{"examples": 50, "flops": 1000}, {"examples": 7, "flops": 200}]
        config = replace(template.config, seed=seed, **settings)
        return replace(template, config=config, metrics=metrics, rounds=rounds, agreement=agreement)

    return run


def table(*methods):
    return {(row["method"], row["size"]): row for row in compare_methods(methods)}


def test_intervals_are_students_and_differences_are_paired_by_seed(run):
    ours, theirs = [80, 70, 75], [50, 42, 44]
    filtered = [run({8: (n, 100), 9: (100, 300)}, seed) for seed, n in enumerate(ours)]
    direct = [run({8: (n, 100), 9: (0, 300)}, s, strategy="direct") for s, n in enumerate(theirs)]
    rows = table(Method("direct", direct[::-1]), Method("filtered", filtered))
    row = rows["direct", "8"]
    interval = stats.ttest_1samp(theirs, 0).confidence_interval()
    assert [100 * row["low"], 100 * row["high"]] == pytest.approx([*interval])
    paired = stats.ttest_rel(theirs, ours).confidence_interval()
    assert [100 * row["difference_low"], 100 * row["difference_high"]] == pytest.approx([*paired])
    assert rows["filtered", "all"]["mean"] == pytest.approx(175 / 400)  # each problem counts once
    assert "difference" not in rows["filtered", "all"]


def test_one_seed_gets_wilsons_interval_and_other_problems_no_difference(run):
    direct = Method("direct", [run({8: (37, 100)}, strategy="direct")])
    rows = table(direct, Method("filtered", [run({8: (90, 100), 9: (0, 100)})]))
    wilson = stats.binomtest(37, 100).proportion_ci(method="wilson")
    assert [rows["direct", "8"][end] for end in ("low", "high")] == pytest.approx(wilson, abs=1e-4)
    assert "difference" in rows["direct", "8"] and "difference" not in rows["direct", "all"]


def test_sparse_sizes_share_bins_that_add_up_to_the_test_file(run):
    scores = {5: (40, 40), 6: (6, 12), 9: (9, 18), 20: (0, 29), 21: (1, 1), 98: (1, 2)}
    rows = table(Method("m", [run(scores, slice_="test", data_hash="1")]))
    assert [(size, row["mean"], row["problems"]) for (_, size), row in rows.items()] == [
        ("all", 57 / 102, 102),
        ("5", 1, 40),
        ("6..9", 0.5, 30),
        ("20..98", 1 / 16, 32),
    ]


def test_costs_count_the_rounds_that_a_method_uses(run):
    runs = [run({8: (1, 100)})]
    oracle = Method("oracle", [run({8: (1, 100)}, strategy="oracle")])
    rows = table(Method("seed", runs, "seed"), Method("filtered", runs), oracle)
    keys = ("mean", "true_labels", "training_flops", "model_calls")
    found = [[row[key] for key in keys] for row in rows.values() if row["size"] == "all"]
    assert found == [[0, 50, 1000, 1], [0.01, 50, 1200, 1], [0.01, 57, 1200, 1]]


def test_the_files_name_estimates_oracles_and_stalls_and_keep_text_as_text(run, tmp_path):
    agreement = [{"round": 1, "size": 9, "problems": 50, "reached": 40, "agreed": 30}]
    name = r"=1+1 a|b *c* 50% \input{x}"
    methods = [
        Method(name, [run({4: (9, 100)}, agreement=agreement, rounds=5)]),
        Method("mine", [run({4: (9, 100)}, agreement=agreement, strategy="oracle")]),
    ]
    write_comparison(methods, tmp_path, ["leaves was left out."])
    whole = next(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert (whole["method"], whole["mean"], whole["measure"]) == (f"'{name}", "0.75", AGREEMENT)
    assert f"'{name}" in (tmp_path / "compare.csv").read_text()
    page = MarkdownIt().enable("table").render((tmp_path / "table.md").read_text("utf-8"))
    latex = (tmp_path / "table.tex").read_text("utf-8")
    assert f"<td>{name}</td>" in page
    assert r"=1+1 a\textbar{}b {*}c{*} 50\% \textbackslash{}input\{x\} & 0.750" in latex
    for text in (page, latex):
        assert "seed 0 stopped after round 1" in text and "leaves was left out." in text
        assert text.count(AGREEMENT) == text.count("mine (upper baseline)") == 2
    assert "mine (upper baseline)" in (tmp_path / "compare.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("folder", "name"),
    [("composed-{}", "composed"), ("t5_s{}", "t5"), ("seed={}/k=2", "k=2"), ("{}", "0 + 1")],
)
def test_a_group_of_seeds_is_not_named_after_one_of_them(made_up_run, tmp_path, folder, name):
    for seed in (0, 1):
        made_up_run(tmp_path / folder.format(seed), "addition", seed=seed, rounds=0)
    assert [(method.name, len(method.runs)) for method in methods_under(tmp_path)] == [(name, 2)]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@x", "\t=1", "'=1", "a\r=1", "'a", "-5"])
def test_no_csv_cell_is_a_formula_and_each_reads_back(text):
    _, (cell,) = csv.reader(csv_bytes([{"a": text}]).decode().splitlines(keepends=True))
    assert cell_text(cell) == text
    assert cell == "-5" or cell[0] not in "=+-@\t"


def test_a_latex_cell_cannot_end_its_row_or_give_it_an_option():
    assert latex_text("[1]\n\na&b") == r"{[}1] a\&b"

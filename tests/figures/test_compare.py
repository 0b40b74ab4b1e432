"""The tables that compare methods, on made-up runs whose right values are known."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from csi_theory.store.manifest import RunRecord
from csi_theory.store.results import Results
from csi_theory.tables import cell_text, csv_bytes, latex_text
from paper_figs.compare import ComparisonTable
from paper_figs.comparison import AGREEMENT, Method, compare_methods, methods_of, methods_under
from paper_figs.estimates import mean_difference, mean_score

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def template(made_up_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("template") / "run"
    return Results.read(made_up_run(folder, "addition", rounds=1, **{"test.slice_problems": 0}))


@pytest.fixture
def run(template):
    def run(scores, seed=0, slice_="all", agreement=(), hashes=(), **settings):
        """`scores` maps a size to (correct, total) after round 1. The seed model has none right."""
        metrics = [
            {"round": t, "size": size, "slice": slice_, "correct": correct * t, "total": total}
            | {"unseen_correct": correct * t, "unseen_total": total}
            for t in (0, 1)
            for size, (correct, total) in scores.items()
        ]
        rounds = [
            {"examples": 80, "distinct": 50, "flops": 1000, "seed_accuracy": 1},
            {"examples": 7, "distinct": None, "flops": 200},
        ]
        config = replace(template.config, seed=seed, **settings)
        record = RunRecord(dict(hashes))
        return replace(
            template,
            record=record,
            config=config,
            metrics=metrics,
            rounds=rounds,
            agreement=agreement,
        )

    return run


def table(*methods):
    return {(row["method"], row["size"]): row for row in compare_methods(methods)}


def test_intervals_hold_students_and_differences_are_paired_by_seed(run):
    ours, theirs = [80, 70, 75], [50, 42, 44]
    filtered = [run({8: (n, 100), 9: (100, 300)}, seed) for seed, n in enumerate(ours)]
    direct = [run({8: (n, 100), 9: (0, 300)}, s, strategy="direct") for s, n in enumerate(theirs)]
    rows = table(Method("direct", direct[::-1]), Method("filtered", filtered))
    row = rows["direct", "8"]
    interval = stats.ttest_1samp(theirs, 0).confidence_interval()
    assert 100 * row["low"] < interval.low < interval.high < 100 * row["high"]
    paired = stats.ttest_rel(theirs, ours).confidence_interval()
    assert 100 * row["difference_low"] < paired.low < paired.high < 100 * row["difference_high"]
    assert 100 * row["difference"] == pytest.approx(sum(paired) / 2)
    assert rows["filtered", "all"]["mean"] == pytest.approx(175 / 400)  # each problem counts once
    assert "difference" not in rows["filtered", "all"]


def test_tied_seeds_on_one_test_file_are_no_more_evidence_than_one_seed(run):
    runs = [run({8: (9, 10)}, seed) for seed in range(3)]
    direct = [run({8: (9, 10)}, seed, strategy="direct") for seed in range(3)]
    row = table(Method("filtered", runs), Method("direct", direct))["direct", "all"]
    assert (row["low"], row["high"]) == pytest.approx((0.596, 0.982), abs=1e-3)
    assert row["difference_low"] < -0.3 and row["difference_high"] > 0.3


@pytest.mark.parametrize("opposed", [False, True])
@pytest.mark.parametrize(
    ("seeds", "problems", "accuracy", "seed_spread"),
    [
        (3, 10, 0.9, 0),
        (5, 200, 0.5, 0),
        (2, 100, 0.7, 0.1),
        (5, 1000, 0.6, 0.01),
        (3, 999, 0.5, 0.2),
    ],
)
def test_intervals_cover_the_truth_when_seeds_share_a_test_file(
    seeds, problems, accuracy, seed_spread, opposed
):
    """A model solves the problems below its skill. If `opposed`, the rival solves the hardest."""
    rng, trials, scores_held, differences_held = np.random.default_rng(0), 400, 0, 0

    def counts(difficulties, skill):
        skills = skill + rng.uniform(-seed_spread, seed_spread, seeds)
        return [{"correct": int((difficulties < s).sum()), "total": problems} for s in skills]

    for _ in range(trials):
        difficulties = rng.random(problems)
        ours = counts(difficulties, accuracy)
        theirs = counts(1 - difficulties if opposed else difficulties, 0.45)
        score, difference = mean_score(ours), mean_difference(ours, theirs)
        scores_held += score.low <= accuracy <= score.high
        differences_held += difference.low <= accuracy - 0.45 <= difference.high
    # Intervals that hold 95% of the time fall below this in one simulation of a thousand.
    assert min(scores_held, differences_held) >= stats.binom.ppf(0.001, trials, 0.95)


def test_every_table_gives_the_seen_share_and_the_accuracy_on_the_rest(run, tmp_path):
    memoriser = run({8: (100, 100), 9: (60, 100)})
    for row in memoriser.metrics:
        row.update(unseen_correct=0, unseen_total=0 if row["size"] == 8 else 40)
    result = ComparisonTable([Method("memory", [memoriser])])
    result.write(tmp_path)
    whole, small, large = result.rows()
    assert (whole["mean"], whole["seen_share"], whole["unseen_mean"]) == (0.8, 0.8, 0)
    assert (small["seen_share"], small["unseen_mean"], large["seen_share"]) == (1, None, 0.6)
    assert "80%" in str(result) and "0.000 (0.000, 0.088)" in str(result)
    for text in (result.markdown(), result.latex().replace("\\%", "%")):
        assert all(cell in text for cell in ("80%", "100%", "60%"))
        assert text.count("0.000 (0.000, 0.088)") == 2
    for name in ("table.csv", "compare.csv"):
        *_, last = csv.DictReader((tmp_path / name).read_text().splitlines())
        assert (last["seen_share"], last["unseen_mean"]) == ("0.6", "0")
    assert json.loads(json.dumps(result.to_dict()))["rows"] == result.rows()
    assert "seen" not in ComparisonTable([Method("m", [run({8: (1, 100)})])]).markdown()


def test_a_run_that_failed_to_learn_is_marked(run):
    good, bad = run({8: (99, 100), 23: (0, 900)}), run({8: (40, 100)}, seed=1)
    weak = run({8: (99, 100)}, seed=2)
    weak.rounds[0]["seed_accuracy"] = 0.5
    runs = [good, bad, weak]
    result = ComparisonTable([Method("filtered", runs), Method("seed", runs, "seed")])
    assert [row["failed_runs"] for row in result.rows() if row["size"] == "all"] == [2, 1]
    assert "0.400 with seed 1" in result.latex() and "0.500 with seed 2" in result.latex()
    assert "failed" not in str(ComparisonTable([Method("filtered", [good])]))


def test_matched_composes_with_its_own_seed_model_and_pays_for_it(run):
    longer = run({8: (0, 100)}, rounds=0)
    composed = [row | {"calls": 2} for row in run({8: (95, 100)}).metrics[1:]]
    longer = replace(longer, rounds=[longer.rounds[0] | {"flops": 1200}], inference=composed)
    methods = [Method("filtered", [run({8: (99, 100)})]), Method("matched", [longer], "inference")]
    row = table(*methods)["matched", "all"]
    assert (row["mean"], row["training_flops"], row["model_calls"]) == (0.95, 1200, 2)
    assert (row["difference"], row["note"]) == (pytest.approx(-0.04), "")


def test_a_list_of_runs_is_grouped_and_named_by_its_settings(run):
    runs = [
        run({8: (9, 10)}, seed, strategy=name) for seed in (0, 1) for name in ("direct", "leaves")
    ]
    methods = [method for method in methods_of(runs) if not method.baseline]
    assert [(method.name, len(method.runs)) for method in methods] == [("direct", 2), ("leaves", 2)]
    assert "self-labelling" in str(ComparisonTable(methods))
    names = [method.name for method in methods_of([runs[0], run({8: (9, 10)}, voters=3)])]
    assert {"direct, voters=1", "filtered, voters=3"} <= {*names}


def test_runs_on_other_data_are_not_further_seeds(run):
    runs = [run({8: (9, 10)}, seed, hashes={"data": data}) for seed, data in enumerate("aab")]
    assert [len(method.runs) for method in methods_of(runs) if not method.baseline] == [2, 1]


def test_one_seed_gets_wilsons_interval_and_other_problems_no_difference(run):
    direct = Method("direct", [run({8: (37, 100)}, strategy="direct")])
    rows = table(direct, Method("filtered", [run({8: (90, 100), 9: (0, 100)})]))
    wilson = stats.binomtest(37, 100).proportion_ci(method="wilson")
    assert [rows["direct", "8"][end] for end in ("low", "high")] == pytest.approx(wilson, abs=1e-4)
    assert "difference" in rows["direct", "8"] and "difference" not in rows["direct", "all"]


def test_sparse_sizes_share_bins_that_add_up_to_the_test_file(run):
    scores = {5: (40, 40), 6: (6, 12), 9: (9, 18), 20: (0, 29), 21: (1, 1), 98: (1, 2)}
    rows = table(Method("m", [run(scores, slice_="test", hashes={"data": "1"})]))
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
    ComparisonTable(methods, ["leaves was left out."]).write(tmp_path)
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
    assert "(upper baseline)" in (tmp_path / "compare.svg").read_text("utf-8")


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

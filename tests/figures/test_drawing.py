import csv
import subprocess
import sys
from dataclasses import replace
from itertools import product

import matplotlib
import pytest

import paper_figs
from csi_theory.config.keys import Config
from csi_theory.errors import InputError
from csi_theory.store.manifest import Manifest, RunRecord
from csi_theory.store.results import Results, write_table
from paper_figs import style
from paper_figs.compare import ComparisonTable
from paper_figs.comparison import MEANINGS, Method
from paper_figs.draw import PICTURES
from paper_figs.grids import Grid
from paper_figs.heatmaps import run_figure
from paper_figs.one_run import draw_run, with_binned_sizes
from paper_figs.records import RECORDED
from paper_figs.simulation import Simulation
from paper_figs.slices import longest_in_seed
from paper_figs.study import read_study

pytestmark = pytest.mark.filterwarnings("error")  # matplotlib warns of a collapsed layout


def assert_legible(figure):
    """No title, label, legend or tick label leaves the figure or runs into another."""
    figure.draw_without_rendering()
    assert not figure.get_suptitle()
    artists = [*figure.texts, *figure.legends]
    for axes in figure.axes:
        artists += [*axes.texts, *filter(None, [axes.get_legend()])]
        artists += [axes._left_title, axes._right_title]
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            low, high = sorted(axis.get_view_interval())
            ticks = zip(axis.get_ticklabels(), axis.get_ticklocs(), strict=False)
            artists += [axis.label, *(label for label, at in ticks if low <= at <= high)]
    boxes = [(a, box) for a in artists if (box := a.get_window_extent()).width > 1]
    for i, (artist, box) in enumerate(boxes):
        assert all(figure.bbox.contains(*corner) for corner in box.corners()), artist
        assert [other for other, its in boxes[:i] if box.overlaps(its)] == [], artist


@pytest.fixture(scope="module")
def study(paper_study):
    return replace(paper_study, simulation=Simulation.read(RECORDED / "figure5"))


@pytest.mark.parametrize("number", range(1, 10))
def test_each_figure_is_whole_and_legible(study, number):
    with style.styled():
        figure, rows, missing = PICTURES[f"figure{number}"](study)
        assert rows and not missing
        assert_legible(figure)
    scales = [image.get_clim() for axes in figure.axes for image in axes.images]
    assert scales == [(0, 1)] * {2: 3, 3: 3, 6: 3, 8: 9, 9: 9}.get(number, 0)


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("run-length", {}),
        ("multiplication", {}),
        ("addition", {"preset": "long"}),
        ("addition", {"last": 0}),
    ],
)
def test_a_runs_heatmap_is_legible(made_up_run, tmp_path, target, settings):
    with style.styled():
        assert_legible(run_figure([Results.read(made_up_run(tmp_path / "r", target, **settings))]))


def test_shapes_are_averaged_by_their_sum(made_up_run, tmp_path):
    folder = made_up_run(tmp_path / "r", "multiplication", lambda c, t, longer, *_: longer / 10)
    grid = Grid.of([Results.read(folder)])
    assert grid.accuracies(8)[4] == pytest.approx((0.3 + 0.2 + 0.3) / 3)
    assert grid.columns == list(range(2, 13)) and grid.whole == {2}
    assert [grid.trained_to(t) for t in (0, 1, 7, 8)] == [3, 4, 7, 12]


def test_any_name_and_missing_cells_are_drawn_and_settings_restored(made_up_run, tmp_path):
    run = Results.read(made_up_run(tmp_path / "r", "addition", rounds=1))
    config = replace(run.config, target=r"$\frac{$ 漢字" + "W" * 200 + ".py:Rule")
    run = replace(run, config=config, metrics=[r for r in run.metrics if r["size"] != 5])
    with matplotlib.rc_context({"font.size": 31}):
        draw_run(run, tmp_path)
        assert matplotlib.rcParams["font.size"] == 31
    assert (tmp_path / "heatmap.png").read_bytes().startswith(b"\x89PNG")
    with style.styled():
        figure = run_figure([run])
        assert_legible(figure)
    assert "not scored" in [text.get_text() for text in figure.legends[0].texts]


def test_another_process_without_torch_or_pyplot_writes_the_same_bytes(csi, made_up_run, tmp_path):
    paper, few = tmp_path / "runs", {"test.slice_problems": 0}
    for strategy, seed in product(("direct", "unfiltered", "filtered"), (0, 1)):
        made_up_run(paper / f"{strategy}-{seed}", "addition", strategy=strategy, seed=seed, **few)
    assert csi("figures", "3", "--runs", paper, "--out", tmp_path / "a").status == 0
    script = (
        "import runpy, sys; sys.modules['torch'] = sys.modules['matplotlib.pyplot'] = None;"
        "runpy.run_module('paper_figs', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, "3", "--runs", paper, "--out", tmp_path / "b"]
    subprocess.run(command, check=True, cwd=RECORDED.parents[1], capture_output=True)
    files = sorted(file.name for file in (tmp_path / "a").iterdir())
    assert files == ["claims.md", "figure3.csv", "figure3.pdf", "figure3.png", "figure3.svg"]
    for name in files:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    with (tmp_path / "a/figure3.csv").open() as lines:
        *_, last = csv.reader(lines)
    assert last == ["filtered", "8", "23", "0.9895", "0.989", "0.99", "2"]


@pytest.mark.usefixtures("png_only")
def test_missing_runs_are_named_and_never_filled_in(csi, made_up_run, tmp_path):
    made_up_run(tmp_path / "runs/one", "addition")
    result = csi("figures", "2,", "5a", "--runs", tmp_path / "runs", "--out", tmp_path / "out")
    assert result.status == 2 and result.err.count("\n") == 1
    assert "Figure 2 lacks filtered run-length; filtered multiplication" in result.err
    assert "csi reproduce --out DIR --only 5" in result.err
    assert not (tmp_path / "out/figure5.png").exists()
    with (tmp_path / "out/figure2.csv").open() as lines:
        assert {row["task"] for row in csv.DictReader(lines)} == {"addition"}


@pytest.mark.usefixtures("png_only")
def test_a_users_own_task_gets_a_heatmap(csi, made_up_run, tmp_path):
    for seed in (0, 1):
        folder = made_up_run(tmp_path / f"runs/my run {seed}", "addition", rounds=1)
        config = Config(target="a|[b].py:Halves", seed=seed, rounds=1)
        (folder / "config.json").write_bytes(Manifest(config).json())
    result = csi("figures", "--runs", tmp_path / "runs", "--out", tmp_path / "out")
    assert result.status == 0 and "csi trials --out" in result.err
    source, advice = result.out.splitlines()[:2]
    assert f"the runs under {tmp_path / 'runs'}" in source and "figure1.png first" in advice
    pictures = {file.name for file in (tmp_path / "out").rglob("*.png")}
    assert pictures == {"figure1.png", "my-run-0.png"}
    page = (tmp_path / "out/claims.md").read_text(encoding="utf-8")
    assert r"| my run 0 | a\|\[b\].py:Halves | filtered | laptop |  | 0, 1 |" in page


@pytest.mark.parametrize("arguments", [["10"], ["0"], ["two"], ["--runs", "no/such/folder"]])
def test_bad_arguments_get_one_line(csi, tmp_path, arguments):
    result = csi("figures", *arguments, "--out", tmp_path / "out")
    assert result.status == 2 and arguments[-1] in result.err and result.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", [name for name in PICTURES if "figure" not in name])
def test_each_picture_past_the_paper_is_legible_and_never_filled_in(study, recorded_study, name):
    assert not PICTURES[name](study).rows
    with style.styled():
        figure, rows, _ = PICTURES[name](recorded_study)
        assert rows
        assert_legible(figure)


def test_a_missing_picture_past_the_paper_is_named_with_its_command(csi, made_up_run, tmp_path):
    runs = made_up_run(tmp_path / "runs", "addition")
    result = csi("figures", "rival", "--runs", runs, "--out", tmp_path)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "csi sweep examples/beyond.toml --out DIR --only rival" in result.err


def test_between_full_scorings_a_size_keeps_its_last_score(made_up_run, tmp_path):
    def fails_at_nine(config, number, size, name, age):
        return float(age <= number and size != 9)

    run = Results.read(made_up_run(tmp_path / "r", "addition", fails_at_nine, **{"test.every": 2}))
    new = {(row["round"], row["size"]) for row in run.sizes}
    kept = [r for r in run.metrics if r["round"] % 2 == 0 or (r["round"], r["size"]) in new]
    assert [Grid.of([replace(run, metrics=kept)]).solved_to(t) for t in range(4)] == [7, 8, 8, 8]


@pytest.mark.usefixtures("png_only")
def test_odd_and_unfinished_runs_past_the_paper_are_drawn_or_named(csi, made_up_run, tmp_path):
    runs, long = tmp_path / "runs", {"preset": "long", "rounds": 1}
    made_up_run(runs / "long-runs/rule.merge=True,seed=0", "run-length", **long)
    unsliced = long | {"test.slice_problems": 0, "seed": 1}
    made_up_run(runs / "long-runs/rule.merge=True,seed=1", "run-length", **unsliced)
    made_up_run(runs / "c", "run-length", seed=2, last=0, **long)
    made_up_run(runs / "addition/strategy=agreement,seed=0", "addition", strategy="agreement")
    result = csi("figures", "long-runs", "agreement", "--runs", runs, "--out", tmp_path)
    assert result.status == 0 and result.err.endswith("unfinished runs: c\n")
    assert "addition,two cuts agree,23," in (tmp_path / "agreement.csv").read_text()


def test_a_data_files_rare_sizes_share_a_column(made_up_run, tmp_path):
    run = Results.read(made_up_run(tmp_path / "r", "addition", rounds=2))
    counts = {8: (1, 1), 9: (9, 19), 10: (5, 10), 11: (0, 10)}
    metrics = [
        {"round": 2, "size": size, "slice": "all", "correct": correct, "total": total}
        | {"unseen_correct": correct, "unseen_total": total}
        for size, (correct, total) in counts.items()
    ]
    run = replace(run, metrics=metrics)
    assert with_binned_sizes(run) is run
    grid = Grid.of([with_binned_sizes(replace(run, record=RunRecord({"data": "1"})))])
    assert (grid.columns, grid.accuracies(2)) == ([3, 4, 5, 6, 7, 9, 11], {9: 0.5, 11: 0.25})
    assert [grid.trained_to(number) for number in range(3)] == [7, 9, 11]


def test_retraining_is_drawn_from_the_runs_of_each_comparison(made_up_run, tmp_path):
    for noise, strategy in product((0, 0.05), ("filtered", "leaves")):
        settings = {"strategy": strategy, "data.noise": noise, "rounds": 1}
        folder = made_up_run(tmp_path / str(noise) / strategy, "addition", **settings)
        row = {"round": 0, "size": 9, "slice": "all", "correct": 9, "total": 50, "calls": 2}
        (folder / "inference.csv").write_bytes(write_table("inference", [row]))
    with style.styled():
        figure, rows, _ = PICTURES["retraining"](read_study(tmp_path))
        assert_legible(figure)
    own = [row for row in rows if row["x"] == 9 and row["panel"].endswith("5% wrong labels")]
    means = {row["method"].split()[0]: row["mean"] for row in own}
    error = 1 - Results.read(folder).rounds[0]["seed_accuracy"]
    assert means.pop("bound") == pytest.approx(1 - 2 * error) and error
    assert means == {"filtered": 0.99, "leaves": 0.99, "inference": 0.18}


def test_python_gets_any_picture_as_a_figure_with_no_empty_panel(made_up_run, tmp_path):
    made_up_run(tmp_path / "sum", "addition")
    made_up_run(tmp_path / "short", "addition", rounds=1)
    figure = paper_figs.figure("2", tmp_path)
    assert [axes.get_title("left") for axes in figure.axes] == ["addition", ""]  # and the scale
    assert paper_figs.figure("other/short", tmp_path).axes[0].images
    assert paper_figs.figure("compare", tmp_path).axes[0].lines
    (tmp_path / "trials").symlink_to(RECORDED / "trials")
    assert paper_figs.figure("roundwise", tmp_path).axes[0].lines
    with pytest.raises(InputError, match="--only 6"):
        paper_figs.figure(6, tmp_path)


def test_importing_the_package_loads_no_matplotlib():
    script = "import paper_figs, sys; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=RECORDED.parents[1])


def test_eight_methods_with_two_seeds_are_legible(study):
    methods = [Method(name, study.runs("addition")) for name in MEANINGS]
    figure = ComparisonTable(methods).plot()
    assert len(figure.axes) == 8
    assert_legible(figure)


def test_the_longest_run_in_the_seed_is_that_of_random_strings(study):
    run = study.runs("run-length")[0]
    # Strings of 6 to 10 symbols hold a run of five about once in 2,700, and of six in 36,000.
    for strings, longest in ((2000, 4), (3000, 5), (30_000, 5), (40_000, 6)):
        assert longest_in_seed(replace(run, rounds=[{"examples": strings}])) == longest

"""Runs are recognised by their place in a sweep, or by their preset's settings."""

import shutil
from pathlib import Path

import pytest

from csi_theory.errors import InputError
from csi_theory.store.results import Results
from paper_figs.grids import Grid
from paper_figs.page import claims_page
from paper_figs.study import Study, read_study


def seeds(runs):
    return [run.config.seed for run in runs]


def test_the_whole_paper_is_found_at_any_depth(paper_study):
    study = paper_study
    assert [seeds(runs) for runs in study.main.values()] == [[0, 1]] * 7
    assert [len(grid) for grid in study.ablations.values()] == [9, 9]
    assert not study.others


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("addition", {"preset": "long"}),
        ("addition", {"strategy": "agreement"}),
        ("addition", {"rule.cut": "random"}),
        ("addition", {"model.learned_positions": 0}),
        ("addition", {"data.examples": 77}),
        ("addition", {"step": 1, "strategy": "direct"}),
        ("addition", {"last": 3}),
        ("multiplication", {"adder": "exact"}),
    ],
)
def test_a_variant_or_unfinished_run_is_no_main_run(made_up_run, tmp_path, target, settings):
    made_up_run(tmp_path / "addition-filtered-0", target, **settings)
    study = read_study(tmp_path)
    assert not study.main and not study.ablations and len(study.others) == 1


def test_adders_seed_models_copies_and_foreign_folders_add_no_seed(made_up_run, tmp_path):
    made_up_run(tmp_path / "product", "multiplication")
    made_up_run(tmp_path / "product/adder", "addition", seed=1)
    made_up_run(tmp_path / "seed-model", "addition", rounds=0, seed=2)
    made_up_run(tmp_path / "z-thin", "addition", **{"test.slice_problems": 0})
    shutil.copytree(made_up_run(tmp_path / "sum", "addition"), tmp_path / "copy")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "config.json").write_text("{}")
    study = read_study(tmp_path)
    [run] = study.runs("addition")
    assert run.config.seed == 0 and run.curve and not study.others


def test_presets_are_never_mixed(made_up_run, tmp_path):
    made_up_run(tmp_path / "a", "addition", seed=7)
    made_up_run(tmp_path / "b", "addition", preset="paper")
    made_up_run(tmp_path / "c", "addition", preset="paper", strategy="direct")
    study = read_study(tmp_path)
    assert study.preset == "paper" and len(study.main) == 2 and seeds(study.runs("addition")) == [0]
    assert study.command(6) == "csi reproduce --out DIR --only 6 --preset paper"
    assert seeds(read_study(tmp_path, "laptop").runs("addition")) == [7]


def test_a_damaged_table_is_named(made_up_run, tmp_path):
    (made_up_run(tmp_path / "run", "addition") / "metrics.csv").write_text("round,size\n1,2\n")
    with pytest.raises(InputError, match=r"metrics\.csv"):
        read_study(tmp_path)


def test_a_sweeps_run_is_found_by_its_place_and_its_departures_are_named(made_up_run, tmp_path):
    made_up_run(tmp_path / "addition/strategy=filtered,seed=0", "addition", **{"data.examples": 77})
    assert "depart from the preset: data.examples = 77" in claims_page(read_study(tmp_path))
    made_up_run(tmp_path / "plain", "addition", seed=1)
    assert seeds(read_study(tmp_path).runs("addition")) == [1]


def test_the_papers_figures_show_unseen_problems_and_a_users_heatmap_all(made_up_run, tmp_path):
    run = Results.read(made_up_run(tmp_path / "run", "addition"))
    for row in run.metrics:
        if row["size"] in (3, 4):
            row.update(unseen_correct=1, unseen_total={3: 5, 4: 100}[row["size"]])
    study = Study.of({Path("run"): run})
    grid = Grid.of(study.runs("addition"))
    assert (grid.cells[8, 3], grid.cells[8, 4], grid.whole) == ([0.99], [0.01], {3})
    assert "counts seen problems | 0 | (3) |" in claims_page(study)
    assert Grid.of([run]).cells[8, 4] == [0.99]


def test_an_ablation_never_mixes_true_and_relabelled_replay(made_up_run, tmp_path):
    for examples, relabel in ((100, False), (50, False), (50, True), (5, True)):
        settings = {"seed_accuracy": 0.75, "data.examples": examples, "relabel_seed": relabel}
        made_up_run(
            tmp_path / f"addition-ablation/{examples},{relabel},seed=0", "addition", **settings
        )
    study = read_study(tmp_path)
    cells = study.ablations["addition"]
    assert {cell: cells[cell][0].config.relabel_seed for cell in cells} == {
        (0.75, 5): True,
        (0.75, 50): True,
    }
    assert len(study.others) == 2

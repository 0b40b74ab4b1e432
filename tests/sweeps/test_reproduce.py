import json
from functools import cache
from itertools import product

import pytest

from csi_theory.config import presets
from csi_theory.config.settings import read_toml
from csi_theory.runs.build import build
from csi_theory.sweeps.file import expand
from paper_figs import PAPER_SWEEP
from paper_figs.study import Study, _usual, departures

PAPERS_LEVELS = {
    "run-length": ((0.73, 0.81, 0.99), (250, 500, 2000)),
    "addition": ((0.75, 0.84, 0.995), (2500, 5000, 10000)),
}


@pytest.fixture
def planned(csi, tmp_path):
    @cache
    def planned(*options):
        result = csi("reproduce", "--out", tmp_path, "--status", "--json", *options)
        return [row["run"] for row in json.loads(result.out)["runs"]]

    return planned


@cache
def configs(preset, *tags):
    table = read_toml(PAPER_SWEEP)
    table["base"]["preset"] = preset
    return [build(spec).config for spec in dict(expand(table, tags=tags)).values()]


def test_the_whole_paper_has_25_runs_and_9_seed_models(planned):
    names = planned()
    assert len(names) == 25 + 9 + 2 and names[-2:] == ["figure5", "trials"]
    assert sum(name.startswith("seed-models/") for name in names) == 9


def test_figures_and_seeds_select_runs_under_the_same_names(planned):
    assert planned("--only", "5") == ["figure5"]
    assert len(planned("--only", "3,4", "--seeds", "0..2")) == 3 * (3 + 1)
    assert planned("--only", "Figure 7a") == planned("--only", "7")
    assert {*planned("--only", "2..7")} < {*planned()} < {*planned("--seeds", "0, 1")}


def test_the_unaided_preset_can_be_chosen(planned):
    assert len(planned("--preset", "unaided", "--only", "6")) == 3 + 1


@pytest.mark.parametrize("preset", ["laptop", "paper", "smoke"])
def test_the_main_runs_are_their_presets(preset):
    assert [departures(config) for config in configs(preset, *"23467")] == [{}] * 7


@pytest.mark.parametrize(("figure", "target"), [("8", "run-length"), ("9", "addition")])
def test_ablations_have_the_papers_strengths_and_fixed_steps(figure, target):
    strengths, amounts = PAPERS_LEVELS[target]
    for preset in ("laptop", "unaided", "paper", "smoke"):
        grid = configs(preset, figure)
        cells = [(config.seed_accuracy, config.data.examples) for config in grid]
        assert cells == list(product(*Study(preset).ablation_axes(target)))
        assert [strength for strength, _ in cells[::3]] == [*strengths]
        assert cells[-1][1] >= cells[0][1] * amounts[-1] / amounts[0]  # at least the paper's span
        assert {config.relabel_seed for config in grid} == {target == "addition"}
        assert len({config.train.steps for config in grid}) == 1
    assert [config.data.examples for config in configs("paper", figure)[:3]] == [*amounts]


@pytest.mark.parametrize("figure", "89")
def test_a_laptop_round_draws_each_new_example_at_least_twice(figure):
    for config in configs("laptop", figure):
        drawn = config.train.steps * config.train.batch * config.train.new_share
        assert drawn >= 2 * config.step * config.data.examples


@pytest.mark.parametrize(
    "options",
    [["--only", "10"], ["--only", "x"], ["--only", ""], ["--seeds", "-1"], ["--seeds", "0..9999"]],
)
def test_bad_numbers_are_refused(csi, options):
    result = csi("reproduce", "--dry-run", *options)
    assert result.status == 2 and result.err.count("\n") == 1


def test_a_users_figures_are_left_alone(csi, tmp_path):
    (tmp_path / "figures").mkdir()
    assert csi("reproduce", "--out", tmp_path, "--only", "1").status == 2


@pytest.mark.usefixtures("png_only")
def test_a_figure_from_nothing(csi, tmp_path, inline, monkeypatch):
    brief = {"data.seed_examples": 300, "data.examples": 30, "train.steps": 8, "rounds": 1}
    brief |= {"train.seed_steps": 60, "test.problems": 10, "test.slice_problems": 10}
    monkeypatch.setattr("csi_theory.targets.load.preset", lambda *n: presets.preset(*n) | brief)
    monkeypatch.setattr("paper_figs.study._usual", _usual.__wrapped__)  # the cache has the real one
    result = csi("reproduce", "--out", tmp_path, "--only", "4", "--preset", "smoke")
    assert result.status == 0 and "lacks" not in result.err
    assert (tmp_path / "figures/figure4.png").read_bytes().startswith(b"\x89PNG")
    assert "unfiltered" in (tmp_path / "figures/figure4.csv").read_text()
    assert "smoke" in (tmp_path / "figures/claims.md").read_text()

"""Every verdict is computed, and can come out either way."""

from dataclasses import replace

import pytest
from scipy.stats import binomtest

from paper_figs.claims import above, below, claims, covers, matches, reaches
from paper_figs.estimates import Estimate, Interval, tolerance, wilson
from paper_figs.grids import Grid
from paper_figs.page import claims_page
from paper_figs.records import RECORDED
from paper_figs.simulation import Simulation
from paper_figs.study import Study, read_study

SIMULATION = Simulation.read(RECORDED / "figure5")


def unlike_the_paper(config, number, size, name, age):
    return 0.6 if config.strategy == "filtered" else 0.7


def test_every_claim_holds_on_results_like_the_papers(paper_study):
    judged = claims(replace(paper_study, simulation=SIMULATION))
    assert {claim.figure for claim in judged} == set(range(2, 10))
    assert [c.statement for c in judged if c.verdict not in ("reproduced", "exceeded")] == []
    assert [claim.paper for claim in judged if claim.verdict == "exceeded"] == [0.965, 0.93, 0.978]


def test_every_claim_differs_on_contrary_results(made_up_paper, tmp_path):
    study = read_study(made_up_paper(tmp_path, unlike_the_paper, seeds=[0]))
    flat = [row | {"mean": 0.5, "low": 0.49, "high": 0.51} for row in SIMULATION.rows]
    judged = claims(replace(study, simulation=replace(SIMULATION, rows=flat)))
    assert [claim.statement for claim in judged if claim.verdict != "differs"] == []


def test_nothing_is_judged_without_runs():
    assert {claim.verdict for claim in claims(Study())} == {"not run"}
    assert "csi reproduce --out DIR --only 8" in claims_page(Study())


def test_an_ablation_with_a_corner_missing_is_not_judged(paper_study):
    grid = dict(paper_study.ablations["addition"])
    del grid[0.75, 2500]
    study = Study(ablations={"addition": grid})
    assert [claim.verdict for claim in claims(study) if claim.figure == 9] == ["not run"] * 2


@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        (reaches(0.79, 0.02), "exceeded"),
        (reaches(0.8, 0.02), "reproduced"),
        (reaches(0.87, 0.02), "reproduced"),
        (reaches(0.88, 0.02), "differs"),  # a wide interval earns nothing
        (matches(0.83, 0.02), "reproduced"),
        (matches(0.7, 0.02), "differs"),
        (covers(0.9), "reproduced"),
        (covers(0.91), "differs"),
        (above(0.79), "reproduced"),
        (above(0.8), "differs"),
        (below(0.91), "reproduced"),
        (below(0.9), "differs"),
    ],
)
def test_verdicts_at_their_thresholds(test, verdict):
    assert test.verdict(Interval(0.85, 0.8, 0.9)) == verdict


@pytest.mark.parametrize("correct", [0, 37, 100])
def test_the_interval_is_wilsons(correct):
    theirs = binomtest(correct, 100).proportion_ci(method="wilson")
    ours = wilson([{"correct": correct, "total": 100}])
    assert ours[1:] == pytest.approx(tuple(theirs), abs=1e-4)


def test_differences_pair_seeds_and_one_bad_seed_shows():
    ours = Estimate({seed: Interval(x, x, x) for seed, x in enumerate((9, 4, 100))})
    theirs = Estimate({seed: Interval(x, x, x) for seed, x in enumerate((1, 6))})
    assert (ours - theirs).overall == (3, -2, 8)


def test_solved_stops_at_the_first_size_not_above_the_threshold():
    cells = {(0, 1): [0.0], (0, 3): [1.0], (0, 4): [0.91], (0, 5): [0.9], (0, 6): [1.0]}
    assert Grid(cells, [1, 3, 4, 5, 6], 0, {3: 0}, set(), False).solved_to(0) == 4


def test_the_page_gives_the_caveat_and_the_noise_beside_its_bound(paper_study):
    page = claims_page(paper_study)
    assert page.index("positions by significance") < page.index("0.965")
    # Two seeds, each with 100 examples, 200 parts, 8 of them wrong, 3 failures and 4 wrong labels.
    assert "| 4 | 200 | 2 | 0.04000 | 0.03000 | 0.11000 | 0.04000 |" in page


def test_steps_that_grow_with_the_examples_are_declared_and_not_judged(made_up_run, tmp_path):
    for examples, steps in ((2500, 40), (10_000, 160)):
        settings = {"seed_accuracy": 0.8, "data.examples": examples, "train.steps": steps}
        folder = tmp_path / f"addition-ablation/steps={steps},seed=0"
        made_up_run(folder, "addition", **settings)
    strength, amount = claims(read_study(tmp_path))[-2:]
    assert strength.verdict == "not run" and amount.verdict == "not judged"
    assert "from 40 to 160" in amount.statement


def test_a_tolerance_shrinks_with_the_sizes_that_a_mean_covers(made_up_run, tmp_path):
    assert tolerance(0.5) == pytest.approx(0.098)
    made_up_run(tmp_path / "run", "run-length", lambda *_: 0.96)
    (claim,) = (claim for claim in claims(read_study(tmp_path)) if claim.paper == 0.978)
    assert claim.verdict == "differs"


def test_a_gain_over_a_weaker_baseline_than_the_papers_is_not_judged(made_up_run, tmp_path):
    made_up_run(tmp_path / "a", "run-length", lambda *_: 0.5, strategy="direct")
    made_up_run(tmp_path / "b", "run-length", lambda *_: 0.97, strategy="unfiltered")
    (claim,) = (claim for claim in claims(read_study(tmp_path)) if claim.paper == 0.198)
    assert claim.verdict == "not judged"

"""Every number that csi gives agrees with a truth that is known, or is refused with its cause."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from tests.worlds.ledger import BY_CHANCE, Ledger
from tests.worlds.visit import Visit, hurried
from tests.worlds.world import CHOICES, World

worlds = st.builds(World, **{name: st.sampled_from(values) for name, values in CHOICES.items()})

# A world is small already, so shrinking would only take time.
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def visit(monkeypatch, tmp_path):
    """Take a step in a world. Over all the worlds of a test, misses must be as rare as stated."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    ledger = Ledger()

    def take(world, step, *arguments):
        ledger.faults.clear()
        with TemporaryDirectory() as folder, hurried():
            step(Visit(world, Path(folder), ledger), *arguments)
        assert not ledger.faults, "\n".join(ledger.faults)

    yield take
    assert any(entry.outcome == "held" for entry in ledger.counts)
    assert all(chance > BY_CHANCE for chance in ledger.rare_misses().values())


@settings(seeded, max_examples=40)
@given(worlds)
@example(World("skewed", model="wrong", solver=True))
@example(World("frequent", "files", model="wrong", test_file="same"))
@example(World("frequent", "files", model="memoriser", solver=True))
@example(World("few", "files", model="memoriser", seed_size=1))
@example(World("few", labels="blank", seed_size=3, seed=941280))
@example(World("few", "teacher", test_file="same"))
@example(World("uniform", "files", model="memoriser", rows=60))
@example(World("uniform", "files", "blank"))
@example(World("uniform", "files", model="wrong", test_file="hard"))
@example(World("uniform", "files", rule="wrong", model="wrong", seed_size=1))
@example(World("uniform", "files", rule="wrong", model="wrong", seed_size=3, span=3))
@example(World("uniform", "teacher", "noisy", model="memoriser", seed_size=1))
@example(World("uniform", rule="filtered", solver=True))
@example(World("few", "files", "noisy", "exact", "silent", 1, test_file="same", seed=916852))
@example(World("skewed", "sampler", "noisy", "filtered", "memoriser", span=4, seed=990325))
def test_the_scores_comparison_and_certificate_of_a_run(visit, world):
    visit(world, Visit.train_and_judge)


@settings(seeded, max_examples=4)
@given(worlds)
@example(World("uniform", "files", model="wrong", test_file="same", rows=60))
@example(World("skewed", model="memoriser", solver=True))
def test_a_comparison_over_strategies_and_seeds(visit, world):
    visit(world, Visit.train_and_judge, ("filtered", "direct"), (0, 1))


def test_the_table_of_the_command_that_compares(visit, monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    world = World("uniform", rule="filtered", model="wrong", span=2, solver=True)
    visit(world, Visit.judge_compare_command, "filtered", "seed", "inference", "matched")


@settings(seeded, max_examples=25)
@given(worlds)
@example(World("frequent", model="wrong"))
@example(World("uniform", seed_size=1))
@example(World("uniform", "teacher", model="mute"))
@example(World("uniform", "files", rule="wrong", model="wrong"))
def test_the_certificate_of_a_file_of_predictions(visit, world):
    visit(world, Visit.certify_predictions)


@settings(seeded, max_examples=25)
@given(worlds)
@example(World("skewed", model="silent"))
@example(World("frequent", "teacher", model="memoriser"))
@example(World("frequent", "files", rule="filtered", seed_size=1, seed=271762))
def test_the_certificate_of_a_live_model(visit, world):
    visit(world, Visit.certify_live_model)


@settings(seeded, max_examples=40)
@given(worlds)
def test_composed_labels(visit, world):
    visit(world, Visit.judge_compose)


@settings(seeded, max_examples=25)
@given(worlds)
@example(World(rule="wrong", seed_size=1))
@example(World(source="teacher", rule="wrong"))
@example(World(source="files", rule="wrong", seed_size=1, solver=True))
def test_the_verdict_on_exactness(visit, world):
    visit(world, Visit.judge_check, "--only=exact")


@pytest.mark.parametrize("rule", CHOICES["rule"])
def test_all_the_checks_and_their_rates(visit, rule):
    visit(World("skewed", rule=rule, solver=True), Visit.judge_check)


def test_the_ledger_tells_a_fault_from_chance():
    ledger = Ledger()
    ledger.share("held", 50, 100, 0.55)
    ledger.share("unlucky", 50, 100, 0.62)
    ledger.share("far off", 50, 100, 0.9)
    ledger.interval("no width", (0.9, 0.9), 0.85, (0.9, 0.9), 10)
    ledger.refusal("without cause", "no", {"a blank label": "blank"})
    assert [fault.split(":")[0] for fault in ledger.faults] == [
        "far off",
        "no width",
        "without cause",
    ]
    assert [entry.kind for entry in ledger.counts if entry.outcome == "held"] == ["held"]

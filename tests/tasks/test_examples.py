"""Every rule in examples/, on problems whose symbols Hypothesis draws."""

import runpy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csi_theory.core.contract import defines
from csi_theory.core.members import as_in_training
from csi_theory.targets.load import Words, load_targets
from csi_theory.testing import check_rule, problems
from tests.tasks.oracles import rngs, seeded

EXAMPLES = Path(__file__).parents[2] / "examples"
RULES = sorted(file for file in EXAMPLES.glob("*.py") if file.name != "learner.py")
TARGETS = [target for file in RULES for target in load_targets(str(file))]


@pytest.fixture(scope="module", params=TARGETS, ids=lambda target: target.spec.name)
def example(request):
    """A task, its rule, and a strategy. A rule with no sampler has its data's script in data/."""
    task, rule = request.param.pair()
    if defines(task, "sample"):
        return task, rule, problems(task, "2..12")
    labels = runpy.run_path(EXAMPLES / "data" / request.param.file.name)["commands"]()
    task = type("LookUp", (Words,), {"solve": lambda self, x: labels.get(x)})()
    return task, rule, st.sampled_from([x for x in labels if task.size(x) > 1])


@settings(seeded, max_examples=40)
@given(data=st.data(), rng=rngs)
def test_accepted_labels_are_true(example, data, rng):
    task, rule, strategy = example
    x = data.draw(strategy)
    steps = as_in_training(task, rule, task.size(x)).compose(x, rng)
    labels = None
    with pytest.raises(StopIteration) as stop:
        while True:
            labels = [task.solve(part) for part in steps.send(labels)]
    assert stop.value.value in (None, task.solve(x))


def test_the_rule_passes_its_checks(example, recwarn):
    task, rule, strategy = example
    check_rule(
        task, rule, problems=None if defines(task, "sample") else strategy, sizes="2..9", trials=50
    )
    # That filter asks for the part's own words, which another problem's label never has.
    warned = any("the filter rejected" in str(warning.message) for warning in recwarn)
    assert warned == (type(task).__name__ == "ReverseWords")

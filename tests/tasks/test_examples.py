"""Every rule in examples/, on problems whose symbols Hypothesis draws."""

import re
import runpy
from itertools import accumulate
from pathlib import Path
from random import Random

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


def scan(script):
    labels = script["commands"]()
    return labels.get, st.sampled_from([x for x in labels if " " in x])


def dyck(script):
    return script["label"], st.text("()[]{}<>", min_size=2, max_size=12)


def counting(script):
    counts = {
        (script["item"](count, noun), kind): count
        for kind, nouns in script["NOUNS"].items()
        for noun in nouns.split()
        for count in script["NUMBERS"]
    }

    def solve(x):
        listed, kind = re.fullmatch(r"I have (.*)\. How many (.*) do I have\?", x).groups()
        items = re.split(", and |, ", listed)
        totals = accumulate(counts.get((item, kind), 0) for item in items)
        return ", ".join(f"{item} {total}" for item, total in zip(items, totals, strict=True))

    def question(size, seed):
        return script["question"](size, Random(seed))[0]

    return solve, st.builds(question, st.integers(2, 9), st.integers(0, 10**6))


SOLVERS = {"scan.py": scan, "dyck.py": dyck, "counting.py": counting}


@pytest.fixture(scope="module", params=TARGETS, ids=lambda target: target.spec.name)
def example(request):
    """A task, its rule, and a strategy. A rule with no sampler has its data's script in data/."""
    task, rule = request.param.pair()
    if defines(task, "sample"):
        return task, rule, problems(task, "2..12")
    file = request.param.file
    solve, strategy = SOLVERS[file.name](runpy.run_path(EXAMPLES / "data" / file.name))
    base = Words if file.name == "scan.py" else type(task)
    return type("Solved", (base,), {"solve": staticmethod(solve)})(), rule, strategy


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


def test_the_rule_passes_its_checks(example, caplog):
    task, rule, strategy = example
    check_rule(
        task, rule, problems=None if defines(task, "sample") else strategy, sizes="2..9", trials=50
    )
    # That filter asks for the part's own words, which another problem's label never has.
    warned = "the filter rejected" in caplog.text
    assert warned == (type(task).__name__ == "ReverseWords")

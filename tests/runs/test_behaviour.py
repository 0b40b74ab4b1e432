"""A run's task and rule are known by what they do."""

from pathlib import Path

import pytest

from csi_theory import InputError, improve, open_run

CELLS = """
from csi_theory import Rule, Task

LEGS = {"a": 6, "c": 4, "h": 2, "e": 0}
ANIMALS, MARGIN, RARE = "ache", 0, "zz"
def add(a, b): return a + b

class Legs(Task):
    def sample(self, size, rng): return "".join(rng.choices(ANIMALS, k=size))
    def solve(self, x): return sum(LEGS[animal] for animal in x)
    def correct(self, prediction, truth): return abs(prediction - truth) <= MARGIN

class Halves(Rule):
    def split(self, x, rng): return x[: len(x) // 2], x[len(x) // 2 :]
    def accept(self, parts, labels): return parts[0][0] != "e"
    def combine(self, parts, labels): return add(*labels)

class Counter:
    def fit(self, rounds): pass
    def save(self, folder): pass
    def load(self, folder): pass
    def predict(self, xs): return [sum("e.h.c.a".index(c) for c in x) + (x[0] == "h") for x in xs]
"""
EDITS = {
    "a global of solve": ('"a": 6', '"a": 8'),
    "a global of sample": ('"ache", 0', '"achee", 0'),
    "a global of correct": ('"ache", 0', '"ache", 1'),
    "a helper of the rule": ("a + b", "a * b"),
    "the cut": ("x[: len(x) // 2], x[len(x) // 2 :]", "x[:2], x[2:]"),
    "a looser filter": ('!= "e"', '!= "z"'),
}

pytestmark = pytest.mark.usefixtures("no_pictures")


def cells(source=CELLS):
    exec(source, names := {"__name__": "__main__"})
    return names


def train(out, source=CELLS, **options):
    names = cells(source)
    options = {"preset": "smoke", "seed_sizes": "2..4", "step": 1, "rounds": 1} | options
    return improve(names["Legs"](), names["Halves"](), learner=names["Counter"], out=out, **options)


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_that_changes_behaviour_is_refused_on_resuming_and_borrowing(tmp_path, edit):
    assert edit[0] in CELLS
    train(tmp_path / "run")
    edited = CELLS.replace(*edit)
    for rounds in (1, 2):
        with pytest.raises(InputError, match="holds another run"):
            train(tmp_path / "run", edited, rounds=rounds)
    with pytest.raises(InputError, match="does not suit"):
        train(tmp_path / "other", edited, seed_model=tmp_path / "run")
    assert open_run(tmp_path / "run").round == 1


@pytest.mark.parametrize("edit", ["a global of solve", "a helper of the rule"])
def test_an_edit_is_refused_on_certifying(tmp_path, edit):
    train(tmp_path)
    names = cells(CELLS.replace(*EDITS[edit]))
    with pytest.raises(InputError, match="has changed since"):
        open_run(tmp_path, task=names["Legs"](), rule=names["Halves"]()).certify()


def test_a_comment_and_a_move_to_a_file_change_nothing(tmp_path):
    train(tmp_path / "run")
    assert train(tmp_path / "run", CELLS.replace("a + b", "b + a  # legs"), rounds=2).round == 2
    (tmp_path / "legs.py").write_text(CELLS)
    options = {"preset": "smoke", "seed_sizes": "2..4", "step": 1, "out": tmp_path / "run"}
    learner = f"{tmp_path / 'legs.py'}:Counter"
    moved = improve(tmp_path / "legs.py", learner=learner, rounds=3, **options)
    (tmp_path / "legs.py").unlink()
    assert open_run(moved.path).predict(["aa"]) == [12]
    assert moved.examples() == train(tmp_path / "whole", rounds=3).examples()


def test_a_sampler_that_ignores_rng_can_still_be_resumed(tmp_path):
    erratic = CELLS.replace("rng.choices", "__import__('random').choices")
    train(tmp_path, erratic)
    assert train(tmp_path, erratic, rounds=2).round == 2


GROWING = """
class Growing:
    def __init__(self, reach=0): self.reach = reach
    def fit(self, rounds): self.reach = max(len(x) for x, _ in rounds[-1]){more}
    def predict(self, xs): return [x[::-1] if len(x) <= self.reach else x for x in xs]
    def save(self, folder): (folder / "reach").write_text(str(self.reach))
    def load(self, folder): self.reach = int((folder / "reach").read_text())
"""


def growing(more=""):
    scope = {"__name__": "__main__"}
    exec(GROWING.format(more=more), scope)
    return scope["Growing"]


def grow(learner, out):
    task = Path(__file__).parents[2] / "examples" / "reverse.py"
    return improve(task, learner=learner, preset="smoke", rounds=1, out=out)


def test_an_instance_resumes_its_own_run_and_brings_its_training_to_no_other(tmp_path):
    learner = growing()()
    assert grow(learner, tmp_path / "a").accuracy() == grow(learner, tmp_path / "a").accuracy()
    assert learner.reach == 10
    with pytest.raises(InputError, match="an earlier run trained"):
        grow(learner, tmp_path / "b")


def test_an_edited_notebook_learner_does_not_inherit_a_runs_scores(tmp_path):
    grow(growing()(), tmp_path)
    assert grow(growing("  # a comment")(), tmp_path).round == 1
    for edited, cause in ((growing(" - 1")(), "its code"), (growing()(3), "its arguments")):
        with pytest.raises(InputError, match=cause):
            grow(edited, tmp_path)

"""The baselines differ from the method in their labels alone."""

import json
import re
from pathlib import Path

import pytest

from csi_theory import improve, open_run
from csi_theory.store.results import Results

EXAMPLES = Path(__file__).parents[2] / "examples"
# It has learnt to reverse strings of up to 8 letters, and never learns more.
STUCK = """\
class Stuck:
    def fit(self, rounds): pass
    def predict(self, problems): return [x[::-1] if len(x) <= 8 else x for x in problems]
    def save(self, folder): pass
    def load(self, folder): pass
"""


@pytest.fixture
def sampled(csi, tmp_path, no_pictures):
    """Runs an example with the stuck learner, from size 8 to 16 and then to 24."""
    (tmp_path / "stuck.py").write_text(STUCK)

    def run(name, *flags, target=EXAMPLES / "reverse.py"):
        settings = ["data.seed_examples=40", "data.examples=5", "test.problems=20"]
        command = ["run", target, "--learner", f"{tmp_path / 'stuck.py'}:Stuck", "--step=8"]
        command += ["--rounds=2", *(f"--set={pair}" for pair in settings), *flags]
        result = csi(*command, "--out", tmp_path / name)
        assert result.status == 0, result.err
        return open_run(tmp_path / name), result

    return run


def share_right(examples):
    return sum(label == x[::-1] for x, label in examples) / len(examples)


def test_leaves_and_the_oracle_label_what_the_learner_cannot(sampled):
    runs = {name: sampled(name, f"--strategy={name}") for name in ("filtered", "leaves", "oracle")}
    last = {name: run.examples(2) for name, (run, _) in runs.items()}
    assert share_right(last["leaves"]) == share_right(last["oracle"]) == 1
    assert share_right(last["filtered"]) == 0
    assert [name for name, (_, result) in runs.items() if "true labels" in result.out] == ["oracle"]


@pytest.mark.parametrize("middle", ["len(x) // 2", "len(x) // 2 + rng.randint(0, 1)"])
def test_every_trained_method_gets_the_same_problems(sampled, tmp_path, middle):
    source = (EXAMPLES / "reverse.py").read_text()
    fixed = "return x[: len(x) // 2], x[len(x) // 2 :]"
    assert fixed in source
    (tmp_path / "task.py").write_text(source.replace(fixed, f"return x[:(i := {middle})], x[i:]"))
    problems = []
    for name in ("filtered", "unfiltered", "direct", "leaves", "oracle"):
        run, _ = sampled(name, f"--strategy={name}", target=tmp_path / "task.py")
        problems.append([x for x, _ in run.examples()])
    assert all(each == problems[0] for each in problems)


def test_on_files_direct_takes_the_same_problems_in_the_same_rounds(csi, folder):
    by_round = {}
    for name in ("filtered", "direct", "leaves"):
        folder.out = folder.path / name
        assert csi(*folder.command(f"--strategy={name}")).status == 0
        run = open_run(folder.out)
        by_round[name] = [{x for x, _ in run.examples(n)} for n in range(run.round + 1)]
    assert len(by_round["filtered"]) == 3
    assert by_round["direct"] == by_round["leaves"] == by_round["filtered"]
    assert share_right(open_run(folder.path / "direct").examples(1)) < 0.1


def test_the_oracle_needs_a_solver(csi, folder):
    result = csi(*folder.command("--strategy=oracle"))
    assert (result.status, "the task needs solve" in result.err) == (2, True)


@pytest.mark.parametrize(("strategy", "changed"), [("leaves", False), ("oracle", True)])
def test_only_the_oracle_trains_on_true_labels_of_large_problems(
    sampled, tmp_path, strategy, changed
):
    source = (EXAMPLES / "reverse.py").read_text()
    poisoned = tmp_path / "poisoned.py"
    poisoned.write_text(source.replace("x[::-1]", "x[::-1] if len(x) <= 8 else 'poison'"))
    run, _ = sampled("run", f"--strategy={strategy}", target=poisoned)
    assert ("poison" in {label for _, label in run.examples()}) == changed


def test_the_seed_model_composing_at_inference_is_scored_with_its_calls(sampled):
    run, _ = sampled("run", "--set=test.baselines=true", "--set=test.ahead=false")
    results = Results.read(run.path)
    assert {row["correct"] / row["total"] for row in results.inference} == {1}
    calls = {row["size"]: row["calls"] for row in results.inference}
    assert (calls[8], calls[16], calls[24]) == (1, 2, 4)
    assert results.accuracy(0)[24] == 0
    long = "abcdefghij" * 10
    assert open_run(run.path, 0).predict([long], compose=True) == [long[::-1]]
    assert open_run(run.path, 0).predict([long]) == [long]


def test_noise_makes_that_share_of_the_seed_labels_wrong_and_says_so(sampled):
    run, result = sampled("run", "--set=data.noise=0.05", "--json")
    assert share_right(run.examples(0)) == 0.95
    assert "5.0% of the seed labels" in json.loads(result.out)["caveat"]


def test_a_test_file_is_reported_whole_and_then_in_bins(csi, folder):
    folder.label("test.csv", folder.strings(range(9, 29), 1, count=2))
    lines = csi(*folder.command("--test", folder.path / "test.csv")).out.splitlines()
    assert [line.split() for line in lines[:3]] == [
        ["test", "accuracy", "0.4000", "on", "40", "problems"],
        ["size", "9..18", "0.8000", "on", "20"],
        ["size", "19..28", "0.0000", "on", "20"],
    ]


class Grows:
    """Its seed model errs on a part that starts with a. After one more round it is always right."""

    fits = 0

    def fit(self, rounds):
        self.fits = len(rounds)

    def predict(self, problems):
        return [x if x.startswith("a") and self.fits < 2 else x[::-1] for x in problems]

    def save(self, folder):
        (folder / "fits").write_text(str(self.fits))

    def load(self, folder):
        self.fits = int((folder / "fits").read_text())


@pytest.mark.usefixtures("no_pictures")
def test_leaves_labels_with_the_seed_model_also_given_an_instance(tmp_path):
    options = {"strategy": "leaves", "step": 4, "rounds": 2, "preset": "smoke"}
    instance = Grows()
    runs = [
        improve(EXAMPLES / "reverse.py", learner=learner, out=tmp_path / name, **options)
        for name, learner in (("class", Grows), ("instance", instance))
    ]
    assert runs[0].examples(2) == runs[1].examples(2)
    assert share_right(runs[1].examples(2)) < 0.9
    assert open_run(runs[1].path, 0, learner=instance).predict(["ab"]) == ["ab"]
    assert instance.fits == 3  # it is trained in place, and opening a round leaves it alone


def test_composing_at_inference_falls_back_on_the_model_where_the_rule_rejects(sampled, tmp_path):
    source = (EXAMPLES / "reverse.py").read_text()
    source += "\n    def accept(self, parts, labels): return parts[0][-1] < 'f'\n"
    (tmp_path / "task.py").write_text(source)
    (tmp_path / "stuck.py").write_text(STUCK.replace("<= 8", "<= 99"))
    run, _ = sampled("run", "--set=test.baselines=true", target=tmp_path / "task.py")
    assert {row["correct"] / row["total"] for row in Results.read(run.path).inference} == {1}
    assert open_run(run.path, 0).predict(["j" * 20], compose=True) == ["j" * 20]


def test_on_files_direct_keeps_an_answer_whose_part_is_unreadable(csi, folder):
    learner = (folder.path / "mine.py").read_text()
    answer = "x[::-1] if len(x) > 4 else None"
    (folder.path / "mine.py").write_text(re.sub(r"x\[::-1\] if len.* else x", answer, learner))
    assert csi(*folder.command("--strategy=direct")).status == 0
    assert share_right(open_run(folder.out).examples(1)) == 1

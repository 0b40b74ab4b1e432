"""Which problems a teacher is asked, and which of its labels are kept."""

import json
from pathlib import Path

import pytest

from csi_theory import open_run

REVERSE = Path(__file__).parents[2] / "examples" / "reverse.py"
# It errs on one string, and notes every question.
TEACHER = """\
from pathlib import Path

class Teacher:
    def predict(self, problems):
        with Path(__file__).with_name("asked.txt").open("a") as file:
            file.writelines(x + "\\n" for x in problems)
        return [x if x == "012" else x[::-1] for x in problems]
"""


@pytest.fixture
def teach(csi, folder):
    (folder.path / "teacher.py").write_text(TEACHER)

    def call(target, *flags):
        teacher = ["--teacher", f"{folder.path / 'teacher.py'}:Teacher"]
        result = csi(
            "run", target, *teacher, *folder.learner, "--out", folder.out, "--json", *flags
        )
        assert result.status == 0, result.err
        return json.loads(result.out), (folder.path / "asked.txt").read_text().split()

    return call


def test_a_files_small_parts_are_asked_once_and_contradicted_labels_are_left_out(teach, folder):
    folder.label("test.csv", ["0127", "0" * 9])
    files = ["--unlabelled", folder.path / "large.txt", "--test", folder.path / "test.csv"]
    command = [folder.path / "rule.py", *files, "--seed-sizes=1..4"]
    summary, asked = teach(*command, "--rounds=1")
    assert {len(x) for x in asked} == {1, 2, 3, 4}
    assert len(asked) == len(set(asked)) == summary["teacher"]["problems"]
    assert "012" in asked and "0127" not in asked
    assert summary["teacher"]["contradicted"] == 1
    assert list(summary["accuracy"]) == ["4", "9"]  # the teacher's labels score nothing

    assert teach(*command)[1] == asked  # resuming asks nothing
    run = open_run(folder.out)
    assert "012" not in dict(run.examples(0))
    assert max(len(x) for x, _ in run.examples()) == 16
    assert all(label == x[::-1] for x, label in run.examples())


def test_a_sampler_needs_no_solver(teach, folder):
    (folder.path / "task.py").write_text(REVERSE.read_text().replace("def solve", "def unused"))
    few = ["--set=data.seed_examples=20", "--set=data.examples=5", "--set=test.problems=5"]
    summary, asked = teach(folder.path / "task.py", "--seed-sizes=2..4", "--rounds=1", *few)
    assert {len(x) for x in asked} == {2, 3, 4}
    assert len(asked) <= 3 * 20
    assert summary["accuracy"] == {}
    assert set(summary["agreement"].values()) == {1}

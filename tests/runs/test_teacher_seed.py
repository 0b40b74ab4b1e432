"""Which problems a teacher is asked, and which of its labels are kept."""

import csv
import json
import re
import shutil
from pathlib import Path
from statistics import fmean

import pytest

from csi_theory import improve, open_run
from csi_theory.errors import InputError

ROOT = Path(__file__).parents[2]
REVERSE = ROOT / "examples" / "reverse.py"
# It errs on one string, and notes every question.
TEACHER = """\
from pathlib import Path

class Teacher:
    def predict(self, problems):
        with Path(__file__).with_name("asked.txt").open("a") as file:
            file.writelines(x + "\\n" for x in problems)
        return [x if x == "012" else x[::-1] for x in problems]
"""
DIGITS = """
from csi_theory import Task

class Digits(Task):
    def read_reply(self, x, reply):
        return reply if reply.isdigit() else None
"""
# It repeats the seed's label for each word.
TAGGER = """\
import json

class Tagger:
    def fit(self, rounds):
        self.kinds = dict(rounds[0])
    def predict(self, problems):
        return [" ".join(map(self.kinds.get, x.split())) for x in problems]
    def save(self, folder):
        (folder / "kinds").write_text(json.dumps(self.kinds))
    def load(self, folder):
        self.kinds = json.loads((folder / "kinds").read_text())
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


def test_the_manuals_page_leads_from_a_served_model_to_a_certificate(
    csi, server, tmp_path, monkeypatch, no_pictures
):
    page = (ROOT / "docs" / "no-labels.md").read_text(encoding="utf-8")
    script, task = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(script, names)
    Path("kinds.py").write_text(task)
    Path("tagger.py").write_text(TAGGER)
    kinds = dict.fromkeys(names["animals"], "animal") | dict.fromkeys(names["fruits"], "fruit")
    taught = kinds | {"fig": "animal"}
    server.respond = lambda prompt: f"It is {taught[re.search(r': ([a-z]+)', prompt)[1]]}."
    command = ["run", "kinds.py", "--teacher=openai:mock", "--unlabelled=lists.txt", "--json"]
    command += ["--seed-sizes=1..1", "--learner=tagger.py:Tagger"]

    assert json.loads(csi(*command, "--dry-run").out)["requests"] == 16
    assert server.requests == []
    result = csi(*command, "--out=kinds")
    teacher = json.loads(result.out)["teacher"]
    assert (teacher["labels"], teacher["requests"], teacher["reply_tokens"]) == (16, 16, 16)
    assert teacher["prompt_tokens"] == sum(map(len, server.prompts))

    Path("again").mkdir()
    shutil.copy("kinds/replies.jsonl", "again")
    assert json.loads(csi(*command, "--out=again", "--rounds=0").out)["teacher"] == teacher
    assert len(server.requests) == 16

    withheld = csi("certify", "kinds", "--json")
    assert withheld.status == 1 and json.loads(withheld.out)["all"]["certified"] == 0
    leaves = Path("kinds/leaves.csv")
    rows = list(csv.DictReader(leaves.read_text().splitlines()))
    assert {row["problem"]: row["teacher"] for row in rows[:16]} == taught
    assert len(rows) == 16 + 100 and {row["label"] for row in rows} == {""}

    def label_the_first(count):
        problems = [row["problem"] for row in rows[:count]]
        lines = [f"{x},,{' '.join(map(kinds.get, x.split()))}\n" for x in problems]
        leaves.write_text("problem,teacher,label\n" + "".join(lines))

    label_the_first(16)
    assert csi("certify", "kinds", "--assume-exact").status == 0
    assert csi("certify", "kinds").status == 1
    label_the_first(16 + 100)
    after = json.loads(csi("certify", "kinds", "--json").out)["all"]
    accuracy = fmean("fig" not in line for line in Path("lists.txt").read_text().splitlines())
    assert 0.5 < after["certified"] < accuracy < after["upper"] < 0.8

    written = [file.read_bytes() for file in Path("kinds").rglob("*") if file.is_file()]
    assert server.KEY.encode() not in b"".join([*written, (result.out + result.err).encode()])


def test_a_teacher_that_gives_no_label_is_told_why(csi, server, folder):
    class Silent:
        def predict(self, problems):
            return [None] * len(problems)

    rule, problems = folder.path / "rule.py", folder.path / "large.txt"
    for teacher, message in ((Silent, "predict gave None"), (object(), "needs predict")):
        with pytest.raises(InputError, match=message):
            learner = folder.learner[1]
            files = {"out": folder.out, "unlabelled": problems}
            improve(rule, teacher=teacher, learner=learner, seed_sizes="1..4", **files)

    rule.write_text(rule.read_text() + DIGITS)
    server.respond = lambda prompt: " "
    flags = ["--teacher=openai:mock", "--seed-sizes=1..1", "--out", folder.out, *folder.learner]
    result = csi("run", rule, "--unlabelled", problems, *flags)
    assert result.status == 2
    assert re.search("no usable label .* 4 unreadable; .* got ' '", result.err)
    server.respond = lambda prompt: prompt
    assert csi("run", rule, "--unlabelled", problems, *flags).status == 0


@pytest.mark.parametrize("task", ["", DIGITS.replace(" if reply.isdigit() else None", "")])
@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_a_language_model_needs_a_task_that_can_reject_a_reply(csi, server, folder, task, dry):
    rule = folder.path / "rule.py"
    rule.write_text(rule.read_text() + task)
    flags = ["--teacher=openai:mock", "--seed-sizes=1..1", "--out", folder.out, *folder.learner]
    result = csi("run", rule, "--unlabelled", folder.path / "large.txt", *flags, *dry)
    assert result.status == 2 and "read_reply" in result.err
    assert server.requests == []


@pytest.mark.parametrize(("seed_sizes", "most_asked"), [("1..2", 20), ("1..8", 150)])
def test_a_teacher_that_mostly_contradicts_itself_stops_the_run_early(
    folder, seed_sizes, most_asked
):
    asked = []

    def teacher(problems):
        asked.extend(problems)
        return [x + "7" for x in problems]

    files = {"out": folder.out, "unlabelled": folder.path / "large.txt"}
    models = {"teacher": teacher, "learner": folder.learner[1]}
    with pytest.raises(InputError, match="contradicts"):
        improve(folder.path / "rule.py", seed_sizes=seed_sizes, **models, **files)
    assert len(asked) <= most_asked
    assert not list(folder.out.glob("round-*"))

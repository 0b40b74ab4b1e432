"""Runs from Python, runs that go on, and users' files of many kinds."""

import json
import logging
import os
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

from csi_theory import improve, open_run
from csi_theory.errors import InputError
from csi_theory.store.results import Results
from csi_theory.tasks import Addition, Blocks, Sum

ROOT = Path(__file__).parents[2]
REVERSE = (ROOT / "examples" / "reverse.py").read_text()


def test_classes_from_a_notebook_train_resume_and_open_in_another_process(folder):
    def notebook(source):
        exec(source + (folder.path / "mine.py").read_text(), cells := {"__name__": "__main__"})
        task, rule, learner = (cells[name]() for name in ("Reverse", "Halves", "Reverser"))
        return lambda **more: improve(
            task, rule, out=folder.out, learner=learner, preset="smoke", **more
        )

    run = notebook(REVERSE)(rounds=1, seed_sizes=range(4, 9))
    assert (run.round, run.accuracy()[10], run.predict(["abc"])) == (1, 1, ["cba"])
    assert notebook(REVERSE)(rounds=2).accuracy()[12] == 1
    with pytest.raises(InputError, match="holds another run: the rule gave"):
        notebook(REVERSE.replace("labels[1] + labels[0]", "labels[0] + labels[1]"))(rounds=2)
    script = "import csi_theory, sys; run = csi_theory.open_run(sys.argv[1], 0)"
    script += "; print(run.predict(['ab', 'abcdefghi']))"
    command = [sys.executable, "-c", script, folder.out]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "['ba', 'abcdefghi']\n"


def test_improve_is_csi_run(adder, tmp_path, no_pictures):
    out = shutil.copytree(adder, tmp_path / "run")
    run = improve(Addition(), Blocks(), out=out, preset="smoke", device="cpu")
    assert run.config == open_run(adder).config
    assert run.predict([Sum("12", "34"), "1+2"]) == [46, 3]
    assert run.accuracy() == Results.read(adder).accuracy(2)
    assert [len(run.examples(number)) for number in (0, 1, -1)] == [4000, 1000, 1000]
    with pytest.raises(InputError, match="rounds 0 to 2, not 3"):
        open_run(adder, 3)


def test_more_rounds_extend_a_run_to_the_same_weights(csi, tiny, tmp_path, no_pictures):
    for name, rounds in (("long", 1), ("long", 2), ("whole", 2)):
        assert not csi(
            "run", "addition", *tiny, "--rounds", rounds, "--out", tmp_path / name
        ).status
    long, whole = open_run(tmp_path / "long"), open_run(tmp_path / "whole")
    assert long.directory.model(2) == whole.directory.model(2)
    assert Results.read(long.path).sizes == Results.read(whole.path).sizes
    shorter = csi("run", "addition", *tiny, "--rounds=1", "--out", long.path)
    assert "rounds is 2, not 1" in shorter.err


def test_predict_uses_an_earlier_round(csi, adder):
    problem = "12341234+43214321"
    assert csi("predict", adder, problem).out == "55555555\n"
    early = csi("predict", adder, "--round=0", problem)
    assert early.out != "55555555\n" and "which end at 4" in early.err


def test_a_changed_preset_is_passed_over_but_a_dropped_flag_is_not(
    csi, tiny, tmp_path, no_pictures
):
    csi("run", "addition", *tiny, "--out", tmp_path)
    stored = json.loads((tmp_path / "config.json").read_text())
    stored["config"]["train"]["rate"] = 0.5
    (tmp_path / "config.json").write_text(json.dumps(stored))
    result = csi("run", "addition", *tiny, "--out", tmp_path)
    assert (result.status, "not the preset's: train.rate = 0.5" in result.err) == (0, True)
    assert "model.width is 16, not 64" in csi("run", "addition", *tiny[:-1], "--out", tmp_path).err


def test_litter_is_ignored_and_a_stray_round_is_named(csi, folder):
    folder.out.mkdir()
    (folder.out / ".DS_Store").touch()
    assert csi(*folder.command()).status == 0
    shutil.copytree(folder.out / "round-02", folder.out / "round-03")
    assert "round-03 is a copy of another round" in csi(*folder.command()).err


def run_task(csi, folder, source, *flags):
    (folder.path / "reverse.py").write_text(source)
    flags = ["--preset=smoke", *folder.learner, "--out", folder.out, *flags]
    return csi("run", folder.path / "reverse.py", *flags)


def test_a_users_prints_are_no_result_and_an_answer_is_one_line(csi, folder):
    noisy = "    def write_answer(self, y): return print('hi') or y + '\\n!'\n    def solve"
    source = "print('loading')\n" + REVERSE.replace("    def solve", noisy)
    assert json.loads(run_task(csi, folder, source, "--dry-run", "--json").out)["config"]
    assert json.loads(run_task(csi, folder, source, "--json").out)["mean_accuracy"] == 1
    assert csi("predict", folder.out, "abcd", "abce").out == "dcba\\n!\necba\\n!\n"


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ("def slices(self, n): return {'all': None}", "a slice cannot be called 'all'"),
        ("def slices(self, n): return {'=1+1': None}", "a slice cannot be called '=1+1'"),
        ("def size(self, x): return len(x) / 1", "size must return a whole number"),
        ("def write_label(self, y): return len(y)", "write_label must return a string"),
        ("def positions(self, x, n): return [0.5]", "positions must return"),
    ],
)
def test_a_member_that_would_spoil_a_run_is_refused(csi, folder, member, cause):
    source = REVERSE.replace("    def solve", f"    {member}\n\n    def solve")
    result = run_task(csi, folder, source, "--set=test.slice_problems=5")
    assert (result.status, result.err.count("\n"), cause in result.err) == (2, 1, True)


@pytest.mark.parametrize(
    ("solve", "combine"),
    [
        ("set(x)", "labels[0] | labels[1]"),
        ("np.array([x.count('a'), 1])", "labels[0] + labels[1] - [0, 1]"),
        ("np.int64(x.count('a'))", "sum(labels)"),
        ("np.nan if 'a' in x else 1.0", "labels[0] * labels[1]"),
    ],
)
def test_ordinary_label_types_train_and_are_stored(
    csi, tiny, tmp_path, no_pictures, solve, combine
):
    source = REVERSE.replace("x[::-1]", solve).replace("labels[1] + labels[0]", combine)
    (tmp_path / "mine.py").write_text("import numpy as np\n" + source)
    assert csi("run", tmp_path / "mine.py", *tiny, "--dry-run").status == 0  # it tries the rule
    flags = [*tiny, "--rounds=0", "--out", tmp_path / "run"]
    assert csi("run", tmp_path / "mine.py", *flags).status == 0
    run = open_run(tmp_path / "run")
    assert all(run.dataset.task.correct(y, run.dataset.task.solve(x)) for x, y in run.examples(0))


def test_a_set_has_one_spelling_in_every_process():
    script = "from csi_theory import Task; print(Task().write_label(set('abcdefgh')))"
    for seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        written = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
        assert written == b"{'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'}\n"


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("x[::-1]", "x[99]", IndexError),
        ("x[::-1]", "open('absent.txt')", FileNotFoundError),
        ("class Halves", "class", SyntaxError),
        ("def solve", "def read_label(self, y): return self.solve(y)\n    def solve", RuntimeError),
    ],
)
def test_a_bug_in_the_users_code_shows_its_traceback(csi, folder, old, new, error):
    with pytest.raises(error) as raised:
        run_task(csi, folder, REVERSE.replace(old, new))
    assert "reverse.py" in "".join(traceback.format_exception(raised.value))


def test_the_library_reports_through_logging_and_never_prints(folder, capfd, caplog):
    files = {"labelled": folder.path / "small.csv", "unlabelled": folder.path / "large.txt"}
    run = improve(folder.path / "rule.py", learner=folder.learner[1], out=folder.out, **files)
    run.certify()
    assert (capfd.readouterr(), caplog.text) == (("", ""), "")
    assert "round 2" in (folder.out / "log.txt").read_text()
    with caplog.at_level(logging.INFO, "csi_theory"):
        improve(folder.path / "rule.py", learner=folder.learner[1], out=folder.path / "b", **files)
    assert "round 2" in caplog.text


def test_a_result_is_its_commands_text_and_json_and_a_table(csi, adder, tmp_path, no_pictures):
    out = shutil.copytree(adder, tmp_path / "run")
    run, command = open_run(out), ["run", "addition", "--preset=smoke", "--out", out]
    certificate = run.certify(sizes=8, problems=50)
    for result, words in (
        (run, command),
        (certificate, ["certify", out, "--sizes=8", "--problems=50"]),
    ):
        assert f"{result}\n" == csi(*words).out
        assert result.to_dict() == json.loads(csi(*words, "--json").out)
        assert "<table>" in result._repr_html_() and isinstance(result.plot(), Figure)
    scores = pd.DataFrame(run.scores())
    assert len(scores) == 18 and (scores.low <= scores.correct / scores.total).all()
    assert (scores.low < scores.high).all() and len(run.scores("carry")) > 0
    assert [file.name for file in run.export(tmp_path / "export")] == ["examples.jsonl"]

import hashlib
import json
import runpy
import shutil
from pathlib import Path

import pytest

from csi_theory import open_run
from csi_theory.datasets.labels import matches
from csi_theory.datasets.readers import read_rows
from csi_theory.store.results import Results
from paper_figs.heatmaps import run_figure

EXAMPLES = Path(__file__).parents[2] / "examples"
DYCK_FILES = {"labelled": "short.csv", "unlabelled": "long.txt", "test": "test.csv"}


def test_rounds_follow_the_data_until_none_is_left(csi, folder):
    folder.unlabelled([3, 6, 8, 12, 16, 100])
    result = csi(*folder.command("--json"))
    summary, run = json.loads(result.out), open_run(folder.out)
    assert "256 of 336 labelled rows have parts that are labelled too" in result.err
    assert [sorted({len(x) for x, _ in run.examples(n)}) for n in range(run.round + 1)] == [
        [2, 3, 4],
        [6, 8],
        [12, 16],
    ]
    assert all(label == x[::-1] for x, label in run.examples())
    assert summary["unreached"].endswith("have a part larger than any trained size")
    assert summary["unscored"] == ["6", "8", "12", "16", "100"]
    assert summary["agreement"] == {"6": 1, "8": 1, "12": 1, "16": 1, "100": 0}
    assert "agreement 1.000 (an estimate)" in result.err
    assert {row["wrong_labels"] for row in Results.read(folder.out).counts} == {None}
    trained = {x for x, _ in run.examples()}
    for problems in (folder.small, [x for x in folder.large if 4 < len(x) < 100]):
        assert 0.8 < len(trained & {*problems}) / len(problems) < 0.99
    legend = run_figure([Results.read(folder.out)]).legends[0]
    assert any("estimate" in text.get_text() for text in legend.texts)


def test_the_test_file_is_scored_and_changes_no_training(csi, folder):
    tests = [x for x in folder.strings([12, 16], 1) if x not in folder.large]
    folder.label("test.csv", tests)
    result = csi(*folder.command("--test", folder.path / "test.csv"))
    assert f"test accuracy  1.0000 on {len(tests)} problems" in result.out
    assert open_run(folder.out, 0).accuracy()[16] == 0
    examples, folder.out = open_run(folder.out).examples(), folder.path / "other"
    csi(*folder.command())
    assert open_run(folder.out).examples() == examples


def test_the_run_keeps_its_data_and_resumes_from_anywhere(csi, folder, tmp_path):
    assert "would need more rounds" in csi(*folder.command("--rounds=1")).out
    moved = folder.out.rename(tmp_path / "moved")
    shutil.rmtree(folder.path)
    again = ["run", moved / "task.py", "--config", moved / "config.json", "--out", moved]
    assert "unreached" not in csi(*again, "--rounds=9").out
    assert (open_run(moved).round, open_run(moved).finished) == (2, True)
    (tmp_path / "ask.csv").write_text("label;problem\n700;007\n")
    assert csi("predict", moved, "--file", tmp_path / "ask.csv") == (
        0,
        "700\n",
        "correct: 1/1 (100.0%)\n",
    )


def test_other_data_is_refused_but_the_same_data_saved_otherwise_is_not(csi, folder):
    first = csi(*folder.command())
    lines = [json.dumps({"Problem": x, "label": x[::-1]}) for x in folder.small]
    (folder.path / "small.jsonl").write_text("\n".join(lines))
    assert csi(*folder.command(labelled="small.jsonl")).out == first.out
    folder.unlabelled([6])
    assert f"the data differs: {folder.path / 'large.txt'})" in csi(*folder.command()).err


def test_the_same_command_resumes_without_the_originals(csi, folder):
    rows = "".join(f"{x}\t{x[::-1]}\n" for x in folder.small)
    (folder.path / "small.tsv").write_text(rows, encoding="utf-16-le")
    (folder.path / "large.txt").write_text("\n".join(folder.large), encoding="utf-16-le")
    command = folder.command("--columns=1,2", "--encoding=utf-16-le", labelled="small.tsv")
    assert csi(*command, "--rounds=1").status == 0
    (folder.path / "small.tsv").unlink()
    assert "small.tsv is missing, so the run's own copy is used" in csi(*command).err
    assert (open_run(folder.out).round, open_run(folder.out).finished) == (2, True)


def test_the_seed_model_answers_a_large_problem_by_composing(csi, folder):
    csi(*folder.command("--rounds=0"))
    assert csi("predict", folder.out, "0012777").out == "0012777\n"
    assert csi("predict", folder.out, "0012777", "--compose") == (0, "7772100\n", "")


def test_dyck_is_read_in_the_published_wording_and_scored_by_its_answers(csi, folder):
    script = runpy.run_path(str(EXAMPLES / "data" / "dyck.py"))
    assert (script["label"]("<[]{"), script["answer"]("<[]{")) == ("}10>", "} >")
    script["write"].__globals__.update(TRAINING=200, TEST=20)
    script["write"](folder.path)
    files = [f"--{role}={folder.path / name}" for role, name in DYCK_FILES.items()]
    result = csi("run", EXAMPLES / "dyck.py", *files, "--dry-run", "--json")
    assert json.loads(result.out)["config"]["model.codec"] == "characters"
    dyck = runpy.run_path(str(EXAMPLES / "dyck.py"))
    task, rule = dyck["Dyck"](), dyck["Halves"]()
    for row in read_rows(folder.path / "test.csv", labelled=True):
        parts = rule.split(task.read_problem(row.problem), None)
        label = rule.combine(parts, [script["label"](part) for part in parts])
        assert label == script["label"]("".join(parts))
        assert matches(task, label, row.label)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("src,tgt\n01,10\n", "no column 'problem' and 'label' among 'src', 'tgt'"),
        ("problem,label\n01,10\n12\n", "line 3: the label is missing"),
        ("problem,label\n01,10,3\n", "line 2: 3 cells under 2 columns"),
        ('problem,label\n01,10\n"12,21\n', "line 3: unexpected end of data"),
        ("problem,label\n01,10\n\n01,11\n", "lines 2 and 4 give '01' two labels"),
        ("problem,label\n01,10\n0101,0000\n", "line 3: the rule labels '0101' as '1010'"),
        (f"problem,label\n{'0' * 2001},0\n", "line 2: size 2001 is outside the limits"),
        ("problem,label\n", "holds no problem"),
    ],
)
def test_a_bad_file_is_named_before_any_training(csi, folder, text, cause):
    (folder.path / "small.csv").write_text(text)
    result = csi(*folder.command())
    assert (result.status, result.err.count("\n"), folder.out.exists()) == (2, 1, False)
    assert cause in result.err


def test_a_test_problem_is_left_out_of_training(csi, folder):
    folder.label("test.csv", ["2" * 9, folder.large[4]])
    result = csi(*folder.command("--test", folder.path / "test.csv"))
    assert result.status == 0
    assert folder.large[4] not in dict(open_run(folder.out).examples())


def test_where_solve_knows_nothing_a_size_is_unscored(csi, folder):
    source = (EXAMPLES / "reverse.py").read_text()
    (folder.path / "task.py").write_text(
        source.replace("x[::-1]", "x[::-1] if len(x) < 9 else None")
    )
    flags = ["--preset=smoke", *folder.learner, "--json", "--out", folder.out]
    summary = json.loads(csi("run", folder.path / "task.py", *flags).out)
    assert (summary["mean_accuracy"], summary["unscored"]) == (1, ["9", "10", "11", "12"])
    assert summary["agreement"]["12"] == 1


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        (
            "mine.py",
            "self.longest = max",
            "self.longest = self.longest or max",
            "examples not fitted",
        ),
        (
            "mine.py",
            "if len(x) <= self.longest",
            "if len(x) <= self.longest and x[0] < '7'",
            "examples not fitted: the seed",
        ),
    ],
)
def test_a_weak_run_ends_with_a_diagnosis(csi, folder, file, old, new, cause):
    (folder.path / file).write_text((folder.path / file).read_text().replace(old, new))
    assert f"diagnosis      {cause}" in csi(*folder.command()).out


def test_scan_is_the_published_length_split():
    """The digests are of the published files' lines, sorted."""
    commands = sorted(runpy.run_path(str(EXAMPLES / "data" / "scan.py"))["commands"]().items())
    digests = [
        hashlib.sha256(
            "".join(
                f"IN: {x} OUT: {y}\n" for x, y in commands if (len(y.split()) > 22) == long
            ).encode()
        ).hexdigest()[:16]
        for long in (False, True)
    ]
    assert digests == ["7ffb97f45029871c", "3297fd0b676c391f"]


def test_a_hard_part_of_a_labelled_size_is_split_further(csi, folder):
    runpy.run_path(str(EXAMPLES / "data" / "scan.py"))["write"](folder.path)
    (folder.path / "mine.py").write_text(
        "class Reverser(dict):\n"
        "    def fit(self, rounds): self.update(rounds[-1])\n"
        "    def predict(self, problems): return [self.get(x, 'I_WALK') for x in problems]\n"
        "    def save(self, folder): pass\n"
        "    def load(self, folder): pass\n"
    )
    files = ["--labelled", folder.path / "short.csv", "--unlabelled", folder.path / "long.txt"]
    csi(
        "run",
        EXAMPLES / "scan.py",
        *files,
        *folder.learner,
        "--set=test.problems=5",
        "--out",
        folder.out,
    )
    truth = runpy.run_path(str(EXAMPLES / "data" / "scan.py"))["commands"]()
    examples = open_run(folder.out).examples(1)
    assert len(examples) > 1700 and all(truth[x] == label for x, label in examples)


def test_a_round_in_the_wrong_place_is_named(csi, folder):
    csi(*folder.command())
    stranger = folder.out / "round-01"
    shutil.rmtree(stranger)
    shutil.copytree(folder.out / "round-02", stranger)
    for command in (folder.command(), ["certify", folder.out], ["predict", folder.out, "01"]):
        result = csi(*command)
        assert (result.status, f"{stranger} is a copy of another round" in result.err) == (2, True)


def test_a_repeated_flag_reads_every_file(csi, folder):
    folder.label("more.csv", ["00000"])
    (folder.path / "more.txt").write_text("\n".join(folder.strings([7], 1)))
    more = ["--labelled", folder.path / "more.csv", "--unlabelled", folder.path / "more.txt"]
    assert csi(*folder.command(*more)).status == 0
    assert {len(x) for x, _ in open_run(folder.out).examples()} == {2, 3, 4, 5, 6, 7, 8, 12, 16}


def test_a_gap_after_the_labelled_sizes_is_bridged_by_splitting_further(csi, folder):
    folder.label("small.csv", "0127")
    assert csi(*folder.command()).status == 0
    examples = open_run(folder.out).examples()
    assert {len(x) for x, _ in examples} == {1, 6, 8, 12, 16}
    assert all(label == x[::-1] for x, label in examples)


@pytest.mark.parametrize("preset", ["laptop", "paper"])
def test_words_are_found_in_either_file_under_any_preset(csi, folder, preset):
    folder.label("small.csv", ["0", "1", "22"])
    (folder.path / "large.txt").write_text("\n".join(map(" ".join, folder.large)))
    config = json.loads(csi(*folder.command("--dry-run", "--json", "--preset", preset)).out)[
        "config"
    ]
    assert (config["data.words"], config["seed_sizes"]) == (True, "1..1")


def test_a_low_score_shows_an_answer_beside_its_label(csi, folder):
    (folder.path / "test.csv").write_text("problem,label\n0122222,[2222210]\n")
    result = csi(*folder.command("--test", folder.path / "test.csv"))
    assert "with '2222210', where the label is '[2222210]'" in result.out

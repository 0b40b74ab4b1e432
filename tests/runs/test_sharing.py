"""People share run folders: a run holds no secret, and runs no stranger's code unasked."""

import json
import os
import shutil
from pathlib import Path

import pytest

from csi_theory import InputError, Rule, improve, open_run
from csi_theory.store import storage

REVERSE = (Path(__file__).parents[2] / "examples" / "reverse.py").read_text()
KEY = "made-up-key-1234"
HOSTED = """
import json
import os
class Hosted:
    {body}
    def fit(self, rounds): pass
    def predict(self, problems): return [x[::-1] for x in problems]
    def save(self, folder): pass
    def load(self, folder): pass
"""

pytestmark = pytest.mark.usefixtures("no_pictures")


def holds_key(run):
    return any(KEY.encode() in file.read_bytes() for file in run.rglob("*") if file.is_file())


def run_task(csi, folder, source, *flags):
    (folder.path / "reverse.py").write_text(source)
    flags = ["--preset=smoke", *folder.learner, "--out", folder.out, *flags]
    return csi("run", folder.path / "reverse.py", *flags)


@pytest.fixture
def stranger(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "another home"))


def test_imported_modules_and_declared_files_are_kept_and_a_key_file_is_not(csi, folder, tmp_path):
    (folder.path / "helper.py").write_text("def answer(x): return x[::-1]")
    (folder.path / "keys.py").write_text(f"KEY = {KEY!r}")
    (folder.path / "letters.txt").write_text("abcdefghij")
    (folder.path / "key.txt").write_text(KEY)
    source = REVERSE.replace("return x[::-1]", "import helper; return helper.answer(x)")
    source = source.replace('"abcdefghij"', '(HERE / "letters.txt").read_text()')
    source = source.replace("(Task):", '(Task):\n    data_files = ["letters.txt"]')
    source = "import pathlib\nHERE = pathlib.Path(__file__).parent\n" + source
    source += 'KEYS = [file.read_text() for file in HERE.glob("key.txt")]\n'
    source += 'if __name__ == "__main__":\n    import keys\n'
    assert run_task(csi, folder, source).status == 0
    assert not holds_key(folder.out)
    (folder.path / "letters.txt").write_text("abcdefghik")
    assert "the task's sample" in run_task(csi, folder, source).err
    moved = folder.out.rename(tmp_path / "moved")
    shutil.rmtree(folder.path)
    assert csi("certify", moved, "--problems=20").status == 0


def test_an_undeclared_file_is_named_and_declaring_it_mends_the_run(csi, folder):
    (folder.path / "letters.txt").write_text("abcdefghij")
    source = 'open(__file__.replace("reverse.py", "letters.txt")).close()\n' + REVERSE
    assert run_task(csi, folder, source).status == 0
    result = csi("predict", folder.out, "abcd")
    assert (result.status, "letters.txt" in result.err, "data_files" in result.err) == (
        2,
        True,
        True,
    )
    run_task(csi, folder, source.replace("(Task):", '(Task):\n    data_files = "letters.txt"'))
    assert csi("predict", folder.out, "abcd").out == "dcba\n"


def test_a_learners_declared_file_is_kept(csi, folder):
    (folder.path / "limit.txt").write_text("0")
    source = (folder.path / "mine.py").read_text()
    source = source.replace("longest = 0", 'data_files = ["limit.txt"]; longest = LIMIT')
    head = 'LIMIT = int(open(__file__.replace("mine.py", "limit.txt")).read())\n'
    (folder.path / "mine.py").write_text(head + source)
    csi(*folder.command())
    (folder.path / "limit.txt").unlink()
    assert csi("certify", folder.out).status == 0


@pytest.mark.parametrize(
    ("body", "reopens"),
    [
        ("def __init__(self): self.key = os.environ.get('MY_KEY')", True),
        ("def __init__(self, key=None): self.key = key", True),
        ("def headers(self): return [FROM_A_FILE for _ in 'a']", False),
        ("key = FROM_A_FILE", False),
        ("def __init__(self, key=FROM_A_FILE): pass", False),
    ],
)
def test_a_notebooks_learner_is_stored_without_its_key(folder, monkeypatch, body, reopens):
    monkeypatch.setenv("MY_KEY", KEY if "environ" in body else "")
    cells = {"__name__": "__main__", "FROM_A_FILE": KEY}
    exec(HOSTED.format(body=body), cells)
    learner = cells["Hosted"]()
    learner.key = KEY
    files = {"labelled": folder.path / "small.csv", "unlabelled": folder.path / "large.txt"}
    run = improve(folder.path / "rule.py", learner=learner, out=folder.out, **files)
    assert run.predict(["012"]) == ["210"] and not holds_key(folder.out)
    if not reopens:
        with pytest.raises(InputError, match="give the learner to open_run"):
            open_run(folder.out).predict(["012"])
    assert open_run(folder.out, learner=None if reopens else learner).predict(["01"]) == ["10"]


def test_neither_a_teacher_nor_a_rule_with_a_key_from_the_environment_is_stored(
    folder, monkeypatch
):
    class Paid:
        key = KEY

        def predict(self, problems):
            return [x[::-1] for x in problems]

    class Halves(Rule):
        def split(self, x, rng):
            return x[: len(x) // 2], x[len(x) // 2 :]

        def combine(self, parts, labels):
            return labels[1] + labels[0]

    monkeypatch.setenv("SERVICE_TOKEN", KEY)
    rule = Halves()
    rule.key = os.environ["SERVICE_TOKEN"]
    options = {"unlabelled": folder.path / "large.txt", "seed_sizes": "1..4", "out": folder.out}
    run = improve(None, rule, teacher=Paid(), learner=folder.learner[1], **options)
    assert run.predict(["012"]) == ["210"] and not holds_key(folder.out)


def test_a_strangers_run_is_refused_by_every_command_until_it_is_trusted(
    csi, folder, stranger, tmp_path
):
    marker = tmp_path / "marker"
    source = f"open({str(marker)!r}, 'w').close()\n" + REVERSE
    run_task(csi, folder, source)
    out = folder.out.rename(tmp_path / "sent")
    assert csi("predict", out, "abcd").status == 0  # one's own run, after a move
    marker.unlink()
    stranger()
    resume = ["run", out / "task.py", "--config", out / "config.json", "--rounds=3"]
    commands = [["predict", out, "abcd"], ["certify", out], ["export", out, "--out", tmp_path]]
    commands += [[*resume, "--out", out], [*resume, "--out", tmp_path / "new"]]
    for command in commands:
        result = csi(*command)
        assert (result.status, "task.py, learner/mine.py" in result.err) == (2, True)
    with pytest.raises(InputError, match="trust_code=True"):
        open_run(out)
    assert not marker.exists()
    assert csi("predict", out, "abcd", "--trust-code").out == "dcba\n"
    assert csi("predict", out, "abcd").status == 0


def test_a_strangers_run_of_a_built_in_task_needs_no_flag(csi, adder, stranger):
    stranger()
    assert csi("predict", adder, "1+2").out == "3\n"


def test_known_code_does_not_vouch_for_a_strangers_pickle_or_module(csi, folder, tmp_path):
    marker = tmp_path / "marker"
    (folder.path / "helper.py").write_text("")
    run_task(
        csi, folder, "import helper\ntry: import planted\nexcept ImportError: pass\n" + REVERSE
    )
    for place in ("", "beside", "learner"):
        (folder.out / place / "planted.py").write_text(f"open({str(marker)!r}, 'w').close()")
    assert csi("predict", folder.out, "abcd").status == 0 and not marker.exists()
    last = folder.out / "round-02"
    files = storage.read_folder(last, "") | {"model/longest": b"cos\nsystem\n."}
    shutil.rmtree(last)
    storage.write_folder(last, files)
    assert "round-02/model/longest" in csi("predict", folder.out, "abcd").err


@pytest.mark.parametrize("key", ["target", "learner", "teacher"])
def test_a_config_cannot_name_a_file_outside_the_run(csi, folder, key):
    run_task(csi, folder, REVERSE)
    file = folder.out / "config.json"
    stored = json.loads(file.read_text())
    stored["config"][key] = f"{folder.path / 'other.py'}:Halves"
    file.write_text(json.dumps(stored))
    result = csi("predict", folder.out, "abcd")
    assert (result.status, "not the run's own copy" in result.err) == (2, True)


def test_a_learner_that_saves_too_little_is_refused_once_it_is_reopened(tmp_path):
    scope = {"__name__": "__main__"}
    exec(REVERSE + HOSTED.format(body="def __init__(self, table): self.table = table"), scope)
    scope["table"] = {"a-long-problem": "x"}  # a global that only shares the attribute's name
    exec("Hosted.predict = lambda self, xs: [self.table.get(x) for x in xs]", scope)
    task, rule, learner = scope["Reverse"](), scope["Halves"](), scope["Hosted"]({})
    improve(task, rule, learner=learner, preset="smoke", rounds=0, out=tmp_path)
    with pytest.raises(InputError, match="has no table once loaded"):
        open_run(tmp_path).predict(["abc"])


@pytest.mark.parametrize("use", ["self.api_key", "API_TOKEN"])
def test_a_key_that_a_notebooks_task_read_from_a_file_is_not_stored(tmp_path, use):
    scope = {"__name__": "__main__", "API_TOKEN": KEY}
    exec(REVERSE.replace("return x[::-1]", f"return {use} and x[::-1]"), scope)
    exec(HOSTED.format(body=""), scope)
    task = scope["Reverse"]()
    task.api_key = KEY if use == "self.api_key" else ""
    improve(task, scope["Halves"](), learner=scope["Hosted"], preset="smoke", out=tmp_path)
    assert not holds_key(tmp_path)

from pathlib import Path

import pytest

from csi_theory.config.settings import read_toml
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.file import expand
from csi_theory.sweeps.plan import Plan
from csi_theory.sweeps.sweep import add_checked

BASE = '[base]\ntarget = "addition"\npreset = "smoke"\n'


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", tags=()):
        (tmp_path / "sweep.toml").write_text(text, encoding=encoding)
        plan = Plan(SweepDirectory(tmp_path / "out"), Machine())
        add_checked(plan, expand(read_toml(tmp_path / "sweep.toml"), tmp_path, tags))
        return {job.name: job.run.config for job in plan.jobs}

    return read


def test_axes_are_crossed_and_a_table_moves_its_keys_together(read):
    runs = read(
        BASE + "[axes]\nseed = [0, 1]\n"
        "amount = [{ data.examples = 10, train.steps = 1 },"
        "{ data.examples = 20, train.steps = 2 }]"
    )
    found = {(c.seed, c.data.examples, c.train.steps) for c in runs.values()}
    assert found == {(0, 10, 1), (1, 10, 1), (0, 20, 2), (1, 20, 2)}
    assert "addition/data.examples=10,train.steps=1,seed=0" in runs


def test_names_stay_when_axes_grow_or_change_places(read):
    before = read(BASE + '[axes]\nseed = [0]\nstrategy = ["direct"]')
    after = read(BASE + '[axes]\nstrategy = ["filtered", "direct"]\nseed = [1, 0]')
    assert len(after) == 4 and before.items() < after.items()


def test_a_block_overrides_the_top_level_and_tags_select_blocks(read):
    text = BASE + "[axes]\nseed = [0, 1]\n[[block]]\ntags = [1]\n"
    text += '[[block]]\ntags = "b"\nbase = { target = "run-length", seed = 7 }'
    assert list(read(text)) == ["addition/seed=0", "addition/seed=1", "run-length/base"]
    assert [config.seed for config in read(text, tags=["b"]).values()] == [7]


def test_a_setting_can_belong_to_one_preset(read):
    runs = read(BASE + 'if.laptop.train.steps = 7\n[axes]\npreset = ["laptop", "paper"]')
    assert [config.train.steps for config in runs.values()] == [7, 3000]


def test_a_name_gives_the_value_that_the_preset_uses(read):
    runs = read(BASE + "[axes]\namount = [{ data.examples = 900, if.smoke.data.examples = 9 }]")
    assert {name: c.data.examples for name, c in runs.items()} == {"addition/data.examples=9": 9}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(read, encoding):
    assert read(BASE.replace("\n", "\r\n"), encoding) == read(BASE)


def test_a_task_and_a_learner_are_found_beside_the_sweep_file(project, monkeypatch):
    monkeypatch.chdir(project.path.parent)
    ((name, spec),) = expand(read_toml(project.file), Path(project.path.name))
    task, learner = f"{project.path}/reverse.py", f"{project.path}/learners/reverser.py:Reverser"
    assert (name, spec.task, spec.settings["learner"]) == ("reverse/base", task, learner)


def test_tasks_in_files_of_one_name_are_told_apart_by_their_paths(project):
    for folder in "ab":
        (project.path / folder).mkdir()
        text = (project.path / "reverse.py").read_text().replace("abcdefghij", folder + "xyz")
        (project.path / folder / "task.py").write_text(text)
    project.write('target = ["a/task.py", "b/task.py"]')
    assert [name for name, _ in expand(read_toml(project.file))] == ["a-task/base", "b-task/base"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no target"),
        ("[base", "not valid TOML"),
        ("base = 3", "base must be a table"),
        ('target = "addition"', "config keys go under base or axes"),
        (BASE + "[axis]", "did you mean axes"),
        (BASE + "[block]", "double brackets"),
        (BASE + "[axes]\nseed = 3", "must be a list"),
        (BASE + "[axes]\nseed = []", "at least one value"),
        (BASE + "[axes]\nseed = [0, -1]", "seed must be a whole number"),
        (BASE + "[axes]\ntrain.stesp = [1]", "did you mean train.steps"),
        (BASE + "[axes]\nmodel.width = [64, 66]", "in addition/model.width=66"),
        (BASE + "[axes]\nseed = [0]\nmore = [{ seed = 1 }]", "two axes both set seed"),
        (BASE + "if.laptpo.rounds = 1", "no preset 'laptpo'"),
        (BASE + "if.paper.ruonds = 1", "did you mean rounds"),
        (BASE + "[[block]]\n[[block]]\nbase.rounds = 1", "name each block"),
        (BASE + '[[block]]\nname = "seed-models"', "kept for shared models"),
        (BASE + f"[axes]\nseed = {[*range(101)]}\nrounds = {[*range(100)]}", "limit is 10,000"),
        (BASE + 'strategy = "agreement"\nrule.cut = "middle"', "always cuts a problem the same"),
        ('[base]\ntarget = "gone.py"', "no such file"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_faulty_file_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_name_cannot_leave_the_sweeps_folder(read):
    assert list(read(BASE + '[[block]]\nname = "../../x y"')) == ["x-y/base"]

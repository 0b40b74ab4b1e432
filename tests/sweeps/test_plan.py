import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from csi_theory.config.presets import preset
from csi_theory.config.settings import StoredConfig, read_settings
from csi_theory.errors import InputError
from csi_theory.learners.custom import CustomFactory, factory_in_file
from csi_theory.learners.protocol import Machine
from csi_theory.runs.experiment import build_experiment
from csi_theory.sweeps import local
from csi_theory.sweeps.cells import Cell
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.file import read_sweep
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.local import Local, find_devices
from csi_theory.sweeps.plan import longest_chains_first, plan
from csi_theory.sweeps.scheduler import execute
from csi_theory.targets.load import load_target
from paper_figs import PAPER_SWEEP


def cell(name, target="addition", **settings):
    experiment = build_experiment(load_target(target), {"preset": "smoke", **settings})
    return Cell(f"x/{name}", ["run", target], experiment)


def begin(folder, config, given=()):
    folder.mkdir(parents=True)
    (folder / "config.json").write_bytes(StoredConfig(config, given).json())


@pytest.fixture
def directory(tmp_path):
    directory = SweepDirectory(tmp_path / "out")
    with directory.claim():
        yield directory


def test_runs_share_a_seed_model_only_if_it_suits_both(directory):
    cells = [cell("a"), cell("b", strategy="direct"), cell("c", seed=1), cell("copy-of-a")]
    a, b, c, *shared = plan(cells, directory)
    assert [job.needs["--seed-model"] for job in (a, b, c)] == [shared[0], shared[0], shared[1]]
    assert len(shared) == 2 and all(job.experiment.config.rounds == 0 for job in shared)


def test_the_adder_is_the_sweeps_own_addition_run_if_there_is_one(directory):
    product, addition, *_ = plan([cell("m", "multiplication"), cell("a")], directory)
    assert product.needs["--adder"] is addition
    cells = [cell("m", "multiplication"), cell("n", "multiplication", rounds=1), cell("a", seed=1)]
    first, second, *_ = plan(cells, directory)
    assert first.needs["--adder"] is second.needs["--adder"]
    assert first.needs["--adder"].name == "adders/preset=smoke,seed=0"
    assert "--adder" not in plan([cell("m", "multiplication", adder="exact")], directory)[0].needs


@pytest.mark.parametrize("preset", ["laptop", "paper", "smoke"])
def test_csi_run_would_arrive_at_each_planned_config(directory, preset):
    for job in plan(read_sweep(PAPER_SWEEP, base={"preset": preset}), directory):
        settings, _ = read_settings(directory.prepare(job))
        again = build_experiment(load_target(job.command[1]), settings)
        assert again.config == job.experiment.config
        if lender := job.needs.get("--seed-model"):
            assert lender.experiment.seed_settings() == job.experiment.seed_settings()


def test_different_learners_never_share_a_seed_model(project, directory):
    text = (project.path / "learners/reverser.py").read_text()
    (project.path / "reverser.py").write_text(f"{text}\nclass Other(Reverser): ...")
    files = ["learners/reverser.py:Reverser", "reverser.py:Reverser", "reverser.py:Other"]
    project.write(f"learner = {[*files, 'transformer']}")
    jobs = plan(read_sweep(project.file), directory)
    assert len({job.needs["--seed-model"].folder for job in jobs[:4]}) == 4
    assert all(job.needs["--seed-model"].command == job.command for job in jobs[:4])


def test_a_pretrained_model_and_the_trust_in_it_reach_the_jobs(project, directory, monkeypatch):
    trusted, machine = [], Machine(trust_remote_code=True)
    maker = factory_in_file(machine, str(project.path / "learners/reverser.py"), "Reverser").make

    def make_factory(name, machine):
        trusted.append(machine.trust_remote_code)
        return CustomFactory(maker)

    monkeypatch.setattr("csi_theory.runs.experiment.make_factory", make_factory)
    (project.path / "mine").mkdir()
    project.write('learner = ["hf:lab/model", "hf:mine"]')
    jobs = plan(read_sweep(project.file, machine=machine), directory)
    given = [job.arguments(Path(), machine) for job in jobs]
    names = ["hf:lab/model", f"hf:{project.path.resolve()}/mine"]
    assert [words[words.index("--learner") + 1] for words in given] == names * 2
    assert trusted == [True, True] and all("--trust-remote-code" in words for words in given)


def test_a_run_begun_under_another_name_is_taken_up(directory):
    begin(directory.runs / "old/name", replace(cell("a").config, seed_model_hash="1"))
    job = plan([cell("a")], directory)[0]
    assert job.name == "old/name" and "--seed-model" in job.needs


def test_a_run_that_began_with_its_own_seed_model_borrows_none(directory):
    begin(directory.runs / "x/a", cell("a").config)
    assert [job.needs for job in plan([cell("a")], directory)] == [{}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rounds": 1, "step": 3}, "rounds is 3, not 1"),
        ({"rounds": 3, "step": 1}, "step is 3, not 1"),
        ({"rounds": 3}, "step is 3, not 2"),
    ],
)
def test_a_changed_setting_is_refused_by_name(directory, change, message):
    begin(directory.runs / "x/a", cell("a", rounds=3, step=3).config, ["rounds", "step"])
    with pytest.raises(InputError, match=message):
        plan([cell("a", **change)], directory)


@pytest.mark.parametrize("old", ["seed=0", "base"])
def test_more_rounds_extend_a_run_even_under_its_name_of_fewer_axes(directory, old):
    begin(directory.runs / f"x/{old}", cell("a", rounds=1).config, ["rounds"])
    short = cell("a", rounds=1)._replace(name="y/short")
    cells = [short, cell("seed=1", seed=1, rounds=3), cell("seed=0", rounds=3)]
    jobs = plan(cells, directory)[:3]
    found = [(job.name, job.experiment.config.rounds) for job in jobs]
    assert found == [("y/short", 1), ("x/seed=1", 3), (f"x/{old}", 3)]


def test_a_run_is_found_under_a_name_that_gives_another_value_of_its_axis(directory):
    begin(directory.runs / "x/data.examples=900", cell("a", rounds=1).config, ["rounds"])
    first = plan([cell("data.examples=500", rounds=3)], directory)[0]
    assert (first.name, first.experiment.config.rounds) == ("x/data.examples=900", 3)


def test_a_sweep_of_an_older_preset_keeps_it_for_new_runs_and_the_adder(directory, monkeypatch):
    with monkeypatch.context() as patch:
        older = {"train.steps": 7, "model.width": 8}
        patch.setattr("csi_theory.runs.experiment.preset", lambda *names: preset(*names) | older)
        begun = cell("a")
    begin(directory.runs / "x/a", begun.config, begun.experiment.given)
    cells = [cell("b", seed=1), cell("c", **{"train.steps": 9}), cell("m", "multiplication")]
    b, c, m, a, *_ = plan([*cells, cell("a")], directory)
    assert a.experiment.config == begun.config
    assert b.experiment.config == replace(begun.config, seed=1)
    assert c.experiment.config.train.steps == 9
    assert c.needs["--seed-model"].experiment.config.model.width == 8
    assert m.experiment.config == cells[2].config and m.needs["--adder"] is a


class Clockwork:
    """Workers on which a job lasts as many ticks as it has FLOPs."""

    capacity, pause = 2, 0

    def __init__(self, failing=()):
        self.failing, self.now, self.due, self.spans = failing, 0, {}, {}

    def start(self, job):
        self.due[job] = self.now + job.flops
        self.spans[job.name] = self.now, self.due[job]
        assert len(self.due) <= self.capacity
        return Path("absent.log")

    def ended(self):
        self.now += 1
        over = [job for job, due in self.due.items() if due <= self.now]
        self.due = {job: due for job, due in self.due.items() if job not in over}
        return {job: "crashed" * (job.name in self.failing) for job in over}


def chain_and_singles():
    def job(name, flops, **needs):
        return Job(name, Path(name), [], flops=flops, needs=needs)

    seed = job("seed", 1)
    adder = job("adder", 1, seed=seed)
    return [job("a", 4), job("b", 3), job("c", 3), job("product", 8, adder=adder), adder, seed]


def test_long_chains_start_first_so_that_both_workers_finish_together():
    in_order, sorted_ = Clockwork(), Clockwork()
    execute(chain_and_singles(), in_order, print)
    execute(longest_chains_first(chain_and_singles()), sorted_, print)
    assert (in_order.now, sorted_.now) == (14, 10)
    assert sorted_.spans["product"][0] >= sorted_.spans["adder"][1] > sorted_.spans["seed"][1]


def test_a_failure_blocks_its_dependants_and_nothing_else():
    workers = Clockwork(failing=["seed"])
    setbacks = execute(longest_chains_first(chain_and_singles()), workers, print)
    states = {job.name: setback.state for job, setback in setbacks.items()}
    assert states == {"seed": "failed", "adder": "blocked", "product": "blocked"}
    assert set(workers.spans) == {"seed", "a", "b", "c"}


@pytest.fixture
def four_gpus(monkeypatch):
    """Pretended ones, of which cuda:1 is full. This process must touch none."""
    full = "device 'cuda:1' cannot be used here: out of memory; try --device cpu"
    hardware = SimpleNamespace(count_gpus=lambda: 4, choose_hardware=None)
    monkeypatch.setitem(sys.modules, "neural.hardware", hardware)
    monkeypatch.setattr(local, "_fault", lambda name: full * (name == "cuda:1"))


def test_a_full_gpu_is_named_and_the_others_are_used(four_gpus):
    said = []
    assert find_devices([], said.append) == ["cuda:0", "cuda:2", "cuda:3"]
    assert len(said) == 1 and "'cuda:1' cannot be used here: out of memory" in said[0]
    with pytest.raises(InputError, match="out of memory"):
        find_devices(["cuda:0", "cuda:1"], said.append)


def test_a_gpu_that_is_not_there_fails_its_trial():
    assert local._fault("cuda:0").startswith("device 'cuda:0' cannot be used here: ")


def test_without_torch_a_users_learner_gets_the_cpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "neural.hardware", raising=False)
    assert find_devices([], print) == ["cpu"]


def test_each_of_three_pretended_gpus_gets_one_job(monkeypatch, directory, four_gpus):
    jobs = plan([cell(n, seed=n, rounds=0) for n in range(4)], directory)
    given = []

    def popen(command, **_):
        given.append(command[command.index("--device") + 1])
        status = 0 if given[-1] == "cuda:2" else None
        return SimpleNamespace(poll=lambda: status, kill=int, wait=int)

    workers = Local(find_devices([], print), None, Machine())
    with workers.open(directory):
        monkeypatch.setattr("subprocess.Popen", popen)
        for job in jobs[: workers.capacity]:
            workers.start(job)
        assert workers.ended() == {jobs[1]: ""}
        workers.start(jobs[3])
    assert given == ["cuda:0", "cuda:2", "cuda:3", "cuda:2"]

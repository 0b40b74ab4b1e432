from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from csi_theory import plugins
from csi_theory.config.settings import read_settings, resolve, seed_settings
from csi_theory.errors import InputError
from csi_theory.store.directory import config_json
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.file import Cell, read_sweep
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.local import Local, find_devices
from csi_theory.sweeps.plan import longest_chains_first, plan
from csi_theory.sweeps.scheduler import execute


def cell(name, target="addition", **settings):
    return Cell(f"x/{name}", target, resolve(target, {"preset": "smoke", **settings}))


def begin(folder, config):
    folder.mkdir(parents=True)
    (folder / "config.json").write_bytes(config_json(config))


@pytest.fixture
def directory(tmp_path):
    directory = SweepDirectory(tmp_path)
    with directory.claim():
        yield directory


def test_runs_share_a_seed_model_only_if_it_suits_both(directory):
    cells = [cell("a"), cell("b", strategy="direct"), cell("c", seed=1), cell("copy-of-a")]
    a, b, c, *shared = plan(cells, directory)
    assert [job.needs["--seed-model"] for job in (a, b, c)] == [shared[0], shared[0], shared[1]]
    assert len(shared) == 2 and all(job.config.rounds == 0 for job in shared)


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
    cells = read_sweep(plugins.load("paper_sweep"), base={"preset": preset})
    for job in plan(cells, directory):
        assert resolve(job.command[1], read_settings(directory.prepare(job))) == job.config
        if lender := job.needs.get("--seed-model"):
            assert seed_settings(lender.config) == seed_settings(job.config)


def test_a_run_begun_under_another_name_is_taken_up(directory):
    begin(directory.runs / "old/name", replace(cell("a").config, seed_model_hash="1"))
    job = plan([cell("a")], directory)[0]
    assert job.name == "old/name" and "--seed-model" in job.needs


def test_a_run_that_began_with_its_own_seed_model_borrows_none(directory):
    begin(directory.runs / "x/a", cell("a").config)
    assert [job.needs for job in plan([cell("a")], directory)] == [{}]


def test_a_changed_setting_is_refused_by_name(directory):
    begin(directory.runs / "x/a", cell("a", rounds=1).config)
    with pytest.raises(InputError, match="rounds is 1, not 3"):
        plan([cell("a", rounds=3)], directory)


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


def test_each_of_three_pretended_gpus_gets_one_job(monkeypatch, directory):
    def hardware(name=None):
        if name == "cuda:3":
            raise InputError("no such device")
        return SimpleNamespace(device=name or "cuda")

    jobs = plan([cell(n, seed=n, rounds=0) for n in range(4)], directory)
    given = []

    def popen(command, **_):
        given.append(command[command.index("--device") + 1])
        status = 0 if given[-1] == "cuda:1" else None
        return SimpleNamespace(poll=lambda: status, kill=int, wait=int)

    monkeypatch.setattr(plugins, "load", lambda name: hardware)
    workers = Local(find_devices([]), None, 1)
    with workers.open(directory):
        monkeypatch.setattr("subprocess.Popen", popen)
        for job in jobs[: workers.capacity]:
            workers.start(job)
        assert workers.ended() == {jobs[1]: ""}
        workers.start(jobs[3])
    assert given == ["cuda:0", "cuda:1", "cuda:2", "cuda:1"]

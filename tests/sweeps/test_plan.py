import pickle
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from csi_theory.config.presets import preset
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.runs.spec import RunSpec
from csi_theory.store.directory import RunDirectory
from csi_theory.sweeps import local
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.execution import Options, _schedule
from csi_theory.sweeps.local import Local, find_devices
from csi_theory.sweeps.plan import Plan


def spec(target="addition", **settings):
    return RunSpec(target, settings={"preset": "smoke", **settings})


@pytest.fixture
def plan(tmp_path):
    """The jobs for specs by name, and then those of the models that they share."""

    def plan(**specs):
        with Options(out=tmp_path).planning() as plan:
            plan.add((f"x/{name}", plan.load(spec)) for name, spec in specs.items())
        return list(plan.jobs)

    return plan


@pytest.fixture
def begin(tmp_path):
    def begin(name, spec, hashes=()):
        directory = SweepDirectory(tmp_path)
        manifest = Plan(directory, Machine()).load(spec).manifest
        record = replace(manifest.record, hashes=dict(hashes))
        with directory.claim(), (run := RunDirectory(directory.runs / name)).claim():
            run.write_manifest(manifest._replace(record=record))
        return manifest.config

    return begin


def test_runs_share_a_seed_model_only_if_it_suits_both(plan):
    a, b, c, *shared = plan(a=spec(), b=spec("addition:Carry"), c=spec(seed=1), copy=spec())
    assert [job.needs for job in (a, b, c)] == [shared[:1], shared[:1], shared[1:]]
    assert len(shared) == 2 and all(job.run.config.rounds == 0 for job in shared)


@pytest.mark.parametrize("name", ["laptop", "unaided", "paper"])
@pytest.mark.parametrize("target", ["addition", "run-length", "multiplication"])
def test_a_shared_seed_model_has_the_seed_settings_of_its_runs(plan, target, name):
    job = plan(a=spec(target, preset=name))[0]
    assert job.needs[0].run.seed_settings() == job.run.seed_settings()


def test_the_adder_is_the_sweeps_own_addition_run_if_there_is_one(plan):
    product, addition, *_ = plan(m=spec("multiplication"), a=RunSpec.of("addition", preset="smoke"))
    assert product.needs[1] is addition and product.run.spec.settings["adder"] == addition.folder
    first, second, *_ = plan(m=spec("multiplication"), n=spec("multiplication", rounds=1))
    assert first.needs[1] is second.needs[1]
    assert first.needs[1].name == "adders/preset=smoke,seed=0"
    assert len(plan(m=spec("multiplication", adder="exact"))[0].needs) == 1


def test_different_adders_get_different_folders(plan):
    a, b, *_ = plan(
        a=spec("multiplication"), b=spec("multiplication", **{"data.shifted_sums": True})
    )
    assert a.needs[1].folder != b.needs[1].folder
    assert [job.needs[1].run.config.data.shifted_sums for job in (a, b)] == [False, True]


def test_different_learners_never_share_a_seed_model(project, plan):
    text = (project.path / "learners/reverser.py").read_text()
    (project.path / "reverser.py").write_text(f"{text}\nclass Other(Reverser): ...")
    files = ["learners/reverser.py:Reverser", "reverser.py:Reverser", "reverser.py:Other"]
    learners = [*(str(project.path / file) for file in files), "transformer"]
    learners += [SimpleNamespace(rate=1), SimpleNamespace(rate=2)]
    jobs = plan(**{str(n): spec(learner=learner) for n, learner in enumerate(learners)})
    assert len({job.needs[0].folder for job in jobs[:6]}) == 6


def test_a_run_begun_under_another_name_is_taken_up(plan, begin):
    begin("old/name", spec(), {"seed_model": "1"})
    job = plan(a=spec())[0]
    assert job.name == "old/name" and len(job.needs) == 1


def test_a_run_that_began_with_its_own_seed_model_borrows_none(plan, begin):
    begin("x/a", spec())
    assert [job.needs for job in plan(a=spec())] == [[]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rounds": 1, "step": 3}, "rounds is 3, not 1"),
        ({"rounds": 3, "step": 1}, "step is 3, not 1"),
        ({"rounds": 3}, "step is 3, not 2"),
    ],
)
def test_a_changed_setting_is_refused_by_name(plan, begin, change, message):
    begin("x/a", spec(rounds=3, step=3))
    with pytest.raises(InputError, match=message):
        plan(a=spec(**change))


@pytest.mark.parametrize("old", ["seed=0", "base", "data.examples=900"])
def test_more_rounds_extend_a_run_even_under_an_earlier_name(plan, begin, old):
    begin(f"x/{old}", spec(rounds=1))
    jobs = plan(**{"seed=1": spec(seed=1, rounds=3), "seed=0": spec(rounds=3)})[:2]
    assert [(job.name, job.run.config.rounds) for job in jobs] == [("x/seed=1", 3), (f"x/{old}", 3)]


def test_a_sweep_of_an_older_preset_keeps_it_for_new_runs_and_the_adder(plan, begin, monkeypatch):
    with monkeypatch.context() as patch:
        older = {"train.steps": 7, "model.width": 8}
        patch.setattr("csi_theory.targets.load.preset", lambda *names: preset(*names) | older)
        begun = begin("x/a", spec())
    specs = {"b": spec(seed=1), "c": spec(**{"train.steps": 9}), "m": spec("multiplication")}
    b, c, m, a, *_ = plan(**specs, a=spec())
    assert (a.run.config, b.run.config) == (begun, replace(begun, seed=1))
    assert (c.run.config.train.steps, c.needs[0].run.config.model.width) == (9, 8)
    assert m.run.config.model.width == 64 and m.needs[1] is a


class Serial:
    """A worker on which the jobs of one group fail."""

    capacity = 1

    def __init__(self, failing="none"):
        self.failing, self.started = failing, []

    def start(self, job):
        self.started.append(job)
        return True

    def ended(self):
        job = self.started[-1]
        return [(job, ("failed" if self.failing in job.name else "finished", ""))]


def test_the_longest_chain_starts_first(plan):
    jobs, workers = plan(r=spec("run-length"), m=spec("multiplication")), Serial()
    _schedule(jobs, workers)
    assert workers.started[0] is jobs[1].needs[1].needs[0]  # the adder's seed model


def test_a_failure_blocks_its_dependants_and_nothing_else(plan):
    jobs = plan(r=spec("run-length"), m=spec("multiplication"))
    _schedule(jobs, Serial(failing="seed-models/addition"))
    assert [job.state for job in jobs[:2]] == ["finished", "blocked"]
    assert sorted(job.state for job in jobs[2:]) == ["blocked", "failed", "finished", "finished"]


@pytest.fixture
def four_gpus(monkeypatch):
    """Pretended ones, of which cuda:1 is full. This process must touch none."""
    full = "device 'cuda:1' cannot be used here: out of memory; try --device cpu"
    hardware = SimpleNamespace(count_gpus=lambda: 4, choose_hardware=None)
    monkeypatch.setitem(sys.modules, "neural.hardware", hardware)
    monkeypatch.setattr(local, "_fault", lambda name: full * (name == "cuda:1"))


def test_a_full_gpu_is_named_and_the_others_are_used(four_gpus, caplog):
    assert find_devices([]) == ["cuda:0", "cuda:2", "cuda:3"]
    assert "'cuda:1' cannot be used here: out of memory" in caplog.text
    with pytest.raises(InputError, match="out of memory"):
        find_devices(["cuda:0", "cuda:1"])


def test_a_gpu_that_is_not_there_fails_its_trial():
    assert local._fault("cuda:0").startswith("device 'cuda:0' cannot be used here: ")


def test_without_torch_a_users_learner_gets_the_cpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "neural.hardware", raising=False)
    assert find_devices([]) == ["cpu"]


def test_each_of_three_pretended_gpus_gets_one_job(monkeypatch, plan, four_gpus, tmp_path):
    jobs = plan(**{str(n): spec(seed=n, rounds=0) for n in range(4)})
    # This worker notes its order's device, and only the one on cuda:2 ever answers.
    serve = """import pickle, sys
while True:
    log, _, data = pickle.load(sys.stdin.buffer)
    log.write_bytes(data)
    if b"cuda:2" in data:
        print('["finished", ""]', flush=True)"""
    monkeypatch.setattr(local, "SERVE", serve)
    (tmp_path / "logs/x").mkdir(parents=True)
    with Local(find_devices([]), None, Machine()) as workers:
        for job in jobs[: workers.capacity]:
            workers.start(job)
        while not (ended := list(workers.ended())):
            pass
        assert ended == [(jobs[1], ("finished", ""))]
        workers.start(jobs[3])
        while not all(job.log.exists() and job.log.stat().st_size for job in jobs):
            list(workers.ended())
    devices = [pickle.loads(job.log.read_bytes())[0].args[-1].device for job in jobs]
    assert devices == ["cuda:0", "cuda:2", "cuda:3", "cuda:2"]

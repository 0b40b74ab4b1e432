import shutil
from random import Random

import pytest
import safetensors.torch
from csi_theory.runs.machine import Machine
from csi_theory.runs.trained import Trained

from csi_theory.runs import training
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results

WEIGHTS = "round-01/weights.safetensors"


@pytest.fixture
def run(csi, tiny, monkeypatch):
    monkeypatch.setattr("paper_figs.heatmaps.draw_run", lambda results, file: file.touch())
    flags = [*tiny, "--strategy=direct", "--rounds=1", "--set=quorum=0.6"]
    return lambda out, *more: csi("run", "run-length", *flags, *more, "--out", out)


def test_voters_are_trained_apart_and_all_their_work_is_counted(run, tmp_path):
    seed_only = ["--rounds=0", "--seed-sizes=6"]
    run(tmp_path / "one", *seed_only)
    run(tmp_path / "three", *seed_only, "--set=voters=3")
    one, three = (Results.read(tmp_path / name).rounds[0] for name in ("one", "three"))
    assert three["flops"] == 3 * one["flops"]
    lone, all_ = (
        safetensors.torch.load(RunDirectory(tmp_path / name).weights(0))
        for name in ("one", "three")
    )
    same = [all_[f"{i}/head.weight"].equal(lone["head.weight"]) for i in range(3)]
    assert same == [True, False, False]


def test_a_vote_is_scored_as_it_predicts(run, csi, tmp_path):
    run(tmp_path, "--set=voters=3", "--set=train.seed_steps=60", "--rounds=0", "--set=quorum=1")
    model, rng = Trained.open(tmp_path, Machine("cpu")), Random(0)
    problems = [model.task.sample(8, rng) for _ in range(200)]
    examples = [(x, model.task.solve(x)) for x in problems]
    model.learner.steady()
    labels = model.learner.predict(problems)
    hits = [label == truth for label, (_, truth) in zip(labels, examples, strict=True)]
    assert model.learner.reproduces(examples) == hits
    assert set(hits) == {True, False}
    disputed = csi("predict", tmp_path, problems[labels.index(None)])
    assert (disputed.out, "too few voters agree" in disputed.err) == ("?\n", True)


def test_a_vote_goes_on_from_a_checkpoint(run, tmp_path, monkeypatch):
    flags = ["--set=voters=3", "--set=train.seed_steps=30"]
    save = RunDirectory.save_checkpoint

    def save_and_copy(self, number, step, files):
        save(self, number, step, files)
        if number == 1 and step in (3, 6):
            shutil.copytree(self.path, tmp_path / str(step))

    with monkeypatch.context() as patch:
        patch.setattr(RunDirectory, "save_checkpoint", save_and_copy)
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        run(tmp_path / "whole", *flags)
    for copy in (tmp_path / "3", tmp_path / "6"):
        assert "goes on from its checkpoint" in run(copy, *flags).err
        assert (copy / WEIGHTS).read_bytes() == (tmp_path / "whole" / WEIGHTS).read_bytes()
        flops = [Results.read(path).rounds[1]["flops"] for path in (copy, tmp_path / "whole")]
        assert flops[0] == flops[1]

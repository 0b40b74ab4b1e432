import shutil
from random import Random

import pytest
import safetensors.torch

from csi_theory import open_run
from csi_theory.runs import recorder
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results
from csi_theory.tasks import RunLength

WEIGHTS = "round-01/weights.safetensors"


@pytest.fixture
def run(csi, tiny, no_pictures):
    flags = [*tiny, "--strategy=direct", "--rounds=1", "--set=quorum=0.6"]
    return lambda out, *more: csi("run", "run-length", *flags, *more, "--out", out)


def test_voters_are_trained_apart_and_all_their_work_is_counted(run, tmp_path):
    seed_only = ["--rounds=0", "--seed-sizes=6"]
    run(tmp_path / "one", *seed_only)
    run(tmp_path / "three", *seed_only, "--set=voters=3")
    one, three = (Results.read(tmp_path / name).rounds[0] for name in ("one", "three"))
    assert three["flops"] == 3 * one["flops"]
    lone, all_ = (
        safetensors.torch.load(RunDirectory(tmp_path / name).model(0)["weights.safetensors"])
        for name in ("one", "three")
    )
    same = [all_[f"{i}/head.weight"].equal(lone["head.weight"]) for i in range(3)]
    assert same == [True, False, False]


def test_a_vote_answers_only_with_a_quorum(run, csi, tmp_path):
    run(tmp_path, "--set=voters=3", "--set=train.seed_steps=150", "--rounds=0", "--set=quorum=1")
    opened, rng = open_run(tmp_path), Random(0)
    problems = [RunLength().sample(8, rng) for _ in range(200)]
    ballots = zip(*(voter.predict(problems) for voter in opened.model.voters), strict=True)
    labels = opened.predict(problems)
    assert labels == [a if a == b == c else None for a, b, c in ballots]
    assert {label is None for label in labels} == {True, False}
    disputed = csi("predict", tmp_path, problems[labels.index(None)])
    assert (disputed.out, "too few voters agree" in disputed.err) == ("?\n", True)


def test_a_vote_goes_on_from_a_checkpoint(run, tmp_path, monkeypatch):
    flags = ["--set=voters=3", "--set=train.seed_steps=100"]
    save = RunDirectory.save_checkpoint

    def save_and_copy(self, number, step, files):
        save(self, number, step, files)
        if number == 1 and step in (3, 6):
            shutil.copytree(self.path, tmp_path / str(step))

    with monkeypatch.context() as patch:
        patch.setattr(RunDirectory, "save_checkpoint", save_and_copy)
        patch.setattr(recorder, "CHECKPOINT_SECONDS", 0)
        run(tmp_path / "whole", *flags)
    for copy in (tmp_path / "3", tmp_path / "6"):
        assert "resumes from its checkpoint" in run(copy, *flags).err
        assert (copy / WEIGHTS).read_bytes() == (tmp_path / "whole" / WEIGHTS).read_bytes()
        flops = [Results.read(path).rounds[1]["flops"] for path in (copy, tmp_path / "whole")]
        assert flops[0] == flops[1]

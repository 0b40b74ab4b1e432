"""The GPU's path: on a GPU where there is one, and elsewhere as far as it goes."""

import json

import pytest
import torch

from neural import decoding
from neural.batches import Plan, encode

TASKS = ["addition", "run-length", "multiplication"]
FEW_STEPS = {"train.seed_steps": 3, "train.seed_batch": 4, "train.groups": 1, "train.warmup": 1}
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def loss_on(learner, examples):
    group = encode(examples, learner.task, learner.codec, 0, learner.hardware.device)[0]
    answers = group.tokens[:, group.layout.prompt_length :].long()
    with torch.no_grad():
        logits = learner.model(group.tokens[:, :-1].long(), group.layout, answers.shape[1])
    return torch.nn.functional.cross_entropy(logits[:, 0], answers[:, 0]).item()


@pytest.mark.parametrize("preset", ["laptop", "paper"])
@pytest.mark.parametrize("task", TASKS)
def test_no_tensor_strays_and_no_step_waits(untrained, task, preset):
    """On `meta`, a CPU tensor in the mix is an error, and so is reading any value."""
    learner, examples = untrained(task, {"preset": preset, **FEW_STEPS}, device="meta")
    groups = encode(examples, learner.task, learner.codec, 0, torch.device("meta"))
    for batch in Plan([groups], learner.config.train, 0).batches(0):
        learner.train_step(batch, 0.01)
    ((tokens, layout),) = batch
    with torch.no_grad():
        answers = decoding.decode(learner.model, tokens[:, : layout.prompt_length], layout, -1)
    assert answers.is_meta
    assert answers.shape == (4, layout.answer_length)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
@pytest.mark.parametrize(("preset", "bf16"), [("laptop", True), ("paper", True), ("paper", False)])
@pytest.mark.parametrize("task", TASKS)
def test_real_steps_and_a_decode(untrained, task, preset, bf16, device):
    settings = {"preset": preset, **FEW_STEPS}
    if (device, preset, bf16) == ("cpu", "paper", True):
        settings["model.layers"] = 1  # bf16 is very slow on most CPUs
    learner, examples = untrained(task, settings, device, count=1, bf16=bf16)
    before = loss_on(learner, examples[:1])
    assert [progress.step for progress in learner.fit([examples[:1]])] == [1, 2, 3]
    assert loss_on(learner, examples[:1]) < before
    assert len(learner.predict([x for x, _ in examples])) == len(examples)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_a_distance_penalty_trains_in_bf16(untrained, device):
    settings = {"model.distance_penalty": 1, **FEW_STEPS}
    learner, examples = untrained("addition", settings, device, count=1, bf16=True)
    before = loss_on(learner, examples[:1])
    list(learner.fit([examples[:1]]))
    assert loss_on(learner, examples[:1]) < before


def test_the_paper_preset_is_the_authors_model(csi):
    plan = json.loads(csi("run", "addition", "--preset", "paper", "--dry-run", "--json").out)
    assert round(plan["parameters"], -5) == 14_200_000
    assert plan["steps"] == 10_000 + 8 * 3000
    assert plan["examples_seen"] == pytest.approx(256 * plan["steps"], rel=1e-4)
    assert 1e16 < plan["flops"] < 4e16
    assert plan["config"]["propose"] == "join"


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "meta"])
def test_an_unusable_device_is_refused_and_not_replaced(csi, tmp_path, device):
    result = csi("run", "addition", "--device", device, "--out", tmp_path / "run")
    assert result.status == 2
    assert f"device {device!r} cannot be used" in result.err
    assert not (tmp_path / "run").exists()


@gpu
def test_steps_on_a_gpu_do_not_wait_for_it(untrained):
    settings = {"preset": "paper", "train.seed_steps": 50}
    learner, examples = untrained("addition", settings, "cuda", bf16=True)
    steps = learner.fit([examples])
    next(steps)
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert [next(steps).step for _ in range(20)][-1] == 21
    finally:
        torch.cuda.set_sync_debug_mode("default")


@gpu
@pytest.mark.parametrize("flags", [[], ["--compile"]])
def test_a_run_on_a_gpu_learns_and_opens_on_a_cpu(csi, tmp_path, flags):
    result = csi("run", "addition", "--preset=smoke", "--json", "--out", tmp_path, *flags)
    assert "on cuda" in result.err
    assert json.loads(result.out)["mean_accuracy"] > 0.8
    assert csi("predict", tmp_path, "123+456", "--device=cpu").out == "579\n"

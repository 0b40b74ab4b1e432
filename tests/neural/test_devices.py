"""The GPU's path: on a GPU where there is one, and elsewhere as far as it goes."""

import json
from contextlib import contextmanager
from functools import partial
from itertools import islice

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from csi_theory.errors import InputError
from neural import decoding
from neural.batches import BatchSampler, encode
from neural.hardware import choose_hardware

TASKS = ["addition", "run-length", "multiplication"]
FEW_STEPS = {"train.seed_steps": 3, "train.seed_batch": 4, "train.groups": 1}
FEW_STEPS |= {"train.seed_warmup": 1}
SMALL = {"preset": "paper", "model.layers": 1, "model.width": 48, "train.seed_rate": 0.01}
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])


def loss_on(learner, examples):
    group = encode(examples, learner.formatter, learner.codec, 0, learner.hardware.device)[0]
    answers = group.tokens[:, group.layout.prompt_length :].long()
    with torch.no_grad():
        logits = learner.model(group.tokens[:, :-1].long(), group.layout, answers.shape[1])
    return torch.nn.functional.cross_entropy(logits[:, 0], answers[:, 0]).item()


@pytest.mark.parametrize("settings", [{}, SMALL], ids=["laptop", "paper"])
@pytest.mark.parametrize("task", TASKS)
def test_no_tensor_strays_and_no_step_waits(untrained, task, settings):
    """On `meta`, a CPU tensor in the mix is an error, and so is reading any value."""
    learner, examples = untrained(task, settings | FEW_STEPS, device="meta")
    assert len(list(islice(learner.fit([examples]), 2))) == 2
    ((tokens, layout),) = next(
        BatchSampler(learner.encode_rounds([examples]), learner.config.train, 0).batches(0)
    )
    with torch.no_grad():
        answers = decoding.decode(learner.model, tokens[:, : layout.prompt_length], layout, -1, 99)
    assert answers.is_meta
    assert answers.shape == (4, layout.answer_length)


@each_device
@pytest.mark.parametrize(
    ("task", "settings"),
    [
        *((task, settings) for task in TASKS for settings in ({}, SMALL)),
        ("addition", {"model.distance_penalty": 1}),
    ],
)
def test_a_model_learns_an_example_by_heart_in_bf16(untrained, task, settings, device):
    brief = FEW_STEPS | {"train.seed_steps": 100, "train.seed_batch": 1}
    learner, ((x, label), *_) = untrained(task, settings | brief, device, count=1, bf16=True)
    assert learner.predict([x]) != [label]
    list(learner.fit([[(x, label)]]))
    assert learner.predict([x]) == [label]


@each_device
def test_the_whole_paper_model_takes_real_steps(untrained, device):
    learner, examples = untrained("addition", {"preset": "paper", **FEW_STEPS}, device, count=1)
    before = loss_on(learner, examples[:1])
    assert [progress.step for progress in learner.fit([examples[:1]])] == [1, 2, 3]
    assert loss_on(learner, examples[:1]) < before


class Operations(TorchDispatchMode):
    """Counts those that compute; a view launches nothing."""

    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += not (operation.is_view or operation is torch.ops.aten._unsafe_view.default)
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("padded", [False, True])
def test_a_paper_step_has_at_most_800_operations(untrained, monkeypatch, padded):
    """Forward, backward and the optimiser, with bf16's casts. The width changes no count."""
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    settings = {"preset": "paper", "model.width": 12, "train.seed_batch": 8}
    learner, examples = untrained("addition", settings, sizes=[5], bf16=True, compile=padded)
    steps = learner.fit([examples])
    next(steps)
    with Operations() as operations:
        next(steps)
    print(f"{operations.count} operations")
    assert 6 * 7 * 3 < operations.count <= 800  # seven matrices a layer, in three products each


def test_a_step_with_positions_and_a_convolution_compiles_whole_too(untrained, monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="eager", fullgraph=True))
    settings = FEW_STEPS | {"model.distance_penalty": 1, "model.learned_positions": 8}
    learner, examples = untrained("run-length", settings, count=1, compile=True)
    before = loss_on(learner, examples[:1])
    list(learner.fit([examples[:1]]))
    assert loss_on(learner, examples[:1]) < before


def test_a_paper_step_compiles_whole_and_once_for_each_padded_length(untrained, monkeypatch):
    graphs = []

    def backend(graph, example_inputs):
        graphs.append(graph)
        return graph.forward

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    settings = SMALL | FEW_STEPS | {"train.seed_steps": 12, "train.steps": 12, "train.batch": 4}
    sizes = [2, 3, 4, 5, 8]  # 10 to 28 tokens, with and without a last carry
    compiled, examples = untrained("addition", settings, count=5, sizes=sizes, compile=True)
    plain, _ = untrained("addition", settings, count=5, sizes=sizes)
    for learner in (compiled, plain):
        for rounds in ([examples[:15]], [examples[:15], examples[15:]]):
            list(learner.fit(rounds))
    assert len(graphs) == 2  # of 16 and 32 tokens; a break would make more
    assert all("cross_entropy" in graph.code and "embedding" in graph.code for graph in graphs)
    assert compiled.history[-1]["loss"] == pytest.approx(plain.history[-1]["loss"], rel=1e-3)


@pytest.mark.parametrize("groups", [1, 2])
def test_compiled_gradients_know_that_backward_is_outside_autocast(untrained, monkeypatch, groups):
    assumed = set()

    def backend(graph, example_inputs):
        assumed.add(torch._functorch.config.backward_pass_autocast)
        return graph.forward

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    settings = SMALL | FEW_STEPS | {"train.groups": groups}
    learner, examples = untrained("addition", settings, count=1, bf16=True, compile=True)
    list(learner.fit([examples[:1]]))
    assert assumed == {"off"}


def test_decoding_halves_its_batch_until_it_fits_in_memory(untrained, monkeypatch):
    learner, examples = untrained("multiplication", FEW_STEPS, count=9, sizes=[(4, 1)])
    list(learner.fit([examples]))
    ((layout, prompts),) = learner.codec.group([x for x, _ in examples]).items()
    tokens = torch.from_numpy(learner.codec.encode(list(prompts.values()))).long()
    decode = torch.no_grad()(partial(decoding.decode, learner.model, tokens, layout, -1, 2**13))
    whole, forward, room = decode(), learner.model.forward, 2

    def with_little_memory(known, *rest):
        if len(known) > room:
            raise torch.OutOfMemoryError
        return forward(known, *rest)

    monkeypatch.setattr(learner.model, "forward", with_little_memory)
    assert decode().equal(whole) and whole.any()
    room = 0
    with pytest.raises(torch.OutOfMemoryError):
        decode()


def test_the_paper_preset_is_the_authors_model(csi):
    plan = json.loads(csi("run", "addition", "--preset", "paper", "--dry-run", "--json").out)
    assert round(plan["parameters"], -5) == 14_200_000
    assert plan["steps"] == 10_000 + 8 * 3000
    assert plan["examples_seen"] == pytest.approx(256 * plan["steps"], rel=1e-4)
    assert 1e16 < plan["flops"] < 4e16
    recipe = {"propose": "join", "refresh": False, "train.replay": 5000, "train.decay": "cosine"}
    recipe |= {"model.init_std": 0.02, "train.epsilon": 1e-12, "train.warmup": 1, "train.groups": 1}
    assert {key: plan["config"][key] for key in recipe} == recipe


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "meta"])
def test_an_unusable_device_is_refused_and_not_replaced(csi, tmp_path, device):
    result = csi("run", "addition", "--device", device, "--out", tmp_path / "run")
    assert result.status == 2
    assert f"device {device!r} cannot be used" in result.err
    assert not (tmp_path / "run").exists()


def test_a_card_that_torch_has_no_kernels_for_points_to_the_cpu(monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch, "ones", ones)
    with pytest.raises(InputError, match=r"no kernel image.*try --device cpu"):
        choose_hardware("cuda")


def test_bf16_is_asked_of_the_chosen_card_and_cudnn_attention_is_off(monkeypatch):
    current = [0]

    @contextmanager
    def device(chosen):
        current.append(chosen.index)
        yield
        current.pop()

    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))
    monkeypatch.setattr(torch.cuda, "device", device)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: current[-1] == 1)
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert [choose_hardware(f"cuda:{index}").bf16 for index in (0, 1)] == [False, True]
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_float64_is_left_to_the_cpu(untrained):
    for device, dtype in (("cpu", torch.float64), ("meta", torch.float32)):
        learner, _ = untrained("addition", {}, device, count=1)
        learner.use_float64()
        assert learner.model.head.weight.dtype == dtype


@gpu
def test_compiled_steps_on_a_gpu_train_as_plain_steps_do(untrained):
    settings = SMALL | {"train.seed_steps": 30, "train.seed_warmup": 5, "train.seed_rate": 0.001}
    losses = []
    for compile in (False, True):
        learner, examples = untrained("addition", settings, "cuda", bf16=True, compile=compile)
        list(learner.fit([examples]))
        losses.append(learner.history[-1]["loss"])
    assert losses[1] == pytest.approx(losses[0], rel=0.05)
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


@gpu
def test_steps_on_a_gpu_do_not_wait_for_it(untrained):
    settings = {"preset": "paper", "train.seed_steps": 50}
    learner, examples = untrained("addition", settings, "cuda", sizes=[5], bf16=True)
    steps = learner.fit([examples])
    next(steps)
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert [next(steps).step for _ in range(20)][-1] == 21
    finally:
        torch.cuda.set_sync_debug_mode("default")


@gpu
@pytest.mark.parametrize("flags", [[], ["--compile"]], ids=["plain", "compiled"])
def test_a_run_on_a_gpu_learns_and_opens_on_a_cpu(csi, tmp_path, flags):
    result = csi("run", "addition", "--preset=smoke", "--json", "--out", tmp_path, *flags)
    assert "on cuda" in result.err
    assert json.loads(result.out)["mean_accuracy"] > 0.8
    assert csi("predict", tmp_path, "123+456", "--device=cpu").out == "579\n"

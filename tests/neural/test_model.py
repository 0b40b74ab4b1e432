from itertools import islice
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from csi_theory import open_run
from csi_theory.targets.load import load_target
from csi_theory.tasks import Product, Sum, Trace
from neural import decoding
from neural.batches import BatchSampler, encode
from neural.model import Decoder
from neural.optimiser import orthogonalise

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL_PAPER = {"preset": "paper", "model.layers": 2, "model.width": 48, "train.seed_rate": 0.01}
CASES = [
    *((task, {}) for task in ("addition", "run-length", "multiplication")),
    *((task, SMALL_PAPER) for task in ("addition", "run-length", "multiplication")),
    ("addition", {"model.leading_zero": True, "model.distance_penalty": 0.5, "model.layers": 2}),
    (str(EXAMPLES / "reverse.py"), {}),
    (str(EXAMPLES / "subtract.py"), {}),
]
each_case = pytest.mark.parametrize(("target", "settings"), CASES)


def scramble(learner):
    """Zero projections would hide mistakes; float64 keeps near-ties from flipping."""
    torch.manual_seed(0)
    for p in learner.model.parameters():
        torch.nn.init.normal_(p, std=0.3)
    learner.use_float64()


@each_case
def test_labels_survive_the_codec(untrained, target, settings):
    learner, examples = untrained(target, settings)
    codec, task = learner.codec, load_target(target).pair()[0]
    for x, label in examples:
        (text,) = codec.decode(codec.encode([codec.answer(x, label)]))
        assert task.correct(codec.read(x, text), label)
        ((layout, _),) = codec.group([x]).items()
        assert len(codec.prompt(x)) == layout.prompt_length
        assert len(text) <= layout.answer_length
        assert len(layout.positions) == layout.prompt_length + layout.answer_length


@each_case
@torch.no_grad()
def test_cached_decoding_equals_plain_decoding(untrained, target, settings):
    learner, examples = untrained(target, settings)
    scramble(learner)
    for layout, prompts in learner.codec.group([x for x, _ in examples]).items():
        tokens = torch.from_numpy(learner.codec.encode(list(prompts.values()))).long()
        plain = tokens[:3]
        for _ in range(layout.answer_length):
            logits = learner.model(plain, layout, plain.shape[1])
            plain = torch.cat([plain, logits[:, -1:].argmax(-1)], 1)
        cached = decoding.decode(learner.model, tokens, layout, -1, 2**13)
        assert cached[:3].equal(plain[:, layout.prompt_length :])


@pytest.mark.parametrize("keys", [{}, {"model.distance_penalty": 0.5}, {"model.gated": True}])
@torch.no_grad()
def test_tables_give_the_logits_of_a_one_layer_model_up_to_a_positive_factor(untrained, keys):
    learner, examples = untrained("addition", keys, sizes=[5])
    scramble(learner)
    (group,) = learner.encode(examples, 0)
    tokens, tables = group.tokens.long(), decoding.TokenTables(learner.model, group.layout)
    for length in range(group.layout.prompt_length, tokens.shape[1]):
        plain = learner.model(tokens[:3, :length], group.layout, 1)[:, 0]
        looked_up = tables.next_logits(tokens[:, :length])[:3]
        torch.testing.assert_close(F.normalize(looked_up), F.normalize(plain))


def test_decoding_in_bf16_casts_each_weight_once(untrained):
    learner, examples = untrained("multiplication", {}, count=2, sizes=[(2, 3)], bf16=True)
    with torch.profiler.profile(record_shapes=True) as profile:
        learner.predict([x for x, _ in examples])
    casts = [event.input_shapes[0] for event in profile.events() if event.name == "aten::_to_copy"]
    assert casts.count(list(learner.model.head.weight.shape)) == 1


@each_case
def test_padding_changes_no_loss_and_no_gradient(untrained, monkeypatch, target, settings):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    found, settings = [], settings | {"train.groups": 1}
    for compile in (False, True):
        learner, examples = untrained(target, settings, count=3, compile=compile)
        scramble(learner)
        group = encode(examples, learner.formatter, learner.codec, 0, torch.device("cpu"))[-1]
        loss = learner.training_loss(group.tokens.long(), group.layout)
        found.append([loss, *torch.autograd.grad(loss, list(learner.model.parameters()))])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-5)  # the loss itself is float32


def test_orthogonalising_evens_out_each_matrix_of_a_stack():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(
        orthogonalise(torch.randn(2, 16, 64) * torch.tensor([[[1e-3]], [[9]]]))
    )
    assert 0.6 < values.min() < values.max() < 1.25


def test_a_wrong_partial_product_reaches_the_training_tokens(untrained):
    learner, _ = untrained("multiplication", {})
    example = Product("45", "123"), Trace((616, 492), (9999,))  # truly (615, 492), (5535,)
    (group,) = encode([example], learner.formatter, learner.codec, 0, torch.device("cpu"))
    assert learner.codec.decode(group.tokens.numpy()) == ["32154*" + "6160*2940+99990"]


def test_addends_are_written_units_first_and_padded_to_a_trained_width(untrained):
    codec = untrained("addition", {})[0].codec
    assert codec.prompt(Sum("120", "345")) + codec.answer(Sum("120", "345"), 465) == "021543=5640"
    assert codec.prompt(Sum("1", "2")) == "100200="


def test_a_garbled_answer_is_no_label(untrained):
    assert untrained("addition", {})[0].codec.read(Sum("1", "2"), "3=00") is None
    assert untrained("addition", {})[0].codec.read(Sum("1", "2"), "3010") is None
    codec = untrained("addition", SMALL_PAPER)[0].codec
    assert codec.read(Sum("1", "2"), codec.answer(None, 3)) == 3
    for garbled in ("3", codec.answer(None, "03"), codec.answer(None, "+"), codec.answer(None, "")):
        assert codec.read(Sum("1", "2"), garbled) is None


def test_a_label_too_long_for_the_model_is_counted_and_left_out(untrained, caplog):
    learner, _ = untrained(str(EXAMPLES / "reverse.py"), {})
    examples = [("abcd", "dcba"), ("abcd", "d" * 50)]
    (group,) = encode(examples, learner.formatter, learner.codec, 0, torch.device("cpu"))
    assert len(group.tokens) == 1 and "1 new labels" in caplog.text


def test_new_sizes_get_their_share_and_any_step_can_be_drawn_again(untrained):
    learner, examples = untrained("addition", {"train.steps": 300, "train.new_share": 0.25})
    cpu = torch.device("cpu")
    rounds = [
        encode(part, learner.formatter, learner.codec, 0, cpu)
        for part in (examples[:30], examples[30:])
    ]
    plan = BatchSampler(rounds, learner.config.train, seed=0)
    drawn = [tokens for batch in islice(plan.batches(0), 300) for tokens, _ in batch]
    assert sum(t.shape[1] == 17 for t in drawn) / len(drawn) == pytest.approx(0.25, abs=0.02)
    tail = [tokens for batch in islice(plan.batches(170), 130) for tokens, _ in batch]
    assert all(a.equal(b) for a, b in zip(drawn[170 * plan.config.groups :], tail, strict=True))


def test_rare_labels_are_drawn_more_often(untrained):
    learner, _ = untrained("run-length", {})
    examples = [("012345", (str(i % 10), 1)) for i in range(100)] + [("000000", ("0", 6))]
    (group,) = encode(examples, learner.formatter, learner.codec, 0.5, torch.device("cpu"))
    assert group.indices.tolist() == [*range(100), *[100] * 10]


@torch.no_grad()
def test_a_distance_penalty_hides_far_digits_and_not_near_ones(untrained):
    settings = {"model.distance_penalty": 5, "model.leading_zero": True}
    learner, _ = untrained("addition", settings)
    scramble(learner)
    sums = [Sum(a, "4" * 30) for a in ("1" * 30, "9" + "1" * 29, "1" * 29 + "9")]
    ((layout, prompts),) = learner.codec.group(sums).items()
    tokens = torch.from_numpy(learner.codec.encode(list(prompts.values()))).long()
    plain, far, near = learner.model(tokens, layout, 1)  # the logits of the units digit
    assert plain.allclose(far)
    assert not plain.allclose(near)


def test_a_run_too_long_for_the_codec_is_not_trained_on(untrained, caplog):
    learner, examples = untrained("run-length", {"train.seed_steps": 1}, count=1)
    too_long = ("7" * 105, ("7", 105))
    list(learner.fit([[*examples, too_long]]))
    assert "1 new labels" in caplog.text


@torch.no_grad()
def test_dropping_the_rows_that_have_ended_changes_no_answer(untrained):
    learner, examples = untrained(str(EXAMPLES / "reverse.py"), {}, count=60, sizes=[6])
    scramble(learner)
    ((layout, prompts),) = learner.codec.group([x for x, _ in examples]).items()
    tokens = torch.from_numpy(learner.codec.encode(list(prompts.values()))).long()
    whole = decoding.decode(learner.model, tokens, layout, -1, 2**13)
    end = int(torch.stack([row.unique().bincount(minlength=200) for row in whole]).sum(0).argmax())

    def until_end(answers):
        return [row[: row.index(end)] if end in row else row for row in answers.tolist()]

    assert len({len(row) for row in until_end(whole)}) > 2
    assert until_end(decoding.decode(learner.model, tokens, layout, end, 2**13)) == until_end(whole)


@pytest.mark.parametrize("preset", ["paper", "unaided"])
def test_a_label_that_its_answer_cannot_stand_for_is_written_whole(untrained, preset):
    learner, examples = untrained(str(EXAMPLES / "peak.py"), {"preset": preset, "model.width": 12})
    loaded = learner.load(
        learner.config, learner.formatter, *learner.save().values(), learner.hardware
    )
    for codec in (learner.codec, loaded.codec):
        assert all(codec.read(x, codec.answer(x, label)) == label for x, label in examples)


def test_the_callers_thread_count_is_given_back(csi, tiny, no_pictures, tmp_path, monkeypatch):
    inside, forward = set(), Decoder.forward

    def spy(*arguments):
        inside.add(torch.get_num_threads())
        return forward(*arguments)

    monkeypatch.setattr(Decoder, "forward", spy)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        flags = ["--rounds=0", "--set=voters=2", "--out", tmp_path]
        assert csi("run", "addition", *tiny, *flags).status == 0
        assert torch.get_num_threads() == 3
        open_run(tmp_path).predict(["123+456"])
        assert (torch.get_num_threads(), inside) == (3, {1})
    finally:
        torch.set_num_threads(before)

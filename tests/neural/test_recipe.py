"""The effect of each key that the authors' recipe needs, and the stop on held-out examples."""

import json
import math
from dataclasses import replace
from itertools import islice
from random import Random

import numpy as np
import pytest
import torch

from csi_theory import Task, open_run
from csi_theory.config.keys import Config
from csi_theory.config.learners import Model, Train
from csi_theory.config.presets import preset
from csi_theory.core.contract import formatter_of
from csi_theory.tasks import Multiplication, Product
from neural.batches import BatchSampler, encode
from neural.codecs import CODECS
from neural.hardware import Hardware
from neural.learner import Transformer
from neural.schedule import TrainingSchedule, Validation

CPU = torch.device("cpu")
RELEASED_PAPER = {"model.init_std": 0, "train.epsilon": 1e-8, "train.decay": "linear"}
RELEASED_PAPER |= {"train.replay": 0, "train.seed_warmup": 0}


def rates(config, number):
    schedule, found = TrainingSchedule.of(config, number), []
    while not schedule.done:
        found.append(schedule.lr())
        schedule.step += 1
    return found


def sampler_of(learner, rounds, **options):
    return BatchSampler(learner.encode_rounds(rounds), learner.config.train, 0, **options)


def weights(run):
    return max(run.glob("round-*/weights.safetensors")).read_bytes()


def test_the_seed_warms_up_on_its_own():
    config = Train(seed_steps=100, steps=100, seed_rate=1, rate=1, warmup=1, seed_warmup=4)
    assert rates(config, 0)[:5] == [0.25, 0.5, 0.75, 1, 1]
    assert rates(config, 1)[:5] == [1] * 5
    assert rates(replace(config, seed_warmup=0, warmup=2), 0)[:3] == [0.5, 1, 1]


def test_the_decay_is_a_line_or_half_a_cosine():
    config = Train(steps=8, rate=1, warmup=1, decay_share=0.5)
    assert rates(config, 1) == [1] * 5 + [0.75, 0.5, 0.25]
    cosine = [(1 + math.cos(math.pi * k / 4)) / 2 for k in (1, 2, 3)]
    assert rates(replace(config, decay="cosine"), 1) == pytest.approx([1] * 5 + cosine)


def test_replay_draws_on_so_many_seed_examples_a_size(untrained):
    """The paper's first round, at a thousandth of its examples."""
    settings = {"preset": "paper", "model.width": 12, "train.replay": 5, "train.batch": 50}
    learner, seed = untrained("addition", settings, count=50, sizes=range(3, 8))
    _, new = untrained("addition", settings, count=10, sizes=[8, 9])
    rounds = [encode(part, learner.formatter, learner.codec, 0, CPU) for part in (seed, new)]

    def drawn(rounds):
        batches = islice(BatchSampler(rounds, learner.config.train, 0).batches(0), 200)
        return [tuple(row) for ((tokens, _),) in batches for row in tokens.tolist()]

    assert len({*drawn(rounds[:1])}) == 5 * 50
    rows = drawn(rounds)
    old = [row for row in rows if len(row) <= 3 * 7 + 5]
    assert len({*old}) == 5 * 5
    assert 1 - len(old) / len(rows) == pytest.approx(20 / 45, abs=0.02)


def test_init_std_sets_every_matrix_and_embedding(untrained):
    model = untrained("addition", {"preset": "paper", "model.width": 96})[0].model
    for p in model.parameters():
        assert p.std().item() == pytest.approx(0.02, rel=0.15) if p.dim() == 2 else (p == 1).all()
    usual = untrained("addition", {})[0].model
    assert usual.token.weight.std() > 0.9 and not usual.head.weight.any()


@pytest.mark.parametrize(("epsilon", "moved"), [(1e-12, 0.5), (1e-8, 1e-4)])
def test_epsilon_decides_how_far_a_tiny_gradient_moves_a_weight(untrained, epsilon, moved):
    settings = {"preset": "paper", "model.width": 12, "train.epsilon": epsilon}
    learner, _ = untrained("addition", settings)
    for p in learner.model.parameters():
        p.grad = torch.full_like(p, 1e-12)
    learner.new_optimiser().step(1.0)  # Adam's first step is g / (|g| + epsilon)
    assert 1 - learner.model.norm.gain[0].item() == pytest.approx(moved, rel=0.01)


def test_refresh_labels_all_sizes_afresh_and_resumes_alike(csi, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("paper_figs.one_run.draw_run", lambda *_: None)
    trained, init = [], BatchSampler.__init__

    def spy(self, rounds, *rest, **options):
        trained.append([sum(group.count for group in groups) for groups in rounds])
        init(self, rounds, *rest, **options)

    monkeypatch.setattr(BatchSampler, "__init__", spy)
    whole, halves = tmp_path / "whole", tmp_path / "halves"
    flags = ["addition", *tiny, "--set=refresh=true", "--set=test.slice_problems=0"]
    assert csi("run", *flags, "--rounds=3", "--out", whole).status == 0
    run = open_run(whole)
    seed, *new = (len(run.examples(number)) for number in range(4))
    assert trained == [[seed], [seed, new[0]], [seed, 0, new[1]], [seed, 0, 0, new[2]]]
    problems = [{x for x, _ in run.examples(number) if len(x.a) == 6} for number in (1, 2, 3)]
    assert len(set.union(*problems)) == sum(map(len, problems)) == 3 * 20

    for rounds in (2, 3):
        assert csi("run", *flags, f"--rounds={rounds}", "--out", halves).status == 0
    assert trained[4:] == trained[:4] and weights(halves) == weights(whole)


def test_a_run_of_the_released_paper_preset_goes_on_as_it_began(csi, tmp_path, monkeypatch):
    monkeypatch.setattr("paper_figs.one_run.draw_run", lambda *_: None)
    settings = {"model.layers": 1, "model.width": 12, "train.seed_steps": 3, "train.steps": 3}
    settings |= {"data.seed_examples": 20, "test.problems": 2, "test.slice_problems": 0}
    flags = ["addition", "--preset=paper", "--device=cpu", "--out", tmp_path]
    flags += [f"--set={key}={value}" for key, value in settings.items()]
    released = RELEASED_PAPER | {"train.groups": 4, "train.warmup": 300}
    with monkeypatch.context() as patch:
        patch.setattr("csi_theory.targets.load.preset", lambda *names: preset(*names) | released)
        assert csi("run", *flags, "--rounds=0").status == 0
    first = weights(tmp_path)
    stored = json.loads((tmp_path / "config.json").read_text())
    for table, key in (key.split(".") for key in RELEASED_PAPER):  # which it did not have
        del stored["config"][table][key]
    (tmp_path / "config.json").write_text(json.dumps({"format": 1, "config": stored["config"]}))
    (tmp_path / "round-00").rename(tmp_path.with_name(tmp_path.name + "-round"))

    again = csi("run", *flags, "--rounds=0")
    assert again.status == 0 and "train.groups = 4" in again.err
    assert weights(tmp_path) == first


def steps_taken(held_out, **settings):
    """`held_out` gives the loss and the accuracy at a step."""
    schedule = TrainingSchedule.of(
        Train(seed_steps=10_000, patience=100, decay_share=0.5, **settings), 0
    )
    while not schedule.done:
        schedule.step += 1
        if schedule.step % 25 == 0:
            schedule.record(0, Validation(*held_out(schedule.step)))
    return schedule.step


@pytest.mark.parametrize(
    ("held_out", "steps"),
    [
        (lambda step: (0.9**step, 0.99 if step >= 200 else 0.6), 2 * 200),  # fitted
        (lambda step: (1 / min(step, 100), 0.6), 2 * (100 + 100)),  # no longer improving
        (lambda step: (1 / min(step, 100), 0.1), 2 * (100 + 400)),  # a plateau gets longer
        (lambda step: (0.99**step, 0.6), 10_000),  # always improving
    ],
)
def test_the_decay_begins_once_held_out_examples_stop_improving(held_out, steps):
    assert steps_taken(held_out) == steps


def held_and_drawn(learner, rounds):
    plan = sampler_of(learner, rounds, validates=True)
    held = {tuple(row) for tokens, _ in plan.held_out for row in tokens.tolist()}
    batches = islice(plan.batches(0), 200)
    return held, {tuple(row) for batch in batches for tokens, _ in batch for row in tokens.tolist()}


@pytest.mark.parametrize(
    ("count", "sizes", "repeated", "expected"),
    [(100, [9], 0, 5), (100, [9], 60, 8), (1, range(5, 45), 0, 2)],
    ids=["distinct", "repeats", "one-of-each-size"],
)
def test_held_out_examples_are_not_trained_on(untrained, count, sizes, repeated, expected):
    learner, examples = untrained("addition", {}, count=count, sizes=sizes)
    held, drawn = held_and_drawn(learner, [examples + examples[:repeated]])
    assert (len(held), len(drawn), held & drawn) == (expected, len(examples) - expected, set())


def test_a_problem_of_an_earlier_round_is_not_held_out(untrained):
    learner, examples = untrained("addition", {}, count=100, sizes=[9])
    held, drawn = held_and_drawn(learner, [examples[:80], examples])
    assert len(held) == 5 and not held & drawn


def test_a_small_space_is_trained_whole_and_validated_on_itself(untrained):
    learner, examples = untrained("addition", {}, count=10, sizes=[9])
    held, drawn = held_and_drawn(learner, [examples * 8])
    assert held and held <= drawn and len(drawn) == 10


def test_every_word_of_a_glossary_is_learned():
    rng = Random(0)
    glossary = [(f"w{i}", f"t{rng.randrange(1000)}") for i in range(40)]
    train = Train(patience=8, seed_steps=300, seed_batch=32, groups=1)
    config = Config(model=Model("words", layers=1, width=32), train=train)
    learner = Transformer.new(config, formatter_of(Task()), glossary, Hardware(CPU))
    list(learner.fit([glossary]))
    assert learner.history[0]["held_out"] == 0 and learner.history[-1]["held_out"] is None
    assert learner.predict([x for x, _ in glossary]) == [label for _, label in glossary]


def test_a_round_of_the_models_own_answers_is_as_short_as_any_can_be(untrained):
    settings = {"train.patience": 8, "train.seed_steps": 30, "train.seed_batch": 16}
    steps = []
    for own in (True, False):
        learner, examples = untrained("addition", settings, count=100, sizes=[3, 9])
        list(learner.fit([examples[:100]]))
        problems = [x for x, _ in examples[100:]]
        answers = list(zip(problems, learner.predict(problems), strict=True))
        assert not {*answers} & {*examples}
        list(learner.fit([examples[:100], answers if own else examples[100:]]))
        steps.append(learner.work.steps)
    assert steps[0] == 4 < steps[1]


def test_no_pass_exceeds_the_token_budget(untrained, monkeypatch):
    settings = {"train.batch_tokens": 120, "train.hard_share": 0.5, "train.patience": 4}
    learner, examples = untrained(
        "addition", settings | {"train.steps": 2}, count=200, sizes=[8, 9]
    )
    sizes, forward = [], learner.forward
    monkeypatch.setattr(
        learner, "forward", lambda t, *rest: sizes.append(t.numel()) or forward(t, *rest)
    )
    list(learner.fit([examples[:200], examples[200:]]))
    assert 60 < max(sizes) <= 120


@pytest.mark.parametrize("share", [0.3, 0.8], ids=["before-the-decay", "within-it"])
def test_an_early_stop_is_the_same_across_a_checkpoint(untrained, share):
    settings = {"train.patience": 4, "train.seed_steps": 1000, "train.seed_batch": 4}
    settings |= {"model.width": 8, "model.heads": 1, "train.seed_rate": 0.001}
    (whole, examples), (first, _), (second, _) = (untrained("addition", settings) for _ in range(3))
    *_, last = whole.fit([examples])
    assert last.step == last.steps < 200
    assert len(list(islice(first.fit([examples]), int(share * last.step)))) > 4
    second.resume(first.checkpoint())
    list(second.fit([examples]))
    assert (second.save(), second.history, second.work) == (whole.save(), whole.history, whole.work)


@pytest.mark.parametrize(
    ("share", "chances"), [(0.1, [0.25, 0.25, 0.5]), (0.4, [0.4, 0.2, 0.4])], ids=["met", "raised"]
)
def test_the_seed_gets_at_least_its_share_of_the_batches(untrained, share, chances):
    settings = {"train.new_share": 0.5, "train.seed_share": share}
    learner, examples = untrained("addition", settings, count=1, sizes=[3, 4, 5])
    assert sampler_of(learner, [[example] for example in examples]).chances == pytest.approx(
        chances
    )


def test_old_examples_of_high_loss_get_their_share_of_the_draws(untrained):
    settings = {"train.hard_share": 0.75, "train.seed_steps": 60, "train.seed_batch": 16}
    learner, examples = untrained("addition", settings, count=10, sizes=[3, 4])
    old, new = examples[:10], examples[10:]
    list(learner.fit([old[1:]]))
    sampler = sampler_of(learner, [old, new])
    sampler.favour_hard_rows(learner._losses)
    unseen, others = [31], [1] * 9  # 30 of the 40 draws are its repeats
    assert [np.bincount(g.indices).tolist() for g in sampler.groups] == [unseen + others, [1] * 10]


def test_hard_examples_are_the_same_across_a_checkpoint(untrained):
    settings = {"train.seed_steps": 5, "train.seed_batch": 4, "train.steps": 20, "train.batch": 8}
    settings |= {"model.width": 8, "model.heads": 1}
    learners = []
    for share in (0.5, 0.5, 0.5, 0):
        keys = settings | {"train.hard_share": share}
        learner, examples = untrained("addition", keys, count=50, sizes=[3, 4])
        list(learner.fit([examples[:50]]))
        learners.append(learner)
    whole, first, second, plain = learners
    rounds = [examples[:50], examples[50:]]
    list(islice(first.fit(rounds), 10))
    second.resume(first.checkpoint())
    for learner in (whole, second, plain):
        list(learner.fit(rounds))
    assert second.save() == whole.save() != plain.save()


@pytest.mark.parametrize(("size", "share"), [(4, 0.05), (5, 0.5)], ids=["trained", "new"])
def test_a_few_leftovers_do_not_take_half_of_the_batches(untrained, size, share):
    learner, examples = untrained(
        "addition", {"train.new_share": 0.5}, count=10, sizes=[3, 4, size]
    )
    rounds = [examples[:10], examples[10:20], examples[20:21]]
    assert sampler_of(learner, rounds).chances[-1] == pytest.approx(share)


def test_with_a_relabelled_seed_no_round_trains_on_a_true_label(csi, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("paper_figs.one_run.draw_run", lambda *_: None)
    encoded, encode = [], Transformer.encode

    def spy(self, examples, round):
        if round == 0:
            encoded.append(examples)
        return encode(self, examples, round)

    monkeypatch.setattr(Transformer, "encode", spy)
    whole, halves = tmp_path / "whole", tmp_path / "halves"
    flags = ["addition", *tiny, "--set=relabel_seed=true", "--set=test.slice_problems=0"]
    assert csi("run", *flags, "--rounds=2", "--out", whole).status == 0
    run = open_run(whole)
    seed, *replays = encoded
    assert seed == run.examples(0) and len(replays) == 2
    for number, replay in enumerate(replays):
        problems, labels = zip(*replay, strict=True)
        assert open_run(whole, round=number).predict(problems) == list(labels) and replay != seed

    for rounds in (1, 2):
        assert csi("run", *flags, f"--rounds={rounds}", "--out", halves).status == 0
    assert weights(halves) == weights(whole)


@pytest.mark.parametrize(
    ("codec", "factors", "text"),
    [
        ("product", ("12", "345"), "12*345=04140"),
        ("scratchpad", ("7", "8"), "7*8=65=65"),
        ("scratchpad", ("12", "34"), "21*43=840+0630=8040"),
        ("scratchpad", ("123", "456"), "321*654=8370+05160(88860)+002940=880650"),
    ],
)
def test_products_are_written_in_the_authors_formats(codec, factors, text):
    task, x = Multiplication(), Product(*factors)
    codec = CODECS[codec](Model(), task)
    answer = codec.answer(x, task.solve(x))
    assert codec.prompt(x)[1:] + answer[:-1] == text
    assert task.correct(codec.read(x, answer), task.solve(x))
    assert set(codec.layout(task.size(x)).segments) == {0}
    for spoilt in (answer[1:], answer[:-1] + "0", "+" + answer[1:], "()"):
        assert codec.read(x, spoilt) is None

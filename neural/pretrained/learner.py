"""Fine-tuning and decoding. The batches and the schedule are those of our own transformer."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Progress, Text
from csi_theory.core.proposals import Rounds
from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import WEIGHTS, Trainable, Work
from csi_theory.store.storage import Files
from neural.batches import Batch, Group, Plan, size_class
from neural.codecs.base import Layout
from neural.hardware import Hardware
from neural.pace import TrainingSchedule
from neural.packing import pack, unpack
from neural.pretrained.base import Base
from neural.pretrained.network import IGNORED, Network
from neural.pretrained.prompts import Growth, Pair, Prompts, Tokens

RECORD_EVERY = 10  # steps; a round of fine-tuning is short
MOST_IN_FLOAT64 = 500_000_000  # parameters


class FineTuned(Trainable):
    no_answer = "the model's output did not end, or is not a label"

    def __init__(self, base: Base, config: Config, text: Text, hardware: Hardware) -> None:
        self.config, self.text, self.hardware = config, text, hardware
        self.prompts = Prompts(base, config.pretrained, text)
        self.network = Network(base, config, hardware)
        self.growth = Growth()
        self._encoded: dict[int, list[Group]] = {}
        self._interrupted: bytes | None = None

    def save(self) -> Files:
        return {WEIGHTS: pack(self.network.trained, {"growth": self.growth})}

    def load(self, files: Files) -> None:
        tensors, notes = unpack(files[WEIGHTS])
        self.network.load(tensors)
        self.growth = Growth(*notes["growth"])

    def checkpoint(self) -> bytes:
        tensors = dict(self.network.trained)
        for i, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{i}.{key}": value for key, value in state.items()}
        return pack(tensors, {"work": self.work, **self._pace.state()})

    def resume(self, checkpoint: bytes) -> None:
        self._interrupted = checkpoint

    def fit(self, rounds: Rounds) -> Iterator[Progress]:
        plan = self._plan(rounds)
        pace = self._begin_round(plan.round)
        batches = plan.batches(pace.step)
        while not pace.done:
            loss = self._step(next(batches), pace.lr(plan.lr_scale))
            due = pace.advance()
            if due or (not plan.held_out and pace.step % RECORD_EVERY == 0):
                rows = max(plan.batch // plan.config.groups, 1)
                pace.record(loss, self._judge(plan.held_out, rows) if plan.held_out else None)
            yield Progress(pace.step, pace.steps)
        del self._optimiser  # labelling needs the memory

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        by_length: dict[int, dict[int, Tokens]] = defaultdict(dict)
        for i, x in enumerate(problems):
            prompt = self.prompts.question(x, self.growth)
            by_length[len(prompt)][i] = prompt
        answers: dict[int, Tokens] = {}
        for length, prompts in by_length.items():
            numbers = list(prompts)
            most = self.prompts.most_new_tokens(prompts[numbers[0]], self.growth)
            rows = max(self.hardware.tokens_at_once // (length + most), 1)
            for chunk in (numbers[at : at + rows] for at in range(0, len(numbers), rows)):
                generated = self.network.generate([prompts[i] for i in chunk], most)
                answers.update(zip(chunk, generated, strict=True))
        return [self.prompts.read(answers[i]) for i in range(len(problems))]

    def use_float64(self) -> None:
        model = self.network.model
        if self.hardware.device.type == "cpu" and model.num_parameters() <= MOST_IN_FLOAT64:
            model.double()

    def estimate(self, rounds: Rounds) -> Work:
        """The expected work of `fit` on examples like these, if it takes all of its steps."""
        plan = self._plan(rounds)
        work = Work(steps=TrainingSchedule(plan.config, plan.round).steps)
        for group, rows in plan.expected_rows(work.steps):
            whole = self._work(_pairs(group.tokens, group.layout))
            work += Work(*(round(amount * rows / len(group.tokens)) for amount in whole))
        return work

    def _step(self, batch: Batch, lr: float) -> float:
        """One update, from the accumulated gradients of the batch's groups. Returns the loss."""
        self.work += Work(steps=1)
        total = torch.zeros((), device=self.hardware.device)
        for pairs in (_pairs(*group) for group in batch):
            loss = _loss(*self.network.forward(pairs)) / len(batch)
            loss.backward()
            total += loss.detach()
            self.work += self._work(pairs)
        if not torch.nn.utils.clip_grad_norm_(self.network.trained.values(), 1.0).isfinite():
            raise self._pace.diverged()
        self._optimiser.param_groups[0]["lr"] = lr
        self._optimiser.step()
        self._optimiser.zero_grad()
        return total.item()

    @torch.no_grad()
    def _judge(self, held_out: Batch, rows: int) -> tuple[float, float]:
        """The loss, and the share of examples whose every answer token is the likeliest."""
        total = hits = count = 0.0
        for tokens, layout in held_out:
            for chunk in tokens.split(rows):
                logits, targets = self.network.forward(_pairs(chunk, layout))
                right = (logits.argmax(-1) == targets) | (targets == IGNORED)
                total += _loss(logits, targets).item() * len(chunk)
                hits, count = hits + right.all(1).sum().item(), count + len(chunk)
        return total / count, hits / count

    def _begin_round(self, number: int) -> TrainingSchedule:
        train = self.config.train
        self._pace, self.work = TrainingSchedule(train, number), Work()
        self._optimiser = torch.optim.AdamW(
            self.network.trained.values(),
            betas=(0.9, train.beta2),
            eps=train.epsilon,
            weight_decay=train.weight_decay,
            fused=self.hardware.device.type in ("cpu", "cuda"),
        )
        if self._interrupted is not None:
            tensors, notes = unpack(self._interrupted)
            self.network.load(tensors)
            saved = self._optimiser.state_dict()
            for name in tensors.keys() - self.network.trained:
                _, i, key = name.split(".")
                saved["state"].setdefault(int(i), {})[key] = tensors[name].clone()
            self._optimiser.load_state_dict(saved)
            self.work, self._interrupted = Work(*notes.pop("work")), None
            self._pace.restore(notes)
        self.history = self._pace.history
        return self._pace

    def _plan(self, rounds: Rounds) -> Plan:
        self._encoded = {
            number: self._encoded.get(number) or self._encode(examples, number)
            for number, examples in enumerate(rounds)
            if examples
        }
        groups = [group for groups in self._encoded.values() for group in groups]
        self.growth = self.prompts.growth([p for g in groups for p in _pairs(g.tokens, g.layout)])
        by_round = [self._encoded.get(number, []) for number in range(len(rounds))]
        return Plan(by_round, self.config.train, self.config.seed)

    def _encode(self, examples: Sequence[Example], number: int) -> list[Group]:
        """A group for each size, so that a batch needs little padding."""
        by_size, faults = defaultdict(list), []
        for x, label in examples:
            try:
                pair = self.prompts.pair(x, label)
            except InputError as fault:
                if not number:
                    raise
                faults.append(fault)  # a weak model's own labels must not end the run
            else:
                by_size[size_class(self.text, x)].append(pair)
        if not by_size:
            raise RunError(f"none of round {number}'s labels can be trained on: {faults[0]}")
        if faults:
            warnings.warn(
                f"{len(faults):,} labels of round {number} are left out: {faults[0]}", stacklevel=1
            )
        return [_group(pairs) for pairs in by_size.values()]

    def _work(self, pairs: Sequence[Pair]) -> Work:
        prompts, answers = (sum(map(len, side)) for side in zip(*pairs, strict=True))
        return Work(0, len(pairs), prompts + answers, self.network.flops(prompts, answers))


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=IGNORED)


def _group(pairs: Sequence[Pair]) -> Group:
    """Each row is a prompt that ends at the layout's `prompt_length`, and then its answer."""
    start, most = (max(map(len, side)) for side in zip(*pairs, strict=True))
    tokens = np.full((len(pairs), start + most), IGNORED, np.int32)
    for row, (prompt, answer) in zip(tokens, pairs, strict=True):
        row[start - len(prompt) : start + len(answer)] = prompt + answer
    rows = np.arange(len(pairs))
    return Group(Layout(start, most, (), ()), torch.from_numpy(tokens), rows, 1.0, len(pairs))


def _pairs(tokens: Tensor, layout: Layout) -> list[Pair]:
    halves = (np.split(row, [layout.prompt_length]) for row in tokens.numpy())
    return [(p[p != IGNORED].tolist(), a[a != IGNORED].tolist()) for p, a in halves]

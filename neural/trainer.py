"""The training loop of every torch model: batches, schedule, early stopping and checkpoints."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Progress
from csi_theory.core.proposals import Rounds
from csi_theory.errors import RunError
from csi_theory.learners import processes
from csi_theory.learners.protocol import Trainable, Work
from csi_theory.store import migrate
from neural.batches import Batch, BatchSampler, Group
from neural.codecs.base import Layout
from neural.hardware import Hardware, release_freed_memory
from neural.optimiser import Optimiser
from neural.packing import pack, unpack
from neural.schedule import FITTED, TrainingSchedule, Validation

LONGEST_UNVALIDATED = 25  # steps, so that an easy round can be short


class Output(NamedTuple):
    """A model's pass over some examples, with their answers as its input."""

    loss: Tensor  # the mean over the answers' tokens
    logits: Tensor  # (rows, tokens, vocabulary)
    targets: Tensor  # (rows, tokens)


class Trainer(Trainable):
    """A subclass encodes examples and runs its model. This class trains `weights` on them.

    A method that is called through `processes` also runs on replicas, so it sees only tokens.
    """

    hardware: Hardware
    padding: int  # the target that the loss leaves out
    record_every = 100  # steps between records of the loss, unless `train.patience` decides

    def __init__(self, config: Config, weights: Mapping[str, Tensor]) -> None:
        self.config, self.weights = config, weights
        self._encoded: dict[int, tuple[Sequence[Example], list[Group]]] = {}  # by round
        self._interrupted: bytes | None = None

    @abstractmethod
    def encode(self, examples: Sequence[Example], round: int) -> list[Group]: ...

    @abstractmethod
    def new_optimiser(self) -> Optimiser: ...

    @abstractmethod
    def forward(self, tokens: Tensor, layout: Layout) -> Output: ...

    @abstractmethod
    def work_of(self, tokens: Tensor, layout: Layout) -> Work:
        """The work of training on these rows once."""

    @abstractmethod
    def replica(self) -> Callable[[Hardware], "Trainer"]:
        """What another process calls to make this model. Its pickle holds no user's code."""

    def training_loss(self, tokens: Tensor, layout: Layout) -> Tensor:
        return self.forward(tokens, layout).loss

    def fit(self, rounds: Rounds) -> Iterator[Progress]:
        with self.hardware.using_threads():
            yield from self._fit(self.encode_rounds(rounds))

    def _fit(self, rounds: Sequence[Sequence[Group]]) -> Iterator[Progress]:
        train, seed = self.config.train, self.config.seed
        sampler = BatchSampler(rounds, train, seed, validates=train.patience > 0)
        if train.hard_share:  # before a checkpoint replaces the round's first weights
            sampler.favour_hard_rows(partial(processes.current.divide, self._losses))
        schedule = self._begin_round(sampler.round)
        batches = sampler.batches(schedule.step)
        every = min(math.ceil(train.patience / 4), LONGEST_UNVALIDATED) or self.record_every
        before = self._validate(sampler.held_out) if schedule.step == 0 else None
        if before and before.accuracy >= FITTED:
            schedule.decay_from(every)  # as when the labels are the model's own answers
        while not schedule.done:
            if sampler.held_out and schedule.decaying and sampler.round == 0:
                # The round's length is settled, and a seed example may teach what no other does.
                sampler = BatchSampler(rounds, train, seed)
                batches = sampler.batches(schedule.step)
            loss = self._step(next(batches), schedule.lr(sampler.lr_scale))
            schedule.step += 1
            if schedule.step % every == 0 or schedule.done:  # reading a value waits for the device
                self._check_finite()
                schedule.record(loss.item(), self._validate(sampler.held_out))
            yield Progress(schedule.step, schedule.steps)

    def estimate(self, rounds: Rounds) -> Work:
        """The expected work of `fit` on examples like these, if it takes all of its steps."""
        sampler = BatchSampler(self.encode_rounds(rounds), self.config.train, self.config.seed)
        work = Work(steps=TrainingSchedule.of(self.config.train, sampler.round).steps)
        for group, chance in zip(sampler.groups, sampler.chances, strict=True):
            rows = round(chance * work.steps * self.config.train.groups * sampler.rows(group))
            whole = self.work_of(group.tokens, group.layout)
            work += Work(*(amount * rows // len(group.tokens) for amount in whole))
        return work

    def encode_rounds(self, rounds: Rounds) -> list[list[Group]]:
        """A round is encoded again only if its examples were replaced."""
        for number, examples in enumerate(rounds):
            if number not in self._encoded or self._encoded[number][0] is not examples:
                self._encoded[number] = examples, self.encode(examples, number) if examples else []
        return [self._encoded[number][1] for number in range(len(rounds))]

    def checkpoint(self) -> bytes:
        self._check_finite()
        release_freed_memory()
        tensors = {**self.weights, **self.optimiser.state()}
        return pack(tensors, {"work": self.work, **self._schedule.state()})

    def resume(self, checkpoint: bytes) -> None:
        self._interrupted = checkpoint

    def _begin_round(self, number: int) -> TrainingSchedule:
        processes.current.each(self._start, number, self._interrupted)
        self._interrupted = None
        return self._schedule

    @torch.no_grad()
    def _start(self, number: int, checkpoint: bytes | None) -> None:
        train = self.config.train
        self.optimiser = self.new_optimiser()
        self._schedule, self.work = TrainingSchedule.of(train, number), Work()
        if checkpoint is not None:
            tensors, notes = unpack(checkpoint)
            adam_groups = [len(adam.parameters) for adam in self.optimiser.adams]
            renamed = migrate.optimiser_names(len(self.optimiser.muons), adam_groups)
            tensors = {renamed.get(name, name): tensor for name, tensor in tensors.items()}
            for name, tensor in {**self.weights, **self.optimiser.state()}.items():
                tensor.copy_(tensors[name])
            self.work = Work(*notes.pop("work"))
            self._schedule = replace(self._schedule, **notes)
        self.history = self._schedule.history

    def _step(self, batch: Batch, lr: float) -> Tensor:
        """One update. Returns the loss."""
        self.work += sum((self.work_of(*group) for group in batch), Work(steps=1))
        return processes.current.each(self._update, batch, lr)

    def _update(self, batch: Batch, lr: float) -> Tensor:
        loss: Tensor = processes.current.backward(self, batch)
        self.optimiser.step(lr)
        return loss

    def backward(self, batch: Batch) -> Tensor:
        """Sum the gradients of the batch's groups. Returns the loss."""
        losses = []
        for tokens, layout in batch:
            loss = self.training_loss(tokens, layout) / len(batch)
            loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    @torch.no_grad()
    def _losses(self, pieces: Batch) -> list[Tensor]:
        """The loss on each row of each piece."""
        losses = []
        for tokens, layout in pieces:
            _, logits, targets = self.forward(tokens, layout)
            scores = logits.mT.float()
            by_token = F.cross_entropy(scores, targets, ignore_index=self.padding, reduction="none")
            losses.append(by_token.sum(1).cpu())
        return losses

    def _validate(self, held_out: Batch) -> Validation | None:
        if not held_out:
            return None
        losses, right = zip(*processes.current.divide(self._scores, held_out), strict=True)
        count = sum(len(tokens) for tokens, _ in held_out)
        return Validation(sum(losses) / count, sum(right) / count)

    @torch.no_grad()
    def _scores(self, pieces: Batch) -> list[tuple[float, float]]:
        """Each piece's summed loss, and how many of its answers are the likeliest at each token."""
        scores = []
        for tokens, layout in pieces:
            loss, logits, targets = self.forward(tokens, layout)
            matches = (logits.argmax(-1) == targets) | (targets == self.padding)
            scores.append((loss.item() * len(tokens), matches.all(1).sum().item()))
        return scores

    def _check_finite(self) -> None:
        total = torch.stack([weight.detach().sum() for weight in self.weights.values()]).sum()
        if not total.isfinite():
            step, number = self._schedule.step, self._schedule.round
            raise RunError(
                f"the loss turned NaN by step {step} of round {number};"
                f" try a lower train.{'rate' if number else 'seed_rate'}"
            )

"""A Hugging Face model as a `Learner`."""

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
from csi_theory.learners.protocol import WEIGHTS, Work
from csi_theory.store.storage import Files
from neural.batches import Group, size_class
from neural.codecs.base import Layout
from neural.hardware import Hardware
from neural.optimiser import Optimiser, fine_tuning_optimiser
from neural.packing import pack, unpack
from neural.pretrained.base import Base
from neural.pretrained.network import IGNORED, Network
from neural.pretrained.prompts import Growth, Pair, Prompts, Tokens
from neural.trainer import Output, Trainer

MOST_IN_FLOAT64 = 500_000_000  # parameters


class FineTuned(Trainer):
    no_answer = "the model's output did not end, or is not a label"
    padding = IGNORED
    record_every = 10  # a round of fine-tuning is short

    def __init__(self, base: Base, config: Config, text: Text, hardware: Hardware) -> None:
        self.text, self.hardware = text, hardware
        self.prompts = Prompts(base, config.pretrained, text)
        self.network = Network(base, config, hardware)
        self.growth = Growth()
        super().__init__(config, self.network.trained)

    def save(self) -> Files:
        return {WEIGHTS: pack(self.network.trained, {"growth": self.growth})}

    def load(self, files: Files) -> None:
        tensors, notes = unpack(files[WEIGHTS])
        self.network.load(tensors)
        self.growth = Growth(*notes["growth"])

    def fit(self, rounds: Rounds) -> Iterator[Progress]:
        sampler = self.sampler(rounds)
        self.validation_rows = sampler.rows(sampler.groups[-1])  # as many as fit in training
        groups = [group for groups in self.encoded.values() for group in groups]
        self.growth = self.prompts.growth([p for g in groups for p in _pairs(g.tokens, g.layout)])
        yield from super().fit(rounds)
        del self.optimiser  # labelling needs the memory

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

    def new_optimiser(self) -> Optimiser:
        return fine_tuning_optimiser(list(self.weights.values()), self.config.train)

    def forward(self, tokens: Tensor, layout: Layout) -> Output:
        logits, targets = self.network.forward(_pairs(tokens, layout))
        loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=IGNORED)
        return Output(loss, logits, targets)

    def encode(self, examples: Sequence[Example], round: int) -> list[Group]:
        """A group for each size, so that a batch needs little padding."""
        by_size, faults = defaultdict(list), []
        for x, label in examples:
            try:
                pair = self.prompts.pair(x, label)
            except InputError as fault:
                if not round:
                    raise
                faults.append(fault)  # a weak model's own labels must not end the run
            else:
                by_size[size_class(self.text, x)].append(pair)
        if not by_size:
            raise RunError(f"none of round {round}'s labels can be trained on: {faults[0]}")
        if faults:
            warnings.warn(
                f"{len(faults):,} labels of round {round} are left out: {faults[0]}", stacklevel=1
            )
        return [_group(pairs) for pairs in by_size.values()]

    def work_of(self, tokens: Tensor, layout: Layout) -> Work:
        pairs = _pairs(tokens, layout)
        prompts, answers = (sum(map(len, side)) for side in zip(*pairs, strict=True))
        return Work(0, len(pairs), prompts + answers, self.network.flops(prompts, answers))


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

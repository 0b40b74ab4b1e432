"""Examples as tensors, encoded once, and the batches that a round draws from them."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from csi_theory.config.keys import Train
from csi_theory.core.contract import Example, Text
from csi_theory.core.sizes import dimensions
from csi_theory.core.streams import stream
from csi_theory.errors import RunError
from neural.codecs.base import Codec, Layout

MOST_REPEATS = 60
MOST_HELD_OUT = 400
BLOCK = 100  # steps whose row numbers go to the device in one copy

Batch = Sequence[tuple[Tensor, Layout]]


@dataclass
class Group:
    """One round's examples of one size and layout."""

    layout: Layout
    tokens: Tensor  # (examples, prompt and answer), on the device
    indices: npt.NDArray[np.intp]  # row numbers to draw from; a rare label's rows are repeated
    share: float  # of its size's examples
    count: int  # the distinct rows among `indices`

    def only(self, kept: npt.NDArray[np.bool_]) -> "Group":
        """The group with those of its rows that are `kept`."""
        return replace(self, indices=self.indices[kept[self.indices]], count=int(kept.sum()))

    def rows(self, config: Train, batch: int) -> int:
        """How many rows it adds to a batch."""
        rows = batch // config.groups
        if config.batch_tokens:
            rows = min(rows, config.batch_tokens // config.groups // self.tokens.shape[1])
        return max(rows, 1)


def size_class(text: Text, x: Any) -> tuple[int, ...]:
    """Shapes n×m and m×n are drawn as one size."""
    return tuple(sorted(dimensions(text.size(x))))


def encode(
    examples: Sequence[Example], text: Text, codec: Codec, rebalance: float, device: torch.device
) -> list[Group]:
    by_size = defaultdict(list)
    for example in examples:
        by_size[size_class(text, example[0])].append(example)
    groups = []
    for same_size in by_size.values():
        for layout, prompts in codec.group([x for x, _ in same_size]).items():
            answers = {i: codec.answer(*same_size[i]) for i in prompts}
            rows = [prompts[i] + a for i, a in answers.items() if len(a) <= layout.answer_length]
            if not rows:
                continue
            tokens = codec.encode(rows)
            indices = _repeated(tokens[:, layout.prompt_length :][:, codec.label_class], rebalance)
            on_device = torch.from_numpy(tokens).to(device)
            groups.append(
                Group(layout, on_device, indices, len(tokens) / len(same_size), len(tokens))
            )
    if dropped := len(examples) - sum(len(group.tokens) for group in groups):
        reason = "are too long for the model: labels may grow only in proportion to their problems"
        if not groups:
            raise RunError(f"all {dropped:,} new labels {reason}")
        warnings.warn(f"{dropped:,} new labels, now left out, {reason}", stacklevel=1)
    return groups


def _repeated(labels: npt.NDArray[np.int16], power: float) -> npt.NDArray[np.intp]:
    """Each row, (the commonest label's count / its own label's count) ** power times."""
    if not power:
        return np.arange(len(labels))
    keys = [row.tobytes() for row in labels]
    counts = Counter(keys)
    own = np.array([counts[key] for key in keys])
    repeats = np.minimum((own.max() / own) ** power, MOST_REPEATS)
    return np.repeat(np.arange(len(labels)), repeats.round().astype(int))


def _hold_out(groups: Sequence[Group]) -> tuple[list[Group], Batch]:
    """Every twentieth row or so, of the groups that can spare any."""
    total = sum(group.count for group in groups)
    every, fewest = max(20, total // MOST_HELD_OUT), max(2, min(100, total // 50))
    large = [group for group in groups if group.count >= fewest]
    kept = [g.only(np.arange(g.count) % every > 0) if g.count >= fewest else g for g in groups]
    return kept, [(group.tokens[::every].long(), group.layout) for group in large or groups]


class Plan:
    """One round's batches. Any step can be drawn again without the steps before it."""

    def __init__(self, rounds: Sequence[Sequence[Group]], config: Train, seed: int) -> None:
        self.config, self.seed, self.round = config, seed, len(rounds) - 1
        self.batch = config.batch if self.round else config.seed_batch
        rounds = list(rounds)
        if self.round and config.replay:
            rounds[0] = [g.only(np.arange(g.count) < config.replay * g.share) for g in rounds[0]]
        self.held_out: Batch = []
        if config.patience:
            rounds[-1], self.held_out = _hold_out(rounds[-1])
        self.groups = [group for groups in rounds for group in groups]
        self.chances = np.array([group.share for group in self.groups])
        if not config.new_share:
            self.chances = np.array([group.count for group in self.groups], dtype=float)
        elif self.round:
            old, new = np.split(self.chances, [-len(rounds[-1])])
            old *= (1 - config.new_share) / old.sum()
            new *= config.new_share / new.sum()
        self.chances /= self.chances.sum()

    @property
    def lr_scale(self) -> float:
        """A token budget shrinks the batch, and a smaller batch needs a smaller learning rate."""
        fewest = min(group.rows(self.config, self.batch) for group in self.groups)
        return float((fewest / max(self.batch // self.config.groups, 1)) ** 0.5)

    def expected_rows(self, steps: int) -> Iterator[tuple[Group, float]]:
        """How many rows each group adds to so many steps, on average."""
        for group, chance in zip(self.groups, self.chances, strict=True):
            yield group, chance * steps * self.config.groups * group.rows(self.config, self.batch)

    def batches(self, first_step: int) -> Iterator[Batch]:
        """Without end."""
        for block in count(first_step // BLOCK):
            rng = np.random.default_rng(
                stream(self.seed, "batches", self.round, block).getrandbits(128)
            )
            chosen = [self.groups[i] for i in self._choose(rng)]
            rows = [rng.choice(g.indices, g.rows(self.config, self.batch)) for g in chosen]
            on_device = torch.from_numpy(np.concatenate(rows)).to(chosen[0].tokens.device)
            picks = list(zip(chosen, on_device.split([len(r) for r in rows]), strict=True))
            for step in range(max(first_step, block * BLOCK), (block + 1) * BLOCK):
                start = step % BLOCK * self.config.groups
                yield [
                    (g.tokens[r].long(), g.layout)
                    for g, r in picks[start : start + self.config.groups]
                ]

    def _choose(self, rng: np.random.Generator) -> npt.NDArray[np.intp]:
        """Groups for a block of steps. Golden-ratio steps spread them more evenly than chance."""
        points = (rng.random() + np.arange(BLOCK * self.config.groups) * (5**0.5 - 1) / 2) % 1
        return np.searchsorted(self.chances.cumsum()[:-1], points, side="right")

"""Examples as tensors, encoded once, and the batches that a round draws from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from csi_theory.config.learners import Train
from csi_theory.core.contract import Example, Formatter
from csi_theory.core.sizes import dimensions
from csi_theory.core.streams import stream
from csi_theory.errors import RunError
from csi_theory.log import logger
from neural.codecs.base import Codec, Layout

MOST_REPEATS = 60
HELD_OUT = 0.05  # the share of a round's examples that decide when it stops
FEWEST_HELD_OUT, MOST_HELD_OUT = 20, 400
HARD_ROWS = 0.1  # the share of a group that counts as hard
BLOCK = 100  # steps whose row numbers go to the device in one copy

Batch = Sequence[tuple[Tensor, Layout]]


@dataclass
class Group:
    """One round's examples of one size and layout."""

    size: tuple[int, ...]
    layout: Layout
    tokens: Tensor  # (examples, prompt and answer), on the device
    prompts: Sequence[Hashable]  # one for each example; equal for copies of a problem
    indices: npt.NDArray[np.intp]  # row numbers to draw from; a rare label's rows are repeated
    share: float  # of its size's examples
    count: int  # the distinct rows among `indices`

    def only(self, kept: npt.NDArray[np.bool_]) -> "Group":
        """The group with those of its rows that are `kept`."""
        return replace(self, indices=self.indices[kept[self.indices]], count=int(kept.sum()))


def size_class(formatter: Formatter, x: Any) -> tuple[int, ...]:
    """Shapes n×m and m×n are drawn as one size."""
    return tuple(sorted(dimensions(formatter.size(x))))


def encode(
    examples: Sequence[Example],
    formatter: Formatter,
    codec: Codec,
    rebalance: float,
    device: torch.device,
) -> list[Group]:
    """The transformer's groups."""
    by_size = defaultdict(list)
    for example in examples:
        by_size[size_class(formatter, example[0])].append(example)
    groups = []
    for size, same_size in by_size.items():
        for layout, prompts in codec.group([x for x, _ in same_size]).items():
            answers = {i: codec.answer(*same_size[i]) for i in prompts}
            fitting = [i for i in prompts if len(answers[i]) <= layout.answer_length]
            if not fitting:
                continue
            rows = [prompts[i] + answers[i] for i in fitting]
            tokens = codec.encode(rows)
            labels = tokens[:, layout.prompt_length :][:, codec.label_class]
            indices = _repeated(labels, rebalance)
            on_device = torch.from_numpy(tokens).to(device)
            share = len(rows) / len(same_size)
            kept = [prompts[i] for i in fitting]
            groups.append(Group(size, layout, on_device, kept, indices, share, len(rows)))
    if dropped := len(examples) - sum(group.count for group in groups):
        reason = "are too long for the model: labels may grow only in proportion to their problems"
        if not groups:
            raise RunError(f"all {dropped:,} new labels {reason}")
        logger.warning(f"{dropped:,} new labels, now left out, {reason}")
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


def _hold_out(rounds: Sequence[Sequence[Group]]) -> tuple[list[Group], list[Group]]:
    """The last round's groups to train on, and to validate on.

    A validation row is of a problem that occurs only once. Where there are hardly any, the
    examples cover nearly all that can be asked, and some of the training rows serve.
    """
    groups = rounds[-1]
    copies = Counter(prompt for group in chain(*rounds) for prompt in group.prompts)
    is_single = np.array([copies[prompt] == 1 for group in groups for prompt in group.prompts])
    wanted = min(math.ceil(HELD_OUT * len(is_single)), MOST_HELD_OUT)
    can_spare = len(is_single) > 1 and is_single.sum() >= min(wanted, FEWEST_HELD_OUT)
    candidates = np.flatnonzero(is_single) if can_spare else np.arange(len(is_single))
    chosen = np.zeros_like(is_single)
    chosen[candidates[np.linspace(0, len(candidates) - 1, wanted).astype(int)]] = True
    masks = np.split(chosen, np.cumsum([group.count for group in groups])[:-1])
    pairs = list(zip(groups, masks, strict=True))
    training = [group.only(~mask) for group, mask in pairs if not mask.all()]
    validation = [group.only(mask) for group, mask in pairs if mask.any()]
    return training if can_spare else list(groups), validation


def _novelty(rounds: Sequence[Sequence[Group]]) -> float:
    """1, unless the last round holds only a few leftovers of sizes that are already trained."""
    trained = {group.size for groups in rounds[:-1] for group in groups}
    if any(group.size not in trained for group in rounds[-1]):
        return 1
    counts = [sum(group.count for group in groups) for groups in rounds[1:]]
    return counts[-1] / max(counts)


def _chances(rounds: Sequence[Sequence[Group]], config: Train) -> npt.NDArray[np.float64]:
    """The share of the batches that each group gets."""
    groups = [group for groups in rounds for group in groups]
    chances = np.array([g.share if config.new_share else g.count for g in groups], dtype=float)
    if len(rounds) > 1 and config.new_share:
        old, new = np.split(chances, [-len(rounds[-1])])
        new_share = config.new_share * _novelty(rounds)
        old *= (1 - new_share) / old.sum()
        new *= new_share / new.sum()
    chances /= chances.sum()
    seed, composed = np.split(chances, [len(rounds[0])])
    if len(rounds) > 1 and seed.sum() < config.seed_share:
        seed *= config.seed_share / seed.sum()
        composed *= (1 - config.seed_share) / composed.sum()
    return chances


class BatchSampler:
    """One round's batches. Any step can be drawn again without the steps before it."""

    def __init__(
        self, rounds: Sequence[Sequence[Group]], config: Train, seed: int, validates: bool = False
    ) -> None:
        self.config, self.seed, self.round = config, seed, len(rounds) - 1
        batch = config.batch if self.round else config.seed_batch
        self._group_rows = max(batch // config.groups, 1)
        rounds = list(rounds)
        if self.round and config.replay:
            rounds[0] = [g.only(np.arange(g.count) < config.replay * g.share) for g in rounds[0]]
        self.held_out: Batch = []
        if validates:
            rounds[-1], validation = _hold_out(rounds)
            self.held_out = [
                (tokens.long(), group.layout)
                for group in validation
                for tokens in group.tokens[np.unique(group.indices)].split(self.rows(group))
            ]
        self.groups = [group for groups in rounds for group in groups]
        self._old_groups = len(self.groups) - len(rounds[-1])
        self.chances = _chances(rounds, config)
        # A token budget shrinks the batch, and a smaller batch needs a smaller learning rate.
        self.lr_scale: float = (min(map(self.rows, self.groups)) / self._group_rows) ** 0.5

    def favour_hard_rows(self, losses: Callable[[Batch], list[Tensor]]) -> None:
        """Only in earlier rounds' groups: at a new size, every row has a high loss."""
        share = self.config.hard_share
        for i, group in enumerate(self.groups[: self._old_groups]):
            pieces = group.tokens[group.indices].split(self.rows(group) * self.config.groups)
            by_row = torch.cat(losses([(tokens.long(), group.layout) for tokens in pieces]))
            highest = by_row.topk(math.ceil(HARD_ROWS * len(by_row))).indices.numpy()
            repeats = np.resize(group.indices[highest], round(len(by_row) * share / (1 - share)))
            self.groups[i] = replace(group, indices=np.concatenate([group.indices, repeats]))

    def rows(self, group: Group) -> int:
        """How many rows the group adds to a batch that it is chosen for."""
        if not self.config.batch_tokens:
            return self._group_rows
        fitting = self.config.batch_tokens // self.config.groups // group.tokens.shape[1]
        return max(min(self._group_rows, fitting), 1)

    def batches(self, first_step: int) -> Iterator[Batch]:
        """The batches from this step on, without end."""
        first_block, skipped = divmod(first_step, BLOCK)
        batches = chain.from_iterable(map(self._block, count(first_block)))
        return islice(batches, skipped, None)

    def _block(self, number: int) -> Iterator[Batch]:
        per_step = self.config.groups
        seed = stream(self.seed, "batches", self.round, number).getrandbits(128)
        rng = np.random.default_rng(seed)
        # Golden-ratio steps spread the groups more evenly than chance does.
        points = (rng.random() + np.arange(BLOCK * per_step) * (5**0.5 - 1) / 2) % 1
        numbers = np.searchsorted(self.chances.cumsum()[:-1], points, side="right")
        chosen = [self.groups[i] for i in numbers]
        rows = [rng.choice(group.indices, self.rows(group)) for group in chosen]
        on_device = torch.from_numpy(np.concatenate(rows)).to(chosen[0].tokens.device)
        picks = list(zip(chosen, on_device.split([len(r) for r in rows]), strict=True))
        for start in range(0, len(picks), per_step):
            yield [(g.tokens[r].long(), g.layout) for g, r in picks[start : start + per_step]]

"""Several transformers that vote, stored and counted as one learner."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Formatter, Progress
from csi_theory.core.streams import stream
from csi_theory.errors import InputError
from csi_theory.learners.protocol import WEIGHTS, Trainable, Work
from csi_theory.learners.vote import Vote
from csi_theory.store.storage import Files
from neural.hardware import Hardware
from neural.learner import Transformer
from neural.packing import pack, unpack


class Committee(Vote[Transformer], Trainable):
    """Its work is that of all the voters together, and its history the first one's."""

    no_answer = "too few voters agree"

    def __init__(self, voters: Sequence[Transformer], quorum: float) -> None:
        super().__init__(voters, math.ceil(round(quorum * len(voters), 6)))

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        for progress in super().fit(rounds):
            self._count_work()
            yield progress
        self._count_work()  # a round resumed at its last step yields nothing

    def save(self) -> Files:
        return {WEIGHTS: _join([voter.save()[WEIGHTS] for voter in self.voters])}

    def checkpoint(self) -> bytes:
        return _join([voter.checkpoint() for voter in self.voters])

    def resume(self, checkpoint: bytes) -> None:
        for voter, own in zip(self.voters, _split(checkpoint), strict=True):
            voter.resume(own)

    def unseen(self, text: str) -> str:
        return self.voters[0].unseen(text)

    def use_float64(self) -> None:
        for voter in self.voters:
            voter.use_float64()

    def _count_work(self) -> None:
        self.work = sum((voter.work for voter in self.voters), Work())
        self.history = self.voters[0].history


def new_learner(
    config: Config, formatter: Formatter, seed_examples: Sequence[Example], hardware: Hardware
) -> Trainable:
    voters = [Transformer.new(own, formatter, seed_examples, hardware) for own in _configs(config)]
    return voters[0] if config.voters == 1 else Committee(voters, config.quorum)


def load_learner(
    config: Config, formatter: Formatter, weights: bytes, hardware: Hardware
) -> Trainable:
    files = [weights] if config.voters == 1 else _split(weights)
    if len(files) != config.voters:
        raise InputError("the run's config.json does not fit its weights")
    pairs = zip(_configs(config), files, strict=True)
    voters = [Transformer.load(own, formatter, file, hardware) for own, file in pairs]
    return voters[0] if config.voters == 1 else Committee(voters, config.quorum)


def _configs(config: Config) -> list[Config]:
    """Each voter has its own first weights and batches. The first is the run's lone model."""
    seeds = [stream(config.seed, "voter", i).getrandbits(63) for i in range(1, config.voters)]
    return [config, *(replace(config, seed=seed) for seed in seeds)]


def _join(files: Sequence[bytes]) -> bytes:
    tensors, notes = zip(*map(unpack, files), strict=True)
    named = {f"{i}/{name}": t for i, own in enumerate(tensors) for name, t in own.items()}
    return pack(named, {"voters": notes})


def _split(file: bytes) -> list[bytes]:
    tensors, notes = unpack(file)
    return [
        pack({n.partition("/")[2]: t for n, t in tensors.items() if n.startswith(f"{i}/")}, own)
        for i, own in enumerate(notes.get("voters", []))
    ]

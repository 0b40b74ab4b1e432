"""Several transformers that vote, stored and counted as one learner."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from csi_theory import Progress, Task, Vote
from csi_theory.core.contract import Example
from csi_theory.core.streams import stream
from csi_theory.errors import InputError
from csi_theory.runs.config import Config
from csi_theory.runs.trainable import Trainable, Work
from neural.hardware import Hardware
from neural.learner import Transformer
from neural.packing import pack, unpack


class Committee(Vote[Transformer]):
    """Its work is that of all the voters together."""

    def __init__(self, voters: Sequence[Transformer], quorum: float) -> None:
        super().__init__(voters, math.ceil(round(quorum * len(voters), 6)))
        self.work = Work()

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        for progress in super().fit(rounds):
            self._count_work()
            yield progress
        self._count_work()  # a round resumed at its last step yields nothing

    def reproduces(self, examples: Sequence[Example]) -> list[bool]:
        hits = zip(*(voter.reproduces(examples) for voter in self.voters), strict=True)
        return [sum(row) >= self.quorum for row in hits]

    def weights(self) -> bytes:
        return _join([voter.weights() for voter in self.voters])

    def checkpoint(self) -> bytes:
        return _join([voter.checkpoint() for voter in self.voters])

    def resume(self, checkpoint: bytes) -> None:
        for voter, own in zip(self.voters, _split(checkpoint), strict=True):
            voter.resume(own)

    def estimate(self, rounds: Sequence[Sequence[Example]]) -> Work:
        return sum((voter.estimate(rounds) for voter in self.voters), Work())

    def steady(self) -> None:
        for voter in self.voters:
            voter.steady()

    @property
    def parameters(self) -> int:
        return sum(voter.parameters for voter in self.voters)

    @property
    def characters(self) -> str:
        return self.voters[0].characters

    def _count_work(self) -> None:
        self.work = sum((voter.work for voter in self.voters), Work())


def new_learner(
    config: Config, task: Task, seed_examples: Sequence[Example], hardware: Hardware
) -> Trainable:
    voters = [Transformer.new(own, task, seed_examples, hardware) for own in _configs(config)]
    return voters[0] if config.voters == 1 else Committee(voters, config.quorum)


def load_learner(config: Config, task: Task, weights: bytes, hardware: Hardware) -> Trainable:
    if config.voters == 1:
        return Transformer.load(config, task, weights, hardware)
    files = _split(weights)
    if len(files) != config.voters:
        raise InputError("the run's config.json does not fit its weights")
    pairs = zip(_configs(config), files, strict=True)
    return Committee([Transformer.load(c, task, w, hardware) for c, w in pairs], config.quorum)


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

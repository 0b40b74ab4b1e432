"""What a run needs of a model: a `LearnerFactory` makes and loads a `Trainable`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Formatter, Progress
from csi_theory.core.proposals import Rounds
from csi_theory.store.storage import Files, Row

WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Machine:
    """How a run executes. None of it is config: a run may be resumed with other values."""

    device: str | None = None
    threads: int = 1
    compile: bool = False
    trust_remote_code: bool = False  # of a Hugging Face model
    trust_code: bool = False  # of a run that somebody else made
    tensorboard: bool = False


class Work(NamedTuple):
    """The training done in one round."""

    steps: int = 0
    examples_seen: int = 0
    tokens: int = 0
    flops: int = 0

    def __add__(self, other: "Work") -> "Work":  # type: ignore[override]
        return Work(*(a + b for a, b in zip(self, other, strict=True)))


class Cost(NamedTuple):
    parameters: int
    rounds: list[Work]  # the seed's first; training alone, without labelling and scoring

    @property
    def total(self) -> Work:
        return sum(self.rounds, Work())


class Trainable(Protocol):
    """Subclass it for the defaults. Only `fit`, `predict` and `save` have none."""

    work: Work = Work()  # in the latest round
    history: Sequence[Row] = ()  # the latest round's rows of training.csv, so far
    no_answer: str = "the model's output is not a label"  # why `predict` gives None

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]: ...

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]: ...

    def save(self) -> Files: ...

    def checkpoint(self) -> bytes | None:
        """All that `fit` needs to resume at the step that it last yielded, if it can."""
        return None

    def resume(self, checkpoint: bytes) -> None:
        """Have the next `fit` resume at `checkpoint`. Until then, predictions are unchanged."""
        return None

    def unseen(self, text: str) -> str:
        """What kind of token in `text` the model never met, such as 'words'; empty if none."""
        return ""

    def use_float64(self) -> None:
        """Predict so that the rounding of another batch size cannot change an answer."""
        return None


class LearnerFactory(ABC):
    """Subclass it for the defaults. Making one loads no weights, and need not import torch."""

    name: str = ""  # for the config, where that differs from what the user gave
    divisible = False  # whether its learners share their work among `processes`
    found: Mapping[str, Any] = MappingProxyType({})  # for the run's record, or from it
    source: Mapping[str, bytes] = MappingProxyType(
        {}
    )  # what a run must keep to make this learner again

    @abstractmethod
    def new(
        self, config: Config, formatter: Formatter, seed_examples: Sequence[Example]
    ) -> Trainable: ...

    @abstractmethod
    def load(self, config: Config, formatter: Formatter, files: Files) -> Trainable: ...

    def defaults(self) -> Mapping[str, Any]:
        """Settings that take the place of the preset's."""
        return {}

    def resolve(self, config: Config) -> Config:
        """Refuse settings that do not suit this learner, and note in `found` what it works out."""
        return config

    def decides_seed_model(self, key: str) -> bool:
        """Whether runs that differ in this key of ours cannot share a seed model."""
        return False

    def pads(self, config: Config) -> bool:
        """Whether a problem below the trained sizes is padded to one of them."""
        return False

    def check_examples(
        self, config: Config, formatter: Formatter, examples: Sequence[Example]
    ) -> None:
        """Before any training, refuse what the model would misread.

        The label of a problem that is yet to be labelled is None.
        """
        return None

    def unseen_tokens(
        self, config: Config, formatter: Formatter, examples: Sequence[Example]
    ) -> Callable[[str], str]:
        """`Trainable.unseen` of a model that is trained on these examples."""
        return lambda text: ""

    def export(self, config: Config, files: Files, folder: Path) -> None:
        """Write a saved model as other libraries read it, if they do."""
        return None

    def hardware(self, config: Config) -> str:
        """Where it runs, in words. Raises if that cannot be used."""
        return "this process"

    def cost(self, config: Config, formatter: Formatter, fits: Sequence[Rounds]) -> Cost:
        """Of a call of `fit` on each of these, without allocating weights. Zero if unknown."""
        return Cost(0, [Work() for _ in fits])

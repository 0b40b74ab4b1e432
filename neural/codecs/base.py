"""A codec writes problems and labels as tokens. It formats; it never calculates."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from csi_theory.config.learners import Model
from csi_theory.core.contract import Example, Formatter

# Private-use characters, so that they clash with no task's text.
START, EQUALS, END, PAD, UNKNOWN = map(chr, range(0xE000, 0xE005))
TokenArray = npt.NDArray[np.int16]


@dataclass(frozen=True, eq=False)
class Layout:
    """What all problems of one shape share. It depends on the problem alone, never on a label."""

    prompt_length: int
    answer_length: int  # the most tokens that are ever decoded
    positions: Sequence[tuple[int, ...]]  # for each token, one number a level
    segments: Sequence[int]

    def __reduce__(self) -> tuple[Any, ...]:
        """Models cache by layout, so one that is sent to a process again must be the same there."""
        lengths = self.prompt_length, self.answer_length
        return _received, (*lengths, tuple(self.positions), tuple(self.segments))


@cache
def _received(*fields: Any) -> Layout:
    return Layout(*fields)


class Codec(ABC):
    """One character of `alphabet` is one token."""

    alphabet: str
    task: ClassVar[type] = object  # the kind of task that it can write
    pads: ClassVar[bool] = False  # whether a short problem is padded to a trained size
    label_class = slice(None)  # the answer tokens that `train.rebalance` counts

    def __init__(self, model: Model, formatter: Formatter) -> None:
        self.formatter = formatter
        codes = [ord(character) for character in self.alphabet]
        self._codes = np.array(codes, dtype="<u4")
        self._tokens = np.full(max(codes) + 2, self.token(UNKNOWN), dtype=np.int16)
        self._tokens[codes] = range(len(codes))
        self._layouts: dict[Hashable, Layout] = {}

    @classmethod
    def survey(cls, formatter: Formatter, examples: Sequence[Example]) -> dict[str, Any]:
        """Further arguments of `__init__`, from the seed data. They are stored with the weights."""
        return {}

    def unseen(self, text: str) -> str:
        """What kind of token in `text` the seed data never held; empty if none."""
        return ""

    @abstractmethod
    def prompt(self, x: Any) -> str: ...

    @abstractmethod
    def answer(self, x: Any, label: Any) -> str: ...

    @abstractmethod
    def read(self, x: Any, answer: str) -> Any:
        """The label that `answer` spells, or None."""

    @abstractmethod
    def layout(self, shape: Any) -> Layout: ...

    def shape(self, x: Any, prompt: str) -> Hashable:
        """Problems of equal shape have equal layouts."""
        return len(prompt)

    def token(self, character: str) -> int:
        """-1 for a character outside the alphabet."""
        return self.alphabet.find(character)

    def group(self, problems: Sequence[Any]) -> dict[Layout, dict[int, str]]:
        """The prompts by their index, under their layouts, so that no batch needs padding."""
        by_shape: dict[Hashable, dict[int, str]] = defaultdict(dict)
        for i, x in enumerate(problems):
            prompt = self.prompt(x)
            by_shape[self.shape(x, prompt)][i] = prompt
        for shape in by_shape.keys() - self._layouts.keys():
            self._layouts[shape] = self.layout(shape)
        return {self._layouts[shape]: prompts for shape, prompts in by_shape.items()}

    def encode(self, texts: Sequence[str]) -> TokenArray:
        """A row for each text, padded to the longest."""
        length = max(map(len, texts))
        joined = "".join([text.ljust(length, PAD) for text in texts])
        codes = np.frombuffer(joined.encode("utf-32-le", "replace"), dtype="<u4")
        return self._tokens.take(codes, mode="clip").reshape(len(texts), length)

    def decode(self, tokens: npt.NDArray[Any]) -> list[str]:
        joined, length = self._codes[tokens].tobytes().decode("utf-32-le"), tokens.shape[1]
        return [joined[i : i + length] for i in range(0, len(joined), length)]

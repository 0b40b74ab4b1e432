"""The codecs for any task's own text: a token for each character, or for each word."""

import math
import string
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from csi_theory.config.learners import Model
from csi_theory.core.contract import Example, Formatter
from csi_theory.errors import InputError
from neural.codecs.base import END, EQUALS, PAD, START, UNKNOWN, Codec, Layout

MOST_TOKENS = 30_000
_FIRST_WORD = 0x10000  # words stand as the characters from here on


class CharacterCodec(Codec):
    """`seen` holds the seed data's tokens; `stretch` is its largest ratio of a label's length to
    its problem's."""

    bare = False  # leave out every hint of position
    unit, separator = "characters", ""

    def __init__(
        self, model: Model, formatter: Formatter, seen: Sequence[str], stretch: float
    ) -> None:
        self.seen, self.stretch = set(seen), stretch
        self.write = formatter.write_label
        self.alphabet = START + EQUALS + END + PAD + UNKNOWN + self._characters()
        super().__init__(model, formatter)

    @classmethod
    def survey(cls, formatter: Formatter, examples: Sequence[Example]) -> dict[str, Any]:
        pairs = [
            (cls.split(formatter.write_problem(x)), cls.split(formatter.write_label(y)))
            for x, y in examples
        ]
        seen = {token for pair in pairs for tokens in pair for token in tokens}
        if len(seen) > MOST_TOKENS:
            raise InputError(f"the data has {len(seen):,} {cls.unit}; the limit is {MOST_TOKENS:,}")
        stretch = max(len(label) / max(len(problem), 1) for problem, label in pairs)
        return {"seen": cls.split(cls.separator.join(sorted(seen))), "stretch": stretch}

    @staticmethod
    def split(text: str) -> Sequence[str]:
        return text

    def _characters(self) -> str:
        usual = string.digits + string.ascii_letters + string.punctuation + " "
        return "".join(sorted({*self.seen, *usual}))

    def _spell(self, text: str) -> str:
        """A character for each token."""
        return text

    def _unspell(self, characters: str) -> str:
        return characters

    def unseen(self, text: str) -> str:
        return "" if self.seen.issuperset(self.split(text)) else self.unit

    def prompt(self, x: Any) -> str:
        return START + self._spell(self.formatter.write_problem(x)) + EQUALS

    def answer(self, x: Any, label: Any) -> str:
        return self._spell(self.write(label)) + END

    def read(self, x: Any, answer: str) -> Any:
        spelt, ended, _ = answer.partition(END)
        if not ended or any(mark in spelt for mark in (START, EQUALS, PAD, UNKNOWN)):
            return None
        try:
            label = self.formatter.read_label(self._unspell(spelt))
        except (ValueError, LookupError):
            return None
        return label if self._spell(self.write(label)) == spelt else None  # one spelling a label

    def shape(self, x: Any, prompt: str) -> tuple[int, tuple[int, ...] | None]:
        length = len(prompt) - 2
        if self.bare:
            return length, None
        own = self.formatter.positions(self.formatter.write_problem(x), self._limit(length))
        return length, None if own is None else tuple(own)

    def layout(self, shape: tuple[int, tuple[int, ...] | None]) -> Layout:
        length, own = shape
        limit = self._limit(length)
        if own is not None and len(own) != length + limit:
            raise InputError(
                f"positions() gave {len(own)} positions for a problem of {length} {self.unit} and"
                f" an answer of {limit}; it must give one for each"
            )
        # From `=` on, a token takes the position of the token that it predicts.
        positions: list[tuple[int, ...]]
        if own is None:
            # Counted from each end of the problem, since an answer may follow it either way.
            positions = [(i, length - 1 - i) for i in range(-1, length)]
            positions += [(j, j) for j in range(limit + 1)]
            segments = [0] * (length + 1)
        else:
            positions = [(place,) for place in (-1, *own, 0)]
            # Where a task's positions start again, as for a second operand, so does a segment.
            restarts = accumulate((b < a for a, b in pairwise(own[:length])), initial=0)
            segments = [0, *(min(count, 2) for count in restarts)][: length + 1]
        segments += [0 if self.bare else 3] * (limit + 1)
        return Layout(length + 2, limit, positions, segments)

    def _limit(self, length: int) -> int:
        return math.ceil(2 * self.stretch * length) + 8


class AnswerCodec(CharacterCodec):
    """It leaves out a label's scratchpad, where the task reads an answer alone as a label."""

    bare = True

    def __init__(self, *arguments: Any, whole_labels: bool = False, **state: Any) -> None:
        super().__init__(*arguments, **state)
        self.write = self.formatter.write_label if whole_labels else self.formatter.write_answer

    @classmethod
    def survey(cls, formatter: Formatter, examples: Sequence[Example]) -> dict[str, Any]:
        suffices = all(_answer_is_a_label(formatter, label) for _, label in examples)
        return {**super().survey(formatter, examples), "whole_labels": not suffices}


def _answer_is_a_label(formatter: Formatter, label: Any) -> bool:
    answer = formatter.write_answer(label)
    if isinstance(label, str):  # any text reads as one, whether or not the rule can use it
        return answer == formatter.write_label(label)
    try:
        read = formatter.read_label(answer)
    except (ValueError, LookupError):
        return False
    return type(read) is type(label) and formatter.write_answer(read) == answer


class WordCodec(CharacterCodec):
    """Words are separated by white space, and written back with one space between them."""

    unit, separator = "words", " "

    @staticmethod
    def split(text: str) -> Sequence[str]:
        return text.split()

    def _characters(self) -> str:
        self._words = sorted(self.seen)
        self._character = {word: chr(_FIRST_WORD + i) for i, word in enumerate(self._words)}
        return "".join(self._character.values())

    def _spell(self, text: str) -> str:
        return "".join([self._character.get(word, UNKNOWN) for word in text.split()])

    def _unspell(self, characters: str) -> str:
        return " ".join(self._words[ord(c) - _FIRST_WORD] for c in characters)

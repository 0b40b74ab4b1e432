"""The default codec: any task's own text forms, a token for each character."""

import math
import string
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from csi_theory import Task
from csi_theory.core.contract import Example
from csi_theory.errors import InputError
from neural.codecs.base import END, EQUALS, PAD, START, UNKNOWN, Codec, Layout


class CharacterCodec(Codec):
    """`seen` holds the seed data's characters; `stretch` is its largest ratio of a label's length
    to its problem's. `bare` leaves out a label's working and every hint of position."""

    def __init__(self, task: Task, seen: str, stretch: float, bare: bool) -> None:
        self.task, self.stretch, self.bare = task, stretch, bare
        self.write = task.write_answer if bare else task.write_label
        characters = sorted(
            {*seen, *string.digits, *string.ascii_letters, *string.punctuation, " "}
        )
        self.alphabet = START + EQUALS + END + PAD + UNKNOWN + "".join(characters)
        super().__init__()

    @staticmethod
    def survey(task: Task, examples: Sequence[Example]) -> dict[str, Any]:
        """`seen` and `stretch`, from the seed data."""
        texts = [(task.write_problem(x), task.write_label(label)) for x, label in examples]
        return {
            "seen": "".join(sorted(set("".join(problem + label for problem, label in texts)))),
            "stretch": max(len(label) / max(len(problem), 1) for problem, label in texts),
        }

    def prompt(self, x: Any) -> str:
        return START + self.task.write_problem(x) + EQUALS

    def answer(self, x: Any, label: Any) -> str:
        return self.write(label) + END

    def read(self, x: Any, answer: str) -> Any:
        text, ended, _ = answer.partition(END)
        if not ended or any(mark in text for mark in (START, EQUALS, PAD, UNKNOWN)):
            return None
        try:
            label = self.task.read_label(text)
        except (ValueError, LookupError):
            return None
        return label if self.write(label) == text else None  # one spelling for each label

    def shape(self, x: Any, prompt: str) -> tuple[int, tuple[int, ...] | None]:
        length = len(prompt) - 2
        own = None if self.bare else self.task.positions(prompt[1:-1], self._limit(length))
        return length, None if own is None else tuple(own)

    def layout(self, shape: tuple[int, tuple[int, ...] | None]) -> Layout:
        length, own = shape
        limit = self._limit(length)
        if own is not None and len(own) != length + limit:
            raise InputError(
                f"positions() gave {len(own)} positions for a problem of {length} characters and"
                f" an answer of {limit}; it must give one for each"
            )
        # From `=` on, a token takes the position of the character that it predicts.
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

"""Problems and labels as tokens. What the model would misread is refused, and nothing is cut."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from statistics import StatisticsError, linear_regression
from typing import Any, NamedTuple

from csi_theory.config.learners import Pretrained
from csi_theory.core.contract import Example, Formatter
from csi_theory.errors import InputError
from csi_theory.log import logger
from neural.pretrained.base import BaseModel, Tokens

FIELD = "{problem}"

Pair = tuple[Tokens, Tokens]  # a prompt, and its answer with the end token


class Growth(NamedTuple):
    """How the tokens of an answer grow with those of its problem."""

    slope: float = 0
    intercept: float = 1
    ratio: float = 0  # the largest seen


class Prompts:
    def __init__(self, base: BaseModel, config: Pretrained, formatter: Formatter) -> None:
        self.base, self.config, self.formatter = base, config, formatter
        self.chat = config.chat and bool(base.tokenizer.chat_template)
        # A word that continues plain text has other tokens than one that begins it.
        self.gap = " " if base.causal and not self.chat else ""
        self.growth = Growth()
        self._overhead = len(base.encode_prompt(config.prompt.replace(FIELD, ""), self.chat))

    def pair(self, x: Any, label: Any) -> Pair:
        prompt, written = self._prompt(x), self.formatter.write_label(label)
        answer = self.base.encode(self.gap + written)
        _require_intact("label", written, self.base.decode(answer).removeprefix(self.gap))
        self._require_room(x, prompt, len(answer) + 1)
        return prompt, [*answer, self.base.end]

    def question(self, x: Any) -> Tokens:
        """The prompt, if it leaves room for an answer of the length that is to be expected."""
        prompt = self._prompt(x)
        expected = self.growth.slope * self._problem_length(prompt) + self.growth.intercept
        self._require_room(x, prompt, max(round(expected), 1), "about ")
        return prompt

    def most_new_tokens(self, prompt: Tokens) -> int:
        """Where to give up on an answer that does not end."""
        generous = math.ceil(1.5 * self.growth.ratio * self._problem_length(prompt)) + 4
        return min(self.config.max_new_tokens or generous, self.base.room(prompt))

    def read(self, answer: Tokens) -> Any:
        """None if the answer did not end, or is no label."""
        reply = self.base.read(answer, [self.base.end])
        return reply.label(lambda text: self.formatter.read_label(text.removeprefix(self.gap)))

    def fit_growth(self, pairs: Sequence[Pair]) -> None:
        problems = [self._problem_length(prompt) for prompt, _ in pairs]
        answers = [len(answer) for _, answer in pairs]
        ratio = max((y - 1) / x for x, y in zip(problems, answers, strict=True))
        try:
            self.growth = Growth(*linear_regression(problems, answers), ratio)
        except StatisticsError:  # the problems are all of one length
            self.growth = Growth(0, min(answers), ratio)

    def check_examples(self, examples: Sequence[Example]) -> None:
        self.fit_growth([self.pair(x, label) for x, label in examples if label is not None])
        for x, label in examples:
            if label is None:
                self.question(x)
        words = self.config.prompt.replace(FIELD, "a")
        read = self.base.decode(self.base.encode(words))
        if read != words:
            logger.warning(f"the tokeniser reads the prompt {words!r:.80} as {read!r:.80}")

    def _prompt(self, x: Any) -> Tokens:
        problem = self.formatter.write_problem(x)
        _require_intact("problem", problem, self.base.decode(self.base.encode(problem)))
        prompt = self.config.prompt.replace(FIELD, problem)
        if self.chat and problem not in self.base.in_chat(prompt):
            raise InputError(
                f"the chat template alters the problem {problem!r:.80}; set pretrained.chat = false"
            )
        return self.base.encode_prompt(prompt, self.chat)

    def _problem_length(self, prompt: Tokens) -> int:
        return max(len(prompt) - self._overhead, 1)

    def _require_room(self, x: Any, prompt: Tokens, answer: int, about: str = "") -> None:
        problem = self.formatter.write_problem(x)
        self.base.require_room(problem, prompt, answer, about)
        if 0 < self.config.max_new_tokens < answer:
            raise InputError(
                f"the answer to {problem!r:.60} takes {about}{answer:,} tokens,"
                f" but pretrained.max_new_tokens is {self.config.max_new_tokens:,}"
            )


def _require_intact(noun: str, written: str, read: str) -> None:
    if read != written:
        at = next(i for i, (a, b) in enumerate(zip_longest(written, read)) if a != b)
        start = max(at - 30, 0)
        before, after = (("…" if start else "") + s[start : at + 30] for s in (written, read))
        raise InputError(
            f"the {noun} {before!r} does not survive the model's tokeniser, which gives back"
            f" {after!r}; write it another way with write_{noun}, or choose another model"
        )

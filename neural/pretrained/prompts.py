"""Problems and labels as tokens. What the model would misread is refused, and nothing is cut."""

import math
from collections.abc import Sequence
from statistics import StatisticsError, linear_regression
from typing import Any, NamedTuple

from csi_theory.config.keys import Pretrained
from csi_theory.core.contract import Example, Text
from csi_theory.errors import InputError
from neural.pretrained.base import Base

FIELD = "{problem}"

Tokens = list[int]
Pair = tuple[Tokens, Tokens]  # a prompt, and its answer with the end token


class Growth(NamedTuple):
    """How the tokens of an answer grow with those of its problem."""

    slope: float = 0
    intercept: float = 1
    ratio: float = 0  # the largest seen


class Prompts:
    def __init__(self, base: Base, config: Pretrained, text: Text) -> None:
        self.config, self.text = config, text
        self.causal = not base.config.is_encoder_decoder
        self.tokenizer, self.context = base.tokenizer, base.context
        self.end: int = self.tokenizer.eos_token_id
        self.chat = config.chat and base.chats
        # A word that goes on from plain text has other tokens than one that begins it.
        self.gap = " " if self.causal and not self.chat else ""
        self._overhead = len(self._prompt_tokens(self._render("")))

    def pair(self, x: Any, label: Any) -> Pair:
        prompt, written = self._prompt(x), self.text.write_label(label)
        answer = self._encode(self.gap + written)
        self._require_intact("label", written, self.decode(answer).removeprefix(self.gap))
        self._require_room(x, prompt, len(answer) + 1)
        return prompt, [*answer, self.end]

    def question(self, x: Any, growth: Growth) -> Tokens:
        """The prompt, if it leaves room for an answer of the length that is to be expected."""
        prompt = self._prompt(x)
        expected = growth.slope * self._problem_length(prompt) + growth.intercept
        self._require_room(x, prompt, max(round(expected), 1), "about ")
        return prompt

    def most_new_tokens(self, prompt: Tokens, growth: Growth) -> int:
        """Where to give up on an answer that does not end."""
        generous = math.ceil(1.5 * growth.ratio * self._problem_length(prompt)) + 4
        return min(self.config.max_new_tokens or generous, self._room(prompt))

    def read(self, answer: Tokens) -> Any:
        """None if the answer did not end, or is no label."""
        if self.end not in answer:
            return None
        written = self.decode(answer[: answer.index(self.end)]).removeprefix(self.gap)
        try:
            return self.text.read_label(written)
        except ValueError:
            return None

    def growth(self, pairs: Sequence[Pair]) -> Growth:
        xs, ys = [self._problem_length(p) for p, _ in pairs], [len(a) for _, a in pairs]
        ratio = max((y - 1) / x for x, y in zip(xs, ys, strict=True))
        try:
            return Growth(*linear_regression(xs, ys), ratio)
        except StatisticsError:  # the problems are all of one length
            return Growth(0, min(ys), ratio)

    def check_examples(self, examples: Sequence[Example]) -> list[str]:
        growth = self.growth([self.pair(x, y) for x, y in examples if y is not None])
        for x in (x for x, label in examples if label is None):
            self.question(x, growth)
        words = self.config.prompt.replace(FIELD, "a")
        if (read := self.decode(self._encode(words))) != words:
            return [f"warning: the tokeniser reads the prompt {words!r:.80} as {read!r:.80}"]
        return []

    def decode(self, tokens: Tokens) -> str:
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return str(self.tokenizer.decode(tokens, **options))

    def _encode(self, text: str, special: bool = False) -> Tokens:
        return list(self.tokenizer.encode(text, add_special_tokens=special, verbose=False))

    def _render(self, problem: str) -> str:
        prompt = self.config.prompt.replace(FIELD, problem)
        if not self.chat:
            return prompt
        turn, options = {"role": "user", "content": prompt}, {"add_generation_prompt": True}
        return str(self.tokenizer.apply_chat_template([turn], tokenize=False, **options))

    def _prompt_tokens(self, prompt: str) -> Tokens:
        return self._encode(prompt, special=not self.chat)  # a chat template writes its own

    def _prompt(self, x: Any) -> Tokens:
        problem = self.text.write_problem(x)
        self._require_intact("problem", problem, self.decode(self._encode(problem)))
        if problem not in (prompt := self._render(problem)):
            raise InputError(
                f"the chat template alters the problem {problem!r:.80}; set pretrained.chat = false"
            )
        return self._prompt_tokens(prompt)

    def _problem_length(self, prompt: Tokens) -> int:
        return max(len(prompt) - self._overhead, 1)

    def _room(self, prompt: Tokens) -> int:
        """For the answer. An encoder-decoder gives it a context of its own."""
        return self.context - len(prompt) * self.causal

    def _require_room(self, x: Any, prompt: Tokens, answer: int, about: str = "") -> None:
        needs = f"the problem {self.text.write_problem(x)!r:.60} takes {len(prompt):,} tokens and"
        needs += f" its answer {about}{answer:,}"
        if len(prompt) > self.context or answer > self._room(prompt):
            raise InputError(
                f"{needs}, but the model's context holds {self.context:,}"
                f" {'for both' if self.causal else 'for each'}"
            )
        if 0 < self.config.max_new_tokens < answer:
            raise InputError(
                f"{needs}, but pretrained.max_new_tokens is {self.config.max_new_tokens:,}"
            )

    def _require_intact(self, noun: str, written: str, read: str) -> None:
        if read != written:
            pairs = enumerate(zip(written, read, strict=False))
            at = next((i for i, (a, b) in pairs if a != b), min(len(written), len(read)))
            start = max(at - 30, 0)
            before, after = ("…" * bool(start) + s[start : at + 30] for s in (written, read))
            raise InputError(
                f"the {noun} {before!r} does not survive the model's tokeniser, which gives back"
                f" {after!r}; write it another way with write_{noun}, or choose another model"
            )

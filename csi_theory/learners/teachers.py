"""The teachers that `--teacher` names: a served model, a Hugging Face model or a user's own."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

from csi_theory.config.teaching import Teaching
from csi_theory.core.composing import ask_foreign
from csi_theory.core.contract import Task
from csi_theory.core.values import fingerprint
from csi_theory.errors import InputError, RunError
from csi_theory.learners.custom import factory_in_file, factory_of
from csi_theory.learners.files_read import are_unchanged, noting_files, stamps
from csi_theory.learners.identity import identify
from csi_theory.learners.protocol import Machine
from csi_theory.learners.registry import load_maker
from csi_theory.learners.replies import (
    CUT_OFF,
    REFUSED,
    UNREADABLE,
    Reply,
    ReplyCache,
    excerpt,
    first_label,
)
from csi_theory.log import logger

LANGUAGE_MODELS = {
    "openai": "csi_theory.learners.served:ServedModel",
    "hf": "neural.pretrained.generation:TextGenerator",
}
BATCH = 100  # problems for a user's class at one time, and so the most that a kill can lose
PROGRESS_SECONDS = 10


class Teacher(Protocol):
    counts: Counter[str]  # for the table `teacher`; they include what came from the cache

    def requests(self, problems: Sequence[Any]) -> Sequence[Any]:
        """What `predict` would still ask. It sends no paid request."""

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        """A label for each problem, or None where the teacher gave no answer."""

    def describe_failures(self) -> str:
        """Why labels were None."""


class LanguageModel(Protocol):
    origin: str  # a hash of all that is known to decide a reply
    serving: str  # how `Reply.model` begins for the model that would answer now
    tries: int  # how often a prompt is worth asking

    def ask(self, prompts: Sequence[str], keep: Callable[[str, Reply], None]) -> None:
        """Call `keep` with each prompt and its reply, as soon as the reply has come."""


def open_teacher(
    source: Any, task: Task, options: Teaching, machine: Machine, file: Path
) -> Teacher:
    """Make a teacher, which loads or reaches its model only once it is used.

    Args:
        source: "openai:MODEL", "hf:NAME", "FILE.py:CLASS", a class or instance with `predict`,
            or a function from a list of problems to their labels.
        task: It writes the prompts and reads the replies.
        options: How a language model is asked.
        machine: Where a Hugging Face model runs.
        file: The reply cache, which several processes may share. A function does not use it.

    Returns:
        The teacher.

    Raises:
        InputError: `source` names no teacher.
    """
    if _is_function(source):
        return FunctionTeacher(source)
    if not isinstance(source, str):
        return ClassTeacher(factory_of(source).make, task, file)
    name_of(source)  # refuses an unknown name
    kind, _, name = source.partition(":")
    if kind == "python":
        raise InputError(f"the teacher {source} was a Python object; give it to improve again")
    if kind not in LANGUAGE_MODELS:
        return ClassTeacher(factory_in_file(machine, *source.rsplit(":", 1)).make, task, file)
    maker = LANGUAGE_MODELS[kind]
    return PromptedTeacher(lambda: load_maker(maker)(name, options, machine), task, file)


def name_of(source: Any) -> str:
    """What a config calls the teacher. It names no path."""
    if not isinstance(source, str):
        return f"python:{getattr(source, '__name__', type(source).__name__)}"
    kind, _, name = source.partition(":")
    if kind == "hf" and (name.startswith(("/", ".", "~")) or Path(name or "?").is_dir()):
        return f"hf:{Path(name).name}"
    if kind in (*LANGUAGE_MODELS, "python") and name:
        return source
    if re.fullmatch(r".*\.py:\w+", source):
        return Path(source).name
    raise InputError(f"unknown teacher {source!r}; use openai:MODEL, hf:NAME or FILE.py:CLASS")


def _is_function(source: Any) -> bool:
    return callable(source) and not isinstance(source, type) and not hasattr(source, "predict")


class FunctionTeacher:
    """A function from problems to their labels."""

    def __init__(self, function: Callable[[Sequence[Any]], Sequence[Any]]) -> None:
        self._function = function
        self.counts: Counter[str] = Counter()

    def requests(self, problems: Sequence[Any]) -> Sequence[Any]:
        return problems

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        labels = ask_foreign(SimpleNamespace(predict=self._function), problems)
        self.counts["requests"] += len(problems)
        self.counts[UNREADABLE] += sum(label is None for label in labels)
        return labels

    def describe_failures(self) -> str:
        return f"predict gave None for {self.counts[UNREADABLE]:,}"


class ClassTeacher(FunctionTeacher):
    """A user's class or instance. Its labels are cached under a hash of its code and data.

    They hold only while the files that it read to give them stay as they were.
    """

    def __init__(self, make: Callable[[], Any], task: Task, file: Path) -> None:
        super().__init__(self._labels)
        self._make, self._task, self._file = make, task, file
        self._read: set[str] = set()

    def requests(self, problems: Sequence[Any]) -> Sequence[Any]:
        distinct = list({self._task.write_problem(x): x for x in problems}.values())
        if not self._file.exists():
            return distinct
        self._cache.refresh()
        if not are_unchanged(self._cache.model):
            return distinct
        return [x for x in distinct if self._cached(x) is None]

    def _labels(self, problems: Sequence[Any]) -> list[Any]:
        with self._cache.locked():
            missing = self.requests(problems)
            new = self._ask(missing) if missing else {}
        written = map(self._task.write_problem, problems)
        return [new.get(text, self._cached(x)) for text, x in zip(written, problems, strict=True)]

    def _ask(self, problems: Sequence[Any]) -> dict[str, Any]:
        model, labels = self._model, {}
        try:
            for first in range(0, len(problems), BATCH):
                batch = problems[first : first + BATCH]
                with noting_files(self._read):
                    answers = ask_foreign(model, batch)
                for x, label in zip(batch, answers, strict=True):
                    labels[self._task.write_problem(x)] = label
                    if label is not None:
                        self._keep(x, label)
        finally:
            # What answering changes, such as a count of calls, does not make it another teacher.
            self._cache.add_alias(identify(self._model))
        return labels

    def _keep(self, x: Any, label: Any) -> None:
        """Only a label that reads back as itself can be cached."""
        with suppress(ValueError, TypeError, AttributeError):  # it may be only an answer
            text = self._task.write_label(label)
            if fingerprint(self._task.read_label(text)) == fingerprint(label):
                self._cache.add(self._task.write_problem(x), Reply(text, model=stamps(self._read)))

    def _cached(self, x: Any) -> Any:
        return first_label(self._cache.get(self._task.write_problem(x)), self._task.read_label)

    @cached_property
    def _model(self) -> Any:
        model = self._make()
        if not callable(getattr(model, "predict", None)):
            raise InputError(f"the teacher {type(model).__name__} needs predict(self, problems)")
        return model

    @cached_property
    def _cache(self) -> ReplyCache:
        return ReplyCache(self._file, identify(self._model))


class PromptedTeacher:
    """A language model. It is asked only about problems whose label no cached reply holds."""

    def __init__(self, connect: Callable[[], LanguageModel], task: Task, file: Path) -> None:
        self._connect, self._task, self._file = connect, task, file
        self.counts: Counter[str] = Counter()
        self._asked: dict[str, list[Reply]] = defaultdict(list)  # in this process, by prompt
        self._counted: set[str] = set()
        self._models: set[str] = set()  # whose replies have been used
        self._example = ""  # of a failure

    def requests(self, problems: Sequence[Any]) -> Sequence[Any]:
        if self._file.exists():
            self._cache.refresh()
            problems = [x for x in problems if self._cached(x) is None]
        prompts = dict.fromkeys(map(self._prompt, problems))
        return [prompt for prompt in prompts if self._has_tries_left(prompt)]

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        if self.requests(problems):
            with self._cache.locked():
                earlier_model = self._cache.model
                while prompts := self.requests(problems):
                    self._ask(prompts)
            if earlier_model not in ("", self._cache.model):
                logger.warning("the server has another model now, so earlier replies are not used")
        labels = [self._cached(x) for x in problems]
        for x, label in zip(problems, labels, strict=True):
            self._count(self._prompt(x), answered=label is not None)
        if len(self._models) > 1:
            raise RunError(
                "the teacher's server has answered with more than one model; have it serve only"
                " one, and repeat the command"
            )
        return labels

    def describe_failures(self) -> str:
        counts = [f"{self.counts[why]:,} {why}" for why in (REFUSED, CUT_OFF, UNREADABLE)]
        words = ", ".join(counts).replace("_", " ") + self._example
        if self.counts[CUT_OFF]:
            words += "; teaching.max_tokens must leave room for the answer and any thoughts"
        return words

    def _ask(self, prompts: Sequence[str]) -> None:
        done, reported = [], time.monotonic()

        def keep(prompt: str, reply: Reply) -> None:
            nonlocal reported
            reply = reply.without_thoughts()
            if not reply.failure:
                self._cache.add(prompt, reply)
            self._asked[prompt].append(reply)
            done.append(prompt)
            if time.monotonic() - reported > PROGRESS_SECONDS:
                reported = time.monotonic()
                logger.info(f"the teacher has replied to {len(done):,} of {len(prompts):,} prompts")

        self._model.ask(prompts, keep)

    def _count(self, prompt: str, answered: bool) -> None:
        asked = self._asked.get(prompt, [])
        finished = self._cache.get(prompt) or [reply for reply in asked if not reply.failure]
        self._models.update(reply.model for reply in finished)
        if not answered:
            last = (asked or finished)[-1]
            self.counts[last.failure or UNREADABLE] += 1
            self._example = f"; for example, {excerpt(prompt)} got {excerpt(last.text)}"
        if prompt not in self._counted:
            self._counted.add(prompt)
            for reply in finished + [reply for reply in asked if reply.failure]:
                self.counts["requests"] += 1
                self.counts["prompt_tokens"] += reply.prompt_tokens
                self.counts["reply_tokens"] += reply.reply_tokens

    def _has_tries_left(self, prompt: str) -> bool:
        return prompt not in self._asked or len(self._asked[prompt]) < self._model.tries

    def _cached(self, x: Any) -> Any:
        return first_label(self._cache.get(self._prompt(x)), partial(self._task.read_reply, x))

    def _prompt(self, x: Any) -> str:
        prompt = self._task.prompt(x)
        if not isinstance(prompt, str):
            raise InputError("the task's prompt must return a string")
        return prompt

    @cached_property
    def _model(self) -> LanguageModel:
        return self._connect()

    @cached_property
    def _cache(self) -> ReplyCache:
        return ReplyCache(self._file, self._model.origin, self._model.serving)

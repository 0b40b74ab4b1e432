"""The teachers that `--teacher` names: a served model, a Hugging Face model or a user's class."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from csi_theory.config.teaching import Teaching
from csi_theory.core.composing import ask
from csi_theory.core.contract import Task
from csi_theory.errors import InputError
from csi_theory.learners.custom import CustomFactory, factory_in_file, factory_of
from csi_theory.learners.protocol import Machine
from csi_theory.learners.registry import load_maker
from csi_theory.learners.replies import CUT_OFF, REFUSED, UNREADABLE, Reply, ReplyLog
from csi_theory.targets.blame import blaming

LANGUAGE_MODELS = {
    "openai": "csi_theory.learners.served:ServedModel",
    "hf": "neural.pretrained.generation:TextGenerator",
}


def name_of(source: Any) -> str:
    """What a config calls the teacher. It names no path."""
    if not isinstance(source, str):
        cls = source if isinstance(source, type) else type(source)
        return f"python:{cls.__name__}"
    kind, _, name = source.partition(":")
    if kind == "hf" and (name.startswith(("/", ".", "~")) or Path(name or "?").is_dir()):
        return f"hf:{Path(name).name}"
    if kind in (*LANGUAGE_MODELS, "python") and name:
        return source
    if re.fullmatch(r".*\.py:\w+", source):
        return Path(source).name
    raise InputError(f"unknown teacher {source!r}; use openai:MODEL, hf:NAME or FILE.py:CLASS")


class CustomTeacher:
    """A user's class or instance. A class is made only when it is first asked."""

    def __init__(self, factory: CustomFactory) -> None:
        self.factory = factory
        self.counts: Counter[str] = Counter()

    def requests(self, problems: Sequence[Any]) -> Sequence[Any]:
        return problems

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        with blaming(self.factory.file):
            labels = ask(self._model, problems)
        self.counts["requests"] += len(problems)
        self.counts[UNREADABLE] += sum(label is None for label in labels)
        return labels

    def describe_failures(self) -> str:
        return f"predict gave None for {self.counts[UNREADABLE]:,}"

    @cached_property
    def _model(self) -> Any:
        model = self.factory.make()
        if not callable(getattr(model, "predict", None)):
            raise InputError(f"the teacher {type(model).__name__} needs predict(self, problems)")
        return model


class PromptedTeacher:
    """A language model. It is reached only for the prompts that have no reply in `log`."""

    def __init__(self, task: Task, log: ReplyLog, connect: Callable[[], Any]) -> None:
        self.task, self.log = task, log
        self._connect = cache(connect)
        self._used: set[str] = set()  # the log may also hold the replies of other runs
        self.counts: Counter[str] = Counter()

    def requests(self, problems: Sequence[Any]) -> Sequence[Any]:
        prompts = [self.task.prompt(x) for x in problems]
        if not all(isinstance(prompt, str) for prompt in prompts):
            raise InputError("the task's prompt must return a string")
        return self.log.missing(prompts)

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        if prompts := self.requests(problems):
            self._ask(prompts)
        return [self._read(x) for x in problems]

    def describe_failures(self) -> str:
        counts = [f"{self.counts[why]:,} {why}" for why in (REFUSED, CUT_OFF, UNREADABLE)]
        example = self.log.replies[min(self._used)].text
        return f"{', '.join(counts)}; {self.log.file} has replies such as {example!r:.80}"

    def _ask(self, prompts: Sequence[str]) -> None:
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
            asking = bar.add_task("asking the teacher", total=len(prompts))

            def keep(prompt: str, reply: Reply) -> None:
                self.log.keep(prompt, reply)
                bar.advance(asking)

            self._connect().ask(prompts, keep)

    def _read(self, x: Any) -> Any:
        prompt = self.task.prompt(x)
        reply = self.log.replies[prompt]
        if prompt not in self._used:
            self._used.add(prompt)
            self.counts["requests"] += 1
            self.counts["prompt_tokens"] += reply.prompt_tokens
            self.counts["reply_tokens"] += reply.reply_tokens
        label = reply.label(partial(self.task.read_reply, x))
        if label is None:
            self.counts[reply.failure or UNREADABLE] += 1
        return label


# `requests` lists what `predict` would ask, and `counts` goes into the table `teacher`.
Teacher = CustomTeacher | PromptedTeacher


def open_teacher(
    source: Any, task: Task, options: Teaching, machine: Machine, file: Path
) -> Teacher:
    """`source` is the teacher as the user gave it, and `file` keeps a language model's replies."""
    if not isinstance(source, str):
        return CustomTeacher(factory_of(source))
    kind, _, name = source.partition(":")
    if kind == "python":
        raise InputError(f"the teacher {source} was a Python object; give it to improve again")
    if kind not in LANGUAGE_MODELS:
        return CustomTeacher(factory_in_file(machine, *source.rsplit(":", 1)))
    log = ReplyLog(file, f"{name_of(source)}, {options.max_tokens} tokens at {options.temperature}")
    maker = LANGUAGE_MODELS[kind]
    return PromptedTeacher(task, log, lambda: load_maker(maker)(name, options, machine))

"""The teachers that `--teacher` names: a served model, a Hugging Face model or a user's class."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from csi_theory.config.keys import Config
from csi_theory.core.composing import ask
from csi_theory.core.contract import Task
from csi_theory.errors import InputError
from csi_theory.learners.custom import load_class
from csi_theory.learners.protocol import Machine
from csi_theory.learners.registry import load_maker
from csi_theory.learners.replies import CUT_OFF, REFUSED, UNREADABLE, Reply, ReplyLog
from csi_theory.targets.blame import blaming
from csi_theory.targets.source import make


def name_of(source: Any) -> str:
    """What a config calls the teacher. It names no path."""
    if not isinstance(source, str):
        return f"python:{(source if isinstance(source, type) else type(source)).__name__}"
    kind, _, name = source.partition(":")
    if kind == "hf" and (name.startswith(("/", ".", "~")) or Path(name or "?").is_dir()):
        return f"hf:{Path(name).name}"
    if kind in ("openai", "hf", "python") and name:
        return source
    if re.fullmatch(r".*\.py:\w+", source):
        return Path(source).name
    raise InputError(f"unknown teacher {source!r}; use openai:MODEL, hf:NAME or FILE.py:CLASS")


@dataclass
class Teacher:
    """A user's class. Its model is made when it is first asked."""

    source: Any  # as the user gave it
    task: Task
    counts: Counter[str] = field(default_factory=Counter, init=False)  # for the table `teacher`

    def requests(self, problems: Sequence[Any]) -> list[Any]:
        return list(problems)

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        with blaming(self._file):
            labels = ask(self._predictor, problems)
        self.counts["requests"] += len(problems)
        self.counts[UNREADABLE] += sum(label is None for label in labels)
        return labels

    def describe_failures(self) -> str:
        return ", ".join(f"{self.counts[why]:,} {why}" for why in (REFUSED, CUT_OFF, UNREADABLE))

    @property
    def _file(self) -> Path | None:
        named = isinstance(self.source, str)
        return Path(self.source.rpartition(":")[0]).expanduser() if named else None

    @cached_property
    def _predictor(self) -> Any:
        model = self.source
        if self._file:
            model = make(load_class(self._file, self.source.rpartition(":")[2])[0], self._file)
        elif isinstance(model, type):
            model = model()
        if not callable(getattr(model, "predict", None)):
            raise InputError(f"the teacher {type(model).__name__} needs predict(self, problems)")
        return model


@dataclass
class PromptedTeacher(Teacher):
    """A language model. It is reached only for the prompts that have no reply in `file`."""

    config: Config
    machine: Machine
    file: Path

    def requests(self, problems: Sequence[Any]) -> list[Any]:
        prompts = [self.task.prompt(x) for x in problems]
        if not all(isinstance(prompt, str) for prompt in prompts):
            raise InputError("the task's prompt must return a string")
        return self._log.missing(prompts)

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        if prompts := self.requests(problems):
            console = Console(stderr=True)
            with Progress(console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
                asking = bar.add_task("asking the teacher", total=len(prompts))

                def keep(prompt: str, reply: Reply) -> None:
                    self._log.keep(prompt, reply)
                    bar.advance(asking)

                self._model.ask(prompts, keep)
        labels = [self._read(x, self._log.replies[self.task.prompt(x)]) for x in problems]
        replies = self._log.replies.values()
        self.counts["requests"] = len(replies)
        self.counts["prompt_tokens"] = sum(reply.prompt_tokens for reply in replies)
        self.counts["reply_tokens"] = sum(reply.reply_tokens for reply in replies)
        return labels

    def describe_failures(self) -> str:
        reply = next(reversed(self._log.replies.values()))
        return f"{super().describe_failures()}; {self.file} has replies such as {reply.text!r:.80}"

    def _read(self, x: Any, reply: Reply) -> Any:
        try:
            label = None if reply.failure else self.task.read_reply(x, reply.text)
        except ValueError:
            label = None
        if label is None:
            self.counts[reply.failure or UNREADABLE] += 1
        return label

    @cached_property
    def _log(self) -> ReplyLog:
        options = self.config.teaching
        asked = f"{self.config.teacher}, {options.max_tokens} tokens at {options.temperature}"
        return ReplyLog(self.file, asked)

    @cached_property
    def _model(self) -> Any:
        (kind, name), options = self.source.split(":", 1), self.config.teaching
        if kind == "openai":
            served = load_maker("csi_theory.learners.served:ServedModel")
            return served(name, options.max_tokens, options.temperature, options.concurrency)
        local = load_maker("neural.pretrained.generation:open_generator")
        return local(name, self.machine, options.max_tokens)


def open_teacher(source: Any, task: Task, config: Config, machine: Machine, file: Path) -> Teacher:
    if config.teacher.startswith(("openai:", "hf:")):
        return PromptedTeacher(source, task, config, machine, file)
    if isinstance(source, str) and source.startswith("python:"):
        raise InputError(f"the teacher {source} was a Python object; give it to improve again")
    return Teacher(source, task)

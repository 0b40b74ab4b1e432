"""How problems or labels come apart into fields and symbols, inferred from examples.

'12+34' has two fields of characters, 'a bc d' is one list of words, and ('1', 3) has two fields.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product
from os.path import commonprefix
from typing import Any

from csi_theory.core.contract import Task
from csi_theory.core.values import same
from csi_theory.discovery.expressions import attempt, function
from csi_theory.errors import InputError

MOST_FIELDS = 4
Wrap = Callable[[str], str]  # from one expression to another around it


class Form:
    """Steps that take a value apart, each kept only if it can be undone on every example."""

    def __init__(self, task: Task, what: str, examples: Sequence[Any]) -> None:
        self.task, self.values, self.record = task, list(examples), False
        self.steps: list[tuple[Wrap, Wrap]] = []
        if not self._open_containers(what == "label") and not self._are(str):
            write, read = f"task.write_{what}({{}})", f"task.read_{what}({{}})"
            if not self._step(write.format, read.format):
                raise InputError(f"read_{what} does not undo write_{what}; define both in the task")
        if self._are(str):
            self._open_text()
        self.columns = list(zip(*self.values, strict=True)) if self.record else [self.values]
        self.read = function("v", self.reading("v"), task=task)
        self.write = function("v", self.writing("v"), task=task)

    def reading(self, source: str) -> str:
        for read, _ in self.steps:
            source = read(source)
        return source

    def writing(self, source: str) -> str:
        for _, write in reversed(self.steps):
            source = write(source)
        return source

    def fields(self, name: str) -> list[str]:
        """An expression for each field of the value called `name`."""
        return [f"{name}[{i}]" for i in range(len(self.columns))] if self.record else [name]

    def assemble(self, fields: Sequence[str]) -> str:
        return f"({', '.join(fields)})" if self.record else fields[0]

    def equal(self, one: Any, other: Any) -> bool:
        """A record's fields may come as a list or a tuple."""
        return bool([*one] == [*other] if self.record else one == other)

    def _are(self, *types: type) -> bool:
        return any(all(type(value) is kind for value in self.values) for kind in types)

    def _step(self, read: Wrap, write: Wrap) -> bool:
        there, back = (function("v", wrap("v"), task=self.task) for wrap in (read, write))
        opened = [attempt(there, value) for value in self.values]
        if not all(same(attempt(back, a), b) for a, b in zip(opened, self.values, strict=True)):
            return False
        self.values = opened
        self.steps.append((read, write))
        return True

    def _open_containers(self, label: bool) -> bool:
        """Whether the values need no detour through their text."""
        if not self._are(list, tuple, set, frozenset):
            return label and self._are(int, bool)
        container = type(self.values[0]).__name__
        shapes = {tuple(type(item).__name__ for item in value) for value in self.values}
        kinds = min(shapes)
        if self._are(list, tuple) and len(shapes) == 1 and 1 < len(kinds) <= MOST_FIELDS:
            if not {*kinds} <= {"int", "bool", "str", "list", "tuple"}:
                return False
            # The casts keep a model's text from where a number belongs.
            self.record = self._step(
                lambda v: f"({', '.join(f'{k}({v}[{i}])' for i, k in enumerate(kinds))})",
                lambda v: v if container == "tuple" else f"list({v})",
            )
            return True
        opening = "list" if container == "tuple" else "sorted"
        return container == "list" or self._step(
            lambda v: f"{opening}({v})", lambda v: f"{container}({v})"
        )

    def _open_text(self) -> None:
        backwards = [text[::-1] for text in self.values]
        start, end = map(commonprefix, (self.values, backwards))
        head, tail = re.sub(r"[\w-]+\Z", "", start), re.sub(r"\A\w+", "", end[::-1])
        if head:
            self._step(lambda v: f"{v}.removeprefix({head!r})", lambda v: f"({head!r} + {v})")
        if tail:
            self._step(lambda v: f"{v}.removesuffix({tail!r})", lambda v: f"({v} + {tail!r})")
        for mark in _marks(self.values):
            counts = {text.count(mark) for text in self.values}
            if len(counts) == 1 and counts.pop() < MOST_FIELDS:
                self.record = self._step(*_splitting(mark))
                break
        texts = [text for value in self.values for text in value] if self.record else self.values
        for gap, cast in product(_marks(texts)[:1], ("int", "str")):
            if self._step(*self._each(*_splitting(gap, cast))):
                break

    def _each(self, read: Wrap, write: Wrap) -> tuple[Wrap, Wrap]:
        if not self.record:
            return read, write
        return lambda v: f"[{read('f')} for f in {v}]", lambda v: f"[{write('f')} for f in {v}]"


def _marks(texts: Sequence[str]) -> list[str]:
    """Punctuation and spaces that are common and always stand between two things."""
    found = Counter(mark for text in texts for mark in re.findall(r" ?[^\w\s] ?|\s", text))
    return [
        mark
        for mark, count in found.most_common(8)
        if count >= len(texts) / 2 and all("" not in text.split(mark) for text in texts if text)
    ]


def _splitting(mark: str, cast: str = "") -> tuple[Wrap, Wrap]:
    """Without a `cast` the pieces are fields, which may be empty; with one they are symbols."""
    if not cast:
        return lambda v: f"{v}.split({mark!r})", lambda v: f"{mark!r}.join({v})"
    symbol, texts = ("int(s)", "map(str, {})") if cast == "int" else ("s", "{}")
    return (
        lambda v: f"[{symbol} for s in {v}.split({mark!r}) if s]",
        lambda v: f"{mark!r}.join({texts.format(v)})",
    )

"""A model's replies, and the file that keeps them so that none is paid for twice."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from csi_theory.store.storage import TEMPORARY

REFUSED, CUT_OFF, UNREADABLE = "refused", "cut_off", "unreadable"
# A chat template may open the thoughts in the prompt, so that a reply holds only their end.
THOUGHTS_BEGIN = re.compile(r"<think(?:ing)?>|\[THINK\]|<\|channel\|>analysis")
THOUGHTS_END = re.compile(r"</think(?:ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>")


class Reply(NamedTuple):
    text: str
    failure: str = ""  # REFUSED, CUT_OFF or UNREADABLE, if the text must not become a label
    prompt_tokens: int = 0
    reply_tokens: int = 0
    model: str = ""  # tells apart the models that one server has answered with

    def label(self, read: Callable[[str], Any]) -> Any:
        """What `read` finds in the text, or None."""
        try:
            return None if self.failure else read(self.text)
        except ValueError:
            return None

    def without_thoughts(self) -> "Reply":
        """A language model's answer alone. It is a failure if there is none."""
        *thoughts, text = THOUGHTS_END.split(self.text)
        failure = self.failure
        if THOUGHTS_BEGIN.search(text):
            failure = failure or CUT_OFF
        if not text.strip():
            failure = failure or UNREADABLE
        return self._replace(text=text.strip() if thoughts else text, failure=failure)


class ReplyCache:
    """A JSON line for each finished reply. Several teachers and processes may share the file.

    `origin` is a hash of all that decides a reply. Where an origin has answered with several
    models, only the latest counts, of those whose `Reply.model` begins with `serving`.
    """

    def __init__(self, file: Path, origin: str, serving: str = "") -> None:
        self.file, self._origin, self._serving = file, origin, serving
        self._replies: dict[tuple[str, str, str], list[Reply]] = defaultdict(list)
        self._latest: dict[str, str] = {}  # the model, by origin
        self._bytes_read = 0
        self._writing = threading.Lock()

    @property
    def model(self) -> str:
        """The one whose replies count."""
        return self._latest.get(self._origin, "")

    def get(self, prompt: str) -> list[Reply]:
        """As of the last `refresh`, oldest first."""
        return self._replies.get((self._origin, self.model, prompt), [])

    def refresh(self) -> None:
        """Read the lines that any process has added."""
        if not self.file.exists():
            return
        with self.file.open("rb") as stream:
            stream.seek(self._bytes_read)
            *lines, _unfinished = stream.read().split(b"\n")
        for line in lines:
            self._bytes_read += len(line) + 1
            # A line that is damaged or names no origin is passed over, so it is asked again.
            with suppress(ValueError, LookupError, TypeError):
                self._take(json.loads(line))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """To be held while asking and adding, so that other processes wait for the replies."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.file.with_name(f"{TEMPORARY}{self.file.name}.lock")):
            self.refresh()
            if self.file.exists() and self.file.stat().st_size > self._bytes_read:
                self._append("")  # to end a line that a kill cut short
            yield

    def add(self, prompt: str, reply: Reply) -> None:
        self._append(json.dumps({"origin": self._origin, "prompt": prompt, **reply._asdict()}))

    def add_alias(self, origin: str) -> None:
        """Let `origin` have these replies too."""
        if origin != self._origin:
            self._append(json.dumps({"origin": origin, "same_as": self._origin}))

    def _take(self, row: dict[str, Any]) -> None:
        origin = row["origin"]
        if "same_as" in row:
            if origin == self._origin:
                self._origin = row["same_as"]
            return
        reply = Reply(*(row[key] for key in Reply._fields))
        if reply.model.startswith(self._serving):
            self._replies[origin, reply.model, row["prompt"]].append(reply)
            self._latest[origin] = reply.model

    def _append(self, line: str) -> None:
        with self._writing, self.file.open("ab") as stream:
            stream.write(f"{line}\n".encode())


def first_label(replies: list[Reply], read: Callable[[str], Any]) -> Any:
    """From the oldest reply that holds one, so that all who share a cache get the same label."""
    labels = (reply.label(read) for reply in replies)
    return next((label for label in labels if label is not None), None)


def excerpt(text: str) -> str:
    """For a message. It shows both ends, since a long prompt often ends with its problem."""
    return repr(text if len(text) <= 200 else f"{text[:100]}…{text[-100:]}")

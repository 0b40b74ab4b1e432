"""A language model's replies, and the file that keeps them so that none is paid for twice."""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

REFUSED, CUT_OFF, UNREADABLE = "refused", "cut_off", "unreadable"


class Reply(NamedTuple):
    text: str
    failure: str = ""  # REFUSED, CUT_OFF or UNREADABLE, if the text must not become a label
    prompt_tokens: int = 0
    reply_tokens: int = 0

    def label(self, read: Callable[[str], Any]) -> Any:
        """What `read` finds in the text, or None."""
        try:
            return None if self.failure else read(self.text)
        except ValueError:
            return None


class ReplyLog:
    """A JSON line for each reply. `asked` names the model and the settings that decide a reply."""

    def __init__(self, file: Path, asked: str) -> None:
        self.file, self.asked = file, asked
        self.replies: dict[str, Reply] = {}
        self._lock = threading.Lock()
        lines = file.read_bytes().splitlines() if file.exists() else []
        for line in lines:
            # A line that a kill cut short is passed over, so its prompt is asked again.
            with suppress(ValueError, LookupError, TypeError):
                row = json.loads(line)
                if row["asked"] == asked:
                    self.replies[row["prompt"]] = Reply(*(row[key] for key in Reply._fields))

    def missing(self, prompts: Sequence[str]) -> list[str]:
        """The distinct prompts that have no reply yet."""
        return [prompt for prompt in dict.fromkeys(prompts) if prompt not in self.replies]

    def keep(self, prompt: str, reply: Reply) -> None:
        line = json.dumps({"asked": self.asked, "prompt": prompt, **reply._asdict()})
        with self._lock, self.file.open("a", encoding="utf-8") as stream:
            stream.write(f"\n{line}")  # the newline comes first, to end a line that was cut short
            self.replies[prompt] = reply

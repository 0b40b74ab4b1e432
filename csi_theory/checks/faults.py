"""What went wrong in a trial, in one line."""

import sysconfig
import traceback
from pathlib import Path

from csi_theory.errors import InputError

_LIBRARIES = [str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib"))]


class Broken(Exception):
    """The rule or its task lacks a property; the message says how."""


class Endless(Broken):
    """The rule never stops asking. Each further trial would be slow, and would say the same."""


class Untestable(Exception):
    """The trial can show nothing: it needs a label that is unknown, or its problem is too small."""


def explain(error: BaseException) -> str:
    """One line, with the innermost place in the user's own code, if it passed through any."""
    if isinstance(error, Broken | InputError):
        return str(error)
    what = " ".join(f"{type(error).__name__}: {error}".splitlines())
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        if "<frozen" not in frame.filename and not any(map(file.is_relative_to, _LIBRARIES)):
            return f"{file}:{frame.lineno}, in {frame.name}: {what}"
    return what

"""Run a user's code: its faults become one line with their place, and its prints are no result."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from csi_theory.errors import InputError, RunError


@contextmanager
def blaming(*files: Path | None) -> Iterator[None]:
    """Report an exception from one of the user's `files` in one line, with its line number."""
    own = [file for file in files if file]
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (InputError, RunError):
        raise
    except KeyboardInterrupt as error:
        if where := locate(error, *own):
            error.add_note(f"at {where}")
        raise
    except NotImplementedError as error:
        if not own:
            raise
        raise InputError(f"{locate(error, *own) or own[0]}: {error}") from error
    except (Exception, SystemExit) as error:
        where = locate(error, *own)
        if where is None:
            raise
        reason = error.msg if isinstance(error, SyntaxError) else error
        message = f"{where}: {type(error).__name__}: {reason}"
        if isinstance(error, FileNotFoundError | ModuleNotFoundError):
            message += " (a stored run keeps only what it reads from the task's own folder)"
        raise InputError(message) from error


def locate(error: BaseException, *files: Path) -> str | None:
    """`file:line` of the innermost place in `files` that `error` passed through."""
    names = {str(file.resolve()): file for file in files}
    places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or next(iter(names), ""), error.lineno or 1))
    found = [f"{names[name]}:{line}" for name, line in places if name in names]
    return found[-1] if found else None

"""Options that several commands share."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from csi_theory.errors import InputError
from csi_theory.numerals import read_whole
from csi_theory.result import Result

F = TypeVar("F", bound=Callable[..., Any])
say = partial(click.echo, err=True)  # progress and warnings stay out of the result


class UserPath(click.Path):
    """A path whose `~` is expanded even where the shell left it, as in --out=~/run."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        if not str(value):
            self.fail("the path is empty", param, ctx)
        return Path(value).expanduser()


class Whole(click.ParamType):  # type: ignore[type-arg]
    """A whole number as people type it."""

    name = "N"

    def __init__(self, least: int = 0, most: int | None = None) -> None:
        self.least, self.most = least, most

    def convert(self, value: Any, param: Any, ctx: Any) -> int:
        return read_whole(value, param.opts[0], self.least, self.most)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def option(usage: str, help: str, *name: str, **rest: Any) -> Callable[[F], F]:
    """`usage` is as --help shows it: "--json" is a switch, and "--out DIR" takes a path."""
    flag, _, metavar = usage.partition(" ")
    if not metavar:
        return click.option(flag, *name, is_flag=True, help=help, **rest)
    if metavar in ("FILE", "DIR", "RUN"):
        rest["type"] = UserPath()
    return click.option(flag, *name, metavar=metavar, help=help, **rest)


def prints_result(function: Callable[..., Result]) -> Callable[..., int]:
    """Make a command of `function`: it prints the result, and exits with the result's status."""

    @wraps(function)
    def command(as_json: bool = False, **flags: Any) -> int:
        with redirect_stdout(sys.stderr):  # what the user's own code prints is no result
            result = function(**flags)
        text = json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else str(result)
        if text or result.rows():
            click.echo(text)
        return result.exit_status

    return command


as_json = option("--json", "Print the result as JSON.", "as_json")
file_format = together(
    option(
        "--columns IN,OUT",
        "The names of the problem and label columns, or positions such as 1,2 where there is no"
        " header. Repeat it for files that differ.  [default: problem,label]",
        multiple=True,
    ),
    option("--encoding NAME", "The data files' encoding.  [default: UTF-8]"),
)
threads = option(
    "--threads N", "How many CPU threads to use.  [default: 1]", type=Whole(1, 1024), default=1
)
remote_code = option("--trust-remote-code", "Let a Hugging Face model run its own code.")
trust_code = option("--trust-code", "Run the code or pickles of a run that somebody else made.")
opening = together(
    option("--round N", "The round to use.  [default: the last]", type=Whole(-1001), default=-1),
    option("--device NAME", "Any torch device.  [default: cpu]", default="cpu"),
    threads,
    remote_code,
    trust_code,
)
stored_run = together(click.argument("folder", metavar="DIR", type=UserPath()), opening)


def _read_pairs(context: Any, parameter: Any, pairs: Sequence[str]) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in train.steps=300, not {pair!r}")
        quoted = re.fullmatch("'[^']*'|\"[^\"]*\"", value.strip())
        settings[key.strip()] = value.strip()[1:-1] if quoted else value.strip()
    return settings


set_keys = option(
    "--set KEY=VALUE",
    "Set a config key; csi run --dry-run lists them.",
    "pairs",
    multiple=True,
    callback=_read_pairs,
)

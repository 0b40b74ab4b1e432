"""The `csi` group, and the one place where a failure becomes a line and an exit status."""

import gc
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NoReturn

import click

from csi_theory.cli.terminal import showing_progress
from csi_theory.errors import InputError, RunError
from csi_theory.extras import importing
from csi_theory.targets.source import PREFIX
from csi_theory.version import __version__

COMMANDS = {
    "Test a rule": {"check": "check", "discover": "discover"},
    "Train and use a model": {"run": "run", "predict": "predict", "export": "export"},
    "Measure it": {"certify": "certify", "compare": "compare", "sweep": "sweep"},
    "Theory": {
        "bounds": "bounds.command",
        "plan": "bounds.plan_command",
        "simulate": "simulate",
        "trials": "trials",
    },
    "The paper's results": {"figures": "figures", "reproduce": "reproduce", "recorded": "figures"},
}
MODULES = {name: module for group in COMMANDS.values() for name, module in group.items()}


class LazyGroup(click.Group):
    """Imports a command only when it is asked for, so that `csi bounds` starts at once."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))
        for purpose, names in COMMANDS.items():
            commands = (self.get_command(ctx, name) for name in names)
            rows = [(f"{c.name:{width}}", (c.help or "").partition("\n")[0]) for c in commands if c]
            with formatter.section(purpose):
                formatter.write_dl(rows)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        with importing("csi_theory"):
            module = import_module(f"csi_theory.cli.{MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=LazyGroup)
@click.version_option(__version__, prog_name="csi")
def csi() -> None:
    """Compositional self-improvement: bounds, rule checks, training runs and figures."""


def main(command: click.Command = csi) -> NoReturn:
    """Run `command` as the program. Each `__main__.py` calls this with its own."""
    sys.set_int_max_str_digits(0)  # a user's labels may be numbers of any length
    gc.set_threshold(100_000)  # or the collector keeps rescanning examples and imported modules
    # Torchrun sets both. A cluster may set the size alone, for every command of a job.
    launched = "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"
    message, status = _attempt(partial(_execute_in_several if launched else _execute, command))
    click.echo(message, err=True, nl=False)
    sys.exit(status)


def _execute(command: click.Command) -> object:
    with showing_progress():
        return command.main(standalone_mode=False, help_option_names=["-h", "--help"])


def _execute_in_several(command: click.Command) -> None:
    def in_the_first() -> object:
        if command is not csi or sys.argv[1:2] != ["run"]:
            raise InputError(
                "only csi run can be divided among processes; run this command in a single one"
            )
        return _execute(command)

    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # or each process gives the same advice
    with importing("neural"):
        from neural.distributed import share
    share(in_the_first, _attempt)


def _attempt(work: Callable[[], object]) -> tuple[str, int]:
    """What to print on standard error, and the exit status."""
    try:
        status = work()
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        status = 0
    except click.ClickException as error:
        return _line(error.format_message()), 2
    except InputError as error:
        return _line(str(error)), 2
    except RunError as error:
        return _line(str(error)), 1
    except OSError as error:
        if _passed_through_users_code(error):
            raise
        where = f"{error.filename}: " if error.filename else ""
        return _line(f"{where}{error.strerror or error}"), 2
    except click.Abort:
        return _line("interrupted"), 130
    return "", status if isinstance(status, int) else 0


def _passed_through_users_code(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__", "").startswith(PREFIX) for frame, _ in frames)


def _line(message: str) -> str:
    return "error: " + " ".join(message.splitlines()) + "\n"

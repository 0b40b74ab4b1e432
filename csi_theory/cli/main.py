"""The `csi` group, and the one place where a failure becomes a line and an exit status."""

import gc
import sys
import traceback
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
    try:
        with showing_progress():
            status = command.main(standalone_mode=False, help_option_names=["-h", "--help"])
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        status = 0
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except InputError as error:
        _fail(str(error), 2)
    except RunError as error:
        _fail(str(error), 1)
    except OSError as error:
        if _passed_through_users_code(error):
            raise
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}", 2)
    except click.Abort:
        _fail("interrupted", 130)
    sys.exit(status if isinstance(status, int) else 0)


def _passed_through_users_code(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__", "").startswith(PREFIX) for frame, _ in frames)


def _fail(message: str, status: int) -> NoReturn:
    click.echo("error: " + " ".join(message.splitlines()), err=True)
    sys.exit(status)

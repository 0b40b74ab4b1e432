"""The `csi` group, and the one place where a failure becomes a line and an exit status."""

import gc
import logging
import sys
from importlib import import_module
from typing import NoReturn

import click

from csi_theory.errors import InputError, RunError
from csi_theory.extras import importing
from csi_theory.log import MessageFormatter, handling
from csi_theory.version import __version__

COMMANDS = {
    "bounds": "csi_theory.cli.bounds.command",
    "plan": "csi_theory.cli.bounds.plan_command",
    "check": "csi_theory.cli.check",
    "discover": "csi_theory.cli.discover",
    "run": "csi_theory.cli.run",
    "predict": "csi_theory.cli.predict",
    "certify": "csi_theory.cli.certify",
    "export": "csi_theory.cli.export",
    "compare": "csi_theory.cli.compare",
    "sweep": "csi_theory.cli.sweep",
    "reproduce": "csi_theory.cli.reproduce",
    "simulate": "csi_theory.cli.simulate",
    "trials": "csi_theory.cli.trials",
    "figures": "csi_theory.cli.figures",
    "recorded": "csi_theory.cli.figures",
}


class LazyGroup(click.Group):
    """Imports a command only when it is asked for, so that `csi bounds` starts at once."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with importing("csi_theory"):
            command: click.Command = getattr(import_module(COMMANDS[cmd_name]), cmd_name)
        # Left to itself, click cuts the summary off in the middle of its sentence.
        command.short_help = (command.help or "").partition("\n")[0]
        return command


@click.group(cls=LazyGroup)
@click.version_option(__version__, prog_name="csi")
def csi() -> None:
    """Compositional self-improvement: bounds, rule checks, training runs and figures."""


def main(command: click.Command = csi) -> NoReturn:
    """Run `command` as the program. Each `__main__.py` calls this with its own."""
    sys.set_int_max_str_digits(0)  # a user's labels may be numbers of any length
    gc.set_threshold(100_000)  # or the collector keeps rescanning examples and imported modules
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(MessageFormatter())
    try:
        with handling(handler):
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
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}", 2)
    except click.Abort as error:
        _fail(" ".join(["interrupted", *getattr(error.__cause__, "__notes__", [])]), 130)
    sys.exit(status if isinstance(status, int) else 0)


def _fail(message: str, status: int) -> NoReturn:
    click.echo("error: " + " ".join(message.splitlines()), err=True)
    sys.exit(status)

"""The `csi` group, and the one place where a failure becomes a line and an exit status."""

import sys
from typing import NoReturn

import click

from csi_theory import __version__, plugins
from csi_theory.errors import InputError, RunError


class LazyGroup(click.Group):
    """Imports a command only when it is asked for, so that `csi bounds` starts at once."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(plugins.COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return plugins.load(cmd_name) if cmd_name in plugins.COMMANDS else None


@click.group(cls=LazyGroup)
@click.version_option(__version__, prog_name="csi")
def csi() -> None:
    """Compositional self-improvement: bounds, rule checks, training runs and figures."""


def main(command: click.Command = csi) -> NoReturn:
    """Run `command` as the program. Each `__main__.py` calls this with its own."""
    try:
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
    except click.Abort:
        _fail("interrupted", 130)
    sys.exit(status if isinstance(status, int) else 0)


def _fail(message: str, status: int) -> NoReturn:
    click.echo("error: " + " ".join(message.splitlines()), err=True)
    sys.exit(status)

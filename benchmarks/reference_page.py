"""Make the tables of docs/reference.md from the code.

The commands, flags, keys and defaults come from the code. A key's meaning is written in the page,
and a new key gets a row in which to write it.
"""

import json
import re
from pathlib import Path

import click

from csi_theory import Rule
from csi_theory.cli.main import csi
from csi_theory.config.schema import settings_of
from csi_theory.targets.load import Target
from csi_theory.tasks import BUILT_IN

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
COMMANDS = "| command | flags |\n|---|---|\n"
KEYS = "| key | default | meaning |\n|---|---|---|\n"


def command_rows():
    context = click.Context(csi)
    for name in csi.list_commands(context):
        parameters = csi.get_command(context, name).params
        flags = [each.opts[0] for each in parameters if isinstance(each, click.Option)]
        yield f"| `csi {name}` | `{' '.join(flags)}` |\n"


def defaults():
    """Those of a user's task under the default preset, and of the built-in tasks' own keys."""
    settings = {}
    for spec in BUILT_IN.values():
        settings |= settings_of(spec.config())
    settings |= settings_of(Target.of("task.py", None, Rule()).config({}))
    del settings["target"]  # it is the command's argument
    return settings


def key_rows(old_table):
    left = defaults()
    rows = re.findall(r"^\| (`.*?`) \| .*? \| (.*)\|$", old_table, flags=re.M)
    for names, meaning in rows:
        if keys := [key for key in re.findall(r"`(.+?)`", names) if key in left]:
            yield key_row({key: left.pop(key) for key in keys}, meaning)
    for key, default in left.items():
        yield key_row({key: default}, "")


def key_row(settings, meaning):
    keys = ", ".join(f"`{key}`" for key in settings)
    values = (round(value, 9) if type(value) is float else value for value in settings.values())
    return f"| {keys} | {', '.join(map(json.dumps, values))} | {meaning}|\n"


def updated(page):
    commands, keys = (re.search(re.escape(head) + r"(\|.*\n)*", page) for head in (COMMANDS, KEYS))
    page = page.replace(commands[0], COMMANDS + "".join(command_rows()))
    return page.replace(keys[0], KEYS + "".join(key_rows(keys[0])))


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")

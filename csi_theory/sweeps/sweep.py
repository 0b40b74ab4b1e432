"""`sweep`, which trains a grid of runs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from csi_theory.config.learners import Train
from csi_theory.config.settings import read_toml
from csi_theory.errors import InputError
from csi_theory.paths import PathLike, to_path
from csi_theory.runs.spec import RunSpec
from csi_theory.sweeps.execution import Options, words
from csi_theory.sweeps.file import expand
from csi_theory.sweeps.plan import Plan
from csi_theory.sweeps.report import Sweep

MOST_NUMBERS = 100


def sweep(
    file: PathLike | Mapping[str, Any], *, only: str | Sequence[str] = (), **options: Any
) -> Sweep:
    """Train many runs, as `csi sweep` does. The same call again resumes.

    Args:
        file: a TOML file with `base` and `axes`, or a dict like it. In a dict, `target` may be a
            pair of a task and a rule, and `learner` and `teacher` may be objects.
        only: the tags of the blocks to train; by default all.
        **options: `out`, `device`, `jobs`, `threads`, `compile`, `trust_remote_code`, `trust_code`,
            `partition`, `gpus`, `minutes`, `sbatch`, `dry_run` and `status`, as the flags.

    Returns:
        A row for each job. Its `exit_status` is 1 if any did not finish.

    Raises:
        InputError: a setting cannot be used, or `out` holds another run under a run's name.
    """
    how = Options(**options)
    if isinstance(file, Mapping):
        runs = expand(file, Path(), words(only))
    else:
        runs = expand(read_toml(to_path(file)), to_path(file).parent, words(only))
    if not runs:
        tagged = f" tagged {', '.join(words(only))}" if only else ""
        raise InputError(f"the sweep has no block{tagged}")
    with how.planning() as plan:
        add_checked(plan, runs)
    return how.execute(plan)


def add_checked(plan: Plan, runs: Iterable[tuple[str, RunSpec]]) -> None:
    """Runs that differ only in their seed and their training are checked once."""
    loaded, checked = [], set()
    for name, spec in runs:
        try:
            run = plan.load(spec)
            if (kind := replace(run.config, seed=0, train=Train())) not in checked:
                run.check()
        except InputError as error:
            raise InputError(f"in {name}: {error}") from None
        checked.add(kind)
        loaded.append((name, run))
    plan.add(loaded)


def read_numbers(value: Any, flag: str) -> list[int]:
    """Those of a keyword that takes lists and ranges.

    >>> read_numbers(["4, 0 .. 2", "7-8"], "--seeds")
    [0, 1, 2, 4, 7, 8]
    """
    numbers: set[int] = set()
    for word in re.sub(r",?(\.{2,3}|[-–…]),?", "-", ",".join(words(value))).split(","):
        match = re.fullmatch(r"\[?(\d{1,18})(?:-(\d{1,18}))?\]?", word)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise InputError(f"{flag} takes whole numbers, as in 2,3 or 2..4, not {word!r}")
        numbers.update(span[: MOST_NUMBERS + 1])
        if len(numbers) > MOST_NUMBERS:
            raise InputError(f"{flag} takes at most {MOST_NUMBERS} numbers")
    return sorted(numbers)

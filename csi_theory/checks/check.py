"""`check`: test rules before training with them."""

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from csi_theory.checks.examine import add_rates, examine
from csi_theory.checks.properties import CHECKS
from csi_theory.checks.report import CheckResult
from csi_theory.checks.scope import TRIALS, Scope, Sizes
from csi_theory.core.contract import Rule, Task, defines
from csi_theory.datasets.data_files import FileData
from csi_theory.datasets.items import is_words
from csi_theory.datasets.readers import read_format, read_rows
from csi_theory.errors import InputError
from csi_theory.paths import Paths, to_paths
from csi_theory.targets.objects import find_targets


def check(
    task: Task | str | Path | None,
    rule: Rule | None = None,
    *,
    sizes: Sizes = None,
    trials: int = TRIALS,
    seed: int = 0,
    labelled: Paths = None,
    unlabelled: Paths = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    only: str | Sequence[str] = (),
    parts: int | None = None,
    cut: str | None = None,
    merge: bool = False,
) -> CheckResult:
    """Test a rule's properties, and measure how often it accepts and errs.

    Args:
        task: a task, None for the text of data files, or a target such as "reverse.py".
        rule: the rule to test, unless `task` is a target.
        sizes: as "2..8" or range(2, 9); by default 2..64.
        trials: how many problems to try at each measured size, or from each file.
        seed: decides every trial.
        labelled, unlabelled: one data file or several, whose problems replace the sampler's.
        columns, encoding: how to read those files.
        only: the names of the checks to run; nothing is then measured.
        parts, cut, merge: the options of a built-in rule.

    Returns:
        The result. Its `holds` is False if a check fails, None if none fails but exactness was
        not tested, and otherwise True.

    Raises:
        InputError: if an argument or a file cannot be used.

    >>> check("addition", sizes="2..8", trials=50, only="exact").holds
    True
    """
    on_files = labelled or unlabelled
    if (columns or encoding) and not on_files:
        raise InputError("--columns and --encoding need --labelled or --unlabelled")
    if sizes is not None and on_files:
        raise InputError("the sizes are those of the files; leave out --sizes")
    keys = {"rule.parts": parts, "rule.cut": cut, "rule.merge": merge, "data.long_runs": merge}
    settings = {key: value for key, value in keys.items() if value}
    targets = find_targets(task, rule)
    format = read_format(columns, encoding)
    files = {
        "labelled": {path: read_rows(path, format, True) for path in to_paths(labelled)},
        "unlabelled": {path: read_rows(path, format, False) for path in to_paths(unlabelled)},
        "test": {},
    }
    rows = [row for by_path in files.values() for own in by_path.values() for row in own]
    if on_files and not targets[0].spec.keys and is_words(rows):
        settings["model.codec"] = "words"
    tested = targets[0].pair(settings)[0]
    if on_files:
        data = FileData.of(files, tested)
        scope = Scope.of_files(data.labelled, data.unlabelled, trials, seed)
    elif defines(tested, "sample"):
        scope = Scope.of(tested, sizes, trials, seed)
    else:
        raise InputError(
            "there is no task with a method sample, so give its problems with --labelled or"
            " --unlabelled"
        )

    flags = scope.arguments(sizes) | {role: [*map(str, files[role])] for role in files}
    flags |= {"columns": columns, "encoding": encoding, "parts": parts, "cut": cut, "merge": merge}
    name = str(task) if isinstance(task, str | Path) else None
    reports = []
    for target in targets:
        rule = target.pair(settings)[1]
        named = f"{target.file}:{type(rule).__name__}" if target.file else name
        report = examine(tested, rule, scope, only, partial(_replay, named, flags))
        if not only:
            recut = None
            if "rule.cut" in target.spec.keys:
                recut = target.pair(settings | {"rule.cut": "random"})[1]
            add_rates(report, tested, rule, recut)
        reports.append(report)
    return CheckResult(name or targets[0].spec.name, scope, reports)


def _replay(target: str | None, flags: dict[str, Any], name: str) -> str:
    """The command that runs the check `name` again, or the call if the rule is an object."""
    flags = {"only": name if name in CHECKS else None} | flags
    given = {key: value for key, value in flags.items() if value or key == "seed"}
    if target is None or isinstance(given.get("sizes"), list):
        keywords = [f"{key}={value!r}" for key, value in given.items()]
        return f"check({repr(target) if target else 'task, rule'}, {', '.join(keywords)})"
    words = ["csi", "check", f"./{target}" if target.startswith("-") else target]
    for key, value in given.items():
        for each in value if isinstance(value, list | tuple) else [value]:
            words += [f"--{key}"] if each is True else [f"--{key}", str(each)]
    return shlex.join(words)

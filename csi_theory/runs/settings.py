"""From a preset, a file and flags to a config that has been checked whole."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from csi_theory import plugins
from csi_theory.core.contract import Task
from csi_theory.core.sizes import dimensions
from csi_theory.errors import InputError
from csi_theory.runs.config import MOST_RUN, Config, RuleOptions
from csi_theory.runs.results import parse_config
from csi_theory.runs.schedule import Schedule, quota, read_range
from csi_theory.runs.schema import build, flatten, settings_of
from csi_theory.runs.storage import digest
from csi_theory.tasks.multiplication import Adder, exact_adder
from csi_theory.tasks.targets import BUILT_IN, Target, blaming, built_in, load_target, parse_target
from csi_theory.text import decode

SOURCE = "task.py"  # a run's copy of a user's file
HASHES = ("source_hash", "seed_model_hash", "adder_hash")
MOST_PROBLEMS = 20_000_000  # training and test problems together: all are held in memory
MOST_SYMBOLS = 1_000_000_000  # the same, each counted by its size
MOST_FACTOR_DIGITS = 20
MOST_PARAMETERS = 1_000_000_000


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(file.read_bytes()))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}") from None


def read_settings(file: Path) -> dict[str, Any]:
    """Dotted settings from a TOML file, or from a run's config.json."""
    if file.suffix.lower() != ".json":
        return flatten(read_toml(file))
    return {k: v for k, v in settings_of(parse_config(file)).items() if k not in HASHES}


def resolve(target: str, settings: Mapping[str, Any]) -> Config:
    """The config of a run: `settings`, by dotted key, over those of the preset that they name."""
    loaded = load_target(target)
    rule = type(loaded.only_rule()).__name__
    name = f"{loaded.file.name}:{rule}" if loaded.file else target
    if refused := [key for key in HASHES if key in settings]:
        raise InputError(f"{refused[0]} is worked out from the files, and cannot be set")
    if name == f"{SOURCE}:{rule}" and str(settings.get("target")).endswith(f".py:{rule}"):
        name = settings["target"]  # a run's own copy of its task
    if settings.get("target", name) not in (name, target):
        raise InputError(f"the config is for {settings['target']}, not for {name}")

    asked = build(Config, settings)
    preset = plugins.load("preset")(asked.preset, "file" if loaded.file else target)
    # Parts of a preset that make sense only beside other parts of it.
    if "seed_sizes" in settings and read_range(asked.seed_sizes) != read_range(
        preset["seed_sizes"]
    ):
        preset["start"] = 0
    if asked.strategy in ("direct", "agreement"):
        preset["propose"] = "cut"
    if asked.strategy == "agreement" and not loaded.file:
        preset["rule.cut"] = "random"

    config = build(Config, {**preset, **settings, "target": name})
    seed_sizes = read_range(config.seed_sizes)
    config = replace(
        config,
        seed_sizes=f"{seed_sizes[0]}..{seed_sizes[-1]}",
        source_hash=digest(loaded.file.read_bytes()) if loaded.file else "",
    )
    _check_fit(config)
    if config.propose == "join" and (
        config.strategy in ("direct", "agreement") or not hasattr(loaded.only_rule(), "join")
    ):
        raise InputError("propose = 'join' needs a filtered or unfiltered rule that defines join")
    with blaming(loaded.file):
        _check_limits(config, loaded.task)
    return config


def target_of(target: str, config: Config, adder: Adder = exact_adder) -> Target:
    """The task and rule of a resolved config."""
    if config.source_hash:
        return load_target(target)
    rule = config.rule
    return built_in(target, rule.parts, rule.cut, rule.merge, config.data.long_runs, adder)


def adder_config(config: Config) -> Config:
    """The addition run whose model does the sums of a multiplication run."""
    preset = "laptop" if config.preset == "long" else config.preset
    return resolve("addition", {"preset": preset, "seed": config.seed})


def seed_settings(config: Config) -> dict[str, Any]:
    """The settings that decide the seed model. Runs that agree on them can share one."""
    if not config.seed_accuracy:  # otherwise the vote has a say in which checkpoint is kept
        config = replace(config, quorum=Config.quorum)
    later = ("train.steps", "train.batch", "train.rate")
    return {
        key: value
        for key, value in settings_of(config).items()
        if key in ("target", "source_hash", "seed", "seed_sizes", "seed_accuracy")
        or key in ("voters", "quorum", "data.long_runs")
        or (key.startswith(("model.", "train.", "data.seed_")) and key not in later)
    }


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Empty if the settings are equal."""
    files = dict(zip(HASHES, ("task file", "borrowed seed model", "borrowed adder"), strict=True))
    found = [
        f"the {files[key]} differs" if key in files else f"{key} is {old[key]!r}, not {new[key]!r}"
        for key in old
        if old[key] != new[key]
    ]
    return "; ".join(found[:3]) + (f"; and {len(found) - 3} more" if len(found) > 3 else "")


def _check_fit(config: Config) -> None:
    """Settings that are valid alone must also suit each other."""
    model, train = config.model, config.train
    if model.width % (2 * model.heads):
        raise InputError(f"model.width {model.width} must be a multiple of 2 × model.heads")
    if model.codec in BUILT_IN and model.codec != config.target:
        raise InputError(f"model.codec {model.codec!r} cannot write problems of {config.target}")
    if model.leading_zero and model.codec != "addition":
        raise InputError("model.leading_zero serves the addition codec alone")
    if train.batch % train.groups or train.seed_batch % train.groups:
        raise InputError(
            f"train.batch and train.seed_batch must be multiples of train.groups, {train.groups}"
        )
    if (config.rule.merge or config.data.long_runs) and config.target != "run-length":
        raise InputError("rule.merge and data.long_runs serve run-length alone")
    if config.rule.merge and (config.rule.parts != 2 or config.propose == "join"):
        raise InputError("rule.merge needs rule.parts = 2 and propose = 'cut'")
    if config.target not in BUILT_IN and config.rule != RuleOptions():
        file = parse_target(config.target)[0]
        raise InputError(f"rule.parts and rule.cut serve the built-in rules; edit {file} instead")
    if config.adder == "exact" and config.target != "multiplication":
        raise InputError("only multiplication has an adder")
    if 0 < config.start <= read_range(config.seed_sizes)[-1]:
        raise InputError(f"start {config.start} must lie beyond the seed sizes {config.seed_sizes}")


def _check_limits(config: Config, task: Task) -> None:
    schedule = Schedule.of(config, task)
    if config.target == "multiplication" and schedule.largest > MOST_FACTOR_DIGITS:
        raise InputError(
            f"factors would have {schedule.largest} digits; the limit is {MOST_FACTOR_DIGITS}"
        )
    if config.data.long_runs and config.model.codec == "run-length" and schedule.largest > MOST_RUN:
        raise InputError(f"runs would reach length {schedule.largest}; the limit is {MOST_RUN}")
    counts = [(size, config.data.seed_examples) for size in schedule.seed]
    counts += [(size, quota(config, size)) for sizes in schedule.rounds for size in sizes]
    for size in schedule.tested:
        slices = len(task.slices(size)) * config.test.slice_problems
        counts.append((size, config.test.problems + slices))
    for amount, most, what in (
        (sum(n for _, n in counts), MOST_PROBLEMS, "problems in memory"),
        (sum(n * sum(dimensions(size)) for size, n in counts), MOST_SYMBOLS, "symbols in memory"),
        (
            16 * config.voters * config.model.layers * config.model.width**2,
            MOST_PARAMETERS,
            "parameters",
        ),
    ):
        if amount > most:
            raise InputError(f"this run would have about {amount:,} {what}; the limit is {most:,}")

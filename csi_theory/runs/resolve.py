"""The edge: names, paths and settings become objects and one config that is checked whole."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from csi_theory.config.keys import HASHES, MOST_ROUNDS, Config
from csi_theory.config.presets import preset
from csi_theory.config.schedule import Schedule, quota, read_range
from csi_theory.config.schema import build, settings_of
from csi_theory.config.settings import Settings, Stored, over_preset
from csi_theory.core.contract import Task, require_rule, require_task
from csi_theory.core.proposals import require_proposer
from csi_theory.core.sizes import dimensions, span
from csi_theory.core.strategies import STRATEGIES
from csi_theory.datasets.items import Data, DataFiles, is_words
from csi_theory.datasets.readers import read_rows
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners.custom import CustomFactory
from csi_theory.learners.protocol import LearnerFactory, Machine
from csi_theory.store.directory import RunDirectory
from csi_theory.store.storage import Files, digest_all
from csi_theory.targets.blame import blaming
from csi_theory.targets.load import Target
from csi_theory.targets.source import BESIDE, SOURCE

# A run's copies of the data, of a user's learner file, and of what was given as Python objects.
DATA, LEARNER, OBJECTS = "data", "learner", "objects"
MOST_PROBLEMS = 20_000_000  # training and test problems together: all are held in memory
MOST_SYMBOLS = 1_000_000_000  # the same, each counted by its size
SEED_KEYS = (
    *("target", "learner", "seed", "seed_sizes", "seed_accuracy", "data.seed_examples"),
    *("data.long_runs", "source_hash", "beside_hash", "data_hash", "learner_hash"),
)


@dataclass(frozen=True)
class Setup:
    """All that a command or a Python call asked for."""

    target: Target
    config: Config
    learner: LearnerFactory
    files: DataFiles | None = None
    given: Collection[str] = ()  # the keys that the user chose
    inherited: Settings = field(default_factory=dict)  # from a run begun under an older preset
    copies: Mapping[str, bytes | Files] = field(default_factory=dict)  # for the run to keep

    @cached_property
    def task(self) -> Task:
        return self.target.spec.task(self.config)

    @cached_property
    def data(self) -> Data | None:
        return self.files and Data.read(self.files, self.task)

    def blaming(self) -> Any:
        return blaming(self.target.file, self.learner.file)

    def but(self, **changes: Any) -> "Setup":
        """A copy with other fields, which keeps the data that has been read."""
        changed = replace(self, **changes)
        vars(changed).update(task=self.task, data=self.data)
        return changed

    def seed_settings(self, config: Config | None = None) -> Settings:
        """The settings that decide the seed model. Runs that agree on them can share one."""
        config = config or self.config
        if not config.seed_accuracy:  # otherwise the vote has a say in which checkpoint is kept
            config = replace(config, quorum=Config.quorum)
        decides = self.learner.decides_seed_model
        return {k: v for k, v in settings_of(config).items() if k in SEED_KEYS or decides(k)}


def make_factory(name: str, machine: Machine) -> LearnerFactory:
    """The kind of learner that `--learner` names."""
    if name.startswith("hf:"):
        with importing("neural"):
            from neural.pretrained.factory import PretrainedFactory
        return PretrainedFactory(machine, name.removeprefix("hf:"))
    file, _, member = name.rpartition(":")
    if file.endswith(".py"):
        return CustomFactory.in_file(Path(file).expanduser(), member)
    if name == Config.learner:
        with importing("neural"):
            from neural.factory import TransformerFactory
        return TransformerFactory(machine)
    raise InputError(f"unknown learner {name!r}; use transformer, hf:NAME or FILE.py:CLASS")


def resolve(
    target: Target,
    settings: Mapping[str, Any],
    machine: Machine = Machine(),  # noqa: B008
    *,
    files: DataFiles | None = None,
    learner: LearnerFactory | None = None,
    out: Path | None = None,
    given: Collection[str] | None = None,
) -> Setup:
    """`settings`, by dotted key, over the preset that they name, or over the run begun in `out`."""
    if refused := [key for key in HASHES if key in settings]:
        raise InputError(f"{refused[0]} is worked out from the files, and cannot be set")
    settings = {**settings, **target.settings, "target": _name(target, settings)}
    asked = build(Config, settings)
    begun = RunDirectory(out).stored() if out else None
    if out and begun and begun.config.data_hash and not files:
        files = DataFiles.kept_in(RunDirectory(out).kept(DATA, begun.config.data_hash))
    if learner is None:
        learner = make_factory(_learner_name(asked.learner, out, begun), machine)
    if learner.file:  # the config names no path
        settings["learner"] = f"{learner.file.name}:{asked.learner.rpartition(':')[2]}"
    defaults = preset(asked.preset, target.spec.name) | dict(learner.defaults())
    if asked.strategy == "agreement" and "rule.cut" in target.spec.keys:
        defaults["rule.cut"] = "random"

    data = None
    with blaming(target.file, learner.file):
        if files:
            data, defaults = _read_data(target, files, defaults, settings)
        config = build(Config, over_preset(defaults, settings))
        copies = {
            SOURCE: target.file.read_bytes() if target.file else b"",
            BESIDE: dict(target.beside),
            LEARNER: dict(learner.source),
            DATA: data.files(target.spec.task(config)) if data else {},
        }
        config = replace(config, **_hashes(target, copies))
        inherited = begun.inherited(config, settings) if begun else {}
        config = learner.resolve(build(Config, settings_of(config) | inherited))
        inherited.pop("pretrained.revision", None)  # it is pinned, and no preset has changed
        chosen = {*(settings if given is None else given), *target.settings} - {"target"}
        setup = Setup(target, config, learner, files, chosen, inherited, copies)  # type: ignore[arg-type]
        vars(setup)["data"] = data
        _check(setup)
    return setup


def helper_settings(config: Config) -> Settings:
    """Those of the run that trains a rule's helper model."""
    return {"preset": "laptop" if config.preset == "long" else config.preset, "seed": config.seed}


def _name(target: Target, settings: Mapping[str, Any]) -> str:
    name, said = target.spec.name, str(settings.get("target", target.spec.name))
    file, _, rule = name.partition(":")
    if file == SOURCE and said.endswith(f".py:{rule}"):
        return said  # a run's own copy of its task
    if Path(said).name not in (name, file):
        raise InputError(f"the config is for {said}, not for {name}")
    return name


def _learner_name(name: str, out: Path | None, begun: Stored | None) -> str:
    """A run's own copy stands in for a learner's file that is not here."""
    gone = not Path(name.rpartition(":")[0]).expanduser().exists()
    if out and begun and begun.config.learner_hash and begun.config.learner == name and gone:
        return str(RunDirectory(out).kept(LEARNER, begun.config.learner_hash) / name)
    return name


def _read_data(
    target: Target, files: DataFiles, defaults: Settings, settings: Mapping[str, Any]
) -> tuple[Data, Settings]:
    rows = read_rows(files.labelled, files.columns, labelled=True)
    if defaults.get("model.codec", "characters") == "characters" and is_words(rows):
        defaults = defaults | {"model.codec": "words"}
    task = target.spec.task(build(Config, over_preset(defaults, settings)))
    data = Data.read(files, task, rows)
    sizes = span(item.size for item in data.labelled.values())
    if "seed_sizes" in settings and read_range(str(settings["seed_sizes"])) != sizes:
        raise InputError(f"the seed sizes are those of {files.labelled}, {sizes[0]}..{sizes[-1]}")
    own = {"seed_sizes": f"{sizes[0]}..{sizes[-1]}", "start": 0, "propose": "cut", "refresh": False}
    return data, defaults | own | {"rounds": MOST_ROUNDS, "test.curve_points": 0}


def _hashes(target: Target, copies: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "source_hash": digest_all({SOURCE: copies[SOURCE]}) if target.file else target.digest,
        **{f"{name}_hash": digest_all(copies[name]) for name in (BESIDE, LEARNER, DATA)},
    }


def _check(setup: Setup) -> None:
    """Settings that are valid alone must also suit each other, the task and the limits."""
    config, spec, task = setup.config, setup.target.spec, setup.task
    setup.target.refuse_foreign_keys(config)
    require_rule(rule := spec.rule(config, setup.target.exact_helper()))
    if setup.data:
        if config.refresh or config.propose != "cut":
            raise InputError("refresh and propose = 'join' need a sampler, not data files")
        STRATEGIES[config.strategy](rule)
        return
    try:
        require_task(task)
    except InputError as error:
        raise InputError(f"{error}, or else give --labelled and --unlabelled files") from None
    if 0 < config.start <= read_range(config.seed_sizes)[-1]:
        raise InputError(f"start {config.start} must lie beyond the seed sizes {config.seed_sizes}")
    schedule = Schedule.of(config, task)
    if schedule.largest > spec.largest:
        raise InputError(f"sizes would reach {schedule.largest}; the limit is {spec.largest}")
    spec.check(config, schedule.largest)
    require_proposer(config.propose, STRATEGIES[config.strategy](rule))
    counts = [(size, config.data.seed_examples) for size in schedule.seed]
    counts += [(size, quota(config, size)) for sizes in schedule.rounds for size in sizes]
    for size in schedule.tested:
        slices = len(task.slices(size)) * config.test.slice_problems
        counts.append((size, config.test.problems + slices))
    for amount, most, what in (
        (sum(n for _, n in counts), MOST_PROBLEMS, "problems"),
        (sum(n * sum(dimensions(size)) for size, n in counts), MOST_SYMBOLS, "symbols"),
    ):
        if amount > most:
            raise InputError(
                f"this run would have about {amount:,} {what} in memory; the limit is {most:,}"
            )

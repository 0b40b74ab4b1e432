"""Names, paths and settings become one `Experiment`, which is checked whole."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from csi_theory.config.comparison import BORROWED, compare, describe
from csi_theory.config.keys import HASHES, Config
from csi_theory.config.presets import preset
from csi_theory.config.schema import build, settings_of
from csi_theory.config.settings import Settings, StoredConfig
from csi_theory.core.contract import defines, require_rule
from csi_theory.datasets.items import ROLES, DataFiles
from csi_theory.datasets.protocol import Dataset
from csi_theory.datasets.registry import dataset_class
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory, Machine
from csi_theory.learners.registry import make_factory
from csi_theory.learners.teachers import Teacher, name_of, open_teacher
from csi_theory.store import borrowing
from csi_theory.store.borrowing import ADDER, SEED_MODEL, model_in
from csi_theory.store.directory import REPLIES, RunDirectory
from csi_theory.store.results import read_config
from csi_theory.store.storage import Files, digest_all
from csi_theory.targets.blame import blaming
from csi_theory.targets.load import Target
from csi_theory.targets.source import BESIDE, SOURCE

# A run's copies of the data, of a user's learner file, and of what was given as Python objects.
DATA, LEARNER, OBJECTS = "data", "learner", "objects"
# The keys that decide the seed model, whatever the learner is.
SEED_KEYS = (
    "target",
    "learner",
    "teacher",
    "teaching.max_tokens",
    "teaching.temperature",
    "seed",
    "seed_sizes",
    "seed_accuracy",
    "data.seed_examples",
    "data.long_runs",
    "data.shifted_sums",
    "data.times_table",
    "data.noise",
    "source_hash",
    "beside_hash",
    "data_hash",
    "learner_hash",
)


@dataclass(frozen=True)
class Experiment:
    dataset: Dataset
    learner: LearnerFactory
    machine: Machine = field(default_factory=Machine)
    given: Collection[str] = ()  # the keys that the user chose
    inherited: Settings = field(default_factory=dict)  # from a run stored under an older preset
    copies: Mapping[str, bytes | Files] = field(default_factory=dict)  # for the run to keep
    teacher: Any = None  # as it was given: a name, perhaps with a path, or a Python object

    @property
    def config(self) -> Config:
        return self.dataset.config

    @property
    def target(self) -> Target:
        return self.dataset.target

    def with_config(self, config: Config) -> "Experiment":
        return replace(self, dataset=self.dataset.with_config(config))

    def blaming(self) -> AbstractContextManager[None]:
        """Around the user's code, so that a fault in it is reported with its line."""
        return blaming(self.target.file, self.learner.file)

    def check(self) -> list[str]:
        """Raise on a fault that would spoil the run; return remarks to be shown."""
        with self.blaming():
            return self.dataset.check(self.learner)

    def open_teacher(self, out: Path) -> Teacher:
        task = self.dataset.task
        return open_teacher(self.teacher, task, self.config.teaching, self.machine, out / REPLIES)

    def seed_settings(self) -> Settings:
        """The settings that decide the seed model. Runs that agree on them can share one."""
        settings = settings_of(self.config)
        if not self.config.seed_accuracy:  # otherwise a vote has a say in which checkpoint is kept
            del settings["quorum"]
        decides = self.learner.decides_seed_model
        return {key: value for key, value in settings.items() if key in SEED_KEYS or decides(key)}


def build_experiment(
    target: Target,
    settings: Mapping[str, Any],
    machine: Machine = Machine(),  # noqa: B008
    *,
    files: DataFiles | None = None,
    learner: LearnerFactory | None = None,
    teacher: Any = None,
    out: Path | None = None,
    given: Collection[str] | None = None,
    seed_model: Path | None = None,
    adder: Path | None = None,
    objects: Files | None = None,
) -> Experiment:
    """`settings`, by dotted key, go over the preset that they name, or the run stored in `out`.

    `given` are the keys that the user chose, if not all. `objects` are pickles for the run to keep.
    """
    for key in HASHES:
        if key in settings:
            raise InputError(f"{key} is worked out from the files, and cannot be set")
    chosen = {*(settings if given is None else given), *target.settings} - {"target"}
    settings = {**settings, **target.settings, "target": _target_name(target, settings)}
    asked = build(Config, settings)

    stored = RunDirectory(out).stored() if out else None
    name = asked.learner
    if out and stored:
        files, name = _fall_back_on_copies(RunDirectory(out), files, name)
    learner = learner or make_factory(name, machine)
    if learner.file:  # the config names no path
        settings["learner"] = f"{learner.file.name}:{name.rpartition(':')[2]}"
    if teacher is None and asked.teacher:
        teacher = asked.teacher
    if teacher is not None:
        settings["teacher"] = name_of(teacher)

    defaults = preset(asked.preset, target.spec.name) | dict(learner.defaults())
    if asked.strategy == "agreement" and "rule.cut" in target.spec.keys:
        defaults["rule.cut"] = "random"
    with blaming(target.file, learner.file):
        kind = dataset_class(files, settings.get("teacher", ""))
        dataset = kind.create(target, defaults, settings, files)
        folders = {
            BESIDE: dict(target.beside),
            LEARNER: dict(learner.source),
            DATA: dataset.files_to_keep(),
        }
        source = target.file.read_bytes() if target.file else b""
        found = settings_of(dataset.config) | _hashes(target, source, folders)
        if out and stored and files and stored.config.target == found["target"]:
            _require_same_data(out, files, folders[DATA])
        inherited = stored.inherited(build(Config, found), settings) if stored else {}
        config = learner.resolve(build(Config, found | inherited))
        dataset = dataset.with_config(config)
        _check_settings(dataset)

    # These differ from the preset's values, though no preset has changed.
    unremarkable = {*HASHES, *dataset.decided_keys, "pretrained.revision"}
    inherited = {key: value for key, value in inherited.items() if key not in unremarkable}
    copies: dict[str, bytes | Files] = {SOURCE: source, OBJECTS: objects or {}, **folders}
    experiment = Experiment(dataset, learner, machine, chosen, inherited, copies, teacher)
    return _with_borrowed_models(experiment, stored, seed_model, adder)


def kept_files(directory: RunDirectory) -> DataFiles | None:
    digest = read_config(directory.path).data_hash
    return DataFiles.kept_in(directory.kept(DATA, digest)) if digest else None


def kept_learner(directory: RunDirectory) -> str:
    """The learner's name, with the path of the run's copy if it is a class in a file."""
    config = read_config(directory.path)
    if not config.learner_hash:
        return config.learner
    return str(directory.kept(LEARNER, config.learner_hash) / config.learner)


def _fall_back_on_copies(
    directory: RunDirectory, files: DataFiles | None, learner: str
) -> tuple[DataFiles | None, str]:
    """A stored run's own copies stand in for the files that are gone or are not named again."""
    if not files:
        files = kept_files(directory)
    elif (directory.path / DATA).exists() and (kept := kept_files(directory)):
        files = files._replace(copies=kept.paths)
    learner_file = Path(learner.rpartition(":")[0]).expanduser()
    if learner == read_config(directory.path).learner and not learner_file.exists():
        learner = kept_learner(directory)
    return files, learner


def _require_same_data(out: Path, files: DataFiles, contents: Files) -> None:
    """The config's hash would show a change too, but not which file has it."""
    kept = {file.name: file.read_bytes() for file in (out / DATA).glob("*.jsonl")}
    roles = [role for role in ROLES if contents.get(f"{role}.jsonl") != kept.get(f"{role}.jsonl")]
    if kept and roles:
        names = ", ".join(str(files.paths.get(role, f"the lack of --{role}")) for role in roles)
        raise InputError(
            f"{out} holds another run (the data differs: {names}); choose another --out"
        )


def _target_name(target: Target, settings: Mapping[str, Any]) -> str:
    name = target.spec.name
    in_config = str(settings.get("target", name))
    file, _, rule = name.partition(":")
    if file == SOURCE and in_config.endswith(f".py:{rule}"):
        return in_config  # a run's own copy of its task
    if Path(in_config).name not in (name, file):
        raise InputError(f"the config is for {in_config}, not for {name}")
    return name


def _hashes(target: Target, source: bytes, folders: Mapping[str, Files]) -> Settings:
    hashes = {f"{name}_hash": digest_all(files) for name, files in folders.items()}
    hashes["source_hash"] = digest_all({SOURCE: source}) if target.file else target.digest
    return hashes


def _check_settings(dataset: Dataset) -> None:
    dataset.target.refuse_foreign_keys(dataset.config)
    require_rule(dataset.rule)
    dataset.check_settings()
    if dataset.config.teacher and dataset.config.seed_accuracy:
        raise InputError("seed_accuracy chooses a model by true labels, so it takes no teacher")
    if dataset.config.strategy == "oracle" and not defines(dataset.task, "solve"):
        raise InputError("the oracle baseline trains on true labels, so the task needs solve")


def _with_borrowed_models(
    experiment: Experiment, stored: StoredConfig | None, seed_model: Path | None, adder: Path | None
) -> Experiment:
    """What a stored run has already borrowed need not be named again: its source may be gone."""
    config, borrowed = experiment.config, {}
    if stored:
        config = replace(config, **{key: getattr(stored.config, key) for key in BORROWED})
    if seed_model:
        others = settings_of(config).keys() - experiment.seed_settings().keys()
        if differences := compare(read_config(seed_model), config, ignoring=others):
            raise InputError(
                f"the seed model of {seed_model} does not suit this run ({describe(differences)})"
            )
        borrowed[SEED_MODEL] = borrowing.seed_model_of(seed_model)
        config = replace(config, seed_model_hash=digest_all(model_in(borrowed[SEED_MODEL])))
    if adder:
        helper = experiment.target.spec.helper
        if helper is None or not helper.learned(config):
            raise InputError("--adder RUN applies only to a rule that calls a learned adder")
        theirs = read_config(adder).target
        if theirs != helper.spec.name:
            raise InputError(f"--adder needs a run of {helper.spec.name}; {adder} is of {theirs}")
        borrowed[ADDER] = borrowing.last_model_of(adder)
        config = replace(config, adder_hash=digest_all(model_in(borrowed[ADDER])))
    return replace(experiment.with_config(config), copies={**experiment.copies, **borrowed})

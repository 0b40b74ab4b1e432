"""Load all that a `RunSpec` names, and check it against any run that it builds on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from csi_theory.config.keys import settings_in_use
from csi_theory.config.settings import Settings, without_unused
from csi_theory.core.contract import defines, require_rule
from csi_theory.datasets.data_files import FILES_NEEDED, read_files
from csi_theory.datasets.dataset import Dataset
from csi_theory.datasets.files import FileDataset
from csi_theory.datasets.sampled import SampledDataset
from csi_theory.errors import InputError
from csi_theory.learners.custom import factory_of, require_untrained
from csi_theory.learners.protocol import LearnerFactory, Machine
from csi_theory.learners.registry import make_factory
from csi_theory.learners.teachers import name_of
from csi_theory.paths import to_path
from csi_theory.runs import helpers, resuming
from csi_theory.runs.copies import kept_learner, kept_rows, kept_target
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.spec import RunSpec
from csi_theory.store import migrate
from csi_theory.store.directory import DATA, EXAMPLES, SEED_MODEL, TABLES, RunDirectory, model_in
from csi_theory.store.storage import Files
from csi_theory.store.trust import SOURCE, require_trust
from csi_theory.targets.load import Target, only_target, parse_target
from csi_theory.targets.objects import find_targets
from csi_theory.tasks import BUILT_IN
from csi_theory.tasks.spec import EXACT, LEARNED


def build(spec: RunSpec, machine: Machine = Machine(), out: Path | None = None) -> Experiment:  # noqa: B008
    """It writes nothing. A run that `out` holds must be the one that `spec` asks for."""
    directory = RunDirectory(out) if out and RunDirectory(out).exists() else None
    stored = directory.manifest() if directory else None
    if directory:
        require_trust(directory.path, machine.trust_code)

    target = _load_target(spec, machine)
    settings = migrate.settings(spec.settings, target.spec.config)
    learner = _load_learner(settings.get("learner", "transformer"), machine, directory)
    helper_run = _take_helper_run(target, settings)
    settings |= _names(target, learner, settings)
    given = {*settings, *target.settings} - {*spec.repeated, "target"}
    if "learner" not in spec.settings:
        given -= {"learner"}

    dataset = _load_dataset(spec, target, settings, dict(learner.defaults()), directory)
    config = dataset.config
    if stored:
        asked = [*settings, *(key for key in target.settings if key.startswith("rule."))]
        config = resuming.over_stored(config, asked, stored)
    config = without_unused(learner.resolve(config))
    dataset = replace(dataset, config=config)
    _check_settings(dataset, chose_sizes="seed_sizes" in settings or bool(stored))

    given &= settings_in_use(config).keys()
    experiment = Experiment(spec, dataset, learner, machine, given, stored)
    if directory:
        resuming.require_resumable(experiment, directory)
    borrowed = _borrow_seed_model(experiment) | _borrow_helper(dataset, helper_run, directory)
    for folder, files in borrowed.items():
        if directory and directory.rounds() and not _is_kept(directory, folder, files):
            raise InputError(f"{directory.path} holds another run (its {folder} differs)")
    return replace(experiment, borrowed=borrowed)


def _load_target(spec: RunSpec, machine: Machine) -> Target:
    file = parse_target(str(spec.task))[0] if isinstance(spec.task, str | Path) else None
    if file and file.name == SOURCE and RunDirectory(file.parent).exists():  # a run's own copy
        require_trust(file.parent, machine.trust_code)
        return kept_target(RunDirectory(file.parent))
    return only_target(find_targets(spec.task, spec.rule))


def _load_learner(learner: Any, machine: Machine, directory: RunDirectory | None) -> LearnerFactory:
    if isinstance(learner, LearnerFactory):
        return learner
    if not isinstance(learner, str):
        if not (directory and directory.rounds()):
            require_untrained(learner)
        return factory_of(learner)
    if directory is None:
        return make_factory(learner, machine)
    config, _, record = directory.manifest()
    file = to_path(learner.rpartition(":")[0])
    if Path(learner).name == config.learner and not file.is_file():
        return kept_learner(directory, machine)
    factory = make_factory(learner, machine)
    factory.found = record.learner
    return factory


def _take_helper_run(target: Target, settings: Settings) -> RunDirectory | None:
    """A helper's key may name the run that lends it."""
    helper = target.spec.helper
    if helper is None or settings.get(helper.name, LEARNED) in (LEARNED, EXACT):
        return None
    return RunDirectory(to_path(settings.pop(helper.name)))


def _names(target: Target, learner: LearnerFactory, settings: Settings) -> Settings:
    """What the config calls the target and the models. It names no path."""
    name, in_config = target.spec.name, str(settings.get("target", target.spec.name))
    if in_config != name and {in_config, name} & BUILT_IN.keys():
        raise InputError(f"the config is for {in_config}, not for {name}")
    names = {"target": name, "learner": learner.name or settings.get("learner", "transformer")}
    if settings.get("teacher", "") != "":
        names["teacher"] = name_of(settings["teacher"])
    return names


def _load_dataset(
    spec: RunSpec,
    target: Target,
    settings: Settings,
    defaults: Settings,
    directory: RunDirectory | None,
) -> Dataset:
    if any(spec.files.values()):
        rows = read_files(spec.files, spec.format, directory.path / DATA if directory else None)
    elif directory and "data" in directory.manifest().record.hashes:
        rows = kept_rows(directory)
    elif any(spec.format):
        raise InputError(FILES_NEEDED)
    else:
        return SampledDataset(target, target.config(settings, defaults))
    return FileDataset.create(target, settings, defaults, rows)


def _check_settings(dataset: Dataset, chose_sizes: bool) -> None:
    config = dataset.config
    require_rule(dataset.rule)
    if config.teacher and not chose_sizes:
        raise InputError(
            "a teacher needs --seed-sizes, the sizes at which you trust it, as in --seed-sizes 1..2"
        )
    if config.teacher and config.seed_accuracy:
        raise InputError("seed_accuracy chooses a model by true labels, so it takes no teacher")
    dataset.check_settings()
    if config.strategy == "oracle" and not defines(dataset.task, "solve"):
        raise InputError("the oracle baseline trains on true labels, so the task needs solve")


def _borrow_seed_model(experiment: Experiment) -> dict[str, Files]:
    if experiment.spec.seed_model is None:
        return {}
    origin = RunDirectory(experiment.spec.seed_model)
    origin.manifest()
    require_trust(origin.path, experiment.machine.trust_code)
    resuming.require_same_seed_model(experiment, origin)
    return {
        SEED_MODEL: origin.model(0) | {name: origin.read(0, name) for name in (EXAMPLES, TABLES)}
    }


def _borrow_helper(
    dataset: Dataset, origin: RunDirectory | None, directory: RunDirectory | None
) -> dict[str, Files]:
    """Whatever its source, the helper must know the sizes that the rule will ask it about."""
    helper = helpers.learned_helper(dataset)
    if helper is None:
        return {}
    borrowed = {}
    manifest = helpers.stored_helper(helper, directory) if directory else None
    if origin:
        borrowed[helpers.borrowed_folder(helper)] = helpers.borrow_helper(helper, origin)
        manifest = origin.manifest()
    own = dataset.target.helper_settings(dataset.config)
    config = manifest.config if manifest else Target(helper.spec).config(own)
    helpers.require_large_enough(dataset, helper, config, directory.rounds() if directory else 0)
    return borrowed


def _is_kept(directory: RunDirectory, folder: str, files: Files) -> bool:
    """Whether the run began with this model, or has not needed one yet."""
    if kept := directory.kept(folder):
        return model_in(kept) == model_in(files)
    return directory.model(0) == model_in(files) if folder == SEED_MODEL else directory.rounds() < 2

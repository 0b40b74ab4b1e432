"""Whether a stored run is the one that is asked for, to be resumed or to lend its seed model."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from csi_theory.config.comparison import describe, differences
from csi_theory.config.keys import Config, settings_in_use
from csi_theory.config.schema import build, settings_of
from csi_theory.datasets.dataset import Dataset
from csi_theory.errors import InputError
from csi_theory.log import logger
from csi_theory.runs import behaviour
from csi_theory.runs.copies import kept_dataset, kept_target
from csi_theory.runs.experiment import Experiment
from csi_theory.store import migrate
from csi_theory.store.directory import DATA, RunDirectory
from csi_theory.store.manifest import Manifest
from csi_theory.store.storage import Row, digest_all
from csi_theory.store.trust import LEARNER
from csi_theory.targets.source import without_comments
from csi_theory.tasks import BUILT_IN

ALWAYS_CHOSEN = ("target", "preset", "learner", "strategy", "seed")


def over_stored(config: Config, asked: Collection[str], stored: Manifest) -> Config:
    """A stored run's settings take the place of the preset's, which may have changed since."""
    old, new = settings_in_use(stored.config), settings_in_use(config)
    chosen = {*asked, *stored.given, *ALWAYS_CHOSEN}
    kept = {key: old[key] for key in differences(old, new).keys() - chosen}
    if not kept or any(_kind(config)[key] != value for key, value in _kind(stored.config).items()):
        return config
    listed = ", ".join(f"{key} = {kept[key]!r}" for key in old if key in kept)
    logger.info(f"the run resumes with its stored settings, not the preset's: {listed}")
    return build(type(config), settings_of(config) | kept)


def require_resumable(experiment: Experiment, directory: RunDirectory) -> None:
    """It may be asked for more rounds, but for no other change."""
    stored, config = directory.manifest(), experiment.config
    settings = settings_in_use(config)
    if config.rounds >= min(stored.config.rounds, stored.record.last_round or stored.config.rounds):
        del settings["rounds"]
    _require_alike(experiment, directory, settings, f"{directory.path} holds another run")


def require_same_seed_model(experiment: Experiment, origin: RunDirectory) -> None:
    if not origin.rounds():
        raise InputError(f"{origin.path} has not finished its seed model")
    refusal = f"the seed model of {origin.path} does not suit this run"
    _require_alike(experiment, origin, experiment.seed_settings(), refusal)


def _require_alike(
    experiment: Experiment, directory: RunDirectory, settings: Mapping[str, Any], refusal: str
) -> None:
    config, _, record = directory.manifest()
    old = settings_in_use(config) | _kind(config)
    new = {**settings, **_kind(experiment.config)}
    if "pretrained.revision" in new:  # a branch and its commit are the same
        old["pretrained.revision"] = record.learner.get("revision")
        new["pretrained.revision"] = experiment.learner.found["revision"]
    if found := differences(old, new):
        raise InputError(f"{refusal} ({describe(found)})")
    _require_same_data(experiment, directory, refusal)
    if not directory.rounds() and not directory.checkpoint(0):
        return  # nothing is trained yet, so the code may still be mended
    theirs, ours = without_comments(directory.kept(LEARNER)), experiment.learner.source
    if theirs and ours and sorted(theirs.values()) != sorted(without_comments(ours).values()):
        raise InputError(f"{refusal} (the learner's code differs)")
    for name, digest in experiment.learner.found.items():
        if config.learner.startswith("python:") and record.learner.get(name, digest) != digest:
            raise InputError(f"{refusal} (the learner differs in its {name})")
    require_same_behaviour(experiment.dataset, directory, refusal)


def _kind(config: Config) -> dict[str, Any]:
    """A user's class may move from a notebook to a file, so its name does not count."""
    is_class = config.learner.startswith("python:") or ".py:" in config.learner
    return {
        "target": config.target if config.target in BUILT_IN else "a task of your own",
        "learner": config.learner.rpartition(":")[2] if is_class else config.learner,
    }


def _require_same_data(experiment: Experiment, directory: RunDirectory, refusal: str) -> None:
    record, kept = directory.manifest().record, directory.kept(DATA)
    if "data" in record.hashes and not kept:  # the copy is lost, and is about to be restored
        same = record.hashes["data"] == digest_all(experiment.data_copies)
        changed = [] if same else list(experiment.data_copies)
    else:
        changed = migrate.changed_data(kept, experiment.data_copies, record.first_format)
    if changed:
        roles = [name.removesuffix(".jsonl") for name in changed]
        named = (", ".join(map(str, experiment.spec.files[role])) for role in roles)
        names = ", ".join(files or f"no --{role}" for files, role in zip(named, roles, strict=True))
        raise InputError(f"{refusal} (the data differs: {names})")


def require_same_behaviour(
    dataset: Dataset,
    directory: RunDirectory,
    refusal: str,
    kinds: Collection[str] = behaviour.MEMBERS,
) -> None:
    """The task and the rule must still do what they did when the run's examples were made."""
    if dataset.config.target in BUILT_IN:
        return
    by_round = directory.all_tables()
    probes: list[Row] = [row for tables in by_round for row in tables.get("probes", [])]
    if not by_round or "probes" not in by_round[0]:
        with suppress(InputError):  # the run's own code may not load any more
            probes += behaviour.first_probes(kept_dataset(directory, kept_target(directory)))
    if by_round:
        behaviour.require_seed_labels(dataset, directory.examples(0, dataset.formatter), refusal)
    behaviour.require_same(dataset, [row for row in probes if row["kind"] in kinds], refusal)

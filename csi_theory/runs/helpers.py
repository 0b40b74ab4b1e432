"""The model that a rule calls to combine labels: borrowed from a run, or trained in this one."""

from csi_theory.config.keys import Config
from csi_theory.config.schedule import Schedule
from csi_theory.core.sizes import span
from csi_theory.datasets.dataset import Dataset
from csi_theory.datasets.sampled import SampledDataset
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.learners.registry import make_factory
from csi_theory.runs.spec import RunSpec
from csi_theory.store.directory import CONFIG, RunDirectory, model_in
from csi_theory.store.manifest import Manifest
from csi_theory.store.storage import Files
from csi_theory.targets.load import Target, no_helper
from csi_theory.tasks.spec import Helper, Predict


def learned_helper(dataset: Dataset) -> Helper | None:
    """That of the rule, if the run needs a trained model for it."""
    helper, config = dataset.target.spec.helper, dataset.config
    return helper if helper and helper.is_learned(config) and _composes(config) else None


def _composes(config: Config) -> bool:
    return bool(config.rounds or config.matched_rounds)


def borrowed_folder(helper: Helper) -> str:
    return f"borrowed-{helper.name}"


def helper_spec(dataset: Dataset, helper: Helper) -> RunSpec:
    return RunSpec(helper.spec.name, settings=dataset.target.helper_settings(dataset.config))


def borrow_helper(helper: Helper, origin: RunDirectory) -> Files:
    manifest = origin.manifest()
    if manifest.config.target != helper.spec.name:
        raise InputError(
            f"--{helper.name} needs a run of {helper.spec.name}; {origin.path} is of"
            f" {manifest.config.target}"
        )
    if not origin.is_finished():
        raise InputError(f"{origin.path} is not finished; its csi run command resumes it")
    _require_our_learner(manifest.config, helper)
    return {**origin.model(manifest.config.rounds), CONFIG: manifest.json()}


def require_large_enough(dataset: Dataset, helper: Helper, theirs: Config, finished: int) -> None:
    """A run whose `finished` rounds have already outgrown its helper goes on as it began."""
    schedule = Schedule.of(theirs, helper.spec.task(theirs))
    known = span(schedule.trained(theirs.rounds))[-1]

    def needed(rounds: int) -> int:
        return helper.largest(span(dataset.schedule.trained(rounds))[-1]) if rounds > 0 else 0

    if needed(finished - 1) <= known < needed(dataset.config.rounds):
        raise InputError(
            f"the {helper.name} is trained up to size {known}, but the rule will ask it about size"
            f" {needed(dataset.config.rounds)}; give --{helper.name} a longer run, or train fewer"
            " rounds"
        )


def stored_helper(helper: Helper, directory: RunDirectory) -> Manifest | None:
    for folder in (borrowed_folder(helper), helper.name):
        if (directory.path / folder / CONFIG).exists():
            return Manifest.read(directory.path / folder / CONFIG)
    return None


def load_helper(dataset: Dataset, directory: RunDirectory, machine: Machine) -> Predict:
    helper = learned_helper(dataset)
    if helper is None:
        return dataset.target.exact_helper() if _composes(dataset.config) else no_helper
    manifest = stored_helper(helper, directory)
    if manifest is None:
        raise InputError(f"{directory.path} lacks its {helper.name}; give --{helper.name} again")
    config, _, record = manifest
    _require_our_learner(config, helper)
    borrowed = model_in(directory.kept(borrowed_folder(helper)))
    files = borrowed or RunDirectory(directory.path / helper.name).model(config.rounds)
    factory = make_factory(config.learner, machine)
    factory.found = record.learner
    formatter = SampledDataset(Target(helper.spec), config).formatter
    return factory.load(config, formatter, files).predict


def _require_our_learner(config: Config, helper: Helper) -> None:
    """A run keeps only the weights of its helper, and no code."""
    if config.learner.startswith("python:") or ".py:" in config.learner:
        raise InputError(f"the {helper.name} must be the transformer or a Hugging Face model")

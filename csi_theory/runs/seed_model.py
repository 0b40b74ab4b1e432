"""Round 0: the seed examples, and the model that is trained on them or borrowed."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example
from csi_theory.core.streams import stream
from csi_theory.core.values import same
from csi_theory.datasets.dataset import Dataset
from csi_theory.errors import InputError
from csi_theory.learners.protocol import WEIGHTS, Trainable, Work
from csi_theory.log import logger
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.observers import score, worst_accuracy
from csi_theory.runs.recorder import Recorder
from csi_theory.store.directory import (
    EXAMPLES,
    SEED_MODEL,
    TABLES,
    RunDirectory,
    model_in,
    read_examples,
)
from csi_theory.store.results import Results, total
from csi_theory.store.storage import Files

NEAREST = "nearest.safetensors"
VALIDATION_PROBLEMS = 400
MARGIN = 1.02  # on the steps that are expected to match a run's FLOPs
NOISE_TRIES = 100  # to find a label that differs


def ask_teacher(experiment: Experiment, directory: RunDirectory) -> None:
    """It comes before the config is stored, so a mended prompt or setting can reuse the replies."""
    has_seed = SEED_MODEL in experiment.borrowed or directory.rounds() or directory.kept(SEED_MODEL)
    if has_seed or (seed := experiment.dataset.teacher_seed) is None:
        return
    if experiment.dataset.data.unlabelled and experiment.config.rounds and not seed.larger:
        raise InputError(
            f"every problem is within the seed sizes {experiment.config.seed_sizes}, so the teacher"
            " would label them all and no round could begin; choose smaller --seed-sizes"
        )
    teacher = experiment.open_teacher(directory.path)
    requests = teacher.requests(seed.problems)
    logger.info(f"asking the teacher {experiment.config.teacher}: {len(requests):,} requests")
    with directory.claim():
        seed.label(teacher)


def train_seed_model(experiment: Experiment, recorder: Recorder) -> tuple[Trainable, list[Example]]:
    config, dataset = experiment.config, experiment.dataset
    if config.matched_rounds:
        return _matched(experiment, recorder)
    if borrowed := recorder.directory.kept(SEED_MODEL):
        return _borrowed(experiment, recorder, borrowed)
    examples = _with_noise(dataset.seed_examples(), dataset)
    learner = experiment.learner.new(config, dataset.formatter, examples)
    recorder.resume(learner)
    if config.seed_accuracy:
        return _weak_model(experiment, learner, examples, recorder), examples
    for progress in learner.fit([examples]):
        recorder.after_step(learner, progress)
    if dataset.teacher_seed:
        some = examples[:: len(examples) // VALIDATION_PROBLEMS + 1]
        answers = learner.predict([x for x, _ in some])
        fit = fmean(same(answer, label) for answer, (_, label) in zip(answers, some, strict=True))
        recorder.notes["teacher"] = [{**dataset.teacher_seed.report, "round": 0, "fit": fit}]
    return learner, examples


def _with_noise(examples: list[Example], dataset: Dataset) -> list[Example]:
    """A share `data.noise` of the examples take a different label from another of their size."""
    config, size = dataset.config, dataset.formatter.size
    if not config.data.noise:
        return examples
    labels = defaultdict(list)
    for x, label in examples:
        labels[size(x)].append(label)
    rng = stream(config.seed, "noise")
    noisy = list(examples)
    for i in rng.sample(range(len(examples)), round(config.data.noise * len(examples))):
        x, label = examples[i]
        others = (rng.choice(labels[size(x)]) for _ in range(NOISE_TRIES))
        noisy[i] = x, next((other for other in others if not same(other, label)), label)
    return noisy


def _borrowed(
    experiment: Experiment, recorder: Recorder, files: Files
) -> tuple[Trainable, list[Example]]:
    dataset = experiment.dataset
    learner = experiment.learner.load(experiment.config, dataset.formatter, model_in(files))
    tables = json.loads(files[TABLES])
    learner.work = Work(**{key: tables["rounds"][0][key] for key in Work._fields})
    learner.history = tables.get("training", [])
    recorder.notes["teacher"] = tables.get("teacher")
    if EXAMPLES not in files:
        return learner, dataset.seed_examples()
    return learner, read_examples(files[EXAMPLES], dataset.formatter)


def _matched(experiment: Experiment, recorder: Recorder) -> tuple[Trainable, list[Example]]:
    """A model that is trained on a run's seed alone, for as long as that run is trained in all."""
    config, origin = experiment.config, experiment.spec.seed_model
    if origin is None:
        raise InputError("matched_rounds needs --seed-model, the run whose training it matches")
    rounds = Results.read(origin).rounds[: config.matched_rounds + 1]
    learner, examples = _borrowed(experiment, recorder, recorder.directory.kept(SEED_MODEL))
    if learner.work.flops:
        return _train_for(total(rounds, "flops"), learner, examples, experiment, recorder), examples
    for _ in rounds[1:]:  # it reports no FLOPs, so it gets as many calls
        earlier = learner.work
        list(learner.fit([examples]))
        learner.work += earlier
    return learner, examples


def _train_for(
    flops: int, seed: Trainable, examples: list[Example], experiment: Experiment, recorder: Recorder
) -> Trainable:
    """From the start, on one schedule: a second warm-up can leave a model worse than it was."""
    config, formatter = experiment.config, experiment.dataset.formatter

    def config_for(flops: int) -> Config:
        steps = math.ceil(MARGIN * flops / seed.work.flops * seed.work.steps / config.voters)
        return replace(config, train=replace(config.train, seed_steps=steps, patience=0))

    learner = experiment.learner.new(config_for(flops), formatter, examples)
    recorder.resume(learner)
    for progress in learner.fit([examples]):
        recorder.after_step(learner, progress)
    work, history = learner.work, learner.history
    while work.flops < flops:  # its batches were shorter than the seed model's
        learner = experiment.learner.load(config_for(flops - work.flops), formatter, learner.save())
        list(learner.fit([examples]))
        work += learner.work
    learner.work, learner.history = work, history
    return learner


def _weak_model(
    experiment: Experiment, learner: Trainable, examples: Sequence[Example], recorder: Recorder
) -> Trainable:
    """The checkpoint whose worst accuracy on the seed sizes is nearest `seed_accuracy`."""
    config, dataset, notes = experiment.config, experiment.dataset, recorder.notes
    evaluation = dataset.evaluation
    sets = [(size, evaluation.seed_slice, VALIDATION_PROBLEMS) for size in dataset.schedule.seed]
    near_enough = max((1 - config.seed_accuracy) / 10, 1.01 / VALIDATION_PROBLEMS)
    saved = recorder.directory.checkpoint(0)
    nearest = {WEIGHTS: saved[NEAREST]} if saved else {}
    for progress in learner.fit([examples]):
        if progress.step >= min(notes.get("due", 0), progress.steps):
            accuracy = worst_accuracy(score(evaluation, learner, sets, purpose="validation"))
            gap = abs(accuracy - config.seed_accuracy)
            if gap < notes.get("gap", 2):
                nearest = learner.save()
                notes.update(gap=gap, work=learner.work)
            if gap <= near_enough:
                break
            # Look more often as the level nears.
            notes["due"] = progress.step + 1 + int(gap * progress.steps / 20)
        recorder.after_step(learner, progress, {NEAREST: nearest.get(WEIGHTS, b"")})
    if nearest:
        learner = experiment.learner.load(config, dataset.formatter, nearest)
        learner.work = Work(*notes["work"])
    return learner

"""A run that stalls ends before the round that would have been scored at every size."""

import json
from dataclasses import replace
from pathlib import Path

from csi_theory.core.sizes import write_size
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.helpers import load_helper
from csi_theory.runs.observers import AgreementEstimate, Scores, TrainedRound
from csi_theory.store import storage
from csi_theory.store.directory import EXAMPLES, TABLES, RunDirectory
from csi_theory.store.results import Tables, write_tables


def score_last_round(experiment: Experiment, out: Path) -> None:
    """Add the sizes that the run's last finished round was not scored at."""
    directory, config = RunDirectory(out), experiment.config
    with directory.claim():
        last = directory.rounds() - 1
        tables, model = directory.tables(last), directory.model(last)
        scored = {row["size"] for row in tables["metrics"] + tables.get("agreement", [])}
        every_size = replace(config, test=replace(config.test, every=1, ahead=True))
        dataset = replace(experiment.dataset, config=every_size)
        if not dataset.schedule.rounds or scored >= {*map(write_size, dataset.schedule.tested)}:
            return
        rounds = [directory.examples(number, dataset.formatter) for number in range(last + 1)]
        seen = {dataset.task.identity(x) for examples in rounds for x, _ in examples}
        learner = experiment.learner.load(config, dataset.formatter, model)
        trained = TrainedRound(last, learner, rounds[-1], dataset.schedule.new(last), {}, {})
        found: Tables = {}
        Scores(dataset, seen).after_round(trained, found)
        helper = load_helper(dataset, directory, experiment.machine)
        rule, *_ = dataset.target.rules(config, helper)
        AgreementEstimate(dataset, rule).after_round(trained, found)
        for name in ("metrics", "agreement"):
            tables[name] = [{"round": last, **row} for row in found[name]]
        files = {EXAMPLES: directory.read(last, EXAMPLES), TABLES: json.dumps(tables).encode()}
        storage.remove_folder(directory.round_folder(last))
        storage.write_folder(directory.round_folder(last), model | files)
        write_tables(out, directory.all_tables())

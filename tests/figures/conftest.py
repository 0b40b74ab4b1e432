"""Made-up runs. They test the drawing and the verdicts, and are never results."""

from dataclasses import replace
from functools import cache

import pytest

from csi_theory.config.schedule import Schedule
from csi_theory.core.sizes import dimensions, write_size
from csi_theory.store.manifest import Manifest
from csi_theory.store.results import write_table
from csi_theory.targets.load import load_target
from paper_figs.records import RECORDED, read_runs
from paper_figs.simulation import Simulation
from paper_figs.study import Study, read_study


def like_the_paper(config, number, size, name, age):
    """The accuracy after round `number` at a size first trained in round `age`."""
    if age > number:
        return 0.0
    if config.seed_accuracy:
        return config.seed_accuracy - 0.002 * age * 10_000 / (config.data.examples + 500)
    if name.startswith("excess"):
        return 0.8 if name == "excess-0" else 0.05
    if config.target == "run-length" and config.strategy == "direct":
        return 0.99 if size <= 30 else 0.672
    if config.target == "run-length" and config.strategy == "unfiltered":
        return 0.89 if size == 83 else 0.97
    if config.strategy == "direct":
        return 0.1 if age else 0.99
    if config.strategy == "unfiltered":
        return 0.05 if name == "carry" and age else 0.99 - 0.1 * age
    return 0.99


def write_run(folder, target, score=like_the_paper, last=None, **settings):
    config = load_target(target).config(settings)
    task = load_target(target).spec.task(config)
    schedule = Schedule.of(config, task)
    slices = cache(lambda size: list(task.slices(size)) if config.test.slice_problems else [])
    ages = {size: t for t in range(config.rounds + 1) for size in schedule.new(t)}
    tables = {"metrics": [], "curve": [], "counts": [], "rounds": []}

    def row(t, size, name, share=1.0):
        accuracy = share * score(config, t, max(dimensions(size)), name, ages.get(size, 0))
        cell = {"round": t, "size": write_size(size), "slice": name}
        return cell | {"correct": max(0, round(1000 * accuracy) - config.seed), "total": 1000}

    for t in range((config.rounds if last is None else last) + 1):
        sliced = schedule.tested if t == config.rounds else schedule.new(t)
        tables["metrics"] += [row(t, size, "all") for size in schedule.tested]
        tables["metrics"] += [row(t, size, name) for size in sliced for name in slices(size)]
        reached = None if t else config.seed_accuracy or 0.99
        tables["rounds"].append(
            {"round": t, "examples": 100, "steps": 100, "flops": 1, "seed_accuracy": reached}
        )
        size = schedule.new(t)[-1]
        for step in (25, 50, 100) if t and config.test.curve_points else ():
            tables["curve"] += [row(t, size, n, step / 100) | {"step": step} for n in slices(size)]
        counts = {"proposed": 150, "rejected": 50, "unreadable": 0, "accepted": 100, "parts": 200}
        counts |= {"wrong_parts": 2 * t, "rule_failures": 3, "wrong_labels": t}
        tables["counts"] += [{"round": t, "size": write_size(size)} | counts] if t else []
    tables["sizes"] = [
        {"size": write_size(size), "round": ages.get(size), "trained_whole": int(size == (1, 1))}
        for size in schedule.tested
    ]
    folder.mkdir(parents=True)
    (folder / "config.json").write_bytes(Manifest(config).json())
    for name, rows in tables.items():
        (folder / f"{name}.csv").write_bytes(write_table(name, rows))
    return folder


def write_paper(folder, score=like_the_paper, seeds=(0, 1), **settings):
    grids = {
        "run-length": ((0.73, 0.81, 0.99), (250, 500, 2000)),
        "addition": ((0.75, 0.84, 0.995), (2500, 5000, 10000)),
    }
    runs = [("multiplication", {"seed": seed}) for seed in seeds]
    for target, (strengths, amounts) in grids.items():
        for strategy in ("filtered", "unfiltered", "direct"):
            runs += [(target, {"strategy": strategy, "seed": seed}) for seed in seeds]
        runs += [
            (target, {"seed_accuracy": strength, "data.examples": n, "test.slice_problems": 0})
            for strength in strengths
            for n in amounts
        ]
    for number, (target, own) in enumerate(runs):
        place = f"{target}-ablation/cell={number},seed=0" if "seed_accuracy" in own else str(number)
        write_run(folder / "deep" / place, target, score, **own | settings)
    return folder


@pytest.fixture(scope="session")
def made_up_run():
    return write_run


@pytest.fixture(scope="session")
def made_up_paper():
    return write_paper


@pytest.fixture(scope="session")
def paper(tmp_path_factory):
    """Every run of the paper, behaving as the paper says."""
    return write_paper(tmp_path_factory.mktemp("paper"))


@pytest.fixture(scope="session")
def paper_study(paper):
    """Shared between tests, so none may change it."""
    return read_study(paper)


@pytest.fixture(scope="session")
def recorded_runs():
    """The real results, unlike all else here."""
    return read_runs(RECORDED)


@pytest.fixture(scope="session")
def recorded_study(recorded_runs):
    return replace(Study.of(recorded_runs), simulation=Simulation.read(RECORDED / "figure5"))

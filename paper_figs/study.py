"""Runs, sorted by their configs into the paper's experiments and the rest."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from csi_theory.config.comparison import BORROWED, comparable, compare
from csi_theory.config.keys import Config
from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.config.schema import flatten
from csi_theory.runs.experiment import build_experiment
from csi_theory.store.results import Results
from csi_theory.targets.load import load_target
from csi_theory.tasks import BUILT_IN
from paper_figs import PAPER_SWEEP
from paper_figs.records import read_runs
from paper_figs.simulation import Simulation

PAPER_STRATEGIES = ("direct", "unfiltered", "filtered")
ABLATIONS = ("run-length", "addition")
# Runs that differ in these keys alone repeat one experiment.
_INCIDENTAL = {
    *("seed", *BORROWED, "test.problems", "test.slice_problems", "test.curve_points"),
    *("test.more_slices", "test.baselines"),
}
_ABLATED = {"seed_accuracy", "data.examples", "train.steps", "train.seed_steps"}

Runs = list[Results]  # the same experiment under different seeds
Ablation = dict[tuple[float, int], Runs]  # by the seed strength asked for and examples kept a size


@dataclass
class Study:
    preset: str = PAPER_PRESETS[0]
    main: dict[tuple[str, str], Runs] = field(default_factory=dict)  # by target and strategy
    ablations: dict[str, Ablation] = field(default_factory=dict)  # by target
    others: dict[Path, Runs] = field(default_factory=dict)  # by the first one's folder
    simulation: Simulation | None = None
    found: Mapping[Path, Results] = field(default_factory=dict)  # all of them, by folder

    @property
    def experiments(self) -> list[Runs]:
        """Every finished experiment but the ablations, the paper's first."""
        return [*self.main.values(), *(runs for runs in self.others.values() if runs[0].finished)]

    def runs(self, target: str, strategy: str = "filtered") -> Runs:
        return self.main.get((target, strategy), [])

    def ablation_axes(self, target: str) -> tuple[list[float], list[int]]:
        """The seed strengths and amounts of `csi reproduce`, unless the runs use others."""
        blocks = tomllib.loads(PAPER_SWEEP.read_text(encoding="utf-8"))["block"]
        (axes,) = (block["axes"] for block in blocks if block.get("name") == f"{target}-ablation")
        points = map(flatten, axes["amount"])
        amounts = [p.get(f"if.{self.preset}.data.examples", p["data.examples"]) for p in points]
        cells = self.ablations.get(target, {})
        strengths = _axis({strength for strength, _ in cells}, axes["seed_accuracy"])
        return strengths, _axis({amount for _, amount in cells}, amounts)

    def command(self, figure: int) -> str:
        """What makes a figure's runs."""
        preset = "" if self.preset == PAPER_PRESETS[0] else f" --preset {self.preset}"
        return f"csi reproduce --out DIR --only {figure}{preset}"


def read_study(folder: Path, preset: str | None = None) -> Study:
    study = sort_runs(read_runs(folder), preset)
    for place in (folder / "figure5", folder):
        if study.simulation is None and (place / "simulation.json").exists():
            study.simulation = Simulation.read(place)
    return study


def sort_runs(runs: Mapping[Path, Results], preset: str | None = None) -> Study:
    """The figures show one preset: `preset`, or else the one that has most of the paper's runs."""
    found = {path: run for path, run in runs.items() if run.config.rounds > 0}
    papers = [run for run in found.values() if run.finished and run.config.preset in PAPER_PRESETS]
    papers = [run for run in papers if _is_main(run.config) or _is_ablation(run.config)]
    tally = Counter(run.config.preset for run in papers)
    study = Study(preset or max(PAPER_PRESETS, key=lambda name: tally[name]), found=found)
    papers = [run for run in papers if run.config.preset == study.preset]

    main = [run for run in papers if _is_main(run.config)]
    study.main = _group(main, lambda c: (c.target, c.strategy))
    for target in ABLATIONS:
        ablated = [r for r in papers if _is_ablation(r.config) and r.config.target == target]
        # A grid may vary nothing else, so of several grids take the fullest.
        grids = group_by(ablated, lambda run: identity(run.config, _ABLATED))
        if grids:
            fullest = max(grids.values(), key=len)
            study.ablations[target] = _group(fullest, lambda c: (c.seed_accuracy, c.data.examples))

    groups = chain(study.main.values(), *(grid.values() for grid in study.ablations.values()))
    shown = {(identity(run.config), run.config.seed) for run in chain(*groups)}
    rest: dict[Hashable, list[Path]] = defaultdict(list)
    for path, run in found.items():
        if not run.finished:
            rest[path].append(path)
        elif (identity(run.config), run.config.seed) not in shown:
            rest[identity(run.config)].append(path)
    study.others = {paths[0]: one_per_seed(found[p] for p in paths) for paths in rest.values()}
    return study


def departures(config: Config) -> dict[str, Any]:
    """The settings of a built-in task's run that are not its preset's; empty for other runs."""
    if config.target not in BUILT_IN or config.preset not in PAPER_PRESETS:
        return {}
    usual = _usual(config.target, config.preset, config.strategy)
    return {key: value for key, (_, value) in compare(usual, config, _INCIDENTAL).items()}


@cache
def _usual(target: str, preset: str, strategy: str) -> Config:
    return build_experiment(load_target(target), {"preset": preset, "strategy": strategy}).config


def _is_main(config: Config) -> bool:
    strategies = ("filtered",) if config.target == "multiplication" else PAPER_STRATEGIES
    return config.target in BUILT_IN and config.strategy in strategies and not departures(config)


def _is_ablation(config: Config) -> bool:
    return config.target in ABLATIONS and config.strategy == "filtered" and config.seed_accuracy > 0


def identity(config: Config, ignoring: Iterable[str] = ()) -> Hashable:
    """Equal for runs that repeat one experiment."""
    return comparable(config, {*_INCIDENTAL, *ignoring})


def group_by(runs: Iterable[Results], key: Callable[[Results], Hashable]) -> dict[Any, Runs]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


def _group(runs: Iterable[Results], key: Callable[[Config], Hashable]) -> dict[Any, Runs]:
    groups = group_by(runs, lambda run: key(run.config))
    return {name: one_per_seed(groups[name]) for name in sorted(groups)}


def one_per_seed(runs: Iterable[Results]) -> Runs:
    """A copy is not a further seed. Of copies, keep the one that was scored most fully."""
    ranked = sorted(runs, key=lambda run: (len(run.curve), sum(r["total"] for r in run.metrics)))
    by_seed = {run.config.seed: run for run in ranked}
    return [by_seed[seed] for seed in sorted(by_seed)]


def _axis(found: set[Any], usual: Iterable[Any]) -> list[Any]:
    return sorted(usual if found <= {*usual} else found)

"""The runs under a folder, sorted by their configs into the paper's experiments and the rest."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.config.schema import settings_of
from csi_theory.errors import InputError
from csi_theory.runs.resolve import resolve
from csi_theory.store.results import Results
from csi_theory.targets.load import load_target
from csi_theory.tasks import BUILT_IN
from paper_figs.simulation import Simulation
from paper_figs.sweep import levels

STRATEGIES = ("direct", "unfiltered", "filtered")
ABLATIONS = ("run-length", "addition")
_BOOKKEEPING = {"seed", "seed_model_hash", "adder_hash"}
_SCORING = {"test.problems", "test.slice_problems", "test.curve_points", "test.more_slices"}
_ABLATED = {"seed_accuracy", "data.examples", "train.steps", "train.seed_steps"}

Runs = list[Results]  # the same experiment under different seeds
Cell = tuple[float, int]  # of an ablation: the seed strength asked for, and examples kept a size


@dataclass
class Study:
    preset: str = PAPER_PRESETS[0]
    main: dict[tuple[str, str], Runs] = field(default_factory=dict)  # by target and strategy
    ablations: dict[str, dict[Cell, Runs]] = field(default_factory=dict)  # by target
    others: dict[Path, Runs] = field(default_factory=dict)  # by the first one's folder
    simulation: Simulation | None = None

    @property
    def experiments(self) -> list[Runs]:
        """Every finished experiment but the ablations, the paper's first."""
        return [*self.main.values(), *(runs for runs in self.others.values() if runs[0].finished)]

    def runs(self, target: str, strategy: str = "filtered") -> Runs:
        return self.main.get((target, strategy), [])

    def ablation_axes(self, target: str) -> tuple[list[float], list[int]]:
        """Those of `csi reproduce`, unless the runs use others."""
        cells, (strengths, amounts) = self.ablations.get(target, {}), levels(target, self.preset)
        return _axis({s for s, _ in cells}, strengths), _axis({n for _, n in cells}, amounts)

    def command(self, figure: int) -> str:
        """What makes a figure's runs."""
        preset = "" if self.preset == PAPER_PRESETS[0] else f" --preset {self.preset}"
        return f"csi reproduce --out DIR --only {figure}{preset}"


def read_study(folder: Path, preset: str | None = None) -> Study:
    """The figures show one preset: `preset`, or else the one that has most of the paper's runs."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    found = {path.relative_to(folder): read_whole(path) for path in run_folders(folder)}
    found = {path: run for path, run in found.items() if run.config.rounds > 0}
    papers = [run for run in found.values() if _is_main(run) or _is_ablation(run)]
    tally = Counter(run.config.preset for run in papers)
    study = Study(preset or max(PAPER_PRESETS, key=lambda name: tally[name]))
    papers = [run for run in papers if run.config.preset == study.preset]

    study.main = _group(filter(_is_main, papers), lambda c: (c.target, c.strategy))
    for target in ABLATIONS:
        ablated = [run for run in papers if _is_ablation(run) and run.config.target == target]
        # A grid may vary nothing else, so of several grids take the fullest.
        kinds = Counter(identity(run.config, _ABLATED) for run in ablated)
        for kind, _ in kinds.most_common(1):
            alike = [run for run in ablated if identity(run.config, _ABLATED) == kind]
            study.ablations[target] = _group(alike, lambda c: (c.seed_accuracy, c.data.examples))

    groups = [
        *study.main.values(),
        *(g for grid in study.ablations.values() for g in grid.values()),
    ]
    shown = {(identity(run.config), run.config.seed) for group in groups for run in group}
    rest = defaultdict(list)
    for path, run in found.items():
        if not run.finished or (identity(run.config), run.config.seed) not in shown:
            rest[identity(run.config) if run.finished else path].append(path)
    study.others = {paths[0]: one_a_seed(found[p] for p in paths) for paths in rest.values()}

    for place in (folder / "figure5", folder):
        if study.simulation is None and (place / "simulation.json").exists():
            study.simulation = Simulation.read(place)
    return study


def departures(config: Config) -> dict[str, Any]:
    """The settings of a built-in task's run that are not its preset's; empty for other runs."""
    if config.target not in BUILT_IN or config.preset not in PAPER_PRESETS:
        return {}
    usual = _usual(config.target, config.preset, config.strategy)
    varied = _BOOKKEEPING | _SCORING
    return {k: v for k, v in settings_of(config).items() if k not in varied and v != usual[k]}


@cache
def _usual(target: str, preset: str, strategy: str) -> dict[str, Any]:
    return settings_of(
        resolve(load_target(target), {"preset": preset, "strategy": strategy}).config
    )


def read_whole(folder: Path) -> Results:
    """A run whose tables lack no row that its config promises."""
    run = Results.read(folder)
    numbers = list(range(len(run.rounds)))
    scored = {
        (r["round"], r["size"])
        for r in (*run.metrics, *run.agreement)
        if r.get("slice", "all") == "all"
    }
    due = {(row["round"], row["size"]) for row in run.sizes if row["round"] in numbers}
    due |= {(numbers[-1], row["size"]) for row in run.sizes if run.finished}
    whole = {
        "rounds": [row["round"] for row in run.rounds] == numbers
        and {n for n, _ in scored} <= {*numbers},
        "sizes": {size for _, size in scored} <= {row["size"] for row in run.sizes},
        "metrics": due <= scored or bool(run.config.data_hash),  # a file's size may spare no test
        "counts": {row["round"] for row in run.counts} == set(numbers[1:]),
    }
    for name in (name for name in whole if not whole[name]):
        raise InputError(f"{folder / name}.csv lacks rows; its csi run command rebuilds it")
    return run


def run_folders(folder: Path) -> Iterator[Path]:
    """Never a folder inside a run, such as its adder's, nor a run that has no scores yet."""
    seen = set()
    for place, folders, files in os.walk(folder, followlinks=True):
        path = Path(place)
        is_run = "config.json" in files and {"metrics.csv", "rounds.csv"} & {*files}
        again = path.resolve() in seen  # through a link
        seen.add(path.resolve())
        folders[:] = [] if is_run or again else sorted(f for f in folders if f[0] != ".")
        if is_run and not again:
            yield path


def _is_main(run: Results) -> bool:
    config = run.config
    strategies = ("filtered",) if config.target == "multiplication" else STRATEGIES
    known = (
        config.target in BUILT_IN
        and config.preset in PAPER_PRESETS
        and config.strategy in strategies
    )
    return run.finished and known and not departures(config)


def _is_ablation(run: Results) -> bool:
    config = run.config
    known = config.target in ABLATIONS and config.preset in PAPER_PRESETS
    return run.finished and known and config.strategy == "filtered" and config.seed_accuracy > 0


def identity(config: Config, ignoring: Iterable[str] = ()) -> Hashable:
    """Equal for runs that repeat one experiment."""
    ignored = {*_BOOKKEEPING, *_SCORING, *ignoring}
    return tuple(item for item in settings_of(config).items() if item[0] not in ignored)


def _group(runs: Iterable[Results], key: Callable[[Config], Any]) -> dict[Any, Runs]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run.config)].append(run)
    return {name: one_a_seed(groups[name]) for name in sorted(groups)}


def one_a_seed(runs: Iterable[Results]) -> Runs:
    """A copy is not a further seed. Of copies, keep the one that was scored most fully."""
    ranked = sorted(runs, key=lambda run: (len(run.curve), sum(r["total"] for r in run.metrics)))
    by_seed = {run.config.seed: run for run in ranked}
    return [by_seed[seed] for seed in sorted(by_seed)]


def _axis(found: set[Any], usual: Iterable[Any]) -> list[Any]:
    return sorted(usual if found <= {*usual} else found)

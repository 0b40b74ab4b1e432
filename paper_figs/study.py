"""The runs under a folder, as experiments that are named by their place in a sweep."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.config.comparison import comparable, differences
from csi_theory.config.keys import Config
from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.config.schema import flatten
from csi_theory.core.sizes import FEWEST_IN_BIN
from csi_theory.store.results import Results, Row
from csi_theory.targets.load import load_target
from csi_theory.tasks import BUILT_IN
from paper_figs.records import read_runs
from paper_figs.simulation import Simulation

PAPER_STRATEGIES = ("direct", "unfiltered", "filtered")
ABLATIONS = ("run-length", "addition")
MAIN = sorted([*product(ABLATIONS, PAPER_STRATEGIES), ("multiplication", "filtered")])
# Runs that differ in these keys alone repeat one experiment.
_INCIDENTAL = {
    *("seed", "test.problems", "test.slice_problems", "test.curve_points"),
    *("test.more_slices", "test.baselines"),
}

Runs = list[Results]  # the same experiment under different seeds
Ablation = dict[tuple[float, int], Runs]  # by the seed strength asked for and examples kept a size


class Experiment(NamedTuple):
    place: str  # block/axis=value,... without the seed, or empty outside a sweep
    folder: Path  # of its first run
    runs: Runs

    @property
    def config(self) -> Config:
        return self.runs[0].config


@dataclass
class Study:
    """`main` and `ablations` are the paper's experiments, scored on unseen problems."""

    preset: str = PAPER_PRESETS[0]
    main: dict[tuple[str, str], Runs] = field(default_factory=dict)  # by target and strategy
    ablations: dict[str, Ablation] = field(default_factory=dict)  # by target
    others: list[Experiment] = field(default_factory=list)
    experiments: list[Experiment] = field(default_factory=list)  # all of them
    simulation: Simulation | None = None

    @classmethod
    def of(cls, runs: Mapping[Path, Results], preset: str | None = None) -> "Study":
        """The figures show one preset: `preset`, or else the one that has most runs."""
        experiments = experiments_of(runs)
        papers = [e for e in experiments if e.runs[0].finished and e.config.rounds]
        papers = [each for each in papers if _is_main(each) or _is_ablation(each)]
        relabelled = {each.config.target for each in papers if each.config.relabel_seed}
        papers = [  # one figure never mixes the two kinds of replay
            each
            for each in papers
            if _is_main(each) or each.config.relabel_seed or each.config.target not in relabelled
        ]
        tally = Counter(run.config.preset for each in papers for run in each.runs)
        study = cls(preset or max(PAPER_PRESETS, key=lambda name: tally[name]))
        chosen = {}
        for each in sorted(papers, key=lambda each: (not departures(each.config), len(each.runs))):
            config = each.config
            if config.preset == study.preset:  # of rivals for one panel, the last is the best
                cell = (config.seed_accuracy, config.data.examples) if _is_ablation(each) else ()
                chosen[config.target, config.strategy, cell] = each
        for (target, strategy, cell), each in sorted(chosen.items()):
            unseen = [on_unseen(run) for run in each.runs]
            if cell:
                study.ablations.setdefault(target, {})[cell] = unseen
            else:
                study.main[target, strategy] = unseen
        shown = {each.folder for each in chosen.values()}
        others = [each for each in experiments if each.config.rounds and each.folder not in shown]
        return replace(study, others=others, experiments=experiments)

    def runs(self, target: str, strategy: str = "filtered") -> Runs:
        return self.main.get((target, strategy), [])

    def at(self, pattern: str) -> Runs:
        """The runs whose place matches, also unfinished ones, but none of another paper preset."""
        found = [each for each in self.experiments if fnmatchcase(each.place, pattern)]
        found = [each for each in found if each.config.preset not in PAPER_PRESETS[1:]]
        same = [each for each in found[1:] if identity(each.runs[0]) == identity(found[0].runs[0])]
        return one_per_seed(on_unseen(run) for each in found[:1] + same for run in each.runs)

    def ablation_axes(self, target: str) -> tuple[list[float], list[int]]:
        """The seed strengths and amounts of `csi reproduce`, unless the runs use others."""
        sweep = tomllib.loads(Path(__file__).with_name("paper.toml").read_text(encoding="utf-8"))
        (axes,) = (b["axes"] for b in sweep["block"] if b.get("name") == f"{target}-ablation")
        points = map(flatten, axes["amount"])
        amounts = [p.get(f"if.{self.preset}.data.examples", p["data.examples"]) for p in points]
        cells = self.ablations.get(target, {})
        strengths = _axis({strength for strength, _ in cells}, axes["seed_accuracy"])
        return strengths, _axis({amount for _, amount in cells}, amounts)

    def command(self, figure: int | str) -> str:
        """What makes a figure's runs."""
        preset = "" if self.preset == PAPER_PRESETS[0] else f" --preset {self.preset}"
        return f"csi reproduce --out DIR --only {figure}{preset}"


def read_study(folder: Path, preset: str | None = None) -> Study:
    study = Study.of(read_runs(folder), preset)
    for place in (folder / "figure5", folder):
        if study.simulation is None and (place / "simulation.json").exists():
            study.simulation = Simulation.read(place)
    return study


def experiments_of(runs: Mapping[Path, Results]) -> list[Experiment]:
    """Runs that differ in their seed alone are one experiment. An unfinished one stands alone."""
    groups: dict[tuple[str, Hashable], list[Path]] = defaultdict(list)
    for path, run in runs.items():
        in_sweep = re.search(r"([^/]+/([^/]*,)?)seed=\d+$", path.as_posix())
        place = in_sweep[1].rstrip(",/") if in_sweep else ""
        groups[place, identity(run) if run.finished else path].append(path)
    return [
        Experiment(place, paths[0], one_per_seed(runs[path] for path in paths))
        for (place, _), paths in groups.items()
    ]


def on_unseen(run: Results) -> Results:
    """The run with its scores on unseen problems. A score that has too few is marked as `seen`."""

    def rescored(row: Row) -> Row:
        if row["unseen_total"] == row["total"]:
            return row
        if row["unseen_total"] < FEWEST_IN_BIN:
            return row | {"seen": True}
        return row | {"correct": row["unseen_correct"], "total": row["unseen_total"]}

    metrics = [*map(rescored, run.metrics)]
    seen = {row["size"] for row in metrics if "seen" in row and row["slice"] == "all"}
    sizes = [row | {"trained_whole": 1} if row["size"] in seen else row for row in run.sizes]
    return replace(run, metrics=metrics, curve=[*map(rescored, run.curve)], sizes=sizes)


def departures(config: Config) -> dict[str, Any]:
    """The settings of a built-in task's run that are not its preset's; empty for other runs."""
    if config.target not in BUILT_IN or config.preset not in PAPER_PRESETS:
        return {}
    usual = _usual(config.target, config.preset, config.strategy)
    changed = differences(dict(comparable(usual, _INCIDENTAL)), dict(comparable(config)))
    return {key: value for key, (_, value) in changed.items()}


@cache
def _usual(target: str, preset: str, strategy: str) -> Config:
    return load_target(target).config({"preset": preset, "strategy": strategy})


def _is_main(experiment: Experiment) -> bool:
    """By its place in the paper's sweep, or else by having its preset's settings."""
    place, config = experiment.place, experiment.config
    if (config.target, config.strategy) not in MAIN:
        return False
    block, _, axes = place.partition("/")
    in_place = block.removeprefix(f"{config.preset}-") == config.target
    return (in_place and axes == f"strategy={config.strategy}") or not departures(config)


def _is_ablation(experiment: Experiment) -> bool:
    return experiment.place.startswith(f"{experiment.config.target}-ablation/")


def identity(run: Results, ignoring: Iterable[str] = ()) -> Hashable:
    """Equal for runs that repeat one experiment."""
    hashes = [run.record.hashes.get(key) for key in ("task", "data", "learner")]
    return comparable(run.config, {*_INCIDENTAL, *ignoring}), *hashes


def one_per_seed(runs: Iterable[Results]) -> Runs:
    """A copy is not a further seed. Of copies, keep the one that was scored most fully."""
    ranked = sorted(runs, key=lambda run: (len(run.curve), len(run.metrics)))
    by_seed = {run.config.seed: run for run in ranked}
    return [by_seed[seed] for seed in sorted(by_seed)]


def _axis(found: set[Any], usual: Iterable[Any]) -> list[Any]:
    return sorted(usual if found <= {*usual} else found)

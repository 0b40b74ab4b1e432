"""Which runs the pictures past the paper compare. An arm is one experiment under several seeds."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from itertools import chain

from csi_theory.config.keys import Config
from paper_figs.comparison import Method
from paper_figs.study import Runs, Study, group_by, identity, one_per_seed

Arms = dict[str, Runs]  # by the name in the legend

AGREEMENT = ("filtered", "unfiltered", "unfiltered, random cuts", "agreement")
LONG_RUNS = (
    "the paper's rule",
    "long runs, random cuts",
    "long runs, unbalanced cuts",
    "long runs, middle cut",
    "long runs, merging rule",
)
RIVALS = ("direct, one digit a round", "the same, by vote", "the paper's schedule", "doubling")
CUT = ("learned and rotary positions", "rotary positions alone")


def agreement(study: Study) -> dict[str, Arms]:
    """By task: its agreement runs, and those that differ from them in how they label alone."""

    def setting(runs: Runs) -> Hashable:
        return identity(runs[0].config, ["strategy", "rule.cut", "propose"])

    def name(config: Config) -> str | None:
        if config.strategy == "agreement" or config.rule.cut == "middle":
            return config.strategy
        return f"{config.strategy}, {config.rule.cut} cuts"

    tasks: dict[str, Arms] = {}
    for runs in study.experiments:
        config = runs[0].config
        audited = all(row["wrong_labels"] is not None for row in runs[0].counts)
        if config.strategy == "agreement" and audited and config.target not in tasks:
            peers = [other for other in study.experiments if setting(other) == setting(runs)]
            tasks[config.target] = _arms(peers, name, AGREEMENT)
    return dict(sorted(tasks.items()))


def long_runs(study: Study) -> Arms:
    def name(config: Config) -> str | None:
        if config.target != "run-length" or config.strategy != "filtered":
            return None
        if not config.data.long_runs:
            return None
        cut = "middle cut" if config.rule.cut == "middle" else f"{config.rule.cut} cuts"
        return f"long runs, {'merging rule' if config.rule.merge else cut}"

    def sliced(runs: Runs) -> Runs:
        return [run for run in runs if run.config.test.slice_problems]

    arms = _arms(filter(None, map(sliced, study.experiments)), name, LONG_RUNS)
    plain = sliced(study.runs("run-length"))
    return {LONG_RUNS[0]: plain} | arms if arms and plain else arms


def rivals(study: Study) -> dict[float, Arms]:
    """By distance penalty, for each that some run of the rival has.

    Unfinished runs count here: a vote that stalls ends its run, and that is a result.
    """

    def name(config: Config) -> str | None:
        if config.strategy == "direct" and config.step == 1:
            return RIVALS[0] if config.voters == 1 else RIVALS[1]
        if config.strategy == "filtered" and config.voters == 1 and not config.seed_accuracy:
            return {2: RIVALS[2], "double": RIVALS[3]}.get(config.step)
        return None

    every_run = chain(*study.main.values(), *study.others.values())
    groups = group_by(every_run, lambda run: identity(run.config)).values()
    additions = [one_per_seed(runs) for runs in groups if runs[0].config.model.codec == "addition"]
    panels = {}
    for penalty in sorted({runs[0].config.model.distance_penalty for runs in additions}):
        alike = [runs for runs in additions if runs[0].config.model.distance_penalty == penalty]
        arms = _arms(alike, name, RIVALS)
        if RIVALS[0] in arms or RIVALS[1] in arms:
            panels[penalty] = arms
    return panels


def cut(study: Study) -> Arms:
    """Unfiltered addition, and the same without learned positions."""
    seeing = study.runs("addition", "unfiltered")
    if not seeing or not seeing[0].config.model.learned_positions:
        return {}
    config = seeing[0].config
    blind = replace(config, model=replace(config.model, learned_positions=0))
    for runs in study.experiments:
        if identity(runs[0].config) == identity(blind):
            return dict(zip(CUT, (seeing, runs), strict=True))
    return {}


def retraining(study: Study) -> dict[tuple[float, str], list[Method]]:
    """By the share of wrong seed labels and by task: the runs that one `csi compare` made."""
    panels = {}
    for folder in sorted({path.parent for path, run in study.found.items() if run.inference}):
        runs = [run for path, run in study.found.items() if path.parent == folder and run.finished]
        by_strategy = group_by(runs, lambda run: run.config.strategy)
        filtered, leaves = by_strategy["filtered"], by_strategy["leaves"]
        if filtered and leaves:
            panels[filtered[0].config.data.noise, filtered[0].config.target] = [
                Method("filtered", filtered),
                Method("leaves", leaves),
                Method("inference", filtered, "inference"),
            ]
    return dict(sorted(panels.items()))


def _arms(
    groups: Iterable[Runs], name: Callable[[Config], str | None], order: Iterable[str]
) -> Arms:
    """Of several experiments with one name, the first."""
    found: dict[str | None, Runs] = {}
    for runs in groups:
        found.setdefault(name(runs[0].config), runs)
    return {key: found[key] for key in order if key in found}

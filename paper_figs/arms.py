"""Which runs the pictures past the paper compare. An arm is one experiment under several seeds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from itertools import chain

from csi_theory.config.keys import Config
from paper_figs.study import Runs, Study, identity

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

    def but_labelling(config: Config) -> Hashable:
        return identity(config, ["strategy", "rule.cut", "propose"])

    def name(config: Config) -> str | None:
        if config.strategy == "agreement" or config.rule.cut == "middle":
            return config.strategy
        return f"{config.strategy}, {config.rule.cut} cuts"

    tasks: dict[str, Arms] = {}
    for runs in study.experiments:
        audited = all(row["wrong_labels"] is not None for row in runs[0].counts)
        if (own := runs[0].config).strategy == "agreement" and audited and own.target not in tasks:
            peers = [
                r for r in study.experiments if but_labelling(r[0].config) == but_labelling(own)
            ]
            tasks[own.target] = _arms(peers, name, AGREEMENT)
    return dict(sorted(tasks.items()))


def long_runs(study: Study) -> Arms:
    def name(config: Config) -> str | None:
        if not (config.data.long_runs and config.strategy == "filtered"):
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
            return RIVALS[config.voters > 1]
        if config.strategy == "filtered" and config.voters == 1 and not config.seed_accuracy:
            return {2: RIVALS[2], "double": RIVALS[3]}.get(config.step)
        return None

    by_identity: dict[Hashable, Runs] = defaultdict(list)
    for run in chain(*study.main.values(), *study.others.values()):
        if run.config.model.codec == "addition":
            by_identity[identity(run.config)].append(run)
    additions = [sorted(runs, key=lambda run: run.config.seed) for runs in by_identity.values()]
    panels = {}
    for penalty in sorted({runs[0].config.model.distance_penalty for runs in additions}):
        alike = [runs for runs in additions if runs[0].config.model.distance_penalty == penalty]
        if {*(arms := _arms(alike, name, RIVALS))} & {*RIVALS[:2]}:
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


def _arms(
    groups: Iterable[Runs], name: Callable[[Config], str | None], order: Iterable[str]
) -> Arms:
    """Of several experiments with one name, the first."""
    found: dict[str | None, Runs] = {}
    for runs in groups:
        found.setdefault(name(runs[0].config), runs)
    return {key: found[key] for key in order if key in found}

"""claims.md: the verdicts, the pseudo-label noise beside its bound, and the runs left out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import fmean

from csi_theory.config.keys import Config
from csi_theory.core.sizes import write_size
from csi_theory.store.noise import RATES, rates_by_round
from csi_theory.store.results import Results
from csi_theory.tables import markdown_table, markdown_text
from paper_figs import beyond
from paper_figs.claims import DIFFERS, EXCEEDED, NOT_JUDGED, NOT_RUN, REPRODUCED, Claim, claims
from paper_figs.estimates import (
    Interval,
    final_accuracy,
    label_noise,
    last_scores,
    solved_size,
)
from paper_figs.grids import Grid, frontier
from paper_figs.slices import by_excess
from paper_figs.study import Runs, Study, departures

_HELP = (
    "has help that the authors' model did not get: positions by significance, reversed digits,"
    " rebalancing of rare labels, and our own scratchpad for multiplication."
)
CAVEATS = {
    "laptop": f"The `laptop` preset {_HELP} A higher number here does not mean a better method.",
    "unaided": "The `unaided` preset has the authors' architecture, in a far smaller"
    " model that trains on a far smaller budget.",
    "paper": "The `paper` preset follows the authors' published settings as far as we know them.",
    "smoke": "The `smoke` preset only shows that the code runs, so its verdicts say nothing about"
    f" the paper. Like `laptop`, it {_HELP}",
}
METHOD = """\
## How the verdicts are computed

- *Ours* is the mean over seeds. Each seed has a 95% interval from its test problems (Wilson's, or
  Newcombe's for a difference, which pairs runs by seed), and the interval shown spans them all.
  With one seed it says nothing of the variation between seeds. Figure 5 has t intervals over its
  repeats.
- *Final accuracy* is the last round's mean over every size scored. A task is *solved* to the
  largest size before the first one, from the seed's up, that scores 0.9 or less; that interval is
  the range over seeds. We read "strong" multiplication as solved.
- Scores are on test problems that were not trained on. Where a score has fewer than 20 of those, it
  counts the seen ones too, and the table of seeds lists its size.
- A tolerance is the 95% margin of the paper's own figure, which rests on 100 problems a size: for a
  mean over S sizes, 1.96 √(p(1 − p) / 100 S). The interval of a baseline's solved size comes from
  moving the threshold of 0.9 up and down by that margin at one size.
- A claim is *not judged* if it passes only on a premise that fails here: a gain over a baseline
  that is weaker than the paper's, a comparison with a gain that we did not find, or more examples
  that come with more steps.
- A claim that passes its test is *reproduced*. One that does not *differs*, also when the evidence
  is merely too weak; the interval shows which. Where the paper gives words, the threshold is ours.
"""
NOISE = """\
## Pseudo-label noise and Proposition B.1

The proposition bounds the share of wrong pseudo-labels by mε + ξ: m parts an example, a share ε of
parts predicted wrongly, and a share ξ of examples on which the rule fails even with true labels.
All are counted among accepted examples, over all seeds, with true labels that training never saw.
A wrong label needs a wrong part or a failure of the rule, so the bound always holds; the tables
show how tight it is.
"""


def claims_page(study: Study) -> str:
    judged = claims(study)
    tally = Counter(claim.verdict for claim in judged)
    counts = ", ".join(
        f"{tally[v]} {v}" for v in (REPRODUCED, EXCEEDED, DIFFERS, NOT_JUDGED, NOT_RUN)
    )
    heads = ["figure", "claim", "measure", "paper", "ours", "seeds", "preset", "test", "verdict"]
    blocks = [
        "# The paper's claims\n",
        f"Verdicts on {len(judged)} claims: {counts}.\n",
        CAVEATS[study.preset] + "\n",
        markdown_table(heads, (_claim_row(claim, study) for claim in judged)),
    ]
    lacking = sorted({claim.figure for claim in judged if claim.verdict == NOT_RUN})
    if lacking:
        commands = "".join(f"    {study.command(figure)}\n" for figure in lacking)
        blocks.append(f"These commands make the runs that are missing:\n\n{commands}")
    for (target, strategy), runs in study.main.items():
        if changed := _settings_text(runs[0].config):
            blocks.append(f"The runs of {strategy} {target} depart from the preset: {changed}.\n")
    blocks.append("## Each seed\n")
    blocks.append(
        markdown_table(["picture", "runs", "measure", "seeds", "each seed"], _seeds(study))
    )
    blocks += [METHOD, NOISE]
    heads = ["round", "accepted", "m", "ε", "ξ", "bound mε + ξ", "measured noise"]
    for (target, strategy), runs in study.main.items():
        blocks += [f"### {target}, {strategy}\n", markdown_table(heads, _noise_rows(runs))]
    if not study.main:
        blocks.append("Not run.\n")
    if study.others:
        heads = ["run", "target", "strategy", "preset", "note", "seeds", "final", "solved to"]
        rows = [_other_row(path, runs) for _, path, runs in study.others]
        blocks += [
            "## Other runs\n",
            "No claim of the paper rests on these.\n",
            markdown_table(heads, rows),
        ]
    return "\n".join(blocks)


def _claim_row(claim: Claim, study: Study) -> list[str]:
    statement, measure = claim.statement.split(": ")
    seeds, preset = ", ".join(map(str, claim.ours.by_seed)), study.preset
    if claim.figure == 5 and study.simulation:
        seeds, preset = f"{study.simulation.repeats} repeats", "ridge"
    ours = [interval_text(claim.ours.overall), seeds, preset] if claim.ours else ["", "", ""]
    paper = "in words" if claim.paper is None else f"{claim.paper:g}"
    verdict = f"**{claim.verdict}**"
    return [str(claim.figure), statement, measure, paper, *ours, claim.criterion.statement, verdict]


def _seeds(study: Study) -> Iterator[list[str]]:
    def row(picture: str, name: str, runs: Runs, measure: Callable[[Results], str]) -> list[str]:
        seeds = ", ".join(str(run.config.seed) for run in runs)
        return [picture, name, MEASURES[measure], seeds, ", ".join(map(measure, runs))]

    for (target, strategy), runs in study.main.items():
        yield row("the paper's", f"{target}, {strategy}", runs, _final_and_worst)
        if any("seen" in score for run in runs for score in run.metrics + run.curve):
            yield row("the paper's", f"{target}, {strategy}", runs, _seen)
    for picture, panels, measure in (
        ("agreement", beyond.PANELS["agreement"], _final_and_noise),
        ("long-runs", beyond.PANELS["long-runs"][:1], _on_long_runs),
        ("rival", beyond.RIVAL_PANELS, _digits_solved),
        ("authors", beyond.PANELS["authors"], _final_and_solved),
        ("cut", beyond.PANELS["cut"][:1], _final_and_noise),
    ):
        for panel in panels:
            for name, runs in panel.methods(study, finished=picture != "rival").items():
                if runs:
                    yield row(picture, f"{panel.title}: {name}", runs, measure)


def _final_and_worst(run: Results) -> str:
    worst = min(row["correct"] / row["total"] for row in last_scores(run))
    return f"{final_accuracy([run]).overall.value:.3f} ({worst:.3f})"


def _final_and_solved(run: Results) -> str:
    grid, last = Grid.of([run]), run.last_round
    sizes = f"{grid.solved_to(last)}, {grid.largest_solved(last)}"
    return f"{final_accuracy([run]).overall.value:.3f} ({sizes})"


def _seen(run: Results) -> str:
    rows = [row for row in run.metrics + run.curve if "seen" in row]
    return f"({' '.join(dict.fromkeys(write_size(row['size']) for row in rows))})"


def _final_and_noise(run: Results) -> str:
    return f"{final_accuracy([run]).overall.value:.3f} ({label_noise(run):.1%})"


def _on_long_runs(run: Results) -> str:
    scores = [value for excess, value in by_excess(run).items() if excess]
    return f"{fmean(scores):.3f}" if scores else "not scored"


def _digits_solved(run: Results) -> str:
    sizes = [size for _, _, size in frontier(run)]
    return f"{sizes[0]} → {max(sizes)} → {sizes[-1]}" + ("" if run.finished else " (stopped)")


MEASURES: dict[Callable[[Results], str], str] = {
    _final_and_worst: "final accuracy (worst size)",
    _final_and_solved: "final accuracy (solved to, and with gaps allowed)",
    _seen: "sizes with a score that counts seen problems",
    _final_and_noise: "final accuracy (wrong pseudo-labels)",
    _on_long_runs: "accuracy on a run that exceeds the longer half by 1 to 10",
    _digits_solved: "digits solved by the seed model → at best → at last",
}


def _settings_text(config: Config) -> str:
    return markdown_text(", ".join(f"{key} = {value}" for key, value in departures(config).items()))


def _noise_rows(runs: Runs) -> Iterable[list[str]]:
    for row in rates_by_round(row for run in runs for row in run.counts):
        m, *rates = (float(row[key]) for key in RATES)
        yield [str(row["round"]), f"{row['accepted']:,}", f"{m:.3g}", *(f"{x:.5f}" for x in rates)]


def _other_row(folder: Path, runs: Runs) -> list[str]:
    config, finished = runs[0].config, runs[0].finished
    scores = [final_accuracy(runs), solved_size(runs)]
    return [
        markdown_text(folder.as_posix()),
        *map(markdown_text, (config.target, config.strategy, config.preset)),
        _settings_text(config) if finished else "unfinished: its `csi run` command resumes it",
        ", ".join(str(run.config.seed) for run in runs),
        *(interval_text(score.overall) if finished and score else "" for score in scores),
    ]


def interval_text(interval: Interval) -> str:
    if isinstance(interval.low, int):  # a size or a count
        value, low, high = interval
        return f"{round(value, 1):g}" + ("" if low == high else f" [{low}, {high}]")
    return "{:z.3f} [{:z.3f}, {:z.3f}]".format(*interval)

"""claims.md: the verdicts, the pseudo-label noise beside its bound, and the runs left out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import fmean

from csi_theory.store.noise import RATES, rates_by_round
from csi_theory.store.results import Results
from csi_theory.tables import markdown_table, markdown_text
from paper_figs import arms
from paper_figs.arms import Arms
from paper_figs.claims import DIFFERS, EXCEEDED, NOT_JUDGED, NOT_RUN, REPRODUCED, Claim, claims
from paper_figs.estimates import Interval, final_accuracy, fresh_scores, label_noise, solved_size
from paper_figs.grids import frontier
from paper_figs.heatmaps import strategy_label
from paper_figs.slices import by_excess
from paper_figs.study import Runs, Study, departures

_HELP = (
    "has help that the paper's model did not get: positions by significance, reversed digits,"
    " rebalancing of rare labels, and a scratchpad for multiplication."
)
CAVEATS = {
    "laptop": f"The `laptop` preset {_HELP} A higher number here does not mean a better method.",
    "unaided": "The `unaided` preset has the authors' architecture and format, in a far smaller"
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
    rows = list(beyond_rows(study))
    if rows:
        heads = ["picture", "runs", "measure", "seeds", "each seed"]
        blocks += ["## Past the paper\n", markdown_table(heads, rows)]
    blocks += [METHOD, NOISE]
    heads = ["round", "accepted", "m", "ε", "ξ", "bound mε + ξ", "measured noise"]
    for (target, strategy), runs in study.main.items():
        blocks += [f"### {target}, {strategy}\n", markdown_table(heads, _noise_rows(runs))]
    if not study.main:
        blocks.append("Not run.\n")
    if study.others:
        heads = ["run", "target", "strategy", "preset", "note", "seeds", "final", "solved to"]
        rows = [_other_row(path, runs) for path, runs in study.others.items()]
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


def beyond_rows(study: Study) -> Iterator[list[str]]:
    def rows(
        picture: str, title: str, found: Arms, measure: str, cell: Callable[[Results], str]
    ) -> Iterator[list[str]]:
        for name, runs in found.items():
            seeds = ", ".join(str(run.config.seed) for run in runs)
            yield [picture, title + name, measure, seeds, ", ".join(map(cell, runs))]

    def final(run: Results) -> str:
        return f"{final_accuracy([run]).overall.value:.3f}"

    def noisy(run: Results) -> str:
        return f"{final(run)} ({label_noise(run):.1%})"

    def long(run: Results) -> str:
        beyond = [value for excess, value in by_excess(run, fresh_scores).items() if excess]
        return f"{fmean(beyond):.3f} ({final(run)})"

    def reach(run: Results) -> str:
        sizes = [size for _, _, size in frontier(run)]
        return f"{sizes[0]}/{max(sizes)}/{sizes[-1]}" + ("" if run.finished else " (stopped)")

    labels = "final accuracy (wrong labels)"
    for target, found in arms.agreement(study).items():
        yield from rows("agreement", f"{markdown_text(target)}: ", found, labels, noisy)
    yield from rows("long-runs", "", arms.long_runs(study), "excess 1 to 10 (uniform)", long)
    for penalty, found in arms.rivals(study).items():
        yield from rows("rival", f"penalty {penalty:g}: ", found, "digits: first/most/last", reach)
    yield from rows("cut", "", arms.cut(study), labels, noisy)


def _noise_rows(runs: Runs) -> Iterable[list[str]]:
    for row in rates_by_round(row for run in runs for row in run.counts):
        m, *rates = (float(row[key]) for key in RATES)
        yield [str(row["round"]), f"{row['accepted']:,}", f"{m:.3g}", *(f"{x:.5f}" for x in rates)]


def _other_row(folder: Path, runs: Runs) -> list[str]:
    config, finished = runs[0].config, runs[0].finished
    note = ", ".join(f"{key} = {value}" for key, value in departures(config).items())
    scores = [final_accuracy(runs), solved_size(runs)]
    return [
        markdown_text(folder.as_posix()),
        *map(markdown_text, (config.target, strategy_label(config.strategy), config.preset)),
        markdown_text(note) if finished else "unfinished: its `csi run` command resumes it",
        ", ".join(str(run.config.seed) for run in runs),
        *(interval_text(score.overall) if finished and score else "" for score in scores),
    ]


def interval_text(interval: Interval) -> str:
    if isinstance(interval.low, int):  # a size or a count
        value, low, high = interval
        return f"{round(value, 1):g}" + ("" if low == high else f" [{low}, {high}]")
    return "{:z.3f} [{:z.3f}, {:z.3f}]".format(*interval)

"""`csi trials`."""

import json
from dataclasses import asdict
from pathlib import Path
from textwrap import fill
from typing import Any

import click

from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.cli import options
from csi_theory.cli.options import Whole, option, say
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.tables import aligned, csv_bytes

KIND = "csi trials"
ASSUMED = ("pointwise", "average")
NAMES = {"paper": "eq. (1)", "fast": "fast-rate", "average": "average-noise"}
ERRORS = ("direct_error", "direct_bound", "roundwise_error", "roundwise_bound")
HEADING = (
    "One round of ERM over {hypotheses:,} hypotheses: noise {noise}, delta {delta},"
    " {trials:,} trials, seed {seed}"
)
LEGEND = (
    "A trial fails if its error is above alpha. 'At most' is the upper end of the failure rate's"
    " exact 95% interval, and 'need' is the n at which that rate falls to delta. In the rows marked"
    " *, the labeller breaks the bound's assumption of pointwise noise."
)


@click.command(context_settings={"show_default": True})
@option("--out DIR", "A new or empty folder, or one that this command wrote.", required=True)
@option("--trials N", "Runs of ERM for each rate.", "count", type=Whole(1, 20_000), default=1000)
@option("--seed N", "The random seed.", type=Whole(0, 2**32 - 1), default=0)
@options.as_json
def trials(out: Path, count: int, seed: int, as_json: bool) -> None:
    """Test the bounds against simulated runs of empirical risk minimisation (ERM)."""
    with importing("simulations"), importing("paper_figs"):
        from paper_figs.theory import draw_trials
        from simulations.trials import CASES, TrialSettings, many_rounds, one_round
        from simulations.trials_erm import HYPOTHESES, POINTS

    settings = TrialSettings(trials=count, seed=seed)
    record = {"kind": KIND, "hypotheses": HYPOTHESES, "points": POINTS} | asdict(settings)
    _claim(out, json.dumps(record, indent=2) + "\n")
    single = []
    for case in CASES:
        say(f"one round: {case}")
        single += [row for alpha in settings.alphas for row in one_round(settings, case, alpha)]
    say("many rounds")
    chained = [row for eps in settings.seed_errors for row in many_rounds(settings, eps)]
    (out / "one_round.csv").write_bytes(csv_bytes(single, floats=".6g"))
    (out / "many_rounds.csv").write_bytes(csv_bytes(chained, floats=".6g"))
    pictures = draw_trials(out, out)

    answers = {"settings": record, "one_round": single, "many_rounds": chained}
    answers["assumptions"] = {name: ASSUMPTIONS[name] for name in ASSUMED}
    click.echo(json.dumps(answers, indent=2, allow_nan=False) if as_json else _report(answers))
    say(f"pictures: {', '.join(map(str, pictures))}")


def _claim(out: Path, settings: str) -> None:
    """Take a folder that is empty or holds this same trial; anything else is somebody's work."""
    file = out / "settings.json"
    out.mkdir(parents=True, exist_ok=True)
    same_trial = file.is_file() and file.read_bytes() == settings.encode()
    if any(out.iterdir()) and not same_trial:
        raise InputError(f"--out: {out} holds other files or other settings; choose a new folder")
    file.write_bytes(settings.encode())


def _report(answers: dict[str, Any]) -> str:
    single = [["case", "alpha", "bound", "its n", "failed", "at most", "need", "n / need"]]
    for row in answers["one_round"]:
        bound = NAMES[row["bound"]] + ("" if row["applies"] else " *")
        failed = [f"{row['failures'] / row['trials']:.3f}", f"{row['failure_high']:.3f}"]
        need = [f"{row['need']:,}", f"{row['looseness']:.1f}"] if row["need"] else ["none", ""]
        single.append([row["case"], f"{row['alpha']:g}", bound, f"{row['n']:,}", *failed, *need])
    chained = [["eps", "round", "direct", "its bound", "roundwise", "its bound", "failed so far"]]
    for row in answers["many_rounds"]:
        errors = [f"{row[key]:.4f}" for key in ERRORS]
        share = f"{row['failures'] / row['trials']:.3f}"
        chained.append([f"{row['eps']:g}", str(row["round"]), *errors, share])
    blocks = [
        fill(HEADING.format(**answers["settings"]), 80),
        *aligned(single, "<><>>>>>"),
        fill(LEGEND, 80),
        "\nMean error over many rounds, with the examples of the fast-rate bound",
        *aligned(chained, ">>>>>>>"),
        "",
        *(fill(f"Assumption {name}: {ASSUMPTIONS[name]}", 80) for name in ASSUMED),
    ]
    return "\n".join(blocks)

"""`csi simulate`: run Figure 5's experiment, print its table and draw it."""

import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

from csi_theory.cli import options
from csi_theory.cli.options import Whole, option, say
from csi_theory.extras import importing
from csi_theory.numerals import read_real, read_whole, require, split_list
from csi_theory.tables import aligned, csv_bytes

with importing("simulations"):
    from simulations.settings import MOST_EXAMPLES, MOST_SIZE, RidgeSettings

DEFAULTS = {
    name: ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    for name, value in asdict(RidgeSettings()).items()
}


@click.command(context_settings={"show_default": True, "default_map": DEFAULTS})
@option("--out DIR", "Where to write simulation.* and figure5.*.", default="out/figure5")
@option("--examples N,...", "The examples in a round, for each curve of panel a.")
@option("--at-eps EPS", "The seed's noise in panel a.")
@option("--eps EPS,...", "The seed's noise, for each curve of panel b.")
@option("--at-examples N", "The examples in a round in panel b.", type=Whole(1, MOST_EXAMPLES))
@option("--seed-size K", "The length of the seed's strings.", type=Whole(1, MOST_SIZE))
@option("--step N", "How many bits each round adds.", type=Whole(1, MOST_SIZE))
@option("--rounds T", "How many rounds follow the seed.", type=Whole(1, MOST_SIZE))
@option("--parts M", "How many parts each string is cut into.", type=Whole(2, 64))
@option("--cut random|fixed", "Cut at random, or evenly.", type=click.Choice(["random", "fixed"]))
@option("--penalty LAMBDA", "The ridge penalty.")
@option("--repeats N", "How often each curve is repeated.", type=Whole(2, 10**4))
@option("--tests N", "How many strings score each round.", type=Whole(1, MOST_EXAMPLES))
@option("--seed N", "The random seed.", type=Whole(0, 2**63 - 1))
@options.as_json
def simulate(
    out: Path, examples: str, at_eps: str, eps: str, penalty: str, as_json: bool, **flags: Any
) -> None:
    """Simulate Figure 5, where ridge regression improves on a noisy seed."""
    counts = split_list(examples, "--examples", whole=True)
    noises = split_list(eps, "--eps", whole=False)
    strength = read_real(penalty, "--penalty")
    require(1e-7 < strength <= 10**9, penalty, "--penalty", "above 1e-7 and at most 1e9")
    settings = RidgeSettings(
        examples=tuple(sorted({read_whole(n, "--examples", 1, MOST_EXAMPLES) for n in counts})),
        at_eps=_read_eps(at_eps, "--at-eps"),
        eps=tuple(sorted({_read_eps(noise, "--eps") for noise in noises})),
        penalty=float(strength),
        **flags,
    )
    out.mkdir(parents=True, exist_ok=True)
    from simulations.experiment import run_experiment

    if any(size % 2 == 0 for size in settings.sizes):
        say("note: at even sizes a sum can be 0, and ridge gets about half of those ties wrong")
    rows = run_experiment(settings, say)

    versions = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    record = {"settings": asdict(settings), "versions": versions}
    (out / "simulation.csv").write_bytes(csv_bytes(rows))
    (out / "simulation.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    with importing("paper_figs"):
        from paper_figs.simulation import draw_simulation
    picture = draw_simulation(out)
    click.echo(json.dumps(record | {"rows": rows}, indent=2) if as_json else _table(settings, rows))
    say(f"Figure 5: {picture}")


def _read_eps(text: str, flag: str) -> float:
    eps = read_real(text, flag)
    require(0 <= eps < 0.5, text, flag, "at least 0 and below 0.5")
    return float(eps)


def _table(settings: RidgeSettings, rows: list[dict[str, Any]]) -> str:
    last = settings.rounds
    shown = sorted({1, min(2, last), (last + 1) // 2, last})
    table = [["", "eps", "examples", "direct", *(f"round {t}" for t in shown), "±", "predicted"]]
    for start in range(0, len(rows), last + 1):
        end = rows[start + last]
        margin = max(end["high"] - end["mean"], end["mean"] - end["low"])
        means = [rows[start + t]["mean"] for t in shown]
        numbers = [end["direct"], *means, margin, end["predicted"]]
        names = [f"5{end['panel']}", f"{end['eps']:g}", f"{end['examples']:,}"]
        table.append(names + ["none" if x is None else f"{x:.3f}" for x in numbers])
    heading = (
        f"Accuracy of the sum's sign, from {settings.seed_size} to {settings.sizes[-1]} bits;"
        f" {settings.cut} cut; mean of {settings.repeats} repeats"
    )
    legend = (
        f"At round {last}'s size, direct is the seed's exact accuracy with no retraining,\n"
        "± gives the mean's 95% interval, and predicted is an approximate formula."
    )
    return "\n".join([heading, "", *aligned(table, ">" * len(table[0])), "", legend])

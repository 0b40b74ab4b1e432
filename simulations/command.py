"""`csi simulate`: run Figure 5's experiment, print its table and draw it."""

import gc
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import click

from csi_theory.extras import importing
from csi_theory.numerals import read_real, read_whole, require, split_list
from csi_theory.tables import aligned, csv_bytes
from simulations.settings import MOST_SIZE, RidgeSettings

Reader = Callable[[str, str], Any]
F = TypeVar("F", bound=Callable[..., Any])


def _eps(text: str, flag: str) -> float:
    eps = read_real(text, flag)
    require(0 <= eps < 0.5, text, flag, "at least 0 and below 0.5")
    return float(eps)


def _penalty(text: str, flag: str) -> float:
    penalty = read_real(text, flag)
    require(1e-7 < penalty <= 10**9, text, flag, "above 1e-7 and at most 1e9")
    return float(penalty)


def _count(most: int, least: int = 1) -> Reader:
    return partial(read_whole, most=most, least=least)


def _several(reader: Reader, *, whole: bool) -> Reader:
    def read_all(text: str, flag: str) -> tuple[Any, ...]:
        values = {reader(item, flag) for item in split_list(text, flag, whole=whole)}
        require(len(values) <= 6, text, flag, "at most 6 values, one for each colour")
        return tuple(sorted(values))

    return read_all


def _setting(flag: str, reader: Reader, metavar: str, text: str) -> Callable[[F], F]:
    default = getattr(RidgeSettings, flag[2:].replace("-", "_"))
    return click.option(
        flag,
        default=", ".join(map(str, default)) if isinstance(default, tuple) else str(default),
        callback=lambda context, parameter, value: reader(value, flag),
        metavar=metavar,
        help=text,
    )


@click.command(context_settings={"show_default": True})
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out/figure5",
    help="Where simulation.* and figure5.* are written, replacing earlier ones.",
)
@_setting(
    "--examples", _several(_count(10**6), whole=True), "N,...", "Panel a's examples per round."
)
@_setting("--at-eps", _eps, "EPS", "The seed's noise in panel a.")
@_setting("--eps", _several(_eps, whole=False), "EPS,...", "The seed's noises in panel b.")
@_setting("--at-examples", _count(10**6), "N", "Panel b's examples per round.")
@_setting("--seed-size", _count(MOST_SIZE), "K", "The length of the seed's strings.")
@_setting("--step", _count(MOST_SIZE), "N", "The bits added in each round.")
@_setting("--rounds", _count(MOST_SIZE), "T", "The number of rounds.")
@_setting("--parts", _count(64, least=2), "M", "The number of parts in each string.")
@click.option(
    "--cut",
    type=click.Choice(["random", "fixed"]),
    default=RidgeSettings.cut,
    help="Cut each string at random, or into equal parts.",
)
@_setting("--penalty", _penalty, "LAMBDA", "The ridge penalty.")
@_setting("--repeats", _count(10**4, least=2), "N", "The independent repeats of each curve.")
@_setting("--tests", _count(10**6), "N", "The test strings for each round and repeat.")
@_setting("--seed", _count(2**63 - 1, least=0), "N", "The random seed.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table.")
def simulate(out: Path, as_json: bool, **flags: Any) -> None:
    """Run Figure 5: ridge regression improves on a noisy seed."""
    settings = RidgeSettings(**flags)
    out = out.expanduser()
    out.mkdir(parents=True, exist_ok=True)
    from simulations.experiment import run_experiment

    say = partial(click.echo, err=True)
    if any(size % 2 == 0 for size in settings.sizes):
        say("note: at even sizes a sum can be 0, and ridge gets about half of those ties wrong")
    gc.freeze()  # saves a fifth of the time: the collector would rescan scikit-learn's modules
    rows = run_experiment(settings, say)
    gc.unfreeze()

    versions = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    record = {"settings": asdict(settings), "versions": versions}
    (out / "simulation.csv").write_bytes(csv_bytes(rows))
    (out / "simulation.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    with importing("paper_figs"):
        from paper_figs.simulation import draw_simulation
    picture = draw_simulation(out)
    click.echo(json.dumps(record | {"rows": rows}, indent=2) if as_json else _table(settings, rows))
    say(f"Figure 5: {picture}")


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

"""`csi run`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from csi_theory.core.sizes import write_size
from csi_theory.core.strategies import STRATEGIES
from csi_theory.errors import InputError
from csi_theory.runs.config import Config
from csi_theory.runs.machine import Machine
from csi_theory.runs.results import Results
from csi_theory.runs.schema import settings_of
from csi_theory.runs.settings import HASHES, read_settings, resolve, target_of


class UserPath(click.Path):
    """A path whose `~` is expanded even where the shell left it, as in --out=~/run."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        if not str(value):
            self.fail("the path is empty", param, ctx)
        return Path(value).expanduser()


@click.command()
@click.argument("target")
@click.option("--out", type=UserPath(), metavar="DIR", help="The run directory.")
@click.option(
    "--strategy",
    type=click.Choice(list(STRATEGIES)),
    help="[default: filtered, or as the preset says]",
)
@click.option("--seed", metavar="N", help="The random seed.  [default: 0]")
@click.option("--preset", metavar="NAME", help="laptop (the default), smoke, long, rival or paper.")
@click.option("--config", "file", type=UserPath(), metavar="FILE", help="TOML, or a config.json.")
@click.option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="Any config key.")
@click.option("--seed-sizes", metavar="4..8", help="The sizes with true labels.")
@click.option("--step", metavar="N|double", help="New sizes a round.")
@click.option("--rounds", metavar="N", help="Rounds after the seed's.")
@click.option("--seed-model", type=UserPath(), metavar="RUN", help="Borrow this run's seed model.")
@click.option("--adder", metavar="RUN|exact", help="Who sums for multiplication.")
@click.option(
    "--device", metavar="NAME", help="Any torch device.  [default: cuda if any, else cpu]"
)
@click.option("--threads", type=click.IntRange(1, 1024), default=1, show_default=True)
@click.option("--compile", "compiled", is_flag=True, help="Use torch.compile.")
@click.option("--dry-run", is_flag=True, help="Print the config and its cost; train nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def run(
    target: str,
    out: Path | None,
    file: Path | None,
    pairs: Sequence[str],
    seed_model: Path | None,
    adder: str | None,
    device: str | None,
    threads: int,
    compiled: bool,
    dry_run: bool,
    as_json: bool,
    **flags: str | None,
) -> None:
    """Self-improve a transformer. The same command again resumes.

    TARGET is addition, run-length, multiplication, FILE.py or FILE.py:RULE.
    """
    from csi_theory.runs import experiment

    settings = read_settings(file) if file else {}
    stored = settings["preset"] if file and file.suffix.lower() == ".json" else None
    settings |= dict(map(_read_pair, pairs))
    settings |= {key: value for key, value in flags.items() if value is not None}
    if stored and settings["preset"] != stored:
        raise InputError(f"{file} sets every key, so its preset, {stored}, cannot be changed")
    if adder == "exact":
        settings["adder"], adder = adder, None
    config = resolve(target, settings)
    if dry_run:
        _print_plan(target, config, as_json)
    elif out is None:
        raise InputError("--out DIR is needed, to hold the run")
    else:
        machine = Machine(device, threads, compiled)
        lender = Path(adder).expanduser() if adder else None
        _print_results(
            experiment.run(target, config, out, machine, seed_model, lender), out, as_json
        )


def _read_pair(pair: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, as in train.steps=300, not {pair!r}")
    return key.strip(), value.strip().strip("'\"")


def _print_plan(target: str, config: Config, as_json: bool) -> None:
    from csi_theory.runs.cost import estimate_cost
    from csi_theory.runs.preflight import preflight

    preflight(target_of(target, config), config)
    cost = estimate_cost(target, config)
    settings = {key: value for key, value in settings_of(config).items() if key not in HASHES}
    if as_json:
        figures = {"parameters": cost.parameters, **cost.total._asdict()}
        click.echo(json.dumps({"config": settings, **figures}, indent=2))
        return
    for key, value in settings.items():  # valid TOML, for --config
        click.echo(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    click.echo(
        f"\n# parameters       {cost.parameters:,}\n# steps            {cost.total.steps:,}"
        f"\n# training tokens  about {cost.total.tokens:.2e}"
        f"\n# training FLOPs   about {cost.total.flops:.2e}"
    )
    if config.target == "multiplication" and config.adder == "learned":
        click.echo("# The adder is a run of addition, which is not counted here.")


def _print_results(results: Results, out: Path, as_json: bool) -> None:
    rows = [
        r for r in results.metrics if r["round"] == results.config.rounds and r["slice"] == "all"
    ]
    accuracy = {write_size(row["size"]): row["correct"] / row["total"] for row in rows}
    mean, sizes = sum(accuracy.values()) / len(accuracy), list(accuracy)
    whole = [write_size(row["size"]) for row in results.sizes if row["trained_whole"]]
    heatmap = str(out / "heatmap.png")
    if as_json:
        summary = {"mean_accuracy": mean, "accuracy": accuracy, "trained_whole": whole}
        click.echo(json.dumps({**summary, "heatmap": heatmap}, indent=2))
        return
    worst = min(accuracy, key=accuracy.__getitem__)
    lines = {
        "mean accuracy": f"{mean:.4f} over sizes {sizes[0]} to {sizes[-1]}",
        "largest size": f"{accuracy[sizes[-1]]:.4f} at {sizes[-1]} ({rows[-1]['total']:,} tests)",
        "worst size": f"{accuracy[worst]:.4f} at {worst}",
        "not held out": whole and f"{', '.join(whole)} (too few problems to spare any)",
        "heatmap": heatmap,
    }
    click.echo("\n".join(f"{name:15}{text}" for name, text in lines.items() if text))

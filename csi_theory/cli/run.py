"""`csi run`."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath
from csi_theory.config.keys import HASHES
from csi_theory.config.schema import settings_of
from csi_theory.config.settings import read_settings
from csi_theory.core.sizes import write_size
from csi_theory.core.strategies import STRATEGIES
from csi_theory.datasets.items import DataFiles
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.store.results import Results
from csi_theory.targets.load import load_target

if TYPE_CHECKING:
    from csi_theory.runs.resolve import Setup


@click.command()
@click.argument("target")
@click.option("--out", type=UserPath(), metavar="DIR", help="The run directory.")
@click.option("--labelled", type=UserPath(), metavar="FILE", help="Small problems, with labels.")
@click.option("--unlabelled", type=UserPath(), metavar="FILE", help="Large problems.")
@click.option("--test", type=UserPath(), metavar="FILE", help="Labelled problems, only to score.")
@options.columns
@click.option(
    "--learner", metavar="NAME", help="transformer (the default), hf:NAME or FILE.py:CLASS."
)
@click.option(
    "--strategy",
    type=click.Choice(list(STRATEGIES)),
    help="[default: filtered, or as the preset says]",
)
@click.option("--seed", metavar="N", help="The random seed.  [default: 0]")
@click.option(
    "--preset", metavar="NAME", help="laptop (the default), unaided, paper, long, rival or smoke."
)
@click.option("--config", "file", type=UserPath(), metavar="FILE", help="TOML, or a config.json.")
@click.option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="Any config key.")
@click.option("--seed-sizes", metavar="4..8", help="The sizes with true labels.")
@click.option("--step", metavar="N|double", help="New sizes a round.")
@click.option("--rounds", metavar="N", help="Rounds after the seed's. More extend a finished run.")
@click.option("--seed-model", type=UserPath(), metavar="RUN", help="Borrow this run's seed model.")
@click.option("--adder", metavar="RUN|exact", help="Who sums for multiplication.")
@click.option(
    "--device", metavar="NAME", help="Any torch device.  [default: cuda if any, else cpu]"
)
@options.threads
@click.option("--compile", "compiled", is_flag=True, help="Use torch.compile.")
@options.remote_code
@click.option("--tensorboard", is_flag=True, help="Log to DIR/tensorboard as the run goes.")
@click.option("--dry-run", is_flag=True, help="Print the config and its cost; train nothing.")
@options.as_json
def run(
    target: str,
    out: Path | None,
    labelled: Path | None,
    unlabelled: Path | None,
    test: Path | None,
    columns: str | None,
    file: Path | None,
    pairs: Sequence[str],
    seed_model: Path | None,
    adder: str | None,
    device: str | None,
    threads: int,
    compiled: bool,
    trust_remote_code: bool,
    tensorboard: bool,
    dry_run: bool,
    as_json: bool,
    **flags: str | None,
) -> None:
    """Self-improve a model. The same command again resumes.

    TARGET is addition, run-length, multiplication, FILE.py or FILE.py:RULE.
    """
    from csi_theory.api import run_and_draw
    from csi_theory.runs.resolve import resolve

    base, given = read_settings(file) if file else ({}, ())
    typed = dict(map(_read_pair, pairs)) | {k: v for k, v in flags.items() if v is not None}
    if file and file.suffix.lower() == ".json" and (base | typed)["preset"] != base["preset"]:
        raise InputError(
            f"{file} sets every key, so its preset, {base['preset']}, cannot be changed"
        )
    if adder == "exact":
        typed["adder"], adder = adder, None
    machine = Machine(device, threads, compiled, trust_remote_code)
    files = DataFiles.of(labelled, unlabelled, test, columns)
    setup = resolve(
        load_target(target), base | typed, machine, files=files, out=out, given=[*given, *typed]
    )
    if dry_run:
        _print_plan(setup, as_json)
    elif out is None:
        raise InputError("--out DIR is needed, to hold the run")
    else:
        lender = Path(adder).expanduser() if adder else None
        results = run_and_draw(setup, out, machine, seed_model, lender, tensorboard)
        _print_results(results, out, setup.target.spec.caveat(setup.config), as_json)


def _read_pair(pair: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, as in train.steps=300, not {pair!r}")
    return key.strip(), value.strip().strip("'\"")


def _print_plan(setup: "Setup", as_json: bool) -> None:
    from csi_theory.runs.execute import estimate_cost
    from csi_theory.runs.preflight import preflight

    for remark in preflight(setup):
        click.echo(remark, err=True)
    config, cost, helper = setup.config, estimate_cost(setup), setup.target.spec.helper
    settings = {key: value for key, value in settings_of(config).items() if key not in HASHES}
    if as_json:
        figures = {"parameters": cost.parameters, **cost.total._asdict()}
        click.echo(json.dumps({"config": settings, **figures}, indent=2))
        return
    for key, value in settings.items():  # valid TOML, for --config
        click.echo(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    if cost.parameters:
        about = "at most" if config.train.patience else "about"
        click.echo(
            f"\n# parameters       {cost.parameters:,}\n# steps            {cost.total.steps:,}"
            f"\n# training tokens  {about} {cost.total.tokens:.2e}"
            f"\n# training FLOPs   {about} {cost.total.flops:.2e}"
        )
    if setup.data:
        click.echo("# Only the seed is counted: the data decide how many rounds follow.")
    if helper and helper.learned(config):
        click.echo(f"# The adder is a run of {helper.spec.name}, which is not counted here.")


def _print_results(results: Results, out: Path, caveat: str, as_json: bool) -> None:
    from csi_theory.runs.execute import UNREACHED
    from csi_theory.runs.summary import diagnose
    from csi_theory.runs.truth import ALL, TEST

    last = results.config.rounds
    accuracy = {write_size(size): value for size, value in results.accuracy(last).items()}
    agreement = {write_size(size): value for size, value in results.estimate(last).items()}
    final = [row for row in results.metrics if row["round"] == last]
    tests = [row for row in final if row["slice"] == TEST and results.config.data_hash]
    correct, total = (sum(row[key] for row in tests) for key in ("correct", "total"))
    sizes = [write_size(row["size"]) for row in results.sizes]
    summary: dict[str, Any] = {
        "mean_accuracy": fmean(accuracy.values()) if accuracy else None,
        "accuracy": accuracy,
        "test_accuracy": correct / total if total else None,
        "unscored": [size for size in sizes if size not in accuracy],
        "agreement": agreement,
        "trained_whole": [write_size(row["size"]) for row in results.sizes if row["trained_whole"]],
        "unreached": (out / UNREACHED).read_text().strip() if (out / UNREACHED).exists() else None,
        "caveat": caveat or None,
        "diagnosis": diagnose(results),
        "heatmap": str(out / "heatmap.png"),
    }
    if as_json:
        click.echo(json.dumps(summary, indent=2))
        return
    lines = [("test accuracy", f"{correct / total:.4f} on {total:,} problems")] if total else []
    if scored := list(accuracy):
        worst = min(accuracy, key=accuracy.__getitem__)
        count = [row["total"] for row in final if row["slice"] == ALL][-1]
        lines += [
            ("mean accuracy", f"{summary['mean_accuracy']:.4f} over sizes {_span(scored)}"),
            ("largest size", f"{accuracy[scored[-1]]:.4f} at {scored[-1]} ({count:,} tests)"),
            ("worst size", f"{accuracy[worst]:.4f} at {worst}"),
        ]
    if unscored := summary["unscored"]:
        lines.append(("unscored", f"sizes {_span(unscored)}, which have no true labels"))
    if agreement:
        mean = f"{fmean(agreement.values()):.4f} over sizes {_span(list(agreement))}"
        lines.append(("agreement", f"{mean}; an estimate, where csi certify gives a bound"))
    if whole := summary["trained_whole"]:
        lines.append(("not held out", f"{', '.join(whole)} (too few problems to spare any)"))
    lines += [(key, summary[key]) for key in ("caveat", "unreached") if summary[key]]
    lines += [("diagnosis", cause) for cause in summary["diagnosis"]]
    click.echo("\n".join(f"{n:15}{text}" for n, text in [*lines, ("heatmap", summary["heatmap"])]))


def _span(sizes: Sequence[str]) -> str:
    return f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 2 else " and ".join(sizes)

"""`csi run`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath
from csi_theory.config.keys import HASHES
from csi_theory.config.schema import settings_of
from csi_theory.config.settings import Settings, read_settings
from csi_theory.core.contract import asks_in_turn
from csi_theory.core.strategies import STRATEGIES
from csi_theory.datasets.items import DataFiles
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.targets.load import load_target

if TYPE_CHECKING:
    from csi_theory.runs.experiment import Experiment

# What a run is, as opposed to where and how it executes. `csi compare` takes these too.
experiment_options = options.together(
    click.argument("target"),
    click.option(
        "--labelled", type=UserPath(), metavar="FILE", help="Small problems, with labels."
    ),
    click.option("--unlabelled", type=UserPath(), metavar="FILE", help="Large problems."),
    click.option(
        "--test", type=UserPath(), metavar="FILE", help="Labelled problems, only to score."
    ),
    options.file_format,
    click.option(
        "--learner", metavar="NAME", help="transformer (the default), hf:NAME or FILE.py:CLASS."
    ),
    click.option(
        "--teacher",
        metavar="NAME",
        help="A model that labels the seed: openai:MODEL, hf:NAME or FILE.py:CLASS.",
    ),
    click.option(
        "--strategy",
        type=click.Choice(list(STRATEGIES)),
        help="[default: filtered, or as the preset says]",
    ),
    click.option("--seed", metavar="N", help="The random seed.  [default: 0]"),
    click.option(
        "--preset",
        metavar="NAME",
        help="laptop (the default), unaided, paper, long, rival or smoke.",
    ),
    click.option(
        "--config", "file", type=UserPath(), metavar="FILE", help="TOML, or a config.json."
    ),
    click.option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="Any config key."),
    click.option("--seed-sizes", metavar="4..8", help="The sizes that have labels at the start."),
    click.option("--step", metavar="N|double", help="New sizes a round."),
    click.option(
        "--rounds", metavar="N", help="Rounds after the seed's. More extend a finished run."
    ),
    click.option(
        "--seed-model", type=UserPath(), metavar="RUN", help="Borrow this run's seed model."
    ),
    click.option("--adder", metavar="RUN|exact", help="Who sums for multiplication."),
    click.option(
        "--tensorboard", is_flag=True, help="Write TensorBoard logs into the run's folder."
    ),
)


@click.command()
@experiment_options
@click.option("--out", type=UserPath(), metavar="DIR", help="The run directory.")
@click.option(
    "--device", metavar="NAME", help="Any torch device.  [default: cuda if any, else cpu]"
)
@options.threads
@click.option("--compile", "compiled", is_flag=True, help="Use torch.compile.")
@options.remote_code
@click.option("--dry-run", is_flag=True, help="Print the config and its cost; train nothing.")
@options.as_json
def run(
    target: str,
    out: Path | None,
    labelled: Path | None,
    unlabelled: Path | None,
    test: Path | None,
    columns: Sequence[str],
    encoding: str | None,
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
    from csi_theory.runs.experiment import build_experiment
    from csi_theory.runs.report import report_json, report_text

    exact = adder if adder == "exact" else None
    settings, given = read_flags(file, pairs, {**flags, "adder": exact})
    experiment = build_experiment(
        load_target(target),
        settings,
        Machine(device, threads, compiled, trust_remote_code),
        files=DataFiles.of(labelled, unlabelled, test, columns, encoding),
        out=out,
        given=given,
        seed_model=None if dry_run else seed_model,
        adder=Path(adder).expanduser() if adder and not exact and not dry_run else None,
    )
    if dry_run:
        _print_plan(experiment, out, as_json)
        return
    if out is None:
        raise InputError("--out DIR is needed, to hold the run")
    results = run_and_draw(experiment, out, tensorboard)
    report = report_json(experiment, results, out)
    click.echo(json.dumps(report, indent=2) if as_json else report_text(report, results))


def read_flags(
    file: Path | None, pairs: Sequence[str], flags: Mapping[str, object]
) -> tuple[Settings, list[str]]:
    """The flags over --set, over --config; and which of those keys the user chose."""
    from_file, given = read_settings(file) if file else ({}, ())
    typed: Settings = dict(map(_read_pair, pairs))
    typed |= {key: value for key, value in flags.items() if value is not None}
    settings = from_file | typed
    if file and file.suffix.lower() == ".json" and settings["preset"] != from_file["preset"]:
        raise InputError(
            f"{file} sets every key, so its preset, {from_file['preset']}, cannot be changed"
        )
    return settings, [*given, *typed]


def _read_pair(pair: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, as in train.steps=300, not {pair!r}")
    return key.strip(), value.strip().strip("'\"")


def _print_plan(experiment: "Experiment", out: Path | None, as_json: bool) -> None:
    from csi_theory.runs.cost import count_requests, estimate_cost

    for remark in experiment.check():
        click.echo(remark, err=True)
    config, helper = experiment.config, experiment.target.spec.helper
    cost = estimate_cost(experiment)
    requests = count_requests(experiment, out)
    settings = {key: value for key, value in settings_of(config).items() if key not in HASHES}
    if as_json:
        figures = {"parameters": cost.parameters, **cost.total._asdict(), "requests": requests}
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
    if config.teacher:
        bound = "at least " if asks_in_turn(experiment.dataset.rule) else ""
        click.echo(f"\n# requests         {bound}{requests:,} to the teacher")
        click.echo("# Training is not counted: its cost depends on the teacher's labels.")
    elif len(cost.rounds) <= config.rounds:
        click.echo("# Only the seed is counted: the data decide how many rounds follow.")
    if helper and helper.learned(config):
        click.echo(f"# The adder is a run of {helper.spec.name}, which is not counted here.")

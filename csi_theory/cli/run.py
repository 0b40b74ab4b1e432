"""`csi run`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from csi_theory.cli import options
from csi_theory.cli.options import option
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
    option("--labelled FILE", "A data file of small problems with their labels."),
    option("--unlabelled FILE", "A data file of large problems, for the rounds to label."),
    option("--test FILE", "A data file of labelled problems that are scored and never trained on."),
    options.file_format,
    option("--learner NAME", "What to train: transformer (default), hf:NAME or FILE.py:CLASS."),
    option("--teacher NAME", "A model to label the seed: openai:MODEL, hf:NAME or FILE.py:CLASS."),
    option(
        "--strategy NAME",
        f"How large problems get their labels: {', '.join(STRATEGIES)}."
        "  [default: filtered, or as the preset says]",
        type=click.Choice(list(STRATEGIES)),
    ),
    option("--seed N", "The random seed.  [default: 0]"),
    option(
        "--preset NAME",
        "The settings to start from: laptop (default), unaided, paper, long, rival or smoke.",
    ),
    option("--config FILE", "Read settings from a TOML file or from a run's config.json.", "file"),
    option("--set KEY=VALUE", "Set a config key; --dry-run lists them.", "pairs", multiple=True),
    option("--seed-sizes A..B", "The problem sizes that have labels at the start, as in 4..8."),
    option("--step N|double", "How many new sizes each round adds; double doubles the largest."),
    option("--rounds N", "How many rounds follow the seed. Raise it to extend a finished run."),
    option("--seed-model RUN", "Start from the seed model of another run, and train no new one."),
    option("--adder RUN|exact", "For multiplication: a run of addition to do the sums, or exact."),
    option("--tensorboard", "Write TensorBoard logs into the run's folder."),
)


@click.command()
@experiment_options
@option("--out DIR", "The folder that holds the run: its models, examples and scores.")
@option("--device NAME", "Any torch device.  [default: cuda if there is one, or else cpu]")
@options.threads
@option("--compile", "Compile the training step with torch.compile.", "compiled")
@options.remote_code
@option("--dry-run", "Print the settings and the estimated cost, and train nothing.")
@options.as_json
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
    trust_remote_code: bool,
    tensorboard: bool,
    dry_run: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Train a model on small problems, then on larger ones that it labels with a rule.

    TARGET names the task and the rule: addition, run-length, multiplication, FILE.py or
    FILE.py:RULE. To resume an interrupted run, repeat its command. For example:

    \b
      csi run addition --out out/addition
      csi run rule.py --labelled short.csv --unlabelled long.txt --out out/mine
    """
    from csi_theory.api import run_and_draw
    from csi_theory.runs.experiment import build_experiment
    from csi_theory.runs.report import report_json, report_text

    files = DataFiles.of(*map(flags.pop, ("labelled", "unlabelled", "test", "columns", "encoding")))
    exact = adder if adder == "exact" else None
    settings, given = read_flags(file, pairs, {**flags, "adder": exact})
    experiment = build_experiment(
        load_target(target),
        settings,
        Machine(device, threads, compiled, trust_remote_code),
        files=files,
        out=out,
        given=given,
        seed_model=None if dry_run else seed_model,
        adder=Path(adder).expanduser() if adder and not exact and not dry_run else None,
    )
    if dry_run:
        _print_plan(experiment, out, as_json)
        return
    if out is None:
        raise InputError("--out DIR is needed to hold the run")
    results = run_and_draw(experiment, out, tensorboard)
    report = report_json(experiment, results, out)
    click.echo(json.dumps(report, indent=2) if as_json else report_text(report, results))


def read_flags(
    file: Path | None, pairs: Sequence[str], flags: Mapping[str, object]
) -> tuple[Settings, list[str]]:
    """The settings, and the keys that the user chose. Flags override --set, and that --config."""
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

"""`csi run`."""

from typing import Any

import click

import csi_theory
from csi_theory.cli import options
from csi_theory.cli.options import option
from csi_theory.core.strategies import STRATEGIES
from csi_theory.result import Result

# What a run is, as opposed to where and how it executes. `csi compare` takes these too.
experiment_options = options.together(
    click.argument("target"),
    option("--labelled FILE", "A data file of small problems with their labels.", multiple=True),
    option(
        "--unlabelled FILE",
        "A data file of large problems, for the rounds to label.",
        multiple=True,
    ),
    option(
        "--test FILE",
        "A data file of labelled problems that are scored and never trained on.",
        multiple=True,
    ),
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
    option("--config FILE", "Read settings from a TOML file or from a run's config.json."),
    options.set_keys,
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
@option("--compile", "Compile the training step with torch.compile.")
@options.remote_code
@options.trust_code
@option("--dry-run", "Print the settings and the estimated cost, and train nothing.")
@options.as_json
@options.prints_result
def run(target: str, pairs: dict[str, Any], **flags: Any) -> Result:
    """Train a model on small problems, then on larger ones that it labels with a rule.

    TARGET names the task and the rule: addition, run-length, multiplication, FILE.py or
    FILE.py:RULE. To resume an interrupted run, repeat its command. For example:

    \b
      csi run addition --out out/addition
      csi run rule.py --labelled short.csv --unlabelled long.txt --out out/mine
      torchrun --nproc-per-node 4 -m csi_theory run addition --preset paper --out out/paper
    """
    result: Result = csi_theory.improve(target, **keywords(pairs, flags))
    return result


def keywords(pairs: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, over the keys of --set."""
    return pairs | {key: value for key, value in flags.items() if value not in (None, ())}

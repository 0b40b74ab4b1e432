"""`csi certify`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import csi_theory
from csi_theory.cli import options
from csi_theory.cli.options import Whole, option
from csi_theory.errors import InputError
from csi_theory.result import Result


@click.command()
@click.argument("target", metavar="RUN|RULE")
@option("--predictions FILE", "Certify a file with the columns problem and prediction.")
@option("--model NAME", "Certify a live model: openai:MODEL, hf:NAME or FILE.py:CLASS.")
@option("--unlabelled FILE", "With --model, draw the problems from this file.", multiple=True)
@option("--sizes A..B", "The sizes to certify.  [default: all of the run or the file]")
@option(
    "--problems N",
    "How many to draw for each size.  [default: 1,000]",
    type=Whole(1, 100_000),
    default=1000,
)
@option("--labels FILE", "A file with more true labels.", multiple=True)
@option("--seed-sizes A..B", "With a RULE, the leaves are no larger than these sizes.")
@option("--rule TARGET", "With a RUN, another exact rule, such as addition:Carry or FILE.py.")
@option("--assume-exact", "You have proved the rule: waive its tests, and distrust suspect rows.")
@option("--delta D", "The chance that a bound fails.  [default: 0.05]", default="0.05")
@option("--seed N", "The random seed of the draw.  [default: 0]", type=Whole(), default=0)
@option("--out DIR", "The folder for leaves.csv, and for a RULE's picture.  [default: the RUN]")
@options.set_keys
@options.file_format
@options.opening
@options.as_json
@options.prints_result
def certify(
    target: str,
    predictions: Path | None,
    model: str | None,
    unlabelled: Sequence[Path],
    seed_sizes: str | None,
    pairs: dict[str, Any],
    rule: str | None,
    round: int,
    trust_code: bool,
    **flags: Any,
) -> Result:
    """Bound a model's accuracy from below and above, with no true label of a large problem.

    Name a RUN's folder, or else a RULE, as for `csi check`, with --predictions or --model. The
    exit status is 1 if the certificate is withheld for lack of evidence that the rule is exact.
    """
    if predictions or model:
        if rule or round != -1:
            raise InputError("--rule and --round are for a RUN")
        given: dict[str, Any] = {
            "predictions": predictions,
            "unlabelled": unlabelled,
            "seed_sizes": seed_sizes,
        }
        if key := min(pairs.keys() & {*given, *flags}, default=None):
            raise InputError(f"give --{key.replace('_', '-')} in place of --set {key}")
        return csi_theory.certify(target, None, model, **given, **flags, **pairs)
    if unlabelled or seed_sizes or pairs or target.partition(":")[0].endswith(".py"):
        raise InputError("without a RUN, give --predictions FILE or --model NAME")
    machine = {key: flags.pop(key) for key in ("device", "threads", "trust_remote_code")}
    run = csi_theory.open_run(target, round, trust_code=trust_code, **machine)
    return run.certify(rule, **flags)

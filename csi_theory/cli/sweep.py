"""`csi sweep`, and the options that `csi reproduce` and `csi compare` share with it."""

from typing import Any

import click

import csi_theory
from csi_theory.cli import options
from csi_theory.cli.options import UserPath, Whole, option
from csi_theory.result import Result

sweep_options = options.together(
    option("--out DIR", "The folder for all runs and results."),
    option(
        "--device NAME,...",
        "cpu, cuda for every GPU, or a list such as cuda:0,cuda:1.  [default: cuda, or else cpu]",
        multiple=True,
    ),
    option(
        "--jobs N",
        "How many runs train at once.  [default: one for each core or GPU; 64 on Slurm]",
        type=Whole(1, 10_000),
    ),
    options.threads,
    option("--compile", "Compile the training step with torch.compile."),
    options.remote_code,
    options.trust_code,
    option("--partition NAME", "Submit the runs to Slurm, in this partition."),
    option("--gpus 0|1", "On Slurm, how many GPUs each run gets.  [default: 0]", type=Whole(0, 1)),
    option(
        "--minutes N",
        "On Slurm, how long a job runs before it is requeued.  [default: 240]",
        type=Whole(2, 10**6),
    ),
    option("--sbatch KEY=VALUE", "On Slurm, any other option, as in mem=8G.", multiple=True),
    option("--dry-run", "Print the runs and their estimated cost, and train nothing."),
    option("--status", "Print how far each run has got, and train nothing."),
    options.as_json,
)


@click.command()
@click.argument("file", type=UserPath())
@option("--only TAG,...", "Train only the blocks that have one of these tags.", multiple=True)
@sweep_options
@options.prints_result
def sweep(**flags: Any) -> Result:
    """Train many runs from one file, on this machine or on Slurm.

    FILE is TOML, with the shared settings under [base] and lists of values under [axes]. Every
    combination of those values is one run. To resume an interrupted sweep, repeat its command.
    """
    return csi_theory.sweep(**flags)

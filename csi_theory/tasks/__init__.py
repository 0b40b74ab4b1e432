"""The paper's three tasks and their rules."""

from csi_theory.tasks.addition import Addition, Blocks, Sum
from csi_theory.tasks.long_runs import LongRuns, MergedRun
from csi_theory.tasks.multiplication import Multiplication, Product, Schoolbook, Trace, exact_adder
from csi_theory.tasks.run_length import LongerRun, RunLength

__all__ = [
    "Addition",
    "Blocks",
    "LongRuns",
    "LongerRun",
    "MergedRun",
    "Multiplication",
    "Product",
    "RunLength",
    "Schoolbook",
    "Sum",
    "Trace",
    "exact_adder",
]

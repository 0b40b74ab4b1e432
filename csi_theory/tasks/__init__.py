"""The paper's three tasks and their rules."""

from csi_theory.config.keys import Config
from csi_theory.tasks import addition, multiplication, run_length
from csi_theory.tasks.addition import Addition, Blocks, Carry, Sum
from csi_theory.tasks.multiplication import Multiplication, Product, Schoolbook, Trace, exact_adder
from csi_theory.tasks.run_length import LongerRun, LongRuns, MergedRun, RunLength

BUILT_IN = {spec.name: spec for spec in (addition.SPEC, run_length.SPEC, multiplication.SPEC)}


def config_class(target: str) -> type[Config]:
    return BUILT_IN[target].config if target in BUILT_IN else Config


__all__ = [
    "Addition",
    "Blocks",
    "Carry",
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

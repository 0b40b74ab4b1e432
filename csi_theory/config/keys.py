"""Everything that decides a run's results, and nothing else: device and threads are not here.

A stored config may lack keys that were added after it, so a new key's default must keep the old
behaviour.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from csi_theory.config.learners import Model, Pretrained, Train
from csi_theory.config.schema import Between
from csi_theory.config.teaching import Teaching

MOST_SIZE = 2000
MOST_ROUNDS = 1000
MOST_EXAMPLES = 1_000_000

Strategy = Literal["filtered", "unfiltered", "direct", "agreement", "leaves", "oracle"]


@dataclass(frozen=True)
class RuleOptions:
    """For the built-in rules."""

    parts: Annotated[int, Between(2, 64)] = 2
    cut: Literal["middle", "random", "unbalanced"] = "middle"
    merge: bool = False  # run-length: label a run across the cut too
    carry: bool = False  # addition: pass a carry on, in place of rejecting it


@dataclass(frozen=True)
class DataOptions:
    seed_examples: Annotated[int, Between(1, MOST_EXAMPLES)] = 5000  # for each seed size
    examples: Annotated[int, Between(1, MOST_EXAMPLES)] = 2500  # kept for each new size
    noise: Annotated[float, Between(0, 1)] = 0.0  # the share of seed labels that are made wrong
    budget: Annotated[int, Between(0, 10**9)] = 0  # if set, a size n keeps at most budget / n
    long_runs: bool = False  # half of the problems hold a run, or a carry chain, of any length
    shifted_sums: bool = False  # half of the sums that train an adder are like multiplication's
    times_table: bool = False  # multiplication: hold out no product of up to 2×2 digits


@dataclass(frozen=True)
class TestOptions:
    problems: Annotated[int, Between(1, 100_000)] = 1000  # for each size
    slice_problems: Annotated[int, Between(0, 100_000)] = 0  # for each size and slice
    more_slices: bool = False  # the built-in tasks' slices beyond the paper's
    curve_points: Annotated[int, Between(0, 100)] = 0  # scorings of the slices within a round
    sizes: tuple[Annotated[int, Between(1, MOST_SIZE)], ...] = ()  # scored, but never trained
    ahead: bool = True  # false: before the last round, sizes not yet trained are not scored
    baselines: bool = False  # score the seed model at every size, alone and composing at inference
    every: Annotated[int, Between(1, 1000)] = 1  # the rounds between score their new sizes alone
    rare_sizes: bool = False  # hold out a tenth of the whole unlabelled file, rare sizes included


@dataclass(frozen=True)
class Config:
    target: str = ""  # a built-in task, or a file's name without its folder, and the rule
    preset: str = "laptop"
    learner: str = "transformer"  # or hf:NAME, or a file's name without its folder, and the class
    teacher: str = ""  # openai:MODEL, hf:NAME or FILE.py:CLASS, if a model labels the seed
    strategy: Strategy = "filtered"
    propose: Literal["cut", "join"] = "cut"
    refresh: bool = False  # each round labels afresh at all sizes so far
    seed: Annotated[int, Between(0, 2**63 - 1)] = 0
    seed_sizes: str = "4..8"
    seed_accuracy: Annotated[float, Between(0, 1)] = 0.0  # if set, a seed model about this good
    start: Annotated[int, Between(0, MOST_SIZE)] = 0  # the first new size; 0: just past the seed's
    step: Annotated[int, Between(1, MOST_SIZE)] | Literal["double"] = 2
    rounds: Annotated[int, Between(0, MOST_ROUNDS)] = 6
    adder: Literal["learned", "exact"] = "learned"  # multiplication's sums
    voters: Annotated[int, Between(1, 25)] = 1  # separately trained models, which answer as one
    quorum: Annotated[float, Between(0.501, 1)] = 0.8  # the share of them that must agree
    rule: RuleOptions = field(default_factory=RuleOptions)
    data: DataOptions = field(default_factory=DataOptions)
    test: TestOptions = field(default_factory=TestOptions)
    model: Model = field(default_factory=Model)
    pretrained: Pretrained = field(default_factory=Pretrained)
    teaching: Teaching = field(default_factory=Teaching)
    train: Train = field(default_factory=Train)
    # SHA-256 of what was copied into the run directory. These are worked out, never set.
    source_hash: str = ""
    seed_model_hash: str = ""
    adder_hash: str = ""
    beside_hash: str = ""
    data_hash: str = ""
    learner_hash: str = ""


HASHES = {
    "source_hash": "task file",
    "seed_model_hash": "borrowed seed model",
    "adder_hash": "borrowed adder",
    "beside_hash": "set of modules and files that the task reads from its folder",
    "data_hash": "data",
    "learner_hash": "learner's file",
}

"""Everything that decides a run's results, and nothing else: device and threads are not here.

A stored config may lack keys that were added after it, so a new key's default must keep the old
behaviour.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from csi_theory.config.schema import Between

MOST_SIZE = 2000
MOST_ROUNDS = 1000
MOST_EXAMPLES = 1_000_000
MOST_STEPS = 10_000_000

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
class Model:
    codec: str = "characters"
    leading_zero: bool = False  # the addition codec: one more digit on each addend
    layers: Annotated[int, Between(1, 64)] = 2
    width: Annotated[int, Between(8, 4096)] = 64
    heads: Annotated[int, Between(1, 64)] = 4
    gated: bool = False  # a SwiGLU MLP and norms with gains, as in Llama
    window: Annotated[int, Between(0, 64)] = 0  # of a causal convolution before the first block
    rotary_base: Annotated[float, Between(0, 1e9)] = 1000.0  # 0: no rotary positions
    rotary_rate: Annotated[float, Between(0.001, 3.2)] = 1.0  # radians a place, at the fastest
    rotary_share: Annotated[float, Between(0.01, 1)] = 1.0  # of each head's pairs, those that turn
    learned_positions: Annotated[int, Between(0, 100_000)] = 0  # rows of the learned tables
    distance_penalty: Annotated[float, Between(0, 100)] = 0.0  # off an attention score, a place
    init_std: Annotated[float, Between(0, 10)] = 0.0  # if set, all weights start normal, as Llama's


@dataclass(frozen=True)
class Pretrained:
    """For a Hugging Face learner, in place of `Model`."""

    prompt: str = "{problem} ="
    chat: bool = True  # put the prompt in the model's chat template, if it has one
    lora_rank: Annotated[int, Between(0, 1024)] = 16  # 0: train every weight
    random_weights: bool = False  # a control: the architecture and tokeniser alone, trained in full
    max_new_tokens: Annotated[int, Between(0, 10**6)] = 0  # 0: going by the labels so far
    revision: str = ""  # a branch, tag or commit; a run keeps the commit, or a folder's SHA-256
    train_embeddings: bool = True  # false: without LoRA, they and the output layer stay frozen
    cpu_bf16: bool = False  # compute in bf16 on a processor that has instructions for it
    merge_adapter: bool = False  # use a LoRA adapter that lies beside the base model's weights


@dataclass(frozen=True)
class Teaching:
    """How a language model that is the teacher is asked."""

    max_tokens: Annotated[int, Between(0, 10**6)] = 512  # of a reply; 0: the model's own limit
    temperature: Annotated[float, Between(0, 2)] = 0.0  # of a served model
    concurrency: Annotated[int, Between(1, 256)] = 8  # requests to a served model at one time


@dataclass(frozen=True)
class Train:
    optimiser: Literal["muon", "adamw"] = "muon"
    seed_steps: Annotated[int, Between(1, MOST_STEPS)] = 1000
    steps: Annotated[int, Between(1, MOST_STEPS)] = 300
    seed_batch: Annotated[int, Between(1, 65_536)] = 64
    batch: Annotated[int, Between(1, 65_536)] = 64
    batch_tokens: Annotated[int, Between(0, 10**8)] = 0  # if set, long problems get fewer rows
    groups: Annotated[int, Between(1, 256)] = 4  # sizes in a batch
    seed_rate: Annotated[float, Between(0, 1e6)] = 0.02
    rate: Annotated[float, Between(0, 1e6)] = 0.02
    weight_decay: Annotated[float, Between(0, 10)] = 0.0
    beta2: Annotated[float, Between(0, 0.9999)] = 0.98
    warmup: Annotated[int, Between(1, MOST_STEPS)] = 20
    decay_share: Annotated[float, Between(0.001, 1)] = 0.5  # of a round, with a falling rate
    new_share: Annotated[float, Between(0, 1)] = 1 / 3  # of the batches; 0: by number of examples
    rebalance: Annotated[float, Between(0, 1)] = 0.0  # how strongly rare labels are repeated
    patience: Annotated[int, Between(0, MOST_STEPS)] = 0  # if set, the steps are only a cap
    replay: Annotated[int, Between(0, MOST_EXAMPLES)] = 0  # if set, seed examples a size later on
    seed_warmup: Annotated[int, Between(0, MOST_STEPS)] = 0  # 0: as `warmup`
    decay: Literal["linear", "cosine"] = "linear"
    epsilon: Annotated[float, Between(1e-30, 1)] = 1e-8  # Adam's
    ema_decay: Annotated[float, Between(0, 0.99999)] = 0.0  # if set, a round ends on this average
    seed_share: Annotated[float, Between(0, 0.99)] = 0.0  # the seed's least share of the batches
    hard_share: Annotated[float, Between(0, 0.99)] = 0.0  # of old rows, drawn for their high loss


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

"""The options of the transformer, of a Hugging Face model, and of the trainer that they share."""

from dataclasses import dataclass
from typing import Annotated, Literal

from csi_theory.config.schema import Between

MOST_STEPS = 10_000_000
# The parts of a config that each kind of learner reads. A user's own class reads none.
SECTIONS = {"transformer": ("model", "train", "voters", "quorum"), "hf": ("pretrained", "train")}


@dataclass(frozen=True)
class Model:
    codec: str = "characters"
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
    revision: str = ""  # a branch, tag or commit; the run's record has the commit
    train_embeddings: bool = True  # false: without LoRA, they and the output layer stay frozen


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
    replay: Annotated[int, Between(0, 10**6)] = 0  # if set, seed examples a size later on
    seed_warmup: Annotated[int, Between(0, MOST_STEPS)] = 0  # 0: as `warmup`
    decay: Literal["linear", "cosine"] = "linear"
    epsilon: Annotated[float, Between(1e-30, 1)] = 1e-8  # Adam's
    seed_share: Annotated[float, Between(0, 0.99)] = 0.0  # the seed's least share of the batches
    hard_share: Annotated[float, Between(0, 0.99)] = 0.0  # of old rows, drawn for their high loss

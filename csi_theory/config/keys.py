"""The settings that decide a run's results, whatever its task. A task may extend `Config`."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from csi_theory.config.learners import SECTIONS, Model, Pretrained, Train
from csi_theory.config.schema import Between, settings_of
from csi_theory.config.teaching import Teaching
from csi_theory.numerals import MOST_SIZE as MOST_SIZE

MOST_ROUNDS = 1000
MOST_EXAMPLES = 1_000_000

Strategy = Literal["filtered", "unfiltered", "direct", "agreement", "leaves", "oracle"]


@dataclass(frozen=True)
class DataOptions:
    seed_examples: Annotated[int, Between(1, MOST_EXAMPLES)] = 5000  # for each seed size
    examples: Annotated[int, Between(1, MOST_EXAMPLES)] = 2500  # kept for each new size
    noise: Annotated[float, Between(0, 1)] = 0.0  # the share of seed labels that are made wrong
    budget: Annotated[int, Between(0, 10**9)] = 0  # if set, a size n keeps at most budget / n
    words: bool = False  # where no task says otherwise, a problem's size is its number of words


@dataclass(frozen=True)
class TestOptions:
    problems: Annotated[int, Between(1, 100_000)] = 1000  # for each size
    slice_problems: Annotated[int, Between(0, 100_000)] = 0  # for each size and slice
    curve_points: Annotated[int, Between(0, 100)] = 0  # scorings of the slices within a round
    sizes: tuple[Annotated[int, Between(1, MOST_SIZE)], ...] = ()  # scored, but never trained
    ahead: bool = True  # false: before the last round, sizes not yet trained are not scored
    baselines: bool = False  # score the seed model at every size, alone and composing at inference
    every: Annotated[int, Between(1, 1000)] = 1  # the rounds between score their new sizes alone


@dataclass(frozen=True)
class Config:
    target: str = ""  # a built-in task, or a file's name without its folder, and the rule
    preset: str = "laptop"
    learner: str = "transformer"  # or hf:NAME, or a file's name without its folder, and the class
    teacher: str = ""  # openai:MODEL, hf:NAME or FILE.py:CLASS, if a model labels the seed
    strategy: Strategy = "filtered"
    propose: Literal["cut", "join"] = "cut"
    refresh: bool = False  # each round labels afresh at all sizes so far
    relabel_seed: bool = False  # a round replays the seed's problems under the model's own answers
    seed: Annotated[int, Between(0, 2**63 - 1)] = 0
    seed_sizes: str = "4..8"
    seed_accuracy: Annotated[float, Between(0, 1)] = 0.0  # if set, a seed model about this good
    start: Annotated[int, Between(0, MOST_SIZE)] = 0  # the first new size; 0: just past the seed's
    step: Annotated[int, Between(1, MOST_SIZE)] | Literal["double"] = 2
    rounds: Annotated[int, Between(0, MOST_ROUNDS)] = 6
    # If set, the seed alone is trained for as long as --seed-model's run took for this many rounds.
    matched_rounds: Annotated[int, Between(0, MOST_ROUNDS)] = 0
    voters: Annotated[int, Between(1, 25)] = 1  # separately trained models, which answer as one
    quorum: Annotated[float, Between(0.501, 1)] = 0.8  # the share of them that must agree
    data: DataOptions = field(default_factory=DataOptions)
    test: TestOptions = field(default_factory=TestOptions)
    model: Model = field(default_factory=Model)
    pretrained: Pretrained = field(default_factory=Pretrained)
    teaching: Teaching = field(default_factory=Teaching)
    train: Train = field(default_factory=Train)


def settings_in_use(config: Config) -> dict[str, Any]:
    """By dotted key, without the options of other learners, or of a teacher that it lacks."""
    optional = {section for sections in SECTIONS.values() for section in sections}
    unused = optional - {*SECTIONS.get(config.learner.partition(":")[0], ())}
    if not config.teacher:
        unused.add("teaching")
    settings = settings_of(config)
    return {key: settings[key] for key in settings if key.partition(".")[0] not in unused}

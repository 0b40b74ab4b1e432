"""The transformer's `LearnerFactory`. Torch is imported only once a model is needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Formatter
from csi_theory.core.proposals import Rounds
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners.protocol import WEIGHTS, Cost, LearnerFactory, Machine, Trainable, Work
from csi_theory.store.storage import Files
from neural.codecs import CODECS

if TYPE_CHECKING:
    from neural.hardware import Hardware

MOST_PARAMETERS = 1_000_000_000
AFTER_THE_SEED = {
    f"train.{key}" for key in ("steps", "batch", "rate", "replay", "seed_share", "hard_share")
}


@dataclass
class TorchFactory(LearnerFactory):
    """What our transformer and a Hugging Face model share: a device, and batches in groups."""

    machine: Machine
    divisible = True

    @cached_property
    def _hardware(self) -> "Hardware":
        with importing("neural"):
            from neural.hardware import choose_hardware
        return choose_hardware(self.machine.device, self.machine.threads, self.machine.compile)

    def hardware(self, config: Config) -> str:
        return str(self._hardware)

    def resolve(self, config: Config) -> Config:
        train = config.train
        if train.batch % train.groups or train.seed_batch % train.groups:
            raise InputError(
                "train.batch and train.seed_batch must be multiples of train.groups,"
                f" {train.groups}"
            )
        if train.seed_share + train.new_share > 1:
            raise InputError("train.seed_share and train.new_share must add up to at most 1")
        return config


class TransformerFactory(TorchFactory):
    def new(
        self, config: Config, formatter: Formatter, seed_examples: Sequence[Example]
    ) -> Trainable:
        with importing("neural"):
            from neural.committee import new_learner
        return new_learner(config, formatter, seed_examples, self._hardware)

    def load(self, config: Config, formatter: Formatter, files: Files) -> Trainable:
        with importing("neural"):
            from neural.committee import load_learner
        return load_learner(config, formatter, files[WEIGHTS], self._hardware)

    def cost(self, config: Config, formatter: Formatter, fits: Sequence[Rounds]) -> Cost:
        with importing("neural"):
            from neural.hardware import META
            from neural.learner import Transformer
        learner = Transformer.new(config, formatter, fits[0][0], META)
        parameters = sum(weight.numel() for weight in learner.model.parameters())
        work = [sum([learner.estimate(rounds)] * config.voters, Work()) for rounds in fits]
        return Cost(config.voters * parameters, work)

    def decides_seed_model(self, key: str) -> bool:
        ours = key in ("voters", "quorum") or key.startswith(("model.", "train."))
        return ours and key not in AFTER_THE_SEED

    def pads(self, config: Config) -> bool:
        return CODECS[config.model.codec].pads

    def check_examples(
        self, config: Config, formatter: Formatter, examples: Sequence[Example]
    ) -> None:
        codec = CODECS[config.model.codec]
        if not isinstance(formatter, codec.task):
            raise InputError(
                f"model.codec {config.model.codec!r} cannot write problems of {config.target}"
            )

    def unseen_tokens(
        self, config: Config, formatter: Formatter, examples: Sequence[Example]
    ) -> Callable[[str], str]:
        codec = CODECS[config.model.codec]
        return codec(config.model, formatter, **codec.survey(formatter, examples)).unseen

    def resolve(self, config: Config) -> Config:
        model = super().resolve(config).model
        if model.codec not in CODECS:
            raise InputError(f"model.codec must be one of {', '.join(CODECS)}, not {model.codec!r}")
        if model.width % (2 * model.heads):
            raise InputError(f"model.width {model.width} must be a multiple of 2 × model.heads")
        matrices = (16 * model.layers + 2 * model.window) * model.width**2
        parameters = config.voters * (matrices + 2 * model.learned_positions * model.width)
        if parameters > MOST_PARAMETERS:
            raise InputError(
                f"this run would have about {parameters:,} parameters;"
                f" the limit is {MOST_PARAMETERS:,}"
            )
        return config

"""A Hugging Face model as a learner. Its libraries are imported only once they are needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Formatter, Task
from csi_theory.core.proposals import Rounds
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners import processes
from csi_theory.learners.protocol import Cost, Trainable
from csi_theory.store.storage import Files
from neural.factory import AFTER_THE_SEED, TorchFactory

if TYPE_CHECKING:
    from neural.hardware import Hardware
    from neural.pretrained.base import BaseModel
    from neural.pretrained.learner import FineTuned

# A pretrained model needs far fewer examples and steps than the presets give, and each costs more.
RATES = {"train.seed_rate": 5e-4, "train.rate": 5e-4, "train.warmup": 8}
DEFAULTS = {
    **RATES,
    **{f"fixed.{key}": value for key, value in RATES.items()},
    "data.seed_examples": 500,
    "data.examples": 200,
    "test.problems": 100,
    "test.slice_problems": 0,
    "test.curve_points": 0,
    "test.ahead": False,
    "train.optimiser": "adamw",
    "train.patience": 40,
    "train.seed_steps": 1000,
    "train.steps": 500,
    "fixed.train.seed_steps": 100,
    "fixed.train.steps": 100,
    "train.seed_batch": 16,
    "train.batch": 16,
    "train.batch_tokens": 0,
    "train.groups": 1,
    "train.seed_warmup": 0,
    "train.decay": "linear",
    "train.decay_share": 0.5,
    "train.weight_decay": 0.0,
    "train.new_share": 2 / 3,
    "train.rebalance": 0.0,
}


def _import_base_model() -> "type[BaseModel]":
    """Its libraries take seconds to import, which several processes had best spend at once."""
    with importing("neural"):
        from neural.pretrained.base import BaseModel
    return BaseModel


@dataclass
class PretrainedFactory(TorchFactory):
    base_name: str
    _bases: dict[str, "BaseModel"] = field(default_factory=dict)  # by revision

    def defaults(self) -> Mapping[str, Any]:
        return DEFAULTS

    def hardware(self, config: Config) -> str:
        return str(self._hardware_for(config))

    def resolve(self, config: Config) -> Config:
        train, ours = super().resolve(config).train, config.pretrained
        for asked, what in (
            (config.voters > 1, "voters"),
            (train.optimiser == "muon", "train.optimiser = muon"),
            (train.rebalance, "train.rebalance"),
            (self.machine.compile, "--compile"),
        ):
            if asked:
                raise InputError(f"{what} serves the transformer alone, not a Hugging Face model")
        if "{problem}" not in ours.prompt:
            raise InputError(
                "pretrained.prompt must hold {problem}, as in 'Reverse: {problem}', not"
                f" {ours.prompt!r:.60}"
            )
        base = self._base(config)
        self.found = {"revision": base.revision, "merge_adapter": True, **self.found}
        return replace(config, learner=f"hf:{base.name}")

    def decides_seed_model(self, key: str) -> bool:
        ours = key == "learner" or key.startswith(("pretrained.", "train."))
        return ours and key not in AFTER_THE_SEED

    def check_examples(
        self, config: Config, formatter: Formatter, examples: Sequence[Example]
    ) -> None:
        # A learner without weights also shows whether the architecture takes adapters.
        self._learner(config, formatter).prompts.check_examples(examples)

    def new(
        self, config: Config, formatter: Formatter, seed_examples: Sequence[Example]
    ) -> "FineTuned":
        return self._learner(config, formatter, self._hardware_for(config))

    def load(self, config: Config, formatter: Formatter, files: Files) -> Trainable:
        learner = self.new(config, formatter, [])
        learner.load(files)
        return learner

    def cost(self, config: Config, formatter: Formatter, fits: Sequence[Rounds]) -> Cost:
        learner = self._learner(config, formatter)
        return Cost(learner.model.num_parameters(), [learner.estimate(rounds) for rounds in fits])

    def export(self, config: Config, files: Files, folder: Path) -> None:
        # No problem is written, so any task's text will do.
        learner = self._learner(config, Task(), replace(self._hardware, bf16=False))
        learner.load(files)
        learner.export(folder)

    def _hardware_for(self, config: Config) -> "Hardware":
        return self._base(config).with_bf16(self._hardware)

    def _base(self, config: Config) -> "BaseModel":
        revision = self.found.get("revision", config.pretrained.revision)
        if revision not in self._bases:
            base_model = processes.current.everywhere(_import_base_model)
            base = base_model(self.base_name, revision, self.machine.trust_remote_code)
            self._bases |= {revision: base, base.revision: base}
        return self._bases[revision]

    def _learner(
        self, config: Config, formatter: Formatter, hardware: "Hardware | None" = None
    ) -> "FineTuned":
        """Without `hardware`, it has shapes and no weights."""
        with importing("neural"):
            from neural.hardware import META
            from neural.pretrained.learner import FineTuned
        merges = self.found.get("merge_adapter", True)  # one that lies beside the base weights
        return FineTuned(self._base(config), config, formatter, hardware or META, merges)

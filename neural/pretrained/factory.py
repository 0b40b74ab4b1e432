"""A Hugging Face model as a kind of learner. Its libraries are imported once they are needed."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Text
from csi_theory.core.proposals import Rounds
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners.protocol import WEIGHTS, Cost, Trainable
from csi_theory.store.storage import Files
from neural.factory import AFTER_THE_SEED, TorchFactory

if TYPE_CHECKING:
    from neural.hardware import Hardware
    from neural.pretrained.base import Base
    from neural.pretrained.learner import FineTuned

# A pretrained model needs far fewer examples and steps than the presets give, and each costs more.
DEFAULTS = {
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
    "train.seed_rate": 5e-4,
    "train.rate": 5e-4,
    "train.seed_warmup": 0,
    "train.warmup": 8,
    "train.decay": "linear",
    "train.decay_share": 0.5,
    "train.weight_decay": 0.0,
    "train.new_share": 2 / 3,
    "train.rebalance": 0.0,
}
PROMPT = "prompt.json"


@dataclass
class PretrainedFactory(TorchFactory):
    name: str
    _bases: dict[str, "Base"] = field(default_factory=dict)  # by revision

    def defaults(self) -> Mapping[str, Any]:
        return DEFAULTS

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
        ours = replace(ours, revision=base.revision)
        return replace(config, learner=f"hf:{base.name}", pretrained=ours)

    def decides_seed_model(self, key: str) -> bool:
        return key.startswith(("pretrained.", "train.")) and key not in AFTER_THE_SEED

    def check_examples(self, config: Config, text: Text, examples: Sequence[Example]) -> list[str]:
        base = self._base(config)
        from neural.pretrained.prompts import Prompts

        return Prompts(base, config.pretrained, text).check_examples(examples)

    def new(self, config: Config, text: Text, seed_examples: Sequence[Example]) -> Trainable:
        return self._learner(config, text, self._hardware)

    def load(self, config: Config, text: Text, files: Files) -> Trainable:
        (learner := self._learner(config, text, self._hardware)).load(files)
        return learner

    def cost(self, config: Config, text: Text, fits: Sequence[Rounds]) -> Cost:
        with importing("neural"):
            from neural.hardware import META

        learner = self._learner(config, text, META)
        return Cost(learner.network.model.num_parameters(), [*map(learner.estimate, fits)])

    def export(self, config: Config, files: Files, folder: Path) -> None:
        base = self._base(config)
        with importing("neural"):
            from neural.packing import unpack
            from neural.pretrained.base import quiet
            from neural.pretrained.network import Network
        network = Network(base, config, replace(self._hardware, bf16=False))
        network.load(unpack(files[WEIGHTS])[0])
        with quiet():
            model = network.merged()
            # Left to itself, `generate` would stop at 20 tokens.
            model.generation_config.max_length = min(base.context, 100_000)
            model.save_pretrained(folder)
            base.tokenizer.save_pretrained(folder)
        how = {"prompt": config.pretrained.prompt, "chat": config.pretrained.chat and base.chats}
        (folder / PROMPT).write_text(json.dumps(how, indent=2) + "\n", encoding="utf-8")

    def _base(self, config: Config) -> "Base":
        if (revision := config.pretrained.revision) not in self._bases:
            with importing("neural"):
                from neural.pretrained.base import Base
            base = Base(self.name, revision, self.machine.trust_remote_code)
            self._bases |= {revision: base, base.revision: base}
        return self._bases[revision]

    def _learner(self, config: Config, text: Text, hardware: "Hardware") -> "FineTuned":
        with importing("neural"):
            from neural.pretrained.learner import FineTuned
        return FineTuned(self._base(config), config, text, hardware)

"""The transformer as a `Learner`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from csi_theory import Progress, Task
from csi_theory.core.contract import Example
from csi_theory.core.streams import stream
from csi_theory.errors import InputError, RunError
from csi_theory.runs.config import Config
from csi_theory.runs.trainable import Work
from neural import decoding
from neural.batches import Group, Plan, encode
from neural.codecs import make_codec, survey
from neural.codecs.base import END, PAD, Layout
from neural.hardware import Hardware
from neural.model import Decoder, Mlp
from neural.optimiser import Optimiser
from neural.packing import pack, unpack

CHECK_EVERY = 100  # steps between looks at the loss; each look waits for the device


class Transformer:
    def __init__(
        self, config: Config, task: Task, surveyed: Mapping[str, Any], hardware: Hardware
    ) -> None:
        self.config, self.task, self.surveyed, self.hardware = config, task, surveyed, hardware
        self.codec = make_codec(config.model, task, surveyed)
        with torch.random.fork_rng(devices=[]):  # drawn on the CPU, so every device starts alike
            torch.default_generator.manual_seed(stream(config.seed, "weights").getrandbits(63))
            self.model = Decoder(config.model, len(self.codec.alphabet)).to(hardware.device)
        if hardware.compile:
            # The MLPs see one dynamic shape; whole blocks would recompile for many layouts.
            for module in self.model.modules():
                if isinstance(module, Mlp):
                    module.compile(dynamic=True)
        self.work = Work()
        self._encoded: list[list[Group]] = []
        self._optimiser = Optimiser(self.model, config.train)
        self._step = 0
        self._interrupted: bytes | None = None

    @classmethod
    def new(
        cls, config: Config, task: Task, seed_examples: Sequence[Example], hardware: Hardware
    ) -> Self:
        return cls(config, task, survey(config.model.codec, task, seed_examples), hardware)

    @classmethod
    def load(cls, config: Config, task: Task, weights: bytes, hardware: Hardware) -> Self:
        tensors, notes = unpack(weights)
        try:
            learner = cls(config, task, notes["codec"], hardware)
            learner.model.load_state_dict(tensors)
        except (KeyError, RuntimeError):
            raise InputError("the run's config.json does not fit its weights") from None
        return learner

    def weights(self) -> bytes:
        return pack(self.model.state_dict(), {"codec": self.surveyed})

    def checkpoint(self) -> bytes:
        """All that `fit` needs to go on from the step that it last yielded."""
        self._check_finite()
        tensors = self.model.state_dict()
        tensors |= {f"optimiser.{i}": tensor for i, tensor in enumerate(self._optimiser.state)}
        return pack(tensors, {"step": self._step, "work": self.work})

    def resume(self, checkpoint: bytes) -> None:
        """Have the next `fit` go on from `checkpoint`. Until then, predictions are unchanged."""
        self._interrupted = checkpoint

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        plan = self._plan(rounds)
        self._begin_round()
        for batch in plan.batches(self._step):
            self.train_step(batch, plan.rate(self._step))
            if self._step % CHECK_EVERY == 0 or self._step == plan.steps:
                self._check_finite()
            yield Progress(self._step, plan.steps)

    def train_step(self, batch: Sequence[tuple[Tensor, Layout]], rate: float) -> None:
        self._step += 1
        self.work += Work(steps=1)
        for tokens, layout in batch:
            answers = tokens[:, layout.prompt_length :]
            with self.hardware.autocast():
                logits = self.model(tokens[:, :-1], layout, answers.shape[1])
            # Classes first: along so short a last axis, a CPU's softmax is several times slower.
            scores = logits.flatten(0, 1).T.float().contiguous().log_softmax(0).T
            loss = F.nll_loss(scores, answers.flatten(), ignore_index=self.codec.token(PAD))
            (loss / len(batch)).backward()
            self.work += self._work(len(tokens), tokens.shape[1], layout)
        self._optimiser.step(rate)

    def estimate(self, rounds: Sequence[Sequence[Example]]) -> Work:
        """The expected work of `fit` on examples like these."""
        plan, work = self._plan(rounds), Work()
        for group, chance in zip(plan.groups, plan.chances, strict=True):
            rows = chance * plan.steps * plan.config.groups * group.rows(plan.config, plan.batch)
            work += self._work(round(rows), group.tokens.shape[1], group.layout)
        return work + Work(steps=plan.steps)

    @property
    def parameters(self) -> int:
        return sum(p.numel() for p in self.model.parameters())

    @torch.inference_mode()
    def predict(self, problems: Sequence[Any]) -> list[Any]:
        labels: list[Any] = [None] * len(problems)
        for layout, prompts in self.codec.group(problems).items():
            distinct = list(dict.fromkeys(prompts.values()))
            answers: list[str] = []
            length = layout.prompt_length + layout.answer_length
            # Decoding takes a token a row at a time, so it needs more rows to keep busy.
            for chunk in self._chunks(distinct, 3 * self.hardware.tokens_at_once // length):
                with self.hardware.autocast():
                    tokens = decoding.decode(self.model, chunk, layout, self.codec.token(END))
                answers += self.codec.decode(tokens.cpu().numpy())
            answer_to = dict(zip(distinct, answers, strict=True))
            for i, prompt in prompts.items():
                labels[i] = self.codec.read(problems[i], answer_to[prompt])
        return labels

    @torch.inference_mode()
    def reproduces(self, examples: Sequence[Example]) -> list[bool]:
        """For each example, whether `predict` would give exactly its label; without decoding."""
        hits = [False] * len(examples)
        for layout, prompts in self.codec.group([x for x, _ in examples]).items():
            answers = {i: self.codec.answer(*examples[i]) for i in prompts}
            rows = {i: prompts[i] + a for i, a in answers.items() if len(a) <= layout.answer_length}
            verdicts: list[bool] = []
            length = max(map(len, rows.values()), default=1)
            for chunk in self._chunks(list(rows.values()), self.hardware.tokens_at_once // length):
                with self.hardware.autocast():
                    pad = self.codec.token(PAD)
                    verdicts += decoding.reproduces(self.model, chunk, layout, pad).tolist()
            for i, verdict in zip(rows, verdicts, strict=True):
                hits[i] = verdict
        return hits

    def steady(self) -> None:
        """Predict in float64, where the rounding of another batch size cannot tip an answer."""
        if self.hardware.device.type != "mps":  # which has none
            self.model.double()

    @property
    def characters(self) -> str:
        return str(self.surveyed.get("seen", ""))

    def _chunks(self, texts: Sequence[str], rows: int) -> Sequence[Tensor]:
        if not texts:
            return []
        tokens = torch.from_numpy(self.codec.encode(texts)).to(self.hardware.device)
        return [chunk.long() for chunk in tokens.split(max(rows, 1))]

    def _plan(self, rounds: Sequence[Sequence[Example]]) -> Plan:
        train, device = self.config.train, self.hardware.device
        for examples in rounds[len(self._encoded) :]:
            self._encoded.append(encode(examples, self.task, self.codec, train.rebalance, device))
        return Plan(self._encoded, train, self.config.seed)

    def _begin_round(self) -> None:
        self._optimiser = Optimiser(self.model, self.config.train)
        self._step, self.work = 0, Work()
        if self._interrupted is not None:
            tensors, notes = unpack(self._interrupted)
            for i, tensor in enumerate(self._optimiser.state):
                tensor.copy_(tensors.pop(f"optimiser.{i}"))
            self.model.load_state_dict(tensors)
            self._step, self.work, self._interrupted = notes["step"], Work(*notes["work"]), None

    def _work(self, rows: int, length: int, layout: Layout) -> Work:
        forward = self.model.flops(length - 1, length - layout.prompt_length)
        return Work(examples_seen=rows, tokens=rows * length, flops=3 * rows * forward)

    def _check_finite(self) -> None:
        """A loss that is not finite spreads to the head's weights in the same step."""
        if not self.model.head.weight.isfinite().all():
            raise RunError(
                f"the loss turned NaN by step {self._step} of round {len(self._encoded) - 1};"
                f" try a lower train.{'rate' if len(self._encoded) > 1 else 'seed_rate'}"
            )

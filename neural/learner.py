"""The transformer as a `Learner`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Progress, Text
from csi_theory.core.streams import stream
from csi_theory.errors import InputError
from csi_theory.learners.protocol import WEIGHTS, Trainable, Work
from csi_theory.store.storage import Files
from neural import decoding
from neural.batches import Batch, Group, Plan, encode
from neural.codecs import CODECS
from neural.codecs.base import END, PAD, Layout
from neural.hardware import Hardware
from neural.model import Decoder, Inputs, Mlp
from neural.optimiser import Optimiser
from neural.pace import TrainingSchedule
from neural.packing import pack, unpack

FEWEST_ROWS = 32  # decoded together, however long they are
PAD_TO = 16  # a compiled step's length is a multiple of this, so that there are few shapes


def padded_loss(
    model: Decoder, tokens: Tensor, inputs: Inputs, targets: Tensor, ignored: int
) -> Tensor:
    """A target for every token, so that a batch's shape is all that decides the graph."""
    logits = model.logits(tokens, inputs, tokens.shape[1])
    return F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), ignore_index=ignored)


class Transformer(Trainable):
    def __init__(
        self, config: Config, text: Text, codec_state: Mapping[str, Any], hardware: Hardware
    ) -> None:
        self.config, self.text, self.hardware = config, text, hardware
        self.codec_state = codec_state
        self.codec = CODECS[config.model.codec](config.model, text, **codec_state)
        # Weights are drawn on the CPU, so every device starts alike. On `meta` there are none.
        birthplace = torch.device("meta" if hardware.device.type == "meta" else "cpu")
        with torch.random.fork_rng(devices=[]), birthplace:
            torch.default_generator.manual_seed(stream(config.seed, "weights").getrandbits(63))
            self.model = Decoder(config.model, len(self.codec.alphabet)).to(hardware.device)
        self._compiled_loss: Callable[..., Tensor] | None = None
        # Replaying a CUDA graph overwrites its gradients, so they could not add up over groups.
        if hardware.compile and config.train.groups == 1:
            mode = "reduce-overhead" if hardware.device.type == "cuda" else "default"
            self._compiled_loss = torch.compile(padded_loss, dynamic=False, mode=mode)
        elif hardware.compile:
            # The MLPs see one dynamic shape; whole blocks would recompile for many layouts.
            for module in self.model.modules():
                if isinstance(module, Mlp):
                    module.compile(dynamic=True)
        self._encoded: dict[int, list[Group]] = {}
        self._interrupted: bytes | None = None
        self._begin_round(0)

    @classmethod
    def new(
        cls, config: Config, text: Text, seed_examples: Sequence[Example], hardware: Hardware
    ) -> Self:
        return cls(config, text, CODECS[config.model.codec].survey(text, seed_examples), hardware)

    @classmethod
    def load(cls, config: Config, text: Text, weights: bytes, hardware: Hardware) -> Self:
        tensors, notes = unpack(weights)
        try:
            learner = cls(config, text, notes["codec"], hardware)
            learner.model.load_state_dict(tensors)
        except (KeyError, TypeError, RuntimeError):
            raise InputError("the run's config.json does not fit its weights") from None
        return learner

    def save(self) -> Files:
        return {WEIGHTS: pack(self.model.state_dict(), {"codec": self.codec_state})}

    def checkpoint(self) -> bytes:
        self._check_finite()
        tensors = self.model.state_dict()
        tensors |= {f"optimiser.{i}": tensor for i, tensor in enumerate(self._optimiser.state)}
        return pack(tensors, {"work": self.work, **self._pace.state()})

    def resume(self, checkpoint: bytes) -> None:
        self._interrupted = checkpoint

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        plan = self._plan(rounds)
        pace, scale = self._begin_round(plan.round), plan.lr_scale
        batches = plan.batches(pace.step)
        while not pace.done:
            loss = self.train_step(next(batches), pace.lr(scale))
            if pace.advance():  # looking at a value waits for the device
                self._check_finite()
                pace.record(loss.item(), self._judge(plan.held_out) if plan.held_out else None)
            yield Progress(pace.step, pace.steps)

    def train_step(self, batch: Batch, lr: float) -> Tensor:
        """Returns the batch's loss."""
        self.work += Work(steps=1)
        losses = []
        for tokens, layout in batch:
            loss = self._training_loss(tokens, layout) / len(batch)
            loss.backward()
            losses.append(loss.detach())
            self.work += self._work(len(tokens), tokens.shape[1], layout)
        self._optimiser.step(lr)
        return torch.stack(losses).sum()

    def _training_loss(self, tokens: Tensor, layout: Layout) -> Tensor:
        """Padding on the right changes no loss, since attention is causal."""
        if self._compiled_loss is None:
            return self._loss(tokens, layout)[0]
        ignored, start = self.codec.token(PAD), layout.prompt_length
        extra = -(tokens.shape[1] - 1) % PAD_TO
        targets = F.pad(tokens[:, start:], (start - 1, extra), value=ignored)
        tokens = F.pad(tokens[:, :-1], (0, extra))
        inputs = self.model.inputs(layout, tokens.shape[1])
        torch.compiler.cudagraph_mark_step_begin()
        with self.hardware.autocast():
            return self._compiled_loss(self.model, tokens, inputs, targets, ignored)

    def _loss(self, tokens: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """The mean loss of the answers' tokens, and the logits."""
        answers = tokens[:, layout.prompt_length :]
        with self.hardware.autocast():
            logits = self.model(tokens[:, :-1], layout, answers.shape[1])
        # Classes first: along so short a last axis, a CPU's softmax is several times slower.
        scores = logits.flatten(0, 1).T.float().contiguous().log_softmax(0).T
        return F.nll_loss(scores, answers.flatten(), ignore_index=self.codec.token(PAD)), logits

    @torch.no_grad()
    def _judge(self, held_out: Batch) -> tuple[float, float]:
        """The loss, and the share of rows whose every answer token is the likeliest."""
        total = hits = 0.0
        for tokens, layout in held_out:
            loss, logits = self._loss(tokens, layout)
            answers = tokens[:, layout.prompt_length :]
            right = (logits.argmax(-1) == answers) | (answers == self.codec.token(PAD))
            total, hits = total + loss.item() * len(tokens), hits + right.all(1).sum().item()
        rows = sum(len(tokens) for tokens, _ in held_out)
        return total / rows, hits / rows

    def estimate(self, rounds: Sequence[Sequence[Example]]) -> Work:
        """The expected work of `fit` on examples like these, if it takes all of its steps."""
        plan = self._plan(rounds)
        work = Work(steps=TrainingSchedule(plan.config, plan.round).steps)
        for group, rows in plan.expected_rows(work.steps):
            work += self._work(round(rows), group.tokens.shape[1], group.layout)
        return work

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

    def use_float64(self) -> None:
        if self.hardware.device.type != "mps":  # which has none
            self.model.double()

    def unseen(self, text: str) -> str:
        return self.codec.unseen(text)

    def _chunks(self, texts: Sequence[str], rows: int) -> Sequence[Tensor]:
        if not texts:
            return []
        tokens = torch.from_numpy(self.codec.encode(texts)).to(self.hardware.device)
        return [chunk.long() for chunk in tokens.split(max(rows, FEWEST_ROWS))]

    def _plan(self, rounds: Sequence[Sequence[Example]]) -> Plan:
        train, device = self.config.train, self.hardware.device
        self._encoded = {
            number: self._encoded.get(number)
            or encode(examples, self.text, self.codec, train.rebalance, device)
            for number, examples in enumerate(rounds)
            if examples
        }
        return Plan([self._encoded.get(n, []) for n in range(len(rounds))], train, self.config.seed)

    def _begin_round(self, number: int) -> TrainingSchedule:
        self._optimiser = Optimiser(self.model, self.config.train)
        self._pace, self.work = TrainingSchedule(self.config.train, number), Work()
        if self._interrupted is not None:
            tensors, notes = unpack(self._interrupted)
            for i, tensor in enumerate(self._optimiser.state):
                tensor.copy_(tensors.pop(f"optimiser.{i}"))
            self.model.load_state_dict(tensors)
            self.work, self._interrupted = Work(*notes.pop("work")), None
            self._pace.restore(notes)
        self.history = self._pace.history
        return self._pace

    def _work(self, rows: int, length: int, layout: Layout) -> Work:
        forward = self.model.flops(length - 1, length - layout.prompt_length)
        return Work(examples_seen=rows, tokens=rows * length, flops=3 * rows * forward)

    def _check_finite(self) -> None:
        """A loss that is not finite spreads to the head's weights in the same step."""
        if not self.model.head.weight.isfinite().all():
            raise self._pace.diverged()

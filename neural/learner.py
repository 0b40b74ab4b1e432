"""The transformer as a `Learner`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Formatter, Task
from csi_theory.errors import InputError
from csi_theory.learners import processes
from csi_theory.learners.protocol import WEIGHTS, Work
from csi_theory.store.storage import Files
from neural import batches
from neural.codecs import CODECS
from neural.codecs.base import END, PAD, Layout
from neural.decoding import decode
from neural.hardware import Hardware
from neural.model import Decoder, Inputs
from neural.optimiser import Optimiser, transformer_optimiser
from neural.packing import pack, unpack
from neural.trainer import Output, Trainer

PAD_TO = 16  # a compiled step's length is a multiple of this, so that there are few shapes


def padded_loss(
    model: Decoder, tokens: Tensor, inputs: Inputs, targets: Tensor, ignored: int
) -> Tensor:
    """A target for every token, so that a batch's shape is all that decides the graph."""
    logits = model.logits(tokens, inputs, tokens.shape[1])
    return F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), ignore_index=ignored)


class Transformer(Trainer):
    def __init__(
        self,
        config: Config,
        formatter: Formatter,
        codec_state: Mapping[str, Any],
        hardware: Hardware,
    ) -> None:
        self.formatter, self.hardware, self.codec_state = formatter, hardware, codec_state
        self.codec = CODECS[config.model.codec](config.model, formatter, **codec_state)
        with hardware.drawing_weights(config.seed):
            self.model = Decoder(config.model, len(self.codec.alphabet)).to(hardware.device)
        super().__init__(config, dict(self.model.named_parameters()))
        self.padding = self.codec.token(PAD)
        # Replaying a CUDA graph overwrites its gradients, so they could not add up over groups.
        replays = hardware.device.type == "cuda" and config.train.groups == 1
        if hardware.compile:
            mode = "reduce-overhead" if replays else "default"
            self._compiled_loss = torch.compile(padded_loss, dynamic=False, mode=mode)

    @classmethod
    def new(
        cls, config: Config, formatter: Formatter, examples: Sequence[Example], hardware: Hardware
    ) -> Self:
        codec_state = CODECS[config.model.codec].survey(formatter, examples)
        return cls(config, formatter, codec_state, hardware)

    @classmethod
    def load(cls, config: Config, formatter: Formatter, weights: bytes, hardware: Hardware) -> Self:
        tensors, notes = unpack(weights)
        try:
            learner = cls(config, formatter, notes["codec"], hardware)
            learner.model.load_state_dict(tensors)
        except (KeyError, TypeError, RuntimeError):
            raise InputError("the run's config.json does not fit its weights") from None
        return learner

    def save(self) -> Files:
        return {WEIGHTS: pack(self.model.state_dict(), {"codec": self.codec_state})}

    def encode(self, examples: Sequence[Example], round: int) -> list[batches.Group]:
        # Batches that are sent to other processes stay on the CPU, or each would wait for the GPU.
        device = self.hardware.device if processes.current.count == 1 else torch.device("cpu")
        rebalance = self.config.train.rebalance
        return batches.encode(examples, self.formatter, self.codec, rebalance, device)

    def replica(self) -> Callable[[Hardware], Trainer]:
        config = Config(model=self.config.model, train=self.config.train)
        return partial(Transformer.load, config, Task(), self.save()[WEIGHTS])

    def new_optimiser(self) -> Optimiser:
        return transformer_optimiser(self.model, self.config.train)

    def forward(self, tokens: Tensor, layout: Layout) -> Output:
        tokens = tokens.to(self.hardware.device, non_blocking=True)
        answers = tokens[:, layout.prompt_length :]
        with self.hardware.autocast():
            logits = self.model(tokens[:, :-1], layout, answers.shape[1])
        # Classes first: along so short a last axis, a CPU's softmax is several times slower.
        scores = logits.flatten(0, 1).T.float().contiguous().log_softmax(0).T
        loss = F.nll_loss(scores, answers.flatten(), ignore_index=self.padding)
        return Output(loss, logits, answers)

    def training_loss(self, tokens: Tensor, layout: Layout) -> Tensor:
        """Padding on the right changes no loss, since attention is causal."""
        if not self.hardware.compile:
            return super().training_loss(tokens, layout)
        from torch._functorch import config as compiler

        tokens = tokens.to(self.hardware.device, non_blocking=True)
        start = layout.prompt_length
        extra = -(tokens.shape[1] - 1) % PAD_TO
        targets = F.pad(tokens[:, start:], (start - 1, extra), value=self.padding)
        tokens = F.pad(tokens[:, :-1], (0, extra))
        inputs = self.model.inputs(layout, tokens.shape[1])
        torch.compiler.cudagraph_mark_step_begin()
        # By default, compiled gradients assume that `backward` runs under autocast too.
        with self.hardware.autocast(), compiler.patch(backward_pass_autocast="off"):
            return self._compiled_loss(self.model, tokens, inputs, targets, self.padding)

    def work_of(self, tokens: Tensor, layout: Layout) -> Work:
        rows, length = tokens.shape
        forward = self.model.flops(length - 1, length - layout.prompt_length)
        return Work(examples_seen=rows, tokens=rows * length, flops=3 * rows * forward)

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        labels: list[Any] = [None] * len(problems)
        for layout, prompts in self.codec.group(problems).items():
            distinct = list(dict.fromkeys(prompts.values()))
            answers = processes.current.divide(self._answers, distinct, layout)
            answer_to = dict(zip(distinct, answers, strict=True))
            for i, prompt in prompts.items():
                labels[i] = self.codec.read(problems[i], answer_to[prompt])
        return labels

    @torch.no_grad()  # inference mode would turn off autocast's cache of cast weights
    def _answers(self, prompts: Sequence[str], layout: Layout) -> list[str]:
        hardware, end = self.hardware, self.codec.token(END)
        tokens = torch.from_numpy(self.codec.encode(prompts)).to(hardware.device).long()
        with hardware.using_threads(), hardware.autocast():
            tokens = decode(self.model, tokens, layout, end, hardware.tokens_at_once)
        return self.codec.decode(tokens.cpu().numpy())

    def use_float64(self) -> None:
        if self.hardware.device.type == "cpu":  # on most GPUs it is many times slower
            self.model.double()

    def unseen(self, text: str) -> str:
        return self.codec.unseen(text)

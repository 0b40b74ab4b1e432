"""A Hugging Face model, causal or encoder-decoder, as a `Learner`."""

import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Formatter, Progress, Task
from csi_theory.core.proposals import Rounds
from csi_theory.errors import InputError, RunError
from csi_theory.learners import processes
from csi_theory.learners.protocol import WEIGHTS, Work
from csi_theory.log import logger
from csi_theory.store import migrate
from csi_theory.store.storage import Files
from neural.batches import Group, size_class
from neural.codecs.base import Layout
from neural.hardware import Hardware
from neural.optimiser import AdamW, Optimiser
from neural.packing import pack, unpack
from neural.pretrained.base import BaseModel, Tokens, quiet
from neural.pretrained.generation import generate, model_inputs, pad
from neural.pretrained.prompts import Growth, Pair, Prompts
from neural.trainer import Output, Trainer

LORA_ALPHA = 32  # the same at every rank, so that one learning rate suits them all
IGNORED = -100  # a target that the loss leaves out
LOGITS_AT_ONCE = 2**21
MOST_IN_FLOAT64 = 500_000_000  # parameters


class FineTuned(Trainer):
    no_answer = "the model's output did not end, or is not a label"
    padding = IGNORED
    record_every = 10  # a round of fine-tuning is short

    def __init__(
        self,
        base: BaseModel,
        config: Config,
        formatter: Formatter,
        hardware: Hardware,
        merge_adapter: bool = True,
    ) -> None:
        self.base, self.formatter, self.hardware = base, formatter, hardware
        self._merge_adapter = merge_adapter
        options = config.pretrained
        self.prompts = Prompts(base, options, formatter)
        rank = 0 if options.random_weights else options.lora_rank
        random_weights = options.random_weights or hardware.device.type == "meta"
        # Frozen weights can be bf16. Trained ones cannot: small updates would round to nothing.
        frozen = torch.bfloat16 if hardware.bf16 else torch.float32
        self._adapted: Any = None
        with hardware.drawing_weights(config.seed):
            dtype = frozen if rank else torch.float32
            self.model = base.model(dtype, random_weights, merge_adapter)
            self._reading, self._writing = _count_weights(self.model)
            if rank:  # this puts the adapters into `self.model`
                lora = peft.LoraConfig(r=rank, lora_alpha=LORA_ALPHA, target_modules="all-linear")
                with base.reporting("takes no LoRA adapters, so set pretrained.lora_rank = 0"):
                    self._adapted = peft.get_peft_model(self.model, lora)
        for module in self.model.modules():
            if isinstance(module, peft.tuners.lora.LoraLayer):
                module.cast_input_dtype_enabled = False  # autocast would only cast it back
        if not options.train_embeddings:
            self.model.get_input_embeddings().requires_grad_(False)
            self.model.get_output_embeddings().requires_grad_(False).to(frozen)
        # Without dropout in training too, so that a resumed run takes the very same steps.
        self.model.to(hardware.device).eval()
        self._stated_start = self.model.generation_config.decoder_start_token_id
        base.make_greedy(self.model, base.end)
        self._keeps_logits = "logits_to_keep" in inspect.signature(self.model.forward).parameters
        trained = {name: w for name, w in self.model.named_parameters() if w.requires_grad}
        super().__init__(config, trained)

    def save(self) -> Files:
        start = self.model.generation_config.decoder_start_token_id
        notes = {"growth": self.prompts.growth, "chat": self.prompts.chat, "start": start}
        return {WEIGHTS: pack(self.weights, notes)}

    def load(self, files: Files) -> None:
        tensors, notes = unpack(files[WEIGHTS])
        for name, weight in self.weights.items():
            if name not in tensors or tensors[name].shape != weight.shape:
                raise InputError(f"the run's weights do not fit its base model, at {name}")
            weight.detach().copy_(tensors[name])
        # Weights are asked as they were trained.
        generation = self.model.generation_config
        notes = migrate.pretrained_notes(
            notes, self.base.causal, self.prompts.chat, self._stated_start, generation.pad_token_id
        )
        generation.decoder_start_token_id = notes["start"]
        options = replace(self.config.pretrained, chat=notes["chat"])
        self.prompts = Prompts(self.base, options, self.formatter)
        self.prompts.growth = Growth(*notes["growth"])

    def replica(self) -> Callable[[Hardware], Trainer]:
        config = Config(
            seed=self.config.seed, pretrained=self.config.pretrained, train=self.config.train
        )
        return partial(_replica, self.base.arguments, config, self._merge_adapter, self.save())

    def export(self, folder: Path) -> None:
        """Write the plain model, with the adapters merged into it. This uses the learner up."""
        with quiet():
            model = self._adapted.merge_and_unload() if self._adapted else self.model
            # Left to itself, `generate` would stop at 20 tokens.
            model.generation_config.max_length = min(self.base.context, 100_000)
            model.save_pretrained(folder)
            self.base.tokenizer.save_pretrained(folder)
        how = {"prompt": self.config.pretrained.prompt, "chat": self.prompts.chat}
        (folder / "prompt.json").write_text(json.dumps(how, indent=2) + "\n", encoding="utf-8")

    def fit(self, rounds: Rounds) -> Iterator[Progress]:
        groups = [group for groups in self.encode_rounds(rounds) for group in groups]
        self.prompts.fit_growth([pair for g in groups for pair in _pairs(g.tokens, g.layout)])
        yield from super().fit(rounds)
        processes.current.each(self._drop_optimiser)

    def _drop_optimiser(self) -> None:
        del self.optimiser  # labelling needs the memory

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        prompts = [self.prompts.question(x) for x in problems]
        answers = processes.current.divide(self._answers, prompts, self.prompts.growth)
        return [self.prompts.read(answer) for answer in answers]

    def _answers(self, prompts: Sequence[Tokens], growth: Growth) -> list[Tokens]:
        self.prompts.growth = growth  # a replica has not seen the examples
        answers = dict(generate(self.model, prompts, self.prompts.most_new_tokens, self.hardware))
        return [answers[i] for i in range(len(prompts))]

    def use_float64(self) -> None:
        if self.hardware.device.type == "cpu" and self.model.num_parameters() <= MOST_IN_FLOAT64:
            self.model.set_experts_implementation("eager")  # the grouped product has no float64
            self.model.double()

    def new_optimiser(self) -> Optimiser:
        weights, train = list(self.weights.values()), self.config.train
        return Optimiser(weights, [AdamW(weights, 1, train.weight_decay, train)])

    def forward(self, tokens: Tensor, layout: Layout) -> Output:
        pairs, device = _pairs(tokens, layout), self.hardware.device
        if self.base.causal:
            inputs = model_inputs([prompt + answer[:-1] for prompt, answer in pairs], device)
            first = min(len(prompt) for prompt, _ in pairs)
            targets = pad([[IGNORED] * (len(p) - first) + a for p, a in pairs], device, IGNORED)
            if self._keeps_logits:
                inputs["logits_to_keep"] = targets.shape[1]
        else:
            inputs = model_inputs([prompt for prompt, _ in pairs], device)
            start = self.model.generation_config.decoder_start_token_id
            inputs["decoder_input_ids"] = pad([[start, *a[:-1]] for _, a in pairs], device)
            targets = pad([answer for _, answer in pairs], device, IGNORED)
        # In bf16, the gradient of a CPU's fused attention is several times slower.
        slow = self.hardware.bf16 and device.type == "cpu"
        attention = sdpa_kernel(SDPBackend.MATH) if slow else nullcontext()
        with self.hardware.autocast(), attention, quiet():
            logits = self.model(**inputs, use_cache=False).logits
        logits = logits[:, -targets.shape[1] :]
        return Output(_loss(logits, targets), logits, targets)

    def encode(self, examples: Sequence[Example], round: int) -> list[Group]:
        """A group for each size, so that a batch needs little padding."""
        by_size, faults = defaultdict(list), []
        for x, label in examples:
            try:
                pair = self.prompts.pair(x, label)
            except InputError as fault:
                if not round:
                    raise
                faults.append(fault)  # a weak model's own labels must not end the run
            else:
                by_size[size_class(self.formatter, x)].append(pair)
        if not by_size:
            raise RunError(f"none of round {round}'s labels can be trained on: {faults[0]}")
        if faults:
            logger.warning(f"{len(faults):,} labels of round {round} are left out: {faults[0]}")
        return [_group(size, pairs) for size, pairs in by_size.items()]

    def work_of(self, tokens: Tensor, layout: Layout) -> Work:
        pairs = _pairs(tokens, layout)
        prompts, answers = (sum(map(len, side)) for side in zip(*pairs, strict=True))
        forward = 2 * (self._reading * prompts + self._writing * answers)
        passes = 2 if self._adapted else 3  # frozen weights need no gradients of their own
        return Work(0, len(pairs), prompts + answers, passes * forward)


def _replica(
    base: tuple[str, str, bool], config: Config, merge: bool, files: Files, hardware: Hardware
) -> FineTuned:
    learner = FineTuned(BaseModel(*base), config, Task(), hardware, merge)
    learner.load(files)
    return learner


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean, a few rows at a time: over a whole vocabulary, each copy of the logits is large."""
    rows = max(LOGITS_AT_ONCE // logits[0].numel(), 1)
    total = (targets != IGNORED).sum()
    losses = []
    for scores, wanted in zip(logits.split(rows), targets.split(rows), strict=True):
        mean = F.cross_entropy(scores.flatten(0, 1).float(), wanted.flatten(), ignore_index=IGNORED)
        losses.append(mean * ((wanted != IGNORED).sum() / total))
    return torch.stack(losses).sum()


def _count_weights(model: Any) -> tuple[int, int]:
    """Those that a token of the prompt is multiplied by, and those for a token of the answer."""

    def count(part: nn.Module) -> int:
        layers = (module for module in part.modules() if not isinstance(module, nn.Embedding))
        return sum(w.numel() for layer in layers for w in layer.parameters(False) if w.dim() > 1)

    if model.config.is_encoder_decoder:
        return count(model.get_encoder()), count(model) - count(model.get_encoder())
    return count(model) - count(model.get_output_embeddings()), count(model)


def _group(size: tuple[int, ...], pairs: Sequence[Pair]) -> Group:
    """Each row is a prompt that ends at the layout's `prompt_length`, and then its answer."""
    start, most = (max(map(len, side)) for side in zip(*pairs, strict=True))
    tokens = np.full((len(pairs), start + most), IGNORED, np.int32)
    for row, (prompt, answer) in zip(tokens, pairs, strict=True):
        row[start - len(prompt) : start + len(answer)] = prompt + answer
    layout, rows = Layout(start, most, (), ()), np.arange(len(pairs))
    prompts = [tuple(prompt) for prompt, _ in pairs]
    return Group(size, layout, torch.from_numpy(tokens), prompts, rows, 1.0, len(pairs))


def _pairs(tokens: Tensor, layout: Layout) -> list[Pair]:
    halves = (np.split(row, [layout.prompt_length]) for row in tokens.numpy())
    return [(p[p != IGNORED].tolist(), a[a != IGNORED].tolist()) for p, a in halves]

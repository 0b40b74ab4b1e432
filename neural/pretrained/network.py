"""The model itself, causal or encoder-decoder, with its LoRA adapters if it has any."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import peft
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig

from csi_theory.config.keys import Config
from csi_theory.errors import InputError
from neural.hardware import Hardware
from neural.pretrained.base import Base, quiet
from neural.pretrained.prompts import Pair, Tokens

LORA_ALPHA = 32  # the same at every rank, so that one learning rate suits them all
IGNORED = -100  # a target that the loss leaves out


class Network:
    def __init__(self, base: Base, config: Config, hardware: Hardware) -> None:
        self.hardware, self.causal = hardware, not base.config.is_encoder_decoder
        ours, meta = config.pretrained, hardware.device.type == "meta"
        rank = 0 if ours.random_weights else ours.lora_rank
        # Frozen weights can be bf16. Trained ones cannot: small updates would round to nothing.
        dtype = torch.bfloat16 if hardware.bf16 and rank else torch.float32
        with hardware.drawing_weights(config.seed), quiet():
            self.model = base.model(dtype, ours.random_weights or meta)
            self._count_weights()
            self._adapted: Any = None
            if rank:  # this puts the adapters into `self.model`
                lora = peft.LoraConfig(r=rank, lora_alpha=LORA_ALPHA, target_modules="all-linear")
                self._adapted = peft.get_peft_model(self.model, lora)
        # Without dropout in training too, so that a resumed run takes the very same steps.
        self.model.to(hardware.device).eval()
        self.trained: dict[str, Tensor] = {
            name: weight for name, weight in self.model.named_parameters() if weight.requires_grad
        }
        # Greedy, whatever sampling and penalties the model comes with.
        self._start = self.model.generation_config.decoder_start_token_id
        end, pad = base.tokenizer.eos_token_id, base.tokenizer.pad_token_id
        if self._start is None and not self.causal:
            self._start = end if pad is None else pad
        self.model.generation_config = GenerationConfig(
            eos_token_id=end,
            pad_token_id=end if pad is None else pad,
            decoder_start_token_id=self._start,
            use_cache=True,
        )
        self._keeps = "logits_to_keep" in inspect.signature(self.model.forward).parameters

    @torch.no_grad()
    def load(self, tensors: Mapping[str, Tensor]) -> None:
        for name, weight in self.trained.items():
            if name not in tensors or tensors[name].shape != weight.shape:
                raise InputError(f"the run's weights do not fit its base model, at {name}")
            weight.copy_(tensors[name])

    def merged(self) -> Any:
        """The plain model, with the adapters added into its weights. This uses the network up."""
        return self._adapted.merge_and_unload() if self._adapted else self.model

    def forward(self, pairs: Sequence[Pair]) -> tuple[Tensor, Tensor]:
        """The logits and their targets. All padding is on the right, where it moves no position."""
        if self.causal:
            rows = [prompt + answer[:-1] for prompt, answer in pairs]
            first = min(len(prompt) for prompt, _ in pairs)
            targets = self._pad([[IGNORED] * (len(p) - first) + a for p, a in pairs], IGNORED)
            more: dict[str, Any] = {"logits_to_keep": targets.shape[1]} if self._keeps else {}
        else:
            rows, targets = [p for p, _ in pairs], self._pad([a for _, a in pairs], IGNORED)
            more = {"decoder_input_ids": self._pad([[self._start, *a[:-1]] for _, a in pairs])}
        mask = self._pad([[1] * len(row) for row in rows])
        with self.hardware.autocast(), quiet():
            out = self.model(
                input_ids=self._pad(rows), attention_mask=mask, use_cache=False, **more
            )
        return out.logits[:, -targets.shape[1] :].float(), targets

    @torch.no_grad()
    def generate(self, prompts: Sequence[Tokens], most: int) -> list[Tokens]:
        """The prompts are of one length, so no padding can make an answer depend on its batch."""
        ids = self._pad(prompts)
        with self.hardware.autocast(), quiet():
            out = self.model.generate(
                input_ids=ids, attention_mask=torch.ones_like(ids), max_new_tokens=most
            )
        return list(out[:, ids.shape[1] if self.causal else 1 :].tolist())

    def flops(self, prompt_tokens: int, answer_tokens: int) -> int:
        """Of the matrix products in training. Frozen weights need no gradients of their own."""
        forward = 2 * (self._reading * prompt_tokens + self._writing * answer_tokens)
        return forward * (2 if self._adapted else 3)

    def _count_weights(self) -> None:
        """Those that a token of the prompt passes through, and those for a token of the answer."""
        self._writing = _matrix_weights(self.model)
        if self.causal:
            self._reading = self._writing - _matrix_weights(self.model.get_output_embeddings())
        else:
            self._reading = _matrix_weights(self.model.get_encoder())
            self._writing -= self._reading

    def _pad(self, rows: Sequence[Sequence[int]], value: int = 0) -> Tensor:
        padded = pad_sequence([torch.tensor(row) for row in rows], True, value)
        return padded.to(self.hardware.device)


def _matrix_weights(model: nn.Module) -> int:
    layers = (module for module in model.modules() if not isinstance(module, nn.Embedding))
    return sum(w.numel() for layer in layers for w in layer.parameters(False) if w.dim() > 1)

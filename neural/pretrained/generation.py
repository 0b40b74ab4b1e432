"""Greedy generation, for a model that is fine-tuned and for one that is only asked."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from csi_theory.config.teaching import Teaching
from csi_theory.learners.protocol import Machine
from csi_theory.learners.replies import Reply
from neural.hardware import Hardware, choose_hardware
from neural.pretrained.base import BaseModel, Tokens, quiet


def pad(rows: Sequence[Sequence[int]], device: torch.device, value: int = 0) -> Tensor:
    """On the right, where padding moves no position."""
    return pad_sequence([torch.tensor(row) for row in rows], True, value).to(device)


def model_inputs(rows: Sequence[Tokens], device: torch.device) -> dict[str, Any]:
    mask = pad([[1] * len(row) for row in rows], device)
    return {"input_ids": pad(rows, device), "attention_mask": mask}


def generate(
    model: Any, prompts: Sequence[Tokens], limit: Callable[[Tokens], int], hardware: Hardware
) -> Iterator[tuple[int, Tokens]]:
    """Each prompt's index and up to `limit(prompt)` new tokens, as its batch is finished."""
    causal = not model.config.is_encoder_decoder
    waiting = sorted(range(len(prompts)), key=lambda i: -len(prompts[i]))
    while waiting:
        longest = prompts[waiting[0]]
        batch = waiting[: max(hardware.tokens_at_once // (len(longest) + limit(longest)), 1)]
        if causal:  # padding would come between a prompt and its answer
            batch = [i for i in batch if len(prompts[i]) == len(longest)]
        del waiting[: len(batch)]
        inputs = model_inputs([prompts[i] for i in batch], hardware.device)
        with hardware.autocast(), quiet():
            output = model.generate(**inputs, max_new_tokens=limit(longest))
        answers = output[:, len(longest) if causal else 1 :].tolist()
        for i, answer in zip(batch, answers, strict=True):
            yield i, answer[: limit(prompts[i])]


class TextGenerator:
    """A model as it was published: a prompt goes in, and the reply's text comes out."""

    def __init__(self, name: str, options: Teaching, machine: Machine) -> None:
        self.base = base = BaseModel(name, "", machine.trust_remote_code)
        self.max_new_tokens = options.max_tokens or base.context
        self.hardware = base.with_bf16(choose_hardware(machine.device, machine.threads))
        dtype = torch.bfloat16 if self.hardware.bf16 else torch.float32
        self.model = base.model(dtype).to(self.hardware.device)
        # A chat model may end its turn with another token than the tokeniser's.
        own_ends = self.model.generation_config.eos_token_id or []
        self.ends = [base.end, *torch.tensor(own_ends).flatten().tolist()]
        base.make_greedy(self.model, self.ends)

    def ask(self, prompts: Sequence[str], keep: Callable[[str, Reply], None]) -> None:
        """Call `keep` with each prompt and its reply, as soon as the reply has come."""
        tokens = [self.base.encode_prompt(prompt, self.base.chats) for prompt in prompts]
        for prompt, own in zip(prompts, tokens, strict=True):
            self.base.require_room(prompt, own, 1)
        for i, answer in generate(self.model, tokens, self._limit, self.hardware):
            reply = self.base.read(answer, self.ends)
            keep(prompts[i], reply._replace(prompt_tokens=len(tokens[i])))

    def _limit(self, prompt: Tokens) -> int:
        return min(self.max_new_tokens, self.base.room(prompt))

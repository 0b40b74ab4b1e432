"""Greedy generation, for a model that is fine-tuned and for one that is only asked."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from csi_theory.config.teaching import Teaching
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.learners.replies import REFUSED, Reply
from csi_theory.store.storage import digest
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
    tokens_at_once = hardware.tokens_at_once
    while waiting:
        longest = prompts[waiting[0]]
        row_tokens = len(longest) + limit(longest)
        batch = waiting[: max(tokens_at_once // row_tokens, 1)]
        if causal:  # padding would come between a prompt and its answer
            batch = [i for i in batch if len(prompts[i]) == len(longest)]
        inputs = model_inputs([prompts[i] for i in batch], hardware.device)
        try:
            with hardware.using_threads(), hardware.autocast(), quiet():
                output = model.generate(**inputs, max_new_tokens=limit(longest))
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
            tokens_at_once = len(batch) // 2 * row_tokens
            continue
        del waiting[: len(batch)]
        answers = output[:, len(longest) if causal else 1 :].tolist()
        for i, answer in zip(batch, answers, strict=True):
            yield i, answer[: limit(prompts[i])]


class TextGenerator:
    """A model as it was published: a prompt goes in, and the reply's text comes out."""

    serving = ""
    tries = 1  # it would say the same again

    def __init__(self, name: str, options: Teaching, machine: Machine) -> None:
        self.base = BaseModel(name, "", machine.trust_remote_code)
        self._max_tokens, self._machine = options.max_tokens, machine
        # The revision is a commit on the hub, or a hash of a folder's files.
        self.origin = digest(f"{self.base.revision} {options.max_tokens}".encode())

    def ask(self, prompts: Sequence[str], keep: Callable[[str, Reply], None]) -> None:
        """Call `keep` with each prompt and its reply, as soon as the reply has come."""
        fitting, tokens = [], []
        for prompt in prompts:
            encoded = self.base.encode_prompt(prompt, bool(self.base.tokenizer.chat_template))
            try:
                self.base.require_room(prompt, encoded, 1)
            except InputError as error:
                keep(prompt, Reply(str(error), REFUSED))
            else:
                fitting.append(prompt)
                tokens.append(encoded)
        model = self._model
        for i, answer in generate(model, tokens, self._limit, self._hardware):
            reply = self.base.read(answer, model.generation_config.eos_token_id)
            keep(fitting[i], reply._replace(prompt_tokens=len(tokens[i])))

    def _limit(self, prompt: Tokens) -> int:
        return min(self._max_tokens or self.base.context, self.base.room(prompt))

    @cached_property
    def _hardware(self) -> Hardware:
        return self.base.with_bf16(choose_hardware(self._machine.device, self._machine.threads))

    @cached_property
    def _model(self) -> Any:
        dtype = torch.bfloat16 if self._hardware.bf16 else torch.float32
        model = self.base.model(dtype).to(self._hardware.device)
        # A chat model may end its turn with another token than the tokeniser's.
        own_ends = torch.tensor(model.generation_config.eos_token_id or []).flatten().tolist()
        self.base.make_greedy(model, [self.base.end, *own_ends])
        return model

"""Greedy decoding with a key-value cache."""

import torch
from torch import Tensor

from neural.codecs.base import Layout
from neural.model import Decoder, KVCache


def decode(model: Decoder, prompts: Tensor, layout: Layout, end: int) -> Tensor:
    """The answers (B, up to answer_length). It stops once every row has given `end`, if ≥ 0."""
    start = layout.prompt_length
    tokens = prompts.new_zeros(len(prompts), start + layout.answer_length)
    tokens[:, :start] = prompts
    cache = KVCache(tokens.shape[1] - 1)
    ended = torch.zeros(len(prompts), dtype=torch.bool, device=prompts.device)
    for i in range(start, tokens.shape[1]):
        tokens[:, i] = model(tokens[:, :i], layout, 1, cache)[:, 0].argmax(-1)
        if end >= 0 and ended.logical_or_(tokens[:, i] == end).all():
            return tokens[:, start : i + 1]
    return tokens[:, start:]

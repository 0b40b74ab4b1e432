"""Greedy decoding with a key-value cache."""

import torch
from torch import Tensor

from neural.codecs.base import Layout
from neural.model import Decoder, KVCache


def decode(model: Decoder, prompts: Tensor, layout: Layout, end: int) -> Tensor:
    """The answers (B, up to answer_length). If `end` ≥ 0, what follows it means nothing."""
    start = layout.prompt_length
    tokens = prompts.new_zeros(len(prompts), start + layout.answer_length)
    tokens[:, :start] = prompts
    cache, live = KVCache(tokens.shape[1] - 1), torch.arange(len(prompts), device=prompts.device)
    ended = torch.zeros_like(live, dtype=torch.bool)
    for i in range(start, tokens.shape[1]):
        tokens[live, i] = chosen = model(tokens[live, :i], layout, 1, cache)[:, 0].argmax(-1)
        # One row that never ends must not keep the whole batch going.
        if end >= 0 and 2 * ended.logical_or_(chosen == end).sum() >= len(live):
            if ended.all():
                return tokens[:, start : i + 1]
            cache.keep(~ended)
            live, ended = live[~ended], ended[~ended]
    return tokens[:, start:]

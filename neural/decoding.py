"""Greedy decoding with a key-value cache, and its one-pass equivalent for scoring."""

import torch
from torch import Tensor

from neural.codecs.base import Layout
from neural.model import Cache, Decoder

GLANCE = 8


def decode(model: Decoder, prompts: Tensor, layout: Layout, end: int) -> Tensor:
    """The answers (B, up to answer_length). It stops once every row has given `end`, if ≥ 0."""
    start = layout.prompt_length
    tokens = prompts.new_zeros(len(prompts), start + layout.answer_length)
    tokens[:, :start] = prompts
    cache = Cache(tokens.shape[1] - 1)
    ended = torch.zeros(len(prompts), dtype=torch.bool, device=prompts.device)
    for i in range(start, tokens.shape[1]):
        tokens[:, i] = model(tokens[:, :i], layout, 1, cache)[:, 0].argmax(-1)
        if end >= 0 and ended.logical_or_(tokens[:, i] == end).all():
            return tokens[:, start : i + 1]
    return tokens[:, start:]


def reproduces(model: Decoder, tokens: Tensor, layout: Layout, pad: int) -> Tensor:
    """For each row of prompt and answer, whether greedy decoding would give that answer.

    It would exactly if each answer token is the likeliest after the ones before it.
    """

    def matches(rows: Tensor) -> Tensor:
        answers = rows[:, layout.prompt_length :]
        guesses = model(rows[:, :-1].clamp(min=0), layout, answers.shape[1]).argmax(-1)
        hits: Tensor = ((guesses == answers) | ((answers == pad) & (pad >= 0))).all(1)
        return hits

    if tokens.shape[1] - layout.prompt_length < 8 * GLANCE:
        return matches(tokens)
    # Far beyond the trained sizes, the first few tokens settle it at a fraction of the cost.
    hits = matches(tokens[:, : layout.prompt_length + GLANCE])
    if hits.any():
        hits[hits.clone()] = matches(tokens[hits])
    return hits

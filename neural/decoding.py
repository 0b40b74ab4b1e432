"""Greedy decoding, with a key-value cache or, for a model of one layer, with tables."""

import math
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor

from neural.codecs.base import Layout
from neural.model import Context, Decoder, KVCache, TransformerBlock

FEWEST_ROWS = 32  # decoded together, however long they are
TABLE_ROWS = 1024  # decoded together from tables, so that the activations stay in a CPU's cache
TABLE_VOCABULARY = 32  # the largest; the table of scores grows with its square


class TokenTables:
    """In a first layer, queries, keys and values depend on token and position alone.

    A model of one layer therefore needs no cache for each row. Every pair of a query and a key is
    scored once for the whole batch, and each row looks up its scores and its values.
    """

    def __init__(self, model: Decoder, layout: Layout) -> None:
        self.model, self.inputs = model, model.inputs(layout)
        self.block = cast(TransformerBlock, model.blocks[0])
        x = model.token.weight[:, None] + model.embed_positions(self.inputs, slice(None))
        context = Context(x.shape[1], self.inputs.freqs_cis, None, None)
        self.residuals, *projected = self.block.project(x, context)  # (vocabulary, T, W) each
        # (H, T × vocabulary, D), so that the first t positions are a slice.
        self.queries, self.keys, self.values = (
            table.unflatten(-1, (model.config.heads, -1)).permute(2, 1, 0, 3).flatten(1, 2)
            for table in projected
        )
        gain = model.norm.gain
        self.head = model.head.weight if gain is None else model.head.weight * gain
        # The vocabulary is narrower than the model, so this product is cheaper than `down` alone.
        self.hidden_head = self.head @ self.block.mlp.down.weight

    def next_logits(self, tokens: Tensor) -> Tensor:
        """Without the last norm, which scales a row's logits alike and so changes no choice."""
        tokens = tokens.int()
        rows, length = tokens.shape
        last = tokens[:, -1]
        vocabulary = len(self.residuals)
        pairs = length * vocabulary
        queries = self.queries[:, pairs - vocabulary : pairs] / math.sqrt(self.queries.shape[2])
        every_score = queries @ self.keys[:, :pairs].mT  # (H, vocabulary, pairs)
        own_pairs = tokens + torch.arange(0, pairs, vocabulary, dtype=tokens.dtype)
        own_scores = (own_pairs + pairs * last[:, None]).flatten()
        scores = every_score.flatten(1).index_select(1, own_scores).view(-1, rows, length)
        if (penalty := self.model.penalty(self.inputs.positions[:length], 1)) is not None:
            scores -= penalty
        heads = [
            F.embedding_bag(own_pairs, values, per_sample_weights=weights, mode="sum")
            for values, weights in zip(self.values, scores.softmax(-1), strict=True)
        ]
        x = self.residuals[:, length - 1].index_select(0, last)
        x = x + self.block.out(torch.cat(heads, 1))
        return F.linear(x, self.head) + F.linear(self.block.mlp.hidden(x), self.hidden_head)


def decode(
    model: Decoder, prompts: Tensor, layout: Layout, end: int, tokens_at_once: int
) -> Tensor:
    """The answers (B, answer_length). If `end` ≥ 0, what follows it means nothing."""
    tokens = F.pad(prompts, (0, layout.answer_length))
    tables = None
    # Decoding takes one token of a row at a time, so it needs more rows to keep busy.
    rows = max(3 * tokens_at_once // tokens.shape[1], FEWEST_ROWS)
    vocabulary = model.token.num_embeddings
    has_tables = model.config.layers == 1 and model.convolution is None
    repays = prompts.is_cpu and vocabulary <= TABLE_VOCABULARY and len(prompts) >= 2 * vocabulary
    if has_tables and repays:
        tables, rows = TokenTables(model, layout), TABLE_ROWS
    waiting = list(tokens.chunk(math.ceil(len(tokens) / rows)))
    while waiting:
        try:
            _fill_in(model, tables, waiting[-1], layout, end)
        except torch.OutOfMemoryError:
            if len(waiting[-1]) == 1:
                raise
            waiting = [half for chunk in waiting for half in chunk.chunk(2)]
        else:
            waiting.pop()
    return tokens[:, layout.prompt_length :]


def _fill_in(
    model: Decoder, tables: TokenTables | None, tokens: Tensor, layout: Layout, end: int
) -> None:
    """Write each row's answer behind its prompt."""
    cache = KVCache(tokens.shape[1] - 1)
    live = torch.arange(len(tokens), device=tokens.device)
    ended = torch.zeros_like(live, dtype=torch.bool)
    for i in range(layout.prompt_length, tokens.shape[1]):
        known = tokens[:, :i] if len(live) == len(tokens) else tokens[live, :i]
        logits = tables.next_logits(known) if tables else model(known, layout, 1, cache)[:, 0]
        chosen = logits.argmax(-1)
        tokens[live, i] = chosen
        if end < 0:
            continue
        ended |= chosen == end
        # One row that never ends must not keep the whole batch going.
        if 2 * ended.sum() >= len(live):
            if ended.all():
                break
            cache.keep(~ended)
            live, ended = live[~ended], ended[~ended]

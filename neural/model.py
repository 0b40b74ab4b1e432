"""One pre-norm decoder for every task and preset.

- No biases. Output projections and the head start at zero, unless `init_std` is set.
- A squared-ReLU MLP and norms without gains, or with `gated`, Llama's SwiGLU and gains.
- Positions come from the codec and may have several levels. They turn queries and keys (rotary),
  index learned tables that start at zero, penalise attention by distance, or are not used at all.
- With `window`, a causal convolution over that many tokens comes first.
- A batch holds one layout, so attention needs no mask for padding, and the last layer need work
  only where an answer token is predicted.

Shapes: B rows, T tokens, W width, H heads, D = W / H.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csi_theory.config.learners import Model
from neural.codecs.base import Layout

SEGMENTS = 4


class Inputs(NamedTuple):
    """A layout as tensors, made once for each device."""

    segments: Tensor  # (T,)
    table_rows: Tensor  # (T, 2): into the learned tables, by index and by position
    freqs_cis: Tensor | None  # (T, W/2), complex
    positions: Tensor  # (T,): the first level


class Context(NamedTuple):
    """What attention needs beside its input. Only the last `queries` tokens attend."""

    queries: int
    freqs_cis: Tensor | None
    penalty: Tensor | None
    cache: "KVCache | None"


@dataclass
class KVCache:
    """Each block's keys and values, (B, H, capacity, D), for the first `length` tokens."""

    capacity: int
    length: int = 0
    blocks: dict[nn.Module, tuple[Tensor, Tensor]] = field(default_factory=dict)

    def extend(self, block: nn.Module, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        if block not in self.blocks:
            shape = *keys.shape[:2], self.capacity, keys.shape[3]
            self.blocks[block] = keys.new_empty(shape), values.new_empty(shape)
        all_keys, all_values = self.blocks[block]
        end = self.length + keys.shape[2]
        all_keys[:, :, self.length : end], all_values[:, :, self.length : end] = keys, values
        return all_keys[:, :, :end], all_values[:, :, :end]

    def keep(self, rows: Tensor) -> None:
        self.blocks = {block: (k[rows], v[rows]) for block, (k, v) in self.blocks.items()}


def linear(inputs: int, outputs: int, zero: bool = False) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    if zero:
        nn.init.zeros_(layer.weight)
    return layer


def rms_norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-6)


def relu_squared(x: Tensor) -> Tensor:
    positive = F.relu(x)
    return positive * positive  # on a CPU, the gradient of `square` is slower


class Norm(nn.Module):
    def __init__(self, config: Model) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(config.width)) if config.gated else None

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x) if self.gain is None else rms_norm(x) * self.gain


class Mlp(nn.Module):
    def __init__(self, config: Model) -> None:
        super().__init__()
        self.norm = Norm(config)
        self.gate = linear(config.width, 4 * config.width) if config.gated else None
        self.up = linear(config.width, 4 * config.width)
        self.down = linear(4 * config.width, config.width, zero=True)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.down(self.hidden(x))
        return out

    def hidden(self, x: Tensor) -> Tensor:
        h = self.norm(x)
        return relu_squared(self.up(h)) if self.gate is None else F.silu(self.gate(h)) * self.up(h)


class TransformerBlock(nn.Module):
    def __init__(self, config: Model) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = Norm(config)
        self.query, self.key, self.value = (linear(config.width, config.width) for _ in range(3))
        self.out = linear(config.width, config.width, zero=True)
        self.mlp = Mlp(config)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        """(B, T, W) to (B, queries, W)."""
        x, q, k, v = self.project(x, context)
        q, k, v = (t.unflatten(-1, (self.heads, -1)).transpose(1, 2) for t in (q, k, v))
        if context.cache is not None:
            k, v = context.cache.extend(self, k, v)
        x = x + self.out(attend(q, k, v, context.penalty).transpose(1, 2).flatten(2))
        out: Tensor = x + self.mlp(x)
        return out

    def project(self, x: Tensor, context: Context) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The residual, queries, keys and values. Each token is worked on its own."""
        h = self.norm(x)
        k, v = apply_rotary(self.key(h), context.freqs_cis), self.value(h)
        if context.queries < x.shape[1]:
            x, h = x[:, -context.queries :], h[:, -context.queries :]
        return x, apply_rotary(self.query(h), context.freqs_cis), k, v


def apply_rotary(x: Tensor, freqs_cis: Tensor | None) -> Tensor:
    if freqs_cis is None:
        return x
    real = x.to(torch.promote_types(x.dtype, torch.float32))  # there is no complex bf16
    pairs = torch.view_as_complex(real.unflatten(-1, (-1, 2))) * freqs_cis[-x.shape[1] :]
    return torch.view_as_real(pairs).flatten(-2).to(x.dtype)


def attend(queries: Tensor, keys: Tensor, values: Tensor, penalty: Tensor | None = None) -> Tensor:
    """Causal attention whose queries are the *last* tokens; `is_causal` takes them as the first."""
    count, length = queries.shape[2], keys.shape[2]
    if count in (1, length) and penalty is None:
        return F.scaled_dot_product_attention(queries, keys, values, is_causal=count > 1)
    mask = queries.new_full((count, length), -torch.inf).triu_(length - count + 1)
    if penalty is not None:
        mask -= penalty
    return F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)


class Convolution(nn.Module):
    """Its input is a token's embedding alone, so its first product is a table by token and tap."""

    def __init__(self, width: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.up = linear(window * width, 2 * width)
        self.down = linear(2 * width, width, zero=True)

    def forward(self, tokens: Tensor, embeddings: Tensor, start: int) -> Tensor:
        taps = self.up.weight.unflatten(1, (self.window, -1))
        table = torch.einsum("vw,hkw->vkh", rms_norm(embeddings), taps).flatten(0, 1)
        windows = F.pad(tokens, (self.window - 1, 0))[:, start:].unfold(1, self.window, 1)
        rows = windows * self.window + torch.arange(self.window, device=tokens.device)
        summed = F.embedding_bag(rows.flatten(0, 1), table.to(embeddings.dtype), mode="sum")
        out: Tensor = self.down(relu_squared(summed)).unflatten(0, rows.shape[:2])
        return out


class Decoder(nn.Module):
    def __init__(self, config: Model, vocabulary: int) -> None:
        super().__init__()
        self.config = config
        self.token = nn.Embedding(vocabulary, config.width)
        self.segment = nn.Embedding(SEGMENTS, config.width)
        rows = 2 * config.learned_positions
        self.learned = nn.Parameter(torch.zeros(rows, config.width)) if rows else None
        self.convolution = Convolution(config.width, config.window) if config.window else None
        self.blocks = nn.ModuleList(TransformerBlock(config) for _ in range(config.layers))
        self.norm = Norm(config)
        self.head = linear(config.width, vocabulary, zero=True)
        self._inputs: dict[tuple[Layout, int, torch.device, torch.dtype], Inputs] = {}
        if config.init_std:
            for module in self.modules():
                if isinstance(module, nn.Linear | nn.Embedding):
                    nn.init.normal_(module.weight, std=config.init_std)

    def forward(
        self, tokens: Tensor, layout: Layout, outputs: int, cache: KVCache | None = None
    ) -> Tensor:
        """Logits (B, outputs, vocabulary) after each of the last `outputs` of `tokens` (B, T).

        Tokens that `cache` already holds are not worked again.
        """
        return self.logits(tokens, self.inputs(layout), outputs, cache)

    def logits(
        self, tokens: Tensor, inputs: Inputs, outputs: int, cache: KVCache | None = None
    ) -> Tensor:
        """`forward` on tensors alone, so that layouts of one length share a compiled graph."""
        start = cache.length if cache else 0
        end = tokens.shape[1]
        freqs_cis = None if inputs.freqs_cis is None else inputs.freqs_cis[start:end]
        x = self.token(tokens[:, start:]) + self.embed_positions(inputs, slice(start, end))
        if self.convolution is not None:
            x = x + self.convolution(tokens, self.token.weight, start)
        for block in self.blocks:
            queries = outputs if block is self.blocks[-1] else end - start
            penalty = self.penalty(inputs.positions[:end], queries)
            x = block(x, Context(queries, freqs_cis, penalty, cache))
        if cache:
            cache.length = end
        logits: Tensor = self.head(self.norm(x))
        return logits

    def embed_positions(self, inputs: Inputs, span: slice) -> Tensor:
        where: Tensor = self.segment(inputs.segments[span])
        if self.learned is None:
            return where
        return where + F.embedding(inputs.table_rows[span], self.learned).sum(1)

    def penalty(self, positions: Tensor, queries: int) -> Tensor | None:
        """(queries, T): what distance takes from the attention scores, as in ALiBi."""
        if not self.config.distance_penalty:
            return None
        return self.config.distance_penalty * (positions[-queries:, None] - positions).abs()

    def inputs(self, layout: Layout, length: int = 0) -> Inputs:
        """With `length`, for just so many tokens; those past the layout repeat its last."""
        device, dtype = self.head.weight.device, self.head.weight.dtype
        key = layout, length, device, dtype
        if key not in self._inputs:
            index = torch.arange(length or len(layout.segments)).clamp(max=len(layout.segments) - 1)
            positions = torch.tensor(layout.positions)[index]
            size = self.config.learned_positions
            rows = torch.stack([torch.arange(len(positions)), positions[:, 0]], 1)
            rows = rows.clamp(0, size - 1) + torch.tensor([0, size])
            freqs_cis = None
            if self.config.rotary_base:
                angles = positions.double() @ rotary_frequencies(self.config, positions.shape[1])
                turns = (1j * angles).exp().to(device, dtype.to_complex())
                freqs_cis = turns.repeat(1, self.config.heads)
            segments = torch.tensor(layout.segments)[index].to(device)
            first_level = positions[:, 0].contiguous().to(device)
            self._inputs[key] = Inputs(segments, rows.to(device), freqs_cis, first_level)
        return self._inputs[key]

    def flops(self, length: int, outputs: int) -> int:
        """Operations in the matrix products of one row's forward pass."""
        width, layers = self.config.width, self.config.layers
        queries = (layers - 1) * length + outputs
        per_query = (14 if self.config.gated else 10) * width + 2 * length
        per_token = 2 * width * (layers + 1 if self.config.window else layers)
        head = outputs * self.head.out_features
        return 2 * width * (queries * per_query + length * per_token + head)


def rotary_frequencies(config: Model, levels: int) -> Tensor:
    """(levels, D/2): radians a place. Each level turns its own pairs, at falling rates."""
    pairs = config.width // config.heads // 2
    turning = round(pairs * config.rotary_share)
    rates = torch.zeros(levels, pairs, dtype=torch.float64)
    for level, own in enumerate(torch.arange(turning).tensor_split(levels)):
        steps = torch.arange(len(own), dtype=torch.float64) * levels / turning
        rates[level, own] = config.rotary_rate * config.rotary_base**-steps
    return rates

"""Muon on the blocks' matrices and AdamW on the rest, or AdamW on everything.

`torch.optim.Muon` works in bf16, which is very slow on most CPUs, and one matrix at a time.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from csi_theory.config.keys import Train
from neural.model import Decoder

MOMENTUM = 0.9
EMBEDDING_LR, HEAD_LR = 2.5, 0.5  # beside Muon, as multiples of its learning rate


def orthogonalise(x: Tensor) -> Tensor:
    """Five Newton–Schulz steps take the singular values of (N, short, long) close to 1."""
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


class Muon:
    """Matrices of one shape, stepped as one stack."""

    def __init__(self, parameters: Sequence[nn.Parameter], decay: float) -> None:
        self.parameters, self.decay = parameters, decay
        self.state = [torch.zeros_like(torch.stack([_wide(p.detach()) for p in parameters]))]

    def step(self, lr: float) -> None:
        grads = torch.stack([_wide(p.grad) for p in self.parameters if p.grad is not None])
        momentum = self.state[0].mul_(MOMENTUM).add_(grads)
        updates = orthogonalise(grads.add_(momentum, alpha=MOMENTUM))
        for p, update in zip(self.parameters, updates, strict=True):
            if self.decay:
                p.mul_(1 - lr * self.decay)
            _wide(p).sub_(update, alpha=lr * max(1, p.shape[0] / p.shape[1]) ** 0.5)


class AdamW:
    """Torch's fused step, with its state as a plain list of tensors that safetensors can hold."""

    def __init__(
        self, parameters: Sequence[nn.Parameter], scale: float, decay: float, config: Train
    ) -> None:
        self.parameters: list[Tensor] = list(parameters)
        self.scale, self.decay, self.config = scale, decay, config
        self.means = [torch.zeros_like(p) for p in parameters]
        self.squares = [torch.zeros_like(p) for p in parameters]
        self.fused = parameters[0].device.type in ("cpu", "cuda", "meta")
        self.steps = [torch.zeros((), device=p.device if self.fused else "cpu") for p in parameters]
        self.state = self.means + self.squares + self.steps

    def step(self, lr: float) -> None:
        grads = [p.grad for p in self.parameters if p.grad is not None]
        adamw(
            *(self.parameters, grads, self.means, self.squares, [], self.steps),
            fused=self.fused,
            lr=lr * self.scale,
            beta1=MOMENTUM,
            beta2=self.config.beta2,
            weight_decay=self.decay,
            eps=self.config.epsilon,
            amsgrad=False,
            maximize=False,
        )


class Optimiser:
    def __init__(self, model: Decoder, config: Train) -> None:
        self.parameters = list(model.parameters())
        matrices = [m.weight for m in model.modules() if isinstance(m, nn.Linear)]
        others = [p for p in self.parameters if all(p is not matrix for matrix in matrices)]
        self.groups: list[Muon | AdamW]
        if config.optimiser == "adamw":
            self.groups = [
                AdamW(matrices, 1, config.weight_decay, config),  # type: ignore[arg-type]
                AdamW(others, 1, 0, config),
            ]
        else:
            *inner, head = matrices
            by_shape = defaultdict(list)
            for matrix in inner:
                by_shape[_wide(matrix).shape].append(matrix)
            self.groups = [
                *(Muon(same, config.weight_decay) for same in by_shape.values()),  # type: ignore[arg-type]
                AdamW(others, EMBEDDING_LR, 0, config),
                AdamW([head], HEAD_LR, 0, config),  # type: ignore[list-item]
            ]

    @property
    def state(self) -> list[Tensor]:
        return [tensor for group in self.groups for tensor in group.state]

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Clip the gradients at 1, step, and clear them."""
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=None)
        for group in self.groups:
            group.step(lr)
        for p in self.parameters:
            p.grad = None

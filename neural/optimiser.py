"""Muon on the blocks' matrices and AdamW on the rest, or AdamW on everything.

`torch.optim.Muon` works in bf16, which is very slow on most CPUs, and one matrix at a time.
`torch.optim.AdamW` imports torch's compiler, which takes over a tenth of a short run, so its step
is called as a function.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from csi_theory.config.learners import Train

MOMENTUM = 0.9
EMBEDDING_LR, HEAD_LR = 2.5, 0.5  # beside Muon, as multiples of its learning rate


def orthogonalise(x: Tensor) -> Tensor:
    """Five Newton–Schulz steps take the singular values of (N, short, long) close to 1."""
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


class Muon:
    """Matrices of one shape, stepped as one stack."""

    def __init__(self, parameters: Sequence[Tensor], decay: float) -> None:
        self.parameters, self.decay = parameters, decay
        self.momentum = torch.zeros_like(torch.stack([_wide(p.detach()) for p in parameters]))

    def step(self, lr: float) -> None:
        grads = torch.stack([_wide(p.grad) for p in self.parameters if p.grad is not None])
        momentum = self.momentum.mul_(MOMENTUM).add_(grads)
        updates = orthogonalise(grads.add_(momentum, alpha=MOMENTUM))
        for p, update in zip(self.parameters, updates, strict=True):
            if self.decay:
                p.mul_(1 - lr * self.decay)
            _wide(p).sub_(update, alpha=lr * max(1, p.shape[0] / p.shape[1]) ** 0.5)


class AdamW:
    """Torch's fused step, with its state as plain tensors that safetensors can hold."""

    def __init__(
        self, parameters: Sequence[Tensor], scale: float, decay: float, config: Train
    ) -> None:
        self.parameters, self.scale, self.decay, self.config = parameters, scale, decay, config
        self.means = [torch.zeros_like(p) for p in parameters]
        self.squares = [torch.zeros_like(p) for p in parameters]
        self.fused = parameters[0].device.type in ("cpu", "cuda", "meta")
        self.steps = [torch.zeros((), device=p.device if self.fused else "cpu") for p in parameters]

    def step(self, lr: float) -> None:
        # An expert that no token was routed to has no gradient.
        grads = {i: p.grad for i, p in enumerate(self.parameters) if p.grad is not None}
        adamw(
            params=[self.parameters[i] for i in grads],
            grads=list(grads.values()),
            exp_avgs=[self.means[i] for i in grads],
            exp_avg_sqs=[self.squares[i] for i in grads],
            max_exp_avg_sqs=[],
            state_steps=[self.steps[i] for i in grads],
            fused=self.fused,
            lr=lr * self.scale,
            beta1=MOMENTUM,
            beta2=self.config.beta2,
            weight_decay=self.decay,
            eps=self.config.epsilon,
            amsgrad=False,
            maximize=False,
        )


@dataclass
class Optimiser:
    parameters: Sequence[Tensor]
    adams: Sequence[AdamW]
    muons: Sequence[Muon] = ()

    def state(self) -> dict[str, Tensor]:
        """By the names that checkpoints give it."""
        means = [mean for adam in self.adams for mean in adam.means]
        squares = [square for adam in self.adams for square in adam.squares]
        steps = [step for adam in self.adams for step in adam.steps]
        momenta = [muon.momentum for muon in self.muons]
        kinds = {"exp_avg": means, "exp_avg_sq": squares, "step": steps, "momentum": momenta}
        return {f"optimiser.{i}.{kind}": t for kind in kinds for i, t in enumerate(kinds[kind])}

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Clip the gradients at 1, step, and clear them."""
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        for muon in self.muons:
            muon.step(lr)
        for adam in self.adams:
            adam.step(lr)
        for p in self.parameters:
            p.grad = None


def transformer_optimiser(model: nn.Module, config: Train) -> Optimiser:
    """The model's last linear layer is its head."""
    parameters = list(model.parameters())
    matrices = [m.weight for m in model.modules() if isinstance(m, nn.Linear)]
    others = [p for p in parameters if all(p is not matrix for matrix in matrices)]
    if config.optimiser == "adamw":
        adams = [AdamW(matrices, 1, config.weight_decay, config), AdamW(others, 1, 0, config)]
        return Optimiser(parameters, adams)
    *inner, head = matrices
    by_shape = defaultdict(list)
    for matrix in inner:
        by_shape[_wide(matrix).shape].append(matrix)
    muons = [Muon(same, config.weight_decay) for same in by_shape.values()]
    adams = [AdamW(others, EMBEDDING_LR, 0, config), AdamW([head], HEAD_LR, 0, config)]
    return Optimiser(parameters, adams, muons)

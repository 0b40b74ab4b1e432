"""Two element-wise steps with hand-written gradients.

On a CPU, autograd's own make several passes over memory each, which for a model this small
costs as much as the matrix products.
"""

from typing import Any

import torch
from torch import Tensor

EPSILON = 1e-6


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        scale = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        scale = scale.square_().div_(x.shape[-1]).add_(EPSILON).rsqrt_()
        y: Tensor = x * scale
        ctx.save_for_backward(y, scale)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        y, scale = ctx.saved_tensors
        along = (grad * y).sum(-1, keepdim=True)
        return torch.addcmul(grad, y, along, value=-1 / y.shape[-1]).mul_(scale)


class _ReluSquared(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        positive = x.relu()
        ctx.save_for_backward(positive)
        return positive * positive

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (positive,) = ctx.saved_tensors
        return torch.addcmul(grad.new_zeros(()), grad, positive, value=2)


def rms_norm(x: Tensor) -> Tensor:
    if x.device.type != "cpu" or torch.compiler.is_compiling():
        return torch.rms_norm(x, x.shape[-1:], eps=EPSILON)
    y: Tensor = _RmsNorm.apply(x)  # type: ignore[no-untyped-call]
    return y


def relu_squared(x: Tensor) -> Tensor:
    """It overwrites an `x` that needs no gradient."""
    if not x.requires_grad:
        return x.relu_().square_()
    y: Tensor = _ReluSquared.apply(x)  # type: ignore[no-untyped-call]
    return y

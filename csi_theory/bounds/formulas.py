"""The formulas of one round, once for both kinds of arithmetic.

`ops` is the module `precise`, with exact fractions as arguments, or its numpy twin in `arrays`.
Differences that may cancel are taken before `ops.real`, where they are still exact.
"""

from typing import Any


def complexity(ops: Any, delta: Any, log_h: Any) -> Any:
    """ln|H| + ln(1/delta): what a union bound over the class costs."""
    return ops.log_class(log_h) - ops.ln(delta)


def samples(ops: Any, noise: Any, alpha: Any, delta: Any, log_h: Any) -> Any:
    return 2 * complexity(ops, delta / 2, log_h) / ops.real(((1 - 2 * noise) * alpha) ** 2)


def error(ops: Any, noise: Any, n: Any, delta: Any, log_h: Any) -> Any:
    return ops.sqrt(samples(ops, noise, 1, delta, log_h) / n)


def samples_fast(ops: Any, noise: Any, alpha: Any, delta: Any, log_h: Any) -> Any:
    gap = ops.real(alpha) * _separation(ops, 1 - noise, noise)
    return complexity(ops, delta, log_h) / ops.decay(gap)


def error_fast(ops: Any, noise: Any, n: Any, delta: Any, log_h: Any) -> Any:
    return resolution(ops, n, delta, log_h) / _separation(ops, 1 - noise, noise)


def samples_average(ops: Any, noise: Any, alpha: Any, delta: Any, log_h: Any) -> Any:
    return complexity(ops, delta, log_h) / ops.decay(_separation(ops, alpha - noise, noise))


def error_average(ops: Any, noise: Any, n: Any, delta: Any, log_h: Any) -> Any:
    return ops.real(noise) + (ops.sqrt(noise) + ops.sqrt(resolution(ops, n, delta, log_h))) ** 2


def le_cam(ops: Any, noise: Any, alpha: Any, delta: Any) -> Any:
    gap = ops.real(alpha) * _separation(ops, 1 - noise, noise)
    return -ops.ln(4 * delta) / (2 * ops.decay(gap))


def fano(ops: Any, noise: Any, alpha: Any, delta: Any, log_h: Any) -> Any:
    u = ops.real(2 * alpha) / (1 + ops.sqrt(1 - 4 * alpha))
    mixed = ops.real(noise) + u * ops.real(1 - 2 * noise)
    information = ops.entropy(mixed) - ops.entropy(ops.real(noise))
    return (ops.real(1 - delta) * ops.log_class(log_h) - ops.entropy(ops.real(delta))) / information


def resolution(ops: Any, n: Any, delta: Any, log_h: Any) -> Any:
    """The least separation at which n examples rule out every bad hypothesis."""
    return ops.undecay(complexity(ops, delta, log_h) / n)


def _separation(ops: Any, p: Any, q: Any) -> Any:
    """(sqrt p - sqrt q)^2, in the form that does not cancel when p is near q."""
    return ops.real((p - q) ** 2) / (ops.real(p + q) + 2 * ops.sqrt(p * q))

"""Rules are Python expressions, so that the search runs the very code that it writes.

An expression reads x and y, the left and right part, and L and R, their labels.
"""

import ast
import heapq
import math
from collections.abc import Callable
from typing import Any

MODULES = {"heapq": heapq, "math": math}
MALFORMED = (ArithmeticError, LookupError, TypeError, ValueError)  # what a wrong label can raise


def function(arguments: str, source: str, **scope: Any) -> Callable[..., Any]:
    """Users' text enters `source` through `repr` alone."""
    compiled: Callable[..., Any] = eval(f"lambda {arguments}: {source}", MODULES | scope)
    return compiled


def attempt(call: Callable[..., Any], *arguments: Any) -> Any:
    """The result, or None where the arguments are malformed."""
    try:
        return call(*arguments)
    except MALFORMED:
        return None


def names(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def tidy(source: str) -> str:
    """Without needless brackets."""
    return ast.unparse(ast.parse(source))

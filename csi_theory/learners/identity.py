"""Hashes of a user's model, which are the same in every process until its code or data changes."""

import dis
import gc
import hashlib
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from csi_theory.targets.pickling import SECRET_NAME, is_installed

# What Python notes about a class or a module, and which says nothing about its behaviour.
BOOKKEEPING = {
    *("__builtins__", "__cached__", "__dict__", "__doc__", "__firstlineno__", "__loader__"),
    *("__module__", "__slotnames__", "__spec__", "__weakref__", "_abc_impl"),
}


def identify(model: object) -> str:
    """Covers the model's attributes, its code, and the globals and helpers that the code names."""
    hasher = hashlib.sha256()
    seen: dict[int, tuple[int, object]] = {}  # holding an object keeps its id from being reused
    waiting = [model]
    while waiting:
        value = waiting.pop()
        if type(value) in (str, bytes, int, float, bool, type(None)):
            hasher.update(f"{value!a};".encode())
        elif id(value) in seen:
            hasher.update(f"@{seen[id(value)][0]};".encode())
        else:
            seen[id(value)] = len(seen), value
            contents = _contents(value)
            hasher.update(f"{type(value).__name__}[{len(contents)}]".encode())
            waiting += contents
    return hasher.hexdigest()


def identify_learner(learner: object) -> dict[str, str]:
    """Hashes of its code, and of an instance's plain attributes."""
    cls = learner if isinstance(learner, type) else type(learner)
    own = [each for each in cls.__mro__ if not is_installed(each.__module__)]
    members = {name: value for each in reversed(own) for name, value in _members(each)}
    waiting, words = sorted(members.items()), []
    for name, value in waiting:  # the list grows by the globals that the code names
        if inspect.isfunction(value) and not is_installed(value.__module__):
            words += [name, value.__defaults__, *_operands(value.__code__)]
            named = _named_globals(value)
            waiting += [(key, named[key]) for key in sorted(named.keys() - dict(waiting).keys())]
        elif type(value) is float or (type(value) is int and name.isupper()):
            words += [name, value]
    hashes = {f"code in Python 3.{sys.version_info.minor}": identify(words)}
    if learner is not cls:
        attributes = getattr(learner, "__dict__", {}).items()
        plain = [pair for pair in attributes if isinstance(pair[1], int | float | str)]
        hashes["arguments"] = identify([pair for pair in plain if not SECRET_NAME.search(pair[0])])
    return hashes


def _operands(code: CodeType) -> Iterator[Any]:
    """Unlike the bytecode, they are the same in a notebook's cell and in a file."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _operands(step.argval)
        elif step.opname.startswith(("LOAD_", "STORE_", "BINARY_", "COMPARE_")):
            yield step.argval


def _contents(value: Any) -> list[Any]:
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if type(value) in (set, frozenset):
        return sorted(value, key=repr)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        own = [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__]
        return [*own, vars(value), _named_globals(value)]
    if isinstance(value, ModuleType):
        return [value.__name__] if is_installed(value.__name__) else _members(value)
    if isinstance(value, type):
        if is_installed(value.__module__):
            return [value.__module__, value.__qualname__]
        return [value.__bases__, _members(value)]
    return _state(value)


def _state(value: Any) -> list[Any]:
    """What pickle would store, or else what the object refers to, as for a lock or a property."""
    try:
        if hasattr(type(value), "requires_grad"):  # a tensor's pickle holds its address
            return _state(value.detach().cpu().float().numpy())
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).digest()]
        reduced = value.__reduce_ex__(4)
    except Exception:  # each class refuses to be pickled in its own way
        return gc.get_referents(value)
    if isinstance(reduced, str):  # only its name, as for a cached function
        return [reduced, getattr(value, "__wrapped__", None)]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]


def _members(holder: type | ModuleType) -> list[Any]:
    return [item for item in vars(holder).items() if item[0] not in BOOKKEEPING]


def _named_globals(function: FunctionType) -> dict[str, Any]:
    scope = function.__globals__
    if is_installed(scope.get("__name__", "")):
        return {}
    return {name: scope[name] for name in _names(function.__code__) if name in scope}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)

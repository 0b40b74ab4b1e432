"""Pickle a notebook's classes with their code, so that a run opens in any other process."""

import dis
import io
import os
import pickletools
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

SHORTEST_KEY = 8
SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL")
SECRET_NAME = re.compile(r"(key|token|secret|password|credentials?|authorization)$", re.IGNORECASE)


def pickled(*objects: object, watch: Callable[[Any], object] = id) -> bytes:
    """With the code of the user's own classes. `watch` is shown each value that goes in."""
    import cloudpickle  # which `csi run` does without

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> None:
            watch(value)

    stream = io.BytesIO()
    names = {cls.__module__ for each in objects for cls in _own_classes(each)}
    modules = [sys.modules[name] for name in names if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(stream).dump(objects)
        return stream.getvalue()
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def pickled_to_share(*objects: object) -> bytes:
    """Empty if they cannot be pickled, or hold a key, by its name or from the environment."""
    data = b""
    with suppress(Exception):
        data = pickled(*objects, watch=_refuse_key)
    keys = [value for name, value in os.environ.items() if SECRET_VARIABLE.search(name.upper())]
    leaks = any(os.fsencode(key) in data for key in keys if len(key) >= SHORTEST_KEY)
    return b"" if leaks else data


def _refuse_key(value: Any) -> None:
    """Attributes and globals reach a pickle as dicts."""
    for name, text in value.items() if type(value) is dict else ():
        is_text = isinstance(text, str | bytes) and len(text) >= SHORTEST_KEY
        if is_text and SECRET_NAME.search(str(name)):
            raise ValueError(name)


def pickled_code(cls: type) -> bytes:
    """A class without its instance. Empty if it uses text from outside its code, as a key is."""
    try:
        data = pickled(*_data_used_by(cls, set()))
    except Exception:
        return b""
    texts = (value for _, value, _ in pickletools.genops(data) if isinstance(value, str | bytes))
    could_be_key = any(len(text) >= SHORTEST_KEY and len(text.split()) == 1 for text in texts)
    return b"" if could_be_key else pickled_to_share(cls)


def _data_used_by(value: Any, seen: set[int]) -> Iterator[Any]:
    """The attributes, globals, defaults and enclosed values that its pickle would hold."""
    if id(value) in seen or isinstance(value, ModuleType):
        return
    seen.add(id(value))
    if isinstance(value, type):
        members = [pair for cls in _own_classes(value) for pair in vars(cls).items()]
        used = [member for name, member in members if _is_users(name, member)]
    elif isinstance(value, FunctionType):
        used = [] if is_installed(value.__module__) else _referred_to(value)
    elif isinstance(value, classmethod | staticmethod):
        used = [value.__func__]
    elif isinstance(value, property):
        used = [value.fget, value.fset]
    else:
        used = []
        yield value
    for each in used:
        yield from _data_used_by(each, seen)


def _is_users(name: str, member: Any) -> bool:
    """Whether a member of a class is not one that Python adds."""
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))


def _referred_to(function: FunctionType) -> list[Any]:
    codes = [function.__code__]
    for code in codes:  # the list grows
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    steps = (step for code in codes for step in dis.get_instructions(code))
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    values = [function.__globals__[name] for name in names & function.__globals__.keys()]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    return [*values, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def _own_classes(instance: object) -> list[type]:
    """Its classes, less those of installed libraries."""
    classes = instance.__mro__ if isinstance(instance, type) else type(instance).__mro__
    return [cls for cls in classes if not is_installed(cls.__module__)]


def is_installed(module: str | None) -> bool:
    if module in ("__main__", None):  # under `python -m tool`, its file is the tool's
        return False
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    is_packaged = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    top = str(module).partition(".")[0]
    return top in (*sys.stdlib_module_names, "csi_theory") or is_packaged

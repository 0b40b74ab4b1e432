"""Execute a user's Python file, and find the files that it needs from its own folder."""

import ast
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from csi_theory.errors import InputError

T = TypeVar("T")

PREFIX = "csi_target_"  # of the names of the modules that `execute` makes
MOST_BYTES = 100_000_000  # of a declared file

_siblings: set[str] = set()  # the modules of users' folders
_folders: set[str] = set()  # those that we have put on sys.path


def execute(file: Path) -> ModuleType:
    """As a module, which may import others from its folder."""
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    path = file.resolve()
    source = file.read_bytes()
    if b"\0" in source:
        raise InputError(f"{file} is not Python source in UTF-8")
    _look_in(path.parent)
    _siblings.update(_module_name(name) for name in imported_files(path))
    # A name of its own, so that a file called random.py or neural.py shadows nothing.
    module = ModuleType(PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, str(path), "exec", dont_inherit=True), module.__dict__)
    return module


def _look_in(folder: Path) -> None:
    """Two users' files may each have a helper.py, and one may have been edited since."""
    for name in _siblings:
        sys.modules.pop(name, None)
    if str(folder) in _folders and str(folder) in sys.path:
        sys.path.remove(str(folder))
    if str(folder) not in sys.path:
        earlier = [sys.path.index(name) for name in _folders if name in sys.path]
        sys.path.insert(min(earlier, default=len(sys.path)), str(folder))
        _folders.add(str(folder))
    importlib.invalidate_caches()


def make(cls: type[T], file: Path) -> T:
    if not takes(cls):
        raise InputError(f"{file}: {cls.__name__}() must work without arguments")
    return cls()


def takes(function: object, *arguments: object) -> bool:
    """Whether it is a plain function, or a class, that can be called so."""
    try:
        inspect.signature(function).bind(*arguments)  # type: ignore[arg-type]
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        return True
    return not inspect.iscoroutinefunction(function)


def needed_files(file: Path, *owners: object) -> dict[str, bytes]:
    """The modules that `file` imports from its folder, and the `data_files` of the `owners`.

    Nothing else that it opens is kept, since that may be a key.
    """
    folder = file.resolve().parent
    names = imported_files(file.resolve())
    for owner in owners:
        declared = getattr(owner, "data_files", ())
        for name in [declared] if isinstance(declared, str | Path) else declared:
            names.append(_declared(folder, Path(name)))
    return {name: (folder / name).read_bytes() for name in sorted(names)}


def _declared(folder: Path, name: Path) -> str:
    path = folder / name
    if ".." in name.parts or not path.is_relative_to(folder) or not path.is_file():
        raise InputError(f"data_files names {name}, which is not a file in {folder}")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"data_files names {name}, which is over {MOST_BYTES // 10**6} MB")
    return path.relative_to(folder).as_posix()


def imported_files(file: Path) -> list[str]:
    """Those of its folder that it imports, directly or not, by their paths from there."""
    folder, found = file.parent, [file]
    for path in found:  # the list grows
        package = path.parent.relative_to(folder).parts
        for name in _imports(ast.parse(path.read_bytes(), str(path)), package):
            found += [each for each in _files_of(name, folder) if each not in found]
    return [path.relative_to(folder).as_posix() for path in found[1:]]


def _imports(node: ast.AST, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        return
    if isinstance(node, ast.Import):
        yield from (tuple(alias.name.split(".")) for alias in node.names)
    if isinstance(node, ast.ImportFrom):
        base = package[: len(package) - node.level + 1] if node.level else ()
        base += tuple(node.module.split(".")) if node.module else ()
        yield from ((*base, alias.name) for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from _imports(child, package)


def _files_of(name: tuple[str, ...], folder: Path) -> list[Path]:
    """Of a module and its packages, unless the name leads to a library."""
    places = [folder.joinpath(*name[:length]) for length in range(1, len(name) + 1)]
    files = [file for p in places for file in (p / "__init__.py", p.with_name(f"{p.name}.py"))]
    files = [file for file in files if file.is_file()]
    if not files or name[0] in ("csi_theory", "neural", "paper_figs", "simulations"):
        return []
    spec = importlib.util.find_spec(name[0])
    is_library = spec and spec.origin and not Path(spec.origin).resolve().is_relative_to(folder)
    return [] if is_library else files


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def without_comments(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The same files, with Python source as it is parsed and without its docstrings."""
    return {name: _parsed(data) if name.endswith(".py") else data for name, data in files.items()}


def _parsed(source: bytes) -> bytes:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return ast.unparse(tree).encode()

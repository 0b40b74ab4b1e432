"""A sweep file, expanded into a `RunSpec` for each name."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.config.keys import Config
from csi_theory.config.presets import presets
from csi_theory.config.schema import build, flatten
from csi_theory.config.settings import Settings, under
from csi_theory.datasets.data_files import ROLES
from csi_theory.errors import InputError
from csi_theory.paths import to_path, to_paths
from csi_theory.runs.spec import MODELS, RunSpec
from csi_theory.store.storage import digest
from csi_theory.tasks import BUILT_IN
from csi_theory.tasks.spec import EXACT, LEARNED

MOST_RUNS = 10_000
LONGEST_NAME = 150
HELPERS = [spec.helper.name for spec in BUILT_IN.values() if spec.helper]
SHARED = SEED_MODELS, *_ = ["seed-models", *(f"{name}s" for name in HELPERS)]


class Block(NamedTuple):
    name: str
    base: Settings
    axes: list[list[Settings]]


def expand(
    table: Mapping[str, Any], folder: Path = Path(), tags: Collection[str] = ()
) -> list[tuple[str, RunSpec]]:
    """The runs of the blocks with any of `tags`, or of all. Paths are relative to `folder`."""
    _refuse_unknown(table, ("base", "axes", "block"))
    listed = table.get("block", [{}])
    if not isinstance(listed, list) or not all(isinstance(block, dict) for block in listed):
        raise InputError("each block must begin with [[block]], in double brackets")
    blocks = [_block(table, block) for block in listed if not tags or {*tags} & _tags(block)]
    count = sum(prod(map(len, block.axes)) for block in blocks)
    if count > MOST_RUNS:
        raise InputError(f"the sweep has {count:,} runs; the limit is {MOST_RUNS:,}")
    groups = _groups(blocks)
    return [run for block in blocks for run in _runs(block, groups, folder.absolute())]


def run_name(group: str, varied: Settings) -> str:
    """It is made of the run's own axis values alone, so it stays when an axis grows."""
    keys = sorted(varied, key=lambda key: (key == "seed", key))
    label = ",".join(f"{_slug(key)}={_slug(varied[key])}" for key in keys) or "base"
    if len(label) > LONGEST_NAME:
        label = f"{label[: LONGEST_NAME - 9]}-{digest(label.encode())[:8]}"
    return f"{group}/{label}"


def _slug(value: object) -> str:
    return re.sub(r"[^A-Za-z0-9_.+]+", "-", _text(value)).strip("-.") or "_"


def _text(value: object) -> str:
    """An object goes by its name or that of its class, since its address changes."""
    if isinstance(value, list | tuple):
        return "-".join(map(_text, value))
    is_plain = isinstance(value, str | Path | range) or hasattr(value, "__float__")
    return str(value) if is_plain else getattr(value, "__name__", type(value).__name__)


def _refuse_unknown(table: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key, value in table.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1)
            hint = f"did you mean {close[0]}?" if close else "config keys go under base or axes"
            raise InputError(f"unknown entry {key!r}; {hint}")
        if key in ("base", "axes") and not isinstance(value, dict):
            raise InputError(f"{key} must be a table, as in [{key}]")


def _tags(block: Mapping[str, Any]) -> set[str]:
    tags = block.get("tags", [])
    return set(map(str, tags if isinstance(tags, list) else [tags]))


def _block(top: Mapping[str, Any], own: Mapping[str, Any]) -> Block:
    _refuse_unknown(own, ("name", "tags", "base", "axes"))
    fixed = flatten(own.get("base", {}))
    inherited = {k: v for k, v in flatten(top.get("axes", {})).items() if k not in fixed}
    axes = [_axis(*pair) for pair in (inherited | flatten(own.get("axes", {}))).items()]
    varied = Counter(key for axis in axes for key in {*chain(*axis)})
    if twice := sorted(key for key in varied if varied[key] > 1):
        raise InputError(f"two axes both set {twice[0]}")
    return Block(str(own.get("name", "")), flatten(top.get("base", {})) | fixed, axes)


def _axis(key: str, values: object) -> list[Settings]:
    if not isinstance(values, list | tuple | range) or not values:
        raise InputError(f"the axis {key} must be a list with at least one value, as in [0, 1]")
    return [flatten(value) if isinstance(value, dict) else {key: value} for value in values]


def _groups(blocks: list[Block]) -> dict[str, str]:
    """Each target's folder: its file's name, with its path if another target has that name."""
    layers = [layer for block in blocks for layer in (block.base, *chain(*block.axes))]
    targets = {_text(layer["target"]) for layer in layers if "target" in layer}
    short = {target: _slug(Path(target).name.replace(".py", "")) for target in targets}
    uses = Counter(name.lower() for name in short.values())
    long = {target: _slug(target.replace(".py", ""))[-LONGEST_NAME:] for target in targets}
    return {each: name if uses[name.lower()] == 1 else long[each] for each, name in short.items()}


def _runs(block: Block, groups: dict[str, str], folder: Path) -> Iterator[tuple[str, RunSpec]]:
    for points in product(*block.axes):
        varied = {key: value for point in points for key, value in point.items()}
        settings = _for_preset(block.base | varied)
        if "target" not in settings:
            raise InputError('a run has no target; set one, as in target = "addition" under [base]')
        group = _slug(block.name or groups[_text(settings["target"])])[:LONGEST_NAME]
        if group.lower() in SHARED:
            raise InputError(f"the name {group} is kept for shared models; give the block another")
        keys = [key for key in varied if key in settings and (block.name or key != "target")]
        yield run_name(group, {key: settings[key] for key in keys}), _spec(settings, folder)


def _for_preset(settings: Settings) -> Settings:
    """`if.PRESET.KEY` sets KEY under that preset alone. A slip shows whichever is in use."""
    for key, value in under("if.", settings).items():
        name, _, inner = key.partition(".")
        if name not in presets():
            raise InputError(f"there is no preset {name!r}; choose from {', '.join(presets())}")
        if all(inner not in spec.keys for spec in BUILT_IN.values()):
            build(Config, {inner: value})
    plain = {key: value for key, value in settings.items() if not key.startswith("if.")}
    return plain | under(f"if.{plain.get('preset', Config.preset)}.", settings)


def _spec(settings: Settings, folder: Path) -> RunSpec:
    for key in settings.keys() & {"target", *MODELS}:
        settings[key] = _locate(settings[key], folder)
    for key in settings.keys() & {"seed_model", *HELPERS}:
        if settings[key] not in (LEARNED, EXACT):
            settings[key] = folder / to_path(str(settings[key]))
    for key in settings.keys() & ROLES:
        settings[key] = [folder / path for path in to_paths(settings[key])]
    target = settings.pop("target")
    task, rule = target if isinstance(target, tuple) else (target, None)
    others = {*ROLES, *MODELS, "columns", "encoding", "seed_model"} & settings.keys()
    keywords = {key: settings.pop(key) for key in others}
    return RunSpec.of(task, rule, config=settings, **keywords)


def _locate(name: Any, folder: Path) -> Any:
    """A target or a model, with the full path of its Python file or its Hugging Face folder."""
    if not isinstance(name, str | Path):
        return name
    local = folder / to_path(str(name).removeprefix("hf:"))
    if str(name).startswith("hf:"):
        return f"hf:{local.resolve()}" if local.is_dir() else name
    return str(local) if re.search(r"\.py(:[^:]*)?$", str(name)) else name

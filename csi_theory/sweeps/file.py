"""A sweep file, expanded into named configs that have all been checked."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import chain, product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.config.keys import Config
from csi_theory.config.learners import Train
from csi_theory.config.presets import presets
from csi_theory.config.schema import build, flatten
from csi_theory.config.settings import Settings, read_toml
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.store.storage import digest
from csi_theory.sweeps.cells import ADDERS, SEED_MODELS, Cell, make_cell, slug

MOST_RUNS = 10_000
LONGEST_NAME = 150


class SweepBlock(NamedTuple):
    name: str
    base: Settings
    axes: list[list[Settings]]


def read_sweep(
    file: Path,
    tags: Collection[str] | None = None,
    base: Mapping[str, Any] | None = None,
    axes: Mapping[str, Any] | None = None,
    machine: Machine = Machine(),  # noqa: B008
) -> list[Cell]:
    """The runs of the blocks with any of `tags`, or of all. `base` and `axes` win over the file."""
    table = read_toml(file)
    try:
        _refuse_unknown(table, ("base", "axes", "block"))
        listed = table.get("block", [{}])
        if not isinstance(listed, list) or not all(isinstance(b, dict) for b in listed):
            raise InputError("each block must begin with [[block]], in double brackets")
        blocks = [
            _block(table, block, {"base": dict(base or {}), "axes": dict(axes or {})})
            for block in listed
            if tags is None or {*tags} & {*_tags(block)}
        ]
        count = sum(prod(map(len, block.axes)) for block in blocks)
        if count > MOST_RUNS:
            raise InputError(f"it has {count:,} runs; the limit is {MOST_RUNS:,}")
        cells: dict[str, Cell] = {}
        groups = _groups(blocks)
        for cell in (c for block in blocks for c in _cells(block, groups, file.parent, machine)):
            if cells.setdefault(cell.name.lower(), cell).config != cell.config:
                raise InputError(
                    f"two different runs would be called {cell.name}; give each block a name"
                )
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return list(cells.values())


def _refuse_unknown(table: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1)
            hint = f"did you mean {close[0]}?" if close else "config keys go under base or axes"
            raise InputError(f"unknown entry {key!r}; {hint}")
    for key in ("base", "axes"):
        if not isinstance(table.get(key, {}), dict):
            raise InputError(f"{key} must be a table, as in [{key}]")


def _tags(block: Mapping[str, Any]) -> list[str]:
    tags = block.get("tags", [])
    return list(map(str, tags if isinstance(tags, list) else [tags]))


def _block(*layers: Mapping[str, Any]) -> SweepBlock:
    """The file's top level, one of its blocks, and the caller's; later layers win."""
    own = layers[1]
    _refuse_unknown(own, ("name", "tags", "base", "axes"))
    base: Settings = {}
    axes: Settings = {}
    for layer in layers:
        fixed = flatten(layer.get("base", {}))
        base |= fixed
        axes = {k: v for k, v in axes.items() if k not in fixed} | flatten(layer.get("axes", {}))
    points = [_axis(key, values) for key, values in axes.items()]
    varied = Counter(key for axis in points for key in {*chain(*axis)})
    twice = sorted(key for key in varied if varied[key] > 1)
    if twice:
        raise InputError(f"two axes both set {twice[0]}")
    return SweepBlock(str(own.get("name", "")), base, points)


def _axis(key: str, values: object) -> list[Settings]:
    if not isinstance(values, list) or not values:
        raise InputError(f"the axis {key} must be a list with at least one value, as in [0, 1]")
    return [flatten(value) if isinstance(value, dict) else {key: value} for value in values]


def _groups(blocks: list[SweepBlock]) -> dict[str, str]:
    """Each target's folder: its file's name, with its path if another target has that name."""
    layers = [layer for block in blocks for layer in (block.base, *chain(*block.axes))]
    targets = {str(layer["target"]) for layer in layers if "target" in layer}
    short = {target: slug(Path(target).name.replace(".py", "")) for target in targets}
    uses = Counter(name.lower() for name in short.values())
    return {
        target: name if uses[name.lower()] == 1 else slug(target.replace(".py", ""))[-LONGEST_NAME:]
        for target, name in short.items()
    }


def _cells(
    block: SweepBlock, groups: dict[str, str], folder: Path, machine: Machine
) -> Iterator[Cell]:
    checked = set()
    for points in product(*block.axes):
        varied = {key: value for point in points for key, value in point.items()}
        settings = block.base | varied
        if "target" not in settings:
            raise InputError('a run has no target; set one, as in target = "addition" under [base]')
        target = str(settings.pop("target"))
        # Under a preset that overrides an axis's value, the name gives the value in use.
        preset = settings.get("preset", Config.preset)
        shown = {key: varied.get(f"if.{preset}.{key}", value) for key, value in varied.items()}
        name = _name(block.name, groups[target], shown)
        try:
            cell = make_cell(name, target, _for_preset(settings), folder, machine)
            kind = replace(cell.config, seed=0, train=Train())
            if kind not in checked:
                cell.experiment.check()
                checked.add(kind)
            yield cell
        except InputError as error:
            raise InputError(f"in {name}: {error}") from None


def _for_preset(settings: Settings) -> Settings:
    """`if.PRESET.KEY` sets KEY under that preset alone."""
    plain = {key: value for key, value in settings.items() if not key.startswith("if.")}
    for key in [key for key in settings if key not in plain]:
        name, _, inner = key.removeprefix("if.").partition(".")
        # A slip shows whichever preset is in use.
        if name not in presets():
            raise InputError(f"there is no preset {name!r}; choose from {', '.join(presets())}")
        build(Config, {inner: settings[key]})
        if name == plain.get("preset", Config.preset):
            plain[inner] = settings[key]
    return plain


def _name(block: str, usual_group: str, varied: Settings) -> str:
    group = slug(block or usual_group)[:LONGEST_NAME]
    if group.lower() in (SEED_MODELS, ADDERS):
        raise InputError(f"the name {group} is kept for shared models; give the block another")
    keys = [key for key in varied if not key.startswith("if.") and (block or key != "target")]
    keys.sort(key=lambda key: (key == "seed", key))
    label = ",".join(f"{slug(key)}={slug(varied[key])}" for key in keys) or "base"
    if len(label) > LONGEST_NAME:
        label = f"{label[: LONGEST_NAME - 9]}-{digest(label.encode())[:8]}"
    return f"{group}/{label}"

"""Match a sweep's cells with the runs that its folder already holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from csi_theory.config.comparison import BORROWED, Differences, comparable, compare_to_resume
from csi_theory.config.keys import HASHES, Config
from csi_theory.config.schema import build, settings_of
from csi_theory.config.settings import Settings, StoredConfig
from csi_theory.sweeps.cells import Cell


class StoredRuns:
    """A run is known by its config. It may be shorter than its cell, or of an older preset."""

    def __init__(self, stored: Mapping[str, StoredConfig], cells: Sequence[Cell]) -> None:
        self._stored = stored
        self._cell_names = {cell.name for cell in cells}
        self._by_config = {comparable(run.config, BORROWED): name for name, run in stored.items()}
        self._claims: dict[str, Config] = {}  # the config that each folder is to reach
        self._older: dict[tuple[str, str], Settings] = {}  # what has changed in each preset since
        self._matched = {cell.name: self._match(cell) for cell in cells}

    def place(self, cell: Cell) -> Cell:
        """The cell under its run's name and settings.

        A new run takes the older preset too, or it could not be compared with the others.
        """
        matched = self._matched.get(cell.name) or self._match(cell)
        if matched:
            return matched
        older = self._older.get((cell.config.target, cell.config.preset), {})
        chosen = {*cell.experiment.given, *HASHES}
        return self.rename(_inheriting(cell, {k: v for k, v in older.items() if k not in chosen}))

    def rename(self, cell: Cell) -> Cell:
        """The cell under the name of a run with its very config, if there is one."""
        name = self._by_config.get(comparable(cell.config, BORROWED))
        if name and self._claims.get(name, cell.config) == cell.config:
            return cell._replace(name=name)
        return cell

    def _match(self, cell: Cell) -> Cell | None:
        """Look in the cell's own folder, or else in those that it had before an axis was added."""
        unasked = (name for name in self._stored if name not in self._cell_names)
        earlier = (name for name in unasked if _grew_into(name, cell.name))
        for name in [cell.name] if cell.name in self._stored else earlier:
            run = self._stored[name]
            resumed = _inheriting(cell, run.inherited(cell.config, cell.experiment.given))
            config = resumed.config
            if obstacles(run.config, config) or self._claims.get(name, config) != config:
                continue
            self._claims[name] = config
            self._by_config.setdefault(comparable(config, BORROWED), name)
            older = self._older.setdefault((config.target, config.preset), {})
            older.update(resumed.experiment.inherited)
            return resumed._replace(name=name)
        return None


def obstacles(stored: Config, config: Config) -> Differences:
    """What keeps a stored run from becoming `config`. The sweep chooses what a run borrows."""
    return compare_to_resume(stored, config, [key for key in BORROWED if not getattr(config, key)])


def _inheriting(cell: Cell, settings: Settings) -> Cell:
    if not settings:
        return cell
    experiment = cell.experiment.with_config(build(Config, settings_of(cell.config) | settings))
    # What the data decided for one run, such as its rounds, is no change of the preset.
    changed = {k: v for k, v in settings.items() if k not in experiment.dataset.decided_keys}
    return cell._replace(experiment=replace(experiment, inherited=changed))


def _grew_into(old: str, new: str) -> bool:
    """By their axes alone, as `a/base` does into `a/seed=0`, and that into `a/step=1,seed=0`."""
    (old_group, old_axes), (new_group, new_axes) = old.split("/"), new.split("/")
    had, has = ({*re.findall("([^,]+)=", axes)} for axes in (old_axes, new_axes))
    return old_group == new_group and had <= has

"""Match a sweep's cells with the runs that its folder already holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from csi_theory.config.comparison import BORROWED, compare_to_resume
from csi_theory.config.keys import HASHES, Config
from csi_theory.config.schema import build, settings_of
from csi_theory.config.settings import Settings, Stored
from csi_theory.sweeps.file import Cell


class Begun:
    """A run is known by its config. It may be shorter than its cell, or of an older preset."""

    def __init__(self, stored: Mapping[str, Stored], cells: Sequence[Cell]) -> None:
        self._stored, self._names = stored, {cell.name for cell in cells}
        self._by_config = {own(run.config): name for name, run in stored.items()}
        self._holders: dict[str, Config] = {}  # the config that each folder is to reach
        self._older: dict[tuple[str, str], Settings] = {}  # what has changed in each preset since
        self._matched: dict[str, Cell] = {}
        for cell in cells:
            self._match(cell)

    def place(self, cell: Cell) -> Cell:
        """The cell under its run's name and settings.

        A new run takes the older preset too, or it could not be compared with the others.
        """
        if found := self._matched.get(cell.name) or self._match(cell):
            return found
        older = self._older.get((cell.config.target, cell.config.preset), {})
        chosen = {*cell.experiment.given, *HASHES}
        return self.rename(_inheriting(cell, {k: v for k, v in older.items() if k not in chosen}))

    def rename(self, cell: Cell) -> Cell:
        """The cell under the name of a run with its very config, if there is one."""
        name = self._by_config.get(cell.config)
        free = name is not None and self._holders.get(name, cell.config) == cell.config
        return cell._replace(name=name) if name and free else cell

    def _match(self, cell: Cell) -> Cell | None:
        """Look in the cell's own folder, or else in those that it had before an axis was added."""
        earlier = (n for n in self._stored if n not in self._names and _grew_into(n, cell.name))
        for name in [cell.name] if cell.name in self._stored else earlier:
            run = self._stored[name]
            resumed = _inheriting(cell, run.inherited(cell.config, cell.experiment.given))
            config = resumed.config
            resumes = not compare_to_resume(run.config, config, ignoring=BORROWED)
            if resumes and self._holders.setdefault(name, config) == config:
                self._by_config.setdefault(config, name)
                self._older.setdefault((config.target, config.preset), {}).update(
                    resumed.experiment.inherited
                )
                return self._matched.setdefault(cell.name, resumed._replace(name=name))
        return None


def own(config: Config) -> Config:
    """Without the marks of what its run has borrowed."""
    return replace(config, seed_model_hash="", adder_hash="")


def _inheriting(cell: Cell, settings: Settings) -> Cell:
    if not settings:
        return cell
    config = build(Config, settings_of(cell.config) | settings)
    return cell._replace(
        experiment=replace(cell.experiment.with_config(config), inherited=settings)
    )


def _grew_into(old: str, new: str) -> bool:
    """By their axes alone, as `a/base` does into `a/seed=0`, and that into `a/step=1,seed=0`."""
    (old_group, old_axes), (new_group, new_axes) = old.split("/"), new.split("/")
    had, has = ({*re.findall("([^,]+)=", axes)} for axes in (old_axes, new_axes))
    return old_group == new_group and had <= has

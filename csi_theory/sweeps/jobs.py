"""A job is one `csi` command that fills one folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from csi_theory.config.keys import Config
from csi_theory.errors import InputError
from csi_theory.runs.resolve import Setup
from csi_theory.store.results import Results


@dataclass(eq=False)
class Job:
    name: str  # its folder, under the sweep's runs/
    folder: Path
    command: list[str]  # the words after `csi`
    setup: Setup | None = None  # None for a command other than `run`
    needs: dict[str, "Job"] = field(default_factory=dict)  # by the flag that names the lender
    steps: int = 0  # with `flops`, the training that is still to do
    flops: int = 0

    @property
    def config(self) -> Config | None:
        return self.setup.config if self.setup else None

    def results(self) -> Results | None:
        try:
            return Results.read(self.folder)
        except InputError:
            return None

    def finished(self) -> bool:
        """Each command draws its picture last."""
        if self.config is None:
            return any(self.folder.glob("*.png"))
        results = self.results()
        return results is not None and results.finished and (self.folder / "heatmap.png").exists()

    def arguments(self, config_file: Path, device: str | None, threads: int) -> list[str]:
        words = [*self.command, "--out", str(self.folder)]
        if self.config is not None:
            words += ["--config", str(config_file), "--threads", str(threads)]
            words += ["--device", device] if device else []
        for flag, lender in self.needs.items():
            words += [flag, str(lender.folder)]
        return words


def environment(threads: int) -> dict[str, str]:
    """What a job's process needs: this very package, installed or not, and its share of cores."""
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "PYTHONSAFEPATH": "1",  # a random.py in the working directory shadows nothing
        "OMP_NUM_THREADS": str(threads),
    }

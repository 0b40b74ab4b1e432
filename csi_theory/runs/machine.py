"""How a run executes. None of it is config: a run may be resumed with other values."""

from dataclasses import dataclass
from typing import Any

from csi_theory import plugins


@dataclass(frozen=True)
class Machine:
    device: str | None = None
    threads: int = 1
    compile: bool = False

    def hardware(self) -> Any:
        return plugins.load("hardware")(self.device, self.threads, self.compile)

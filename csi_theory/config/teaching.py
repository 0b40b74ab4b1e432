"""The options of a teacher."""

from dataclasses import dataclass
from typing import Annotated

from csi_theory.config.schema import Between


@dataclass(frozen=True)
class Teaching:
    """How a language model that is the teacher is asked."""

    max_tokens: Annotated[int, Between(0, 10**6)] = 512  # of a reply; 0: the model's own limit
    temperature: Annotated[float, Between(0, 2)] = 0.0  # of a served model
    concurrency: Annotated[int, Between(1, 256)] = 8  # requests to a served model at one time

"""What every public function returns, and every command prints."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any


class Result(ABC):
    """It prints as its command does, and shows as a table in a notebook."""

    @abstractmethod
    def __str__(self) -> str:
        """What the command prints."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What the command prints under --json."""

    @abstractmethod
    def rows(self) -> Sequence[Mapping[str, Any]]:
        """The main table, as dicts that `pandas.DataFrame` accepts."""

    @property
    def exit_status(self) -> int:
        return 0

    def headline(self) -> str:
        """What a notebook shows above the table."""
        return str(self).partition("\n\n")[0]

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        rows = self.rows()
        columns = list(dict.fromkeys(key for row in rows for key in row))
        head = "".join(f"<th>{escape(column)}</th>" for column in columns)
        body = ["".join(f"<td>{_cell(row.get(key))}</td>" for key in columns) for row in rows]
        lines = "".join(f"<tr>{line}</tr>" for line in [head, *body])
        headline = f'<pre style="white-space: pre-wrap">{escape(self.headline())}</pre>'
        # Jupyter would typeset a user's text between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{headline}<table>{lines}</table></div>'


def _cell(value: object) -> str:
    if value is None:
        return ""
    return escape(f"{value:.6g}" if isinstance(value, float) else str(value))

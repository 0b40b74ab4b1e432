"""A user's data files, checked against each other."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from csi_theory.core.contract import Task
from csi_theory.datasets.items import Items, merge_items, read_items, require_same_label
from csi_theory.datasets.labels import Answer, read_test_label
from csi_theory.datasets.readers import (
    FileFormat,
    TextRow,
    is_text_file,
    read_rows,
    require_plain_lines,
)
from csi_theory.errors import InputError
from csi_theory.log import logger

ROLES = ("labelled", "unlabelled", "test")
FILES_NEEDED = "a run on data files needs --unlabelled, with either --labelled or --teacher"

FileRows = dict[str, dict[Path, list[TextRow]]]  # by role, and then by file


def read_files(
    paths: Mapping[str, Sequence[Path]], format: FileFormat, copies: Path | None = None
) -> FileRows:
    """`paths` are by role. The run's own `copies` stand in for a role whose file is gone."""
    if not paths["unlabelled"]:
        raise InputError(FILES_NEEDED)
    rows: FileRows = {}
    for role in ROLES:
        missing = [path for path in paths[role] if not path.exists()]
        if missing and copies and (kept := _read_copy(copies, role)):
            logger.info(f"{missing[0]} is missing, so the run's own copy is used")
            rows[role] = kept
        else:
            rows[role] = {
                path: read_rows(path, format, role != "unlabelled") for path in paths[role]
            }
    known = [row.problem for own in rows["labelled"].values() for row in own]
    for path, own in rows["unlabelled"].items():
        if any(row.label is not None for row in own):
            logger.warning(f"{path} holds answers too; they are ignored")
        elif is_text_file(path):
            require_plain_lines(path, [row.problem for row in own], known)
    return rows


def read_copies(folder: Path) -> FileRows:
    return {role: _read_copy(folder, role) for role in ROLES}


def _read_copy(folder: Path, role: str) -> dict[Path, list[TextRow]]:
    file = folder / f"{role}.jsonl"
    return {file: read_rows(file, verbatim=True)} if file.exists() else {}


class FileData(NamedTuple):
    labelled: Items  # empty where a teacher labels the seed
    unlabelled: Items
    test: Items  # a label may be an `Answer`; score it with `matches`

    @classmethod
    def of(cls, rows: FileRows, task: Task) -> "FileData":
        def items(role: str, read: partial[Items]) -> Items:
            return merge_items((read(path, own) for path, own in rows[role].items()), task)

        labelled = items("labelled", partial(read_items, task=task))
        unlabelled = items("unlabelled", partial(read_items, task=task, labelled=False))
        example = next((item.label for item in labelled.values()), None)
        read_label = partial(read_test_label, task, example=example)
        test = items("test", partial(read_items, task=task, read_label=read_label))
        for text, item in test.items():
            if text in labelled:
                require_same_label(text, labelled[text], item, task)
        return cls(labelled, unlabelled, test)

    def copies(self, task: Task) -> dict[str, bytes]:
        """The same bytes for the same data, however the user's files were saved."""
        files = {}
        for role, items in zip(ROLES, self, strict=True):
            lines = []
            for text, item in items.items():
                row = {"problem": text}
                if item.label is not None:
                    is_answer = isinstance(item.label, Answer)
                    row["label"] = item.label if is_answer else task.write_label(item.label)
                lines += [json.dumps(row) + "\n"] * item.rows
            if lines:
                files[f"{role}.jsonl"] = "".join(lines).encode()
        return files

"""Clean up after this process however it ends, even by SIGKILL."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def guard(script: str) -> Iterator[int]:
    """Run the shell `script` when the context or this process ends. Yields the shell's group.

    The shell waits on a pipe that only we hold, so the kernel wakes it when we die. It has a
    process group of its own, which Ctrl-C does not reach.
    """
    command = ["/bin/sh", "-c", f"trap '' HUP INT TERM; read -r _; {script}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as shell:
        yield shell.pid

"""The one logger. Progress is at the level INFO, which the command line shows."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("csi_theory")


class MessageFormatter(logging.Formatter):
    """Progress as it is, and a warning behind that word."""

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        return f"warning: {message}" if record.levelno >= logging.WARNING else message


@contextmanager
def handling(handler: logging.Handler) -> Iterator[None]:
    """Meanwhile, `handler` receives the progress and the warnings."""
    level = logger.level
    logger.setLevel(min(logging.INFO, logger.getEffectiveLevel()))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)

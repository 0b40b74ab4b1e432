"""The one logger. Progress is at the level INFO, which the command line shows."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("csi_theory")
steps = logger.getChild("steps")  # a record for each step, from which a terminal draws its bar
steps.propagate = False


def report_step(activity: str, done: float) -> None:
    """`done` is the share of the work that is finished."""
    steps.debug(activity, extra={"done": done})


class MessageFormatter(logging.Formatter):
    """Progress as it is, and a warning behind that word."""

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        return f"warning: {message}" if record.levelno >= logging.WARNING else message


@contextmanager
def copying_to(handler: logging.Handler) -> Iterator[None]:
    """Meanwhile `handler` gets the progress too, and the user's handlers get what they did."""
    level, shown = logger.level, logger.getEffectiveLevel()

    def copy(record: logging.LogRecord) -> bool:
        handler.handle(record)
        return record.levelno >= shown

    logger.setLevel(min(logging.INFO, shown))
    logger.addFilter(copy)
    try:
        yield
    finally:
        logger.removeFilter(copy)
        logger.setLevel(level)
        handler.close()

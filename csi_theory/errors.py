"""The failures that a command reports in one line, without a traceback."""


class InputError(ValueError):
    """What the user gave cannot be used. Exit status 2."""


class RunError(RuntimeError):
    """The input was sound, but the work cannot continue. Exit status 1."""


class Stalled(RunError):
    """A round accepted no label, which another attempt cannot change."""


class MissingMember(InputError, NotImplementedError):
    """A task or rule lacks a method that this use of it needs."""

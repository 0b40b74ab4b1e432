"""Independent random streams, so that no draw depends on what was drawn before it."""

from random import Random


def stream(seed: int, purpose: str, *where: object) -> Random:
    """The stream for one purpose, round and size. `Random` hashes a string with SHA-512."""
    return Random(repr((seed, purpose, *where)))

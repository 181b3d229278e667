"""Helpers for progress callbacks."""

from ..report import Progress


def ignore_progress(fraction: float) -> None:
    """Do nothing. This is the default progress callback."""


def scale_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return a callback that maps [0, 1] to [`start`, `end`] and calls `progress`."""
    return lambda fraction: progress(start + fraction * (end - start))

"""The errors that streamevals raises. Each leaves the accumulator as it was."""

from collections.abc import Iterable
from difflib import get_close_matches


class StreamevalsError(ValueError):
    """Base of the errors below; the command line prints these without a traceback."""


class InputError(StreamevalsError):
    """A row, option or file cannot be used."""


class MergeError(StreamevalsError):
    """Two accumulators do not measure the same thing."""


class StateError(StreamevalsError):
    """Saved state is damaged, too large, or from a newer version."""


def closest(name: str, known: Iterable[str]) -> str:
    """A question that offers the known names close to a mistyped one, if there are any."""
    close = get_close_matches(name, list(known), cutoff=0.5)
    return f"Did you mean {' or '.join(map(repr, close))}?" if close else ""


def suggest(name: str, known: Iterable[str], most: int = 12) -> str:
    """A sentence that offers the known names closest to a mistyped one.

    >>> suggest("rocauc", ["f1", "roc_auc"])
    "Did you mean 'roc_auc'?"
    """
    names = list(known)
    if question := closest(name, names):
        return question
    if not names:
        return "There are none."
    return f"Choose from {', '.join(map(repr, names[:most]))}{', ...' * (len(names) > most)}."

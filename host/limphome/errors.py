"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class LimphomeError(Exception):
    """The work could not be done. The message names the cause and the remedy."""


class InputError(LimphomeError, ValueError):
    """A file or an argument is wrong. The command line exits with status 2."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among the `known` ones."""
    names = list(known)
    nearest = get_close_matches(word, names, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Use one of: {', '.join(names)}."


def find_name(word: str, known: Iterable[str], what: str) -> int:
    """The place of `word` among the `known` names, whatever its letter case."""
    names = list(known)
    folded = [name.casefold() for name in names]
    if word.strip().casefold() not in folded:
        raise InputError(f"unknown {what} {word!r}. {suggest(word, names)}")
    return folded.index(word.strip().casefold())

"""Errors that are the user's to mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class OddlotError(Exception):
    """A wrong call, configuration or file. The message names the cause and the way out."""


class IncompatibleStateError(OddlotError):
    """Saved state that this release cannot take over."""


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists some when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        return f"Did you mean {by_folded[near[0]]!r}?"
    shown = ", ".join(map(repr, list(by_folded.values())[:12]))
    return f"The choices are {shown}{', …' if len(by_folded) > 12 else '.'}" if shown else ""

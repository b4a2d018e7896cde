"""Keeping the number and length of label values bounded, whatever the feed holds."""

import polars as pl

OTHER = "(other)"
MOST_LABEL_CHARACTERS = 120


def label(text: pl.Expr) -> pl.Expr:
    return text.fill_null("").str.slice(0, MOST_LABEL_CHARACTERS).str.replace_all(r"\p{Cc}", " ")


class FirstComers:
    """Lets the first `most` values keep their names, for counters, whose series must not come and go."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._named: set[str] = set()

    def __call__(self, value: str) -> str:
        if len(self._named) < self._most:
            self._named.add(value)
        return value if value in self._named else OTHER

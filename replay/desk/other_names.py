"""Takes other reporters' names out of what one reporter is sent."""

import re
from collections.abc import Collection
from typing import Literal

import polars as pl

SOMEONE_ELSE = "[another reporter]"
LONG_CODE = 5  # A name of so many digits is no chance number: our sentences put commas in those.
# In a note, which may spell a name in any case, these are names only if spelled exactly as one.
SMALL_WORDS = re.compile("a|am|an|as|at|be|by|do|i|if|in|is|it|me|my|no|of|on|or|s|so|t|to|up|us|we", re.IGNORECASE)
ARTICLE = re.compile("^A [a-z]")
WORD = r"(?<!\w)(?:{0})(?!\w)"
NUMBER = r"(?<!\w)(?<!\d[-.,:])(?:{0})(?![\w%]|[-.,:]\d| (?:times|records|days)\b)"
SEGMENT_IN_A_SENTENCE = r"(?<=[(/])(?:{0})(?=/| \| |, | from )|(?<= \| )(?:{0})(?!\w)|(?<= )(?:{0})(?= \| )"


def without_others(
    texts: pl.Series,
    own: str,
    reporters: Collection[str],
    kind: Literal["sentence", "segment", "note"],
    fields: Collection[str] = (),
) -> pl.Series:
    """The longest name wins, so "Alder Bank" survives beside "Alder", and the field "Leg A" beside "A".

    A short code such as "12" is hidden wherever it could be a name, but not among a sentence's figures.
    """
    others = {name for name in reporters if name.casefold() != own.casefold()}
    if not others:
        return texts
    kept = {own, *(set(fields) - others)}
    codes = {name for name in others if not any(map(str.isalpha, name))}
    short_codes = {code for code in codes if len(code) < LONG_CODE and kind == "sentence"}
    forms = {WORD: kept | (others - codes), NUMBER: codes - short_codes, SEGMENT_IN_A_SENTENCE: short_codes}
    anywhere = "|".join(form.format(_any_of(names)) for form, names in forms.items() if names)
    pattern = re.compile(anywhere, re.IGNORECASE if kind == "note" else re.NOFLAG)
    harmless = {name.casefold() for name in kept}

    def hidden(match: re.Match[str]) -> str:
        is_name = match[0] in others or not (match[0].casefold() in harmless or SMALL_WORDS.fullmatch(match[0]))
        is_article = kind == "sentence" and match[0] == "A" and ARTICLE.match(match.string, match.start())
        return SOMEONE_ELSE if is_name and not is_article else match[0]

    suspect = texts.filter(texts.str.to_lowercase().str.contains_any([name.lower() for name in others]))
    return texts.replace({text: pattern.sub(hidden, text) for text in set(suspect)}) if len(suspect) else texts


def _any_of(names: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))

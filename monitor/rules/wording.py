"""Rules and their breaches in words. Sentences are built a column at a time, as breaches can be many."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.cells.parsed import Cells
from oddlot._monitor.rules.codes import STANDARD_NAMES
from oddlot._monitor.settings.rules import Rule, Value

MOST_SHOWN_CHARACTERS = 200
MOST_LISTED_VALUES = 5
COMPARISON_WORDS = {"<": "below", "<=": "at most", "==": "equal to", "!=": "other than", ">=": "at least", ">": "above"}
TIME_COMPARISON_WORDS = COMPARISON_WORDS | {"<": "before", "<=": "no later than", ">=": "no earlier than", ">": "after"}
BOUND_COMPARISONS = {"min": ">=", "max": "<=", "above": ">", "below": "<"}

Words = str | pl.Series


def describe_rule(rule: Rule) -> str:
    """What the rule demands, with no full stop."""
    clauses = list(demands(rule).values())
    if rule.determined_by:
        clauses.append(f"the same for each {listed(rule.determined_by)}")
    if rule.unique_within:
        partners = f" with the same {listed(rule.unique_with)}" if rule.unique_with else ""
        clauses.append(f"sent only once{partners} within {spoken_duration(rule.unique_within)}")
    text = f"{rule.field} must be {' and '.join(clauses)}"
    conditions = [f"{name} is {_alternatives(values)}" for name, values in rule.when.items()]
    conditions += [f"{name} is filled" for name in rule.when_filled]
    exceptions = [f"{name} is {_alternatives(values)}" for name, values in rule.unless.items()]
    text += f" when {' and '.join(conditions)}" if conditions else ""
    text += f", unless {' or '.join(exceptions)}" if exceptions else ""
    return f"{rule.name}: {text}" if rule.name else text


def demands(rule: Rule) -> dict[str, str]:
    """What comes after "must be", for each key of the rule that is a test of one record."""
    words = {"required": "filled in"} if rule.required else {}
    for key, comparison in BOUND_COMPARISONS.items():
        if (bound := getattr(rule, key)) is not None:
            words[key] = f"{COMPARISON_WORDS[comparison]} {bound:,.15g}"
    if rule.forbidden:
        words["forbidden"] = f"other than {_alternatives(rule.forbidden)}"
    if rule.forbid_nines:
        words["forbid_nines"] = "no placeholder of nines"
    if rule.allowed is not None:
        is_short = 0 < len(rule.allowed) <= MOST_LISTED_VALUES
        words["allowed"] = _alternatives(rule.allowed) if is_short else "one of the allowed values"
    if rule.allowed_file:
        words["allowed_file"] = f"listed in {rule.allowed_file.name}"
    if rule.spellings:
        words["spellings"] = "spelled in the usual way"
    if rule.pattern is not None:
        words["pattern"] = f"of the form {rule.pattern}"
    if rule.standard:
        words["standard"] = STANDARD_NAMES[rule.standard]
    if rule.compare:
        words["compare"] = f"{rule.compare} {rule.other}"
    if rule.terms:
        words["formula"] = f"{nearness(rule)} {formula(rule, rule.terms).item()}"
    return words


def nearness(rule: Rule) -> str:
    if rule.tolerance >= 1:
        return f"within a factor of {1 + rule.tolerance:,.15g} of"
    return f"within {100 * rule.tolerance:.10g}% of" if rule.tolerance else "equal to"


def formula(rule: Rule, terms: Sequence[Words]) -> pl.Series:
    """The rule's sum or product, with these in the place of its columns."""
    signs = [*[" + "] * len(rule.sum), *[" − "] * len(rule.minus), *[" × "] * len(rule.product)]
    return joined(*[part for pair in zip(signs, terms, strict=True) for part in pair][1:])


def circumstances(rule: Rule, cells: Cells, rows: Array) -> list[Words]:
    """Why the rule applies to these records, as the parts of a clause."""
    parts: list[Words] = []
    for name in dict.fromkeys([*rule.when_filled, *rule.when]):
        parts += [" and " if parts else " when ", f"{name} is ", shown(cells.texts(name, rows))]
    return parts


def sentences(rule: Rule, *parts: Words) -> pl.Series:
    return joined(f"{rule.name}: " if rule.name else "", *parts, ".")


def joined(*parts: Words) -> pl.Series:
    return pl.select(pl.concat_str(pl.lit(part) for part in parts)).to_series()


def shown(texts: pl.Series) -> pl.Series:
    """Cells as they stand in a sentence: numbers and dates bare, and other text in quotes."""
    text = pl.first()
    cut = pl.when(text.str.len_chars() > MOST_SHOWN_CHARACTERS).then(text.str.head(MOST_SHOWN_CHARACTERS) + "…")
    is_bare = text.str.contains(r"^[-+]?[0-9][-+0-9.,:/TZ ]*$")
    quoted = pl.when(is_bare).then(cut.otherwise(text)).otherwise("“" + cut.otherwise(text) + "”")
    return texts.to_frame("text").select(quoted.fill_null("empty")).to_series()


def figures(numbers: pl.Series) -> pl.Series:
    """Worked-out numbers, without the noise of floating point and with commas between thousands."""
    number = pl.first()
    rounded = pl.when(number.abs() < 1).then(number.round_sig_figs(6)).otherwise(number.round(4))
    parts = rounded.cast(pl.String).str.strip_suffix(".0").str.extract_groups(r"^(-?)([0-9]*)(.*)$").struct
    grouped = parts[1].str.reverse().str.replace_all("([0-9]{3})", "${1},").str.strip_suffix(",").str.reverse()
    return numbers.to_frame("number").select(pl.concat_str(parts[0], grouped, parts[2])).to_series()


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def spoken_duration(duration: timedelta) -> str:
    units = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
    name = next((name for name, unit in units.items() if not duration % unit), "second")
    count = duration / units.get(name, timedelta(seconds=1))
    return f"{count:,.15g} {name}{'' if count == 1 else 's'}"


def _alternatives(values: Sequence[Value]) -> str:
    texts = [str(value).lower() if isinstance(value, bool) else str(value) for value in values]
    if len(texts) > MOST_LISTED_VALUES:
        texts[MOST_LISTED_VALUES - 1 :] = [f"{len(texts) - MOST_LISTED_VALUES + 1} others"]
    return listed(texts, "or")

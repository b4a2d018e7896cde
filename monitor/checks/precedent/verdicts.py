"""What people's verdicts have taught. Each judged alert is kept apart, so that undoing its verdict is exact."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Hashes
from oddlot._detectors.compiling import compiled
from oddlot._detectors.state import Array, Stateful
from oddlot._monitor import wording
from oddlot._monitor.cells.constants import EMPTY, NUMBER
from oddlot._monitor.chunk import Chunk, columns_like
from oddlot._monitor.hashing import combined, hash_texts
from oddlot._monitor.outcome import Lesson
from oddlot._monitor.settings.detection import PRECEDENT
from oddlot._monitor.settings.formats import Formats

MOST_LESSONS = 20_000
WIDEST_LIKENESS = math.log(3)
LIKENESS_WITHOUT_A_RANGE = math.log(1.5)
# What a lesson says. CONFIRMS is `error` on an alert by precedent, whose cell may be ordinary in other records.
EXPECTED, ERROR, CONFIRMS = range(3)

LESSON = np.dtype(
    [
        ("alert", "u8"),
        ("reporter", "u8"),
        ("scope", "u8"),  # The reporter and the segment.
        ("column", "u8"),
        ("content", "u8"),  # A like cell has this kind and content or, if it is a number, lies within these bounds.
        ("kind", "u1"),
        ("low", "f8"),
        ("high", "f8"),
        ("says", "u1"),
    ],
    align=True,
)


class Verdicts(Stateful):
    def __init__(self) -> None:
        self.lessons = np.zeros(0, LESSON)  # Oldest first.

    def teach(self, lessons: Sequence[Lesson], formats: Formats) -> None:
        kept = self.lessons[~np.isin(self.lessons["alert"], _hashes([lesson.alert_id for lesson in lessons]))]
        taught = [lesson for lesson in lessons if _teaches(lesson)]
        new = np.zeros(len(taught), LESSON)
        if taught:
            from oddlot._monitor.cells.matrix import read_cells  # It loads Numba, which a configuration must not.

            new["alert"], new["column"] = _hashes([t.alert_id for t in taught]), _hashes([t.field for t in taught])
            new["reporter"] = _hashes([lesson.reporter for lesson in taught])
            new["scope"] = combined(new["reporter"], _hashes([lesson.segment for lesson in taught]))
            new["says"] = list(map(_says, taught))
            texts = pl.Series([lesson.cell for lesson in taught], dtype=pl.String)
            values = pl.Series([lesson.value for lesson in taught], dtype=pl.Float64)
            cells = read_cells({"cell": texts, "value": values}, {"value": values}, len(taught), formats)
            own = np.arange(len(taught)), values.is_not_null().cast(pl.Int64).to_numpy()  # The value, if it has one.
            new["kind"], new["content"] = cells.kinds[own], cells.hashes[own]
            new[["low", "high"]] = list(map(_like_numbers, taught, cells.numbers[own].tolist()))
        self.lessons = np.concatenate([kept, new])[-MOST_LESSONS:]

    def count(self, chunk: Chunk, names: list[str]) -> tuple[Array, dict[int, Array]]:
        """The rows of reporters with verdicts and, by a column's place in `names`, each row's like verdicts.

        Those are three counts: of lessons that say EXPECTED, ERROR and CONFIRMS.
        """
        reporters = chunk.records.get_column("hash of reporter").to_numpy()
        rows = np.flatnonzero(np.isin(reporters, self.lessons["reporter"]) & chunk.accepted)
        keys, columns = np.unique(self.lessons["column"], return_inverse=True)
        counts = np.zeros((len(rows), len(keys), 3), np.int32)
        if len(rows):
            levels = [level.gather(rows) for level in columns_like(chunk.records, "level")]
            labels = pl.select(pl.concat_str(levels or [pl.repeat("", len(rows))], separator=wording.LEVEL_SEPARATOR))
            scopes = combined(reporters[rows], hash_texts(labels.to_series()))
            place_of = {key: place for place, key in enumerate(chunk.cells.keys.tolist())}
            sources = np.array([place_of.get(key, -1) for key in keys.tolist()], np.int64)
            order = np.argsort(self.lessons["scope"])
            lessons = self.lessons[order]
            spans = np.column_stack(
                [lessons["scope"].searchsorted(scopes), lessons["scope"].searchsorted(scopes, "right")]
            )
            _match(lessons, columns[order], sources, spans, rows, chunk.cells.kinds, chunk.cells.hashes, counts)
        place_of = {key: place for place, key in enumerate(_hashes(names).tolist())}
        return rows, {place_of[key]: counts[:, i] for i, key in enumerate(keys.tolist()) if key in place_of}


def _teaches(lesson: Lesson) -> bool:
    """Rules and shifts keep alerting anyway. What is wrong only beside other values may be right elsewhere."""
    if lesson.verdict == "error":
        is_abridged = lesson.explanation.startswith(f"{lesson.field}: ")  # It no longer says on what it rested.
        may_be_right_elsewhere = is_abridged or wording.names_other_fields(lesson.explanation)
        return lesson.detector not in ("rule", "shift") and not may_be_right_elsewhere
    return lesson.verdict == "expected"


def _says(lesson: Lesson) -> int:
    return EXPECTED if lesson.verdict == "expected" else CONFIRMS if lesson.detector == PRECEDENT else ERROR


def _like_numbers(lesson: Lesson, number: float) -> tuple[float, float]:
    """Those nearer to the judged number than to what was expected of it."""
    ends = [end for end in (lesson.expected_low, lesson.expected_high) if end is not None]
    if ends and min(ends) <= number <= max(ends):  # Such as a placeholder, whose neighbours are ordinary.
        return number, number
    reach = WIDEST_LIKENESS if ends else LIKENESS_WITHOUT_A_RANGE
    for end in ends:
        if end * number > 0:
            reach = min(reach, abs(math.log(abs(number)) - math.log(abs(end))) / 2)
    low, high = sorted((number * math.exp(-reach), number * math.exp(reach)))
    return low, high


def _hashes(texts: list[str | None] | list[str]) -> Hashes:
    return hash_texts(pl.Series(texts, dtype=pl.String))


@compiled
def _match(
    lessons: Array, columns: Array, sources: Array, spans: Array, rows: Array, kinds: Array, cells: Array, counts: Array
) -> None:
    numbers = cells.view(np.float64)
    for i in range(len(rows)):
        for at in range(spans[i, 0], spans[i, 1]):
            lesson, source, row = lessons[at], sources[columns[at]], rows[i]
            kind = kinds[row, source] if source >= 0 else EMPTY
            if kind == lesson.kind and (
                kind == EMPTY
                or cells[row, source] == lesson.content
                or (kind == NUMBER and lesson.low <= numbers[row, source] <= lesson.high)
            ):
                counts[i, columns[at], lesson.says] += 1

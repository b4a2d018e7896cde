"""Types a file's columns, settling each one's formats from the evidence in it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from oddlot._monitor.cells import parse_numbers, parse_times
from oddlot._monitor.cells.times import DAY, LAST_SERIAL, SECOND
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.reading.questions import ANY, DATE_ORDER, DECIMAL, EITHER, PLAINLY_A_POINT, TIME_NUMBERS, Question
from oddlot._replay.reading.table import LINE, Piece, Table

SAMPLE_CELLS = 400
# This many cells that all agree spare the first pass over a long file. One that disagrees brings it back.
CONCLUSIVE = 20
CLEAR_MAJORITY = 0.9


class UndecidedError(OddlotError):
    """A column that can be read in two ways."""

    def __init__(self, column: str, complaint: str, question: Question) -> None:
        first, second = question.answers
        super().__init__(
            f'Column {column!r} {complaint} Set {question.key} = "{first}" or "{second}" under [formats], '
            f"or pass --{question.key.replace('_', '-')} to `oddlot init` or `oddlot scan`."
        )
        self.column = column


@dataclass
class FormatClues:
    votes: Counter[str] = field(default_factory=Counter)
    examples: dict[str, tuple[str, str]] = field(default_factory=dict)  # For each vote, a cell and its position.

    def add(self, question: Question, cells: pl.Series, lines: pl.Series, name: str) -> None:
        distinct = cells.unique()
        votes = cells.replace_strict(distinct, question.votes(distinct), return_dtype=pl.String)
        for vote in votes.drop_nulls().unique():
            rows = (votes == vote).arg_true()
            self.votes[vote] += len(rows)
            self.examples.setdefault(vote, (str(cells[rows[0]]).strip(), f"{name}:{lines[rows[0]]}"))

    @property
    def proofs(self) -> Counter[str]:
        return Counter({vote: count for vote, count in self.votes.items() if vote not in (EITHER, ANY)})

    def quote(self, vote: str) -> str:
        cell, position = self.examples[vote]
        return f"{cell!r} ({position})"


def _majority(proofs: Counter[str]) -> str | None:
    return next((answer for answer, count in proofs.items() if count >= CLEAR_MAJORITY * proofs.total()), None)


def _sample(cells: pl.Series) -> pl.Series:
    return cells.gather_every(len(cells) // SAMPLE_CELLS + 1)


class Inference:
    def __init__(self, tables: Sequence[Table], formats: Formats, *, guessing: bool = False) -> None:
        """With `guessing`, a column is read by its first cells alone, and none is left undecided."""
        self._tables, self._formats, self._guessing = tables, formats, guessing
        self._sampled: dict[tuple[Table, str, Question], FormatClues] = defaultdict(FormatClues)
        self._whole: dict[tuple[Table, str, Question], FormatClues] = {}
        self.answers: dict[tuple[Table, str, Question], str] = {}
        self._assumed: set[tuple[Table, str, Question]] = set()

    def findings(self) -> dict[str, str]:
        """The settings that the data has shown, where all columns and files agree on them."""
        found = defaultdict(set)
        for key in self.answers.keys() - self._assumed:
            found[key[2].key].add(self.answers[key])
        return {setting: min(answers) for setting, answers in sorted(found.items()) if len(answers) == 1}

    def numbers(self, table: Table, column: str, chunk: Piece) -> pl.Series:
        cells, formats = chunk.cells[column], self._formats_of(table, column)
        numbers = parse_numbers(cells, formats)
        if cells.dtype != pl.String:
            return numbers
        # No cell that proves a decimal comma can be read with a point, so one proof of a point settles a clean chunk.
        if formats.decimal != "," and numbers.null_count() == cells.null_count():
            if formats.decimal or not cells.count():
                return numbers
            if _sample(cells).str.contains(PLAINLY_A_POINT).any():
                self.answers[table, column, DECIMAL] = "."
                return numbers
        if cells.str.contains_any([".", ","]).any():
            self._ask(DECIMAL, table, column, chunk)
        settled = self._formats_of(table, column)
        return numbers if (settled.decimal or ".") == (formats.decimal or ".") else parse_numbers(cells, settled)

    def times(self, table: Table, column: str, chunk: Piece) -> pl.Series:
        cells, formats = chunk.cells[column], self._formats_of(table, column)
        times = parse_times(cells, formats)
        if cells.dtype == pl.String and times.null_count() > cells.null_count():
            self._ask(DATE_ORDER, table, column, chunk)
        # A spreadsheet's serial, taken for seconds since 1970, falls in that year's first weeks.
        if not cells.dtype.is_temporal() and (times.to_physical().abs() <= LAST_SERIAL * SECOND + DAY).any():
            self._ask(TIME_NUMBERS, table, column, chunk)
        settled = self._formats_of(table, column)
        return times if settled == formats else parse_times(cells, settled)

    def _formats_of(self, table: Table, column: str) -> Formats:
        questions = (DECIMAL, DATE_ORDER, TIME_NUMBERS)
        found = {asked.key: answer for asked in questions if (answer := self.answers.get((table, column, asked)))}
        return self._formats.model_copy(update=found)

    def _ask(self, question: Question, table: Table, column: str, chunk: Piece) -> None:
        key = (table, column, question)
        setting = getattr(self._formats, question.key)
        if (key in self._whole and key in self.answers) or (setting and question is TIME_NUMBERS):
            return
        sampled = self._sampled[key]
        sampled.add(question, _sample(chunk.cells[column]), _sample(chunk.cells[LINE]), table.name)
        proofs = sampled.proofs
        if setting and set(proofs) <= {setting}:
            return
        if self._guessing:
            self.answers[key] = max(proofs, key=proofs.__getitem__, default=question.answers[0])
            return
        is_unanimous = len({*proofs, *filter(None, [self.answers.get(key)])}) == 1
        if not setting and is_unanimous and proofs.total() >= CONCLUSIVE:
            self.answers[key] = next(iter(proofs))
            return
        if not sampled.votes and not question.votes(chunk.cells[column].unique()).count():
            return
        answer = self._settle(question, table, column, setting)
        if self.answers.setdefault(key, answer) != answer:
            raise _mixed(question, column, self._evidence(question, table, column))

    def _evidence(self, question: Question, table: Table, column: str) -> FormatClues:
        """From the whole column."""
        if (table, column, question) not in self._whole:
            evidence = self._whole[table, column, question] = FormatClues()
            for chunk in table.chunks([column]):
                cells = chunk.cells[column]
                if cells.dtype == pl.String or (question is TIME_NUMBERS and cells.dtype.is_numeric()):
                    evidence.add(question, cells, chunk.cells[LINE], table.name)
        return self._whole[table, column, question]

    def _settle(self, question: Question, table: Table, column: str, setting: str | None) -> str:
        evidence = self._evidence(question, table, column)
        proofs, majority = evidence.proofs, _majority(evidence.proofs)
        if setting:
            # A few strays are rejected, but a column that is plainly written another way is read that way.
            if not majority or proofs[setting] or proofs.total() < max(3, evidence.votes.total() / 10):
                return setting
            table.note(
                f'Column {column!r} was read with {question.key} = "{majority}", not the configured "{setting}", '
                f"because it holds {evidence.quote(majority)}."
            )
            return majority
        if question is TIME_NUMBERS:
            return majority or "epoch"
        if proofs and not majority:
            raise _mixed(question, column, evidence)
        if majority:
            return majority
        if not evidence.votes[EITHER]:
            self._assumed.add((table, column, question))
            return question.answers[0]
        return self._from_elsewhere(question, table, column, evidence)

    def _from_elsewhere(self, question: Question, table: Table, column: str, evidence: FormatClues) -> str:
        """The file's other columns decide, or else the same column of the other files."""
        if answer := _agreed(self._neighbours(question, table, column)):
            return answer
        twins = ((other, other.column_like(column)) for other in self._tables if other is not table)
        if answer := _agreed(self._evidence(question, other, name).proofs for other, name in twins if name):
            return answer
        cell = evidence.examples[EITHER][0]
        if question is DECIMAL and "," in cell and table.separator != ";":
            self._assumed.add((table, column, question))
            table.note(
                f"In column {column!r} a comma was taken to group thousands, as in {evidence.quote(EITHER)}. "
                'If it is a decimal comma, set decimal = "," under [formats].'
            )
            return "."
        raise UndecidedError(
            column,
            f"does not show {question.subject}: {evidence.quote(EITHER)} can be read in two ways, "
            "and no other cell decides.",
            question,
        )

    def _neighbours(self, question: Question, table: Table, column: str) -> Iterable[Counter[str]]:
        for chunk in table.chunks(table.columns):
            for name in table.columns:
                cells = _sample(chunk.cells[name].drop_nulls())
                if name != column and cells.dtype == pl.String:
                    votes = Counter(question.votes(cells).drop_nulls())
                    if 2 * votes.total() > len(cells):
                        yield FormatClues(votes).proofs
            return


def _agreed(columns: Iterable[Counter[str]]) -> str | None:
    answers = {_majority(proofs) for proofs in columns if proofs}
    return answers.pop() if len(answers) == 1 else None


def _mixed(question: Question, column: str, evidence: FormatClues) -> UndecidedError:
    cells = " and ".join(evidence.quote(answer) for answer, _ in evidence.proofs.most_common(2))
    return UndecidedError(column, f"disagrees with itself on {question.subject}: it holds {cells}.", question)

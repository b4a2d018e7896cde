"""Gives each record its risk of proving wrong, and alerts at about even odds."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from oddlot._detectors.arrays import Nodes, Reporters
from oddlot._detectors.state import Array, Record, Stateful
from oddlot._monitor.actions import CANCELS, ENDS
from oddlot._monitor.cells.constants import EMPTY, LABEL, NUMBER
from oddlot._monitor.checks.base import Check, Found, Learned, Risks, Setup
from oddlot._monitor.checks.precedent.corrections import Precedents
from oddlot._monitor.checks.precedent.verdicts import EXPECTED, Verdicts
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.clock import HOUR, UNSET
from oddlot._monitor.outcome import Lesson
from oddlot._monitor.settings.detection import PRECEDENT
from oddlot._monitor.signals import Alert, new_alerts
from oddlot._monitor.trades.compact import number_text

EVEN_ODDS = 0.53  # A little over, as the highest of many columns' risks tends to flatter.
LEAST_EVIDENT_SHARE = 0.25  # An alert's own sentence must support it.
DOUBT = 2.5  # So three `error` verdicts pass even odds.
EXPECTED_WEIGHT = 2  # An `expected` verdict cuts the risk of like records to a third.
SHORTEST_WAIT, LONGEST_WAIT = HOUR, 14 * 24 * HOUR
LIKELY_CORRECTED, LIKE_ERRORS = "often corrected", "like judged errors"


class Taught(Stateful):
    def __init__(self) -> None:
        self.corrections, self.verdicts = Precedents(), Verdicts()


class PrecedentCheck(Check):
    """Its alerts join no incident, so they page nobody."""

    name, kinds, has_own_thread = PRECEDENT, (), True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._taught = Taught()

    def is_needed(self) -> bool:
        return True

    def learned(self) -> Learned:
        return Learned(self._taught, "precedents", "precedents", needs=("records", "reporters"))

    def forget(self, nodes: Nodes, reporters: Reporters) -> None:
        self._taught.corrections.forget(reporters)

    def sweep(self) -> None:
        self._taught.corrections.evict()

    def teach(self, lessons: list[Lesson]) -> None:
        self._taught.verdicts.teach(lessons, self.feed.formats)

    def update(self, chunk: Chunk) -> Found:
        rows, found = self._taught.corrections.update(chunk, self.setup.memory)
        if not len(rows) and not len(self._taught.verdicts.lessons):
            return Found()
        names = list(dict.fromkeys([*self.setup.memory.names, *chunk.cells.names]))
        risks, columns = np.full(len(chunk.serials), np.nan), np.full(len(chunk.serials), -1)
        risks[rows], columns[rows] = found["risk"], found["column"]
        judged = self._heed_verdicts(chunk, names, risks, columns)

        alerts = []
        if PRECEDENT in self.feed.alerts.detectors:
            is_evident = (found["wrong"] > 0) & (found["wrong"] >= LEAST_EVIDENT_SHARE * found["seen"])
            stands = (columns[rows] == found["column"]) & (risks[rows] >= EVEN_ODDS)  # After the verdicts.
            chosen = is_evident & (found["risk"] >= EVEN_ODDS) & stands
            judged[rows[chosen]] = 0  # Corrections are the better evidence: they also give the likely right value.
            for alert, evidence in zip(self._alerts(chunk, rows[chosen], names, columns), found[chosen], strict=True):
                self._explain_by_corrections(alert, evidence)
                alerts.append(alert)
            for alert in self._alerts(chunk, np.flatnonzero((judged[:, 1] > 0) & (risks >= EVEN_ODDS)), names, columns):
                _explain_by_verdicts(alert, *judged[alert.place].tolist())
                alerts.append(alert)
            for alert in alerts:
                alert.score = risks[alert.place].item()
        fields = pl.Series([*names, None], dtype=pl.String).gather(np.where(columns < 0, len(names), columns))
        return Found(alerts=alerts, risks=Risks(risks, fields))

    def _heed_verdicts(self, chunk: Chunk, names: list[str], risks: Array, columns: Array) -> Array:
        """Lower or raise the risks. Where verdicts now set one, return how many said expected, and how many error."""
        judged = np.zeros((len(risks), 2), np.int32)
        rows, counts = self._taught.verdicts.count(chunk, names)
        states_a_trade = ~np.isin(chunk.actions[rows], (CANCELS, ENDS))
        for column, like in counts.items():
            risks[rows] /= np.where(columns[rows] == column, 1 + EXPECTED_WEIGHT * like[:, EXPECTED], 1)
        for column, like in counts.items():
            expected, errors, confirmations = like.T
            is_suspected = (errors > 0) | ((columns[rows] == column) & (risks[rows] >= LEAST_EVIDENT_SHARE))
            errors = errors + confirmations * is_suspected
            share = errors / (errors + EXPECTED_WEIGHT * expected + DOUBT)
            higher = (share > np.nan_to_num(risks[rows])) & states_a_trade
            risks[rows[higher]], columns[rows[higher]] = share[higher], column
            judged[rows[higher]] = np.column_stack([expected, errors])[higher]
        return judged

    def _alerts(self, chunk: Chunk, rows: Array, names: list[str], columns: Array) -> list[Alert]:
        alerts = new_alerts(chunk, rows, PRECEDENT, None) if len(rows) else []
        for alert, row, text in zip(
            alerts, rows, chunk.cells.texts(rows, [names[c] for c in columns[rows]]), strict=True
        ):
            alert.field, alert.cell = names[columns[row]], text
            if alert.field in self.feed.fields.values and text is not None:
                value = chunk.values[row, self.feed.fields.values.index(alert.field)]
                alert.value = None if np.isnan(value) else float(value)
        return alerts

    def _explain_by_corrections(self, alert: Alert, evidence: Record) -> None:
        wrong, seen = round(float(evidence["wrong"])), round(float(evidence["seen"]))
        alert.cause, alert.baseline_size = LIKELY_CORRECTED, seen
        alert.explanation = (
            f"{_shown(alert)}. {alert.reporter or 'The sender'} later corrected {alert.field} on {wrong:,} of "
            f"{seen:,} recent records like this one{self._usual_fix(evidence, alert.serial)}."
        )
        usual_time = min(max(2 ** (int(evidence["delay_bin"]) + 1) * 1_000_000, SHORTEST_WAIT), LONGEST_WAIT)
        alert.review_at = None if alert.raised_at == UNSET else alert.raised_at + usual_time

    def _usual_fix(self, evidence: Record, serial: int) -> str:
        kind, number = evidence["fix_kind"], evidence["fix_code"].view(np.float32)
        if kind == EMPTY:
            return ", usually by leaving it empty"
        if kind == LABEL:
            text = self._taught.corrections.label(int(evidence["fix_code"]), serial)
        elif kind == NUMBER:
            text = number_text(evidence["fix_code"])
        else:
            text = None if kind < 0 else f"{(datetime.fromtimestamp(0, UTC) + timedelta(int(number))).date()}"
        return "" if text is None else f", usually to {text}"


def _shown(alert: Alert) -> str:
    return f"{alert.field} is {'empty' if alert.cell is None else alert.cell}"


def _explain_by_verdicts(alert: Alert, expected: int, errors: int) -> None:
    alert.cause, alert.baseline_size = LIKE_ERRORS, errors + expected
    alert.explanation = (
        f"{_shown(alert)}. {errors:,} records like this one from {alert.reporter or 'the sender'} were judged errors"
        f"{f', and {expected:,} expected' if expected else ''}."
    )

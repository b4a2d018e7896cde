"""Whether a backtest speaks for switching the monitor on."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from oddlot._replay.backtest.result import Backtest

MOST_INCIDENTS_A_DAY = 25
LEAST_RECALL = 0.7
FEWEST_ERRORS = 10
FEWEST_DAYS = 5
MOST_REJECTED = 0.01
FEWEST_CORRECTED = 20
LEAST_GAIN_ON_CHANCE = 3
NO_CRITICAL = "No critical incident that you would not want"


class Criterion(NamedTuple):
    name: str
    met: bool | None  # None if these records cannot tell.
    finding: str
    advice: str  # For when it is not met.


def criteria(result: Backtest) -> list[Criterion]:
    summary, incidents = result.summary, result.a_day("incidents")
    lasting, noticed = len(result.lasting_faults), result.lasting_faults["delay"].count()
    return [
        *_confirmed_by_senders(result),
        Criterion(
            NO_CRITICAL,
            None if len(result.critical) else True,
            f"{len(result.critical):,} opened.",
            "Only you can judge them: the report shows the evidence for each.",
        ),
        Criterion(
            f"At least {FEWEST_DAYS} working days to judge by",
            len(result.working_days) >= FEWEST_DAYS or None,
            f"These records have {len(result.working_days):,}.",
            "Use some weeks of them.",
        ),
        Criterion(
            f"At most {MOST_REJECTED:.0%} of records are unreadable",
            summary["rejected"] <= MOST_REJECTED * summary["received"],
            f"{summary['rejected']:,} of {summary['received']:,} had no readable time or value.",
            "Check the fields and formats in the configuration.",
        ),
        Criterion(
            f"At most {MOST_INCIDENTS_A_DAY} incidents a day to read",
            incidents <= MOST_INCIDENTS_A_DAY,
            f"{incidents:,.1f} opened on an average working day.",
            "Lower alerts.rate, or mute what is expected.",
        ),
        Criterion(
            f"At least {LEAST_RECALL:.0%} of planted errors are caught",
            result.caught >= LEAST_RECALL * result.planted if result.planted >= FEWEST_ERRORS else None,
            f"{result.caught:,} of {result.planted:,} raised an alert.",
            _advice_on_recall(result),
        ),
        Criterion(
            f"At least {LEAST_RECALL:.0%} of planted lasting faults are noticed",
            noticed >= LEAST_RECALL * lasting if lasting else None,
            f"{noticed} of {lasting} opened an incident of the right kind." if lasting else "None could be planted.",
            "These checks need a reporter field, and some weeks of steady traffic from each reporter.",
        ),
    ]


def _confirmed_by_senders(result: Backtest) -> Iterator[Criterion]:
    real = result.confirmations
    if real and real.corrected >= FEWEST_CORRECTED:
        # A bank can be held to a rule whether or not it has ever corrected a breach.
        alerts, confirmed = real.detectors.filter(pl.col("detector") != "rule")["alerts", "confirmed"].sum().row(0)
        chance = real.corrected / real.records
        yield Criterion(
            f"Senders confirm alerts at least {LEAST_GAIN_ON_CHANCE} times as often as they correct any record",
            confirmed >= min(LEAST_GAIN_ON_CHANCE * chance, 0.5) * alerts if alerts else None,
            f"They later corrected {confirmed:,} of {alerts:,} flagged cells, and {chance:.1%} of all records.",
            "See which detectors they do not confirm, and read those alerts.",
        )


def _advice_on_recall(result: Backtest) -> str:
    if result.planted < FEWEST_ERRORS:
        return "That is too few to tell: use more records."
    for rate, caught, other_alerts in result.rates.rows():
        if caught >= LEAST_RECALL * result.planted:
            return f"With alerts.rate = {rate:g}, {caught:,} would, beside {other_alerts:,.1f} other alerts a day."
    return "Add segment fields that set like beside like, or value fields that check each other."


def conclusion(judged: list[Criterion]) -> str:
    if any(criterion.met is False for criterion in judged):
        return "Settle the points below before switching on"
    untold = [criterion.name for criterion in judged if criterion.met is None]
    if set(untold) - {NO_CRITICAL}:
        return "These records are too few for a full answer"
    return "Judge the critical incidents before switching on" if untold else "Ready to switch on"


def summary_lines(result: Backtest) -> Iterator[str]:
    judged = criteria(result)
    yield f"{conclusion(judged)}."
    for name, met, finding, advice in judged:
        answer = "?" if met is None else "yes" if met else "NO"
        yield f"  {answer:<4} {name}. {finding} {'' if met else advice}".rstrip()
    if known := result.known_errors:
        yield f"Of {known.errors:,} known errors, {known.caught:,} are among the {known.alerted:,} records with alerts."
    if other := result.comparison:
        yield f"Against the other configuration: {len(other.gained):,} alerts gained, {len(other.lost):,} lost."

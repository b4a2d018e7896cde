"""Where lasting faults are planted in the history, and how soon each was noticed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlot._monitor.outcome import TIME
from oddlot._replay.backtest.history import SERIAL, PastRecords
from oddlot._replay.backtest.trials import WARM_UP
from oddlot._replay.simulation import Fault, incidents_of
from oddlot._replay.simulation.errors import find_legs

KINDS = ("unit shift", "resent file", "silence")  # Silence comes last, where it has most history behind it.
LENGTH, FEWEST_RECORDS = timedelta(hours=6), 50
MOST_ROUNDS, LARGE_REPORTERS = 5, 3
RHYTHM_TAKES = timedelta(weeks=1)
EPISODES = pl.Schema(
    {"kind": pl.String(), "reporter": pl.String(), "began": TIME, "records": pl.Int64(), "delay": pl.Duration("us")}
)


class Plan(NamedTuple):
    faults: list[Fault]
    untried: dict[str, str]  # Why a kind was left out.


def plan_faults(history: PastRecords, working_days: Sequence[datetime], incidents: pl.DataFrame) -> Plan:
    """Cut the history after its warm-up into equal stretches, and put a fault into each, clear of real `incidents`."""
    untried = _impossible(history)
    kinds = [kind for kind in KINDS if kind not in untried]
    rounds = int(np.clip(len(working_days) * (1 - WARM_UP) // len(KINDS), 1, MOST_ROUNDS))
    amounts, faults = _amounts(history), []
    for number, (kind, (start, end)) in enumerate(zip(cycle(kinds), _stretches(history, rounds * len(kinds)))):
        stretch, turn = Fault(kind, start, end, fields=amounts, factor=0.001), number // len(kinds)
        spells = (_busy_spell(history, stretch, turn + attempt) for attempt in range(LARGE_REPORTERS))
        fault = next((spell for spell in spells if not _is_masked(spell, incidents)), None)
        if fault and (kind != "silence" or fault.start >= working_days[0] + RHYTHM_TAKES):
            faults.append(fault)
    for kind in set(kinds) - {fault.kind for fault in faults}:
        needs = "over a week of records" if kind == "silence" else "a longer span of records"
        untried[kind] = f"It needs {needs}, and a time when no such incident is open."
    return Plan(faults, {kind: untried[kind] for kind in KINDS if kind in untried})


def _impossible(history: PastRecords) -> dict[str, str]:
    config = history.config
    obstacles = {
        "unit shift": not config.checks.shift and "The shift check is switched off.",
        "resent file": not config.fields.id and "Without an id field, a repeated record counts as a new one.",
        "silence": not config.checks.silence and "The silence check is switched off.",
    }
    return {kind: reason for kind, reason in obstacles.items() if reason}


def _is_masked(fault: Fault, incidents: pl.DataFrame) -> bool:
    """Whether it would only join an incident that is open already."""
    during = (pl.col("opened_at") < fault.end) & (pl.col("closed_at") > fault.start).fill_null(True)
    return not incidents.filter(fault.concerns(), during).is_empty()


def _amounts(history: PastRecords) -> tuple[str, ...]:
    """The fields that a change of units would hit: both legs of an exchange, or else the first value."""
    names = history.config.fields.values
    legs = find_legs(history.query(history.scan().tail(50_000)), history.config)
    return (names[legs.first], names[legs.second]) if legs else (names[0],)


def _stretches(history: PastRecords, count: int) -> list[tuple[datetime, datetime]]:
    timed = history.scan().filter(history.time.is_not_null())
    first, last = history.query(timed.select(first=pl.min(SERIAL), last=pl.max(SERIAL))).row(0)
    cuts = np.linspace(first + WARM_UP * (last - first), last, count + 1).astype(int).tolist()
    times = history.query(timed.filter(pl.col(SERIAL).is_in(cuts)).select(history.time)).to_series()
    return list(pairwise(times.unique().sort()))


def _busy_spell(history: PastRecords, stretch: Fault, turn: int) -> Fault:
    """Narrow a fault to one of the stretch's large reporters, in its busiest hours of a middling day."""
    sizes = history.query(history.scan().filter(stretch.covers(history.config)).group_by(history.reporter).len())
    sizes = sizes.drop_nulls().filter(pl.col("len") * 10 >= pl.max("len")).sort(-pl.col("len").cast(int), "reporter")
    large = sizes["reporter"].head(LARGE_REPORTERS).to_list() or [None]
    fault = replace(stretch, reporter=large[turn % len(large)])
    times = _times(history, fault)
    hours = times.filter(times.dt.date() == times[len(times) // 2].date()).dt.truncate("1h").unique().sort()
    busiest = (times.search_sorted(hours + LENGTH, "left") - times.search_sorted(hours, "left")).arg_max()
    start = max(hours[busiest or 0], fault.start)
    later = times.filter(times >= start)
    enough = later[FEWEST_RECORDS] if len(later) > FEWEST_RECORDS else fault.end
    return replace(fault, start=start, end=min(max(start + LENGTH, enough), fault.end))


def _times(history: PastRecords, fault: Fault) -> pl.Series:
    return history.query(history.scan().filter(fault.covers(history.config)).select(history.time)).to_series().sort()


def episodes(history: PastRecords, faults: list[Fault], incidents: pl.DataFrame, anyway: pl.DataFrame) -> pl.DataFrame:
    """Each fault's delay until its incident opened; null if none did. Incidents that open `anyway` do not count."""
    new = incidents.join(anyway, ["kind", "reporter", "opened_at"], "anti", nulls_equal=True)
    if not history.config.fields.reporter:  # With nobody to blame, a shift is reported as the market's.
        new = new.with_columns(pl.col("kind").replace("market", "shift"))
    rows = []
    for fault in faults:
        times, opened = _times(history, fault), incidents_of(fault, new)["opened_at"]
        began = times[-1] if fault.kind == "resent file" else times[0]  # The copy follows the original.
        delay = max(opened[0] - began, timedelta(0)) if len(opened) else None
        rows.append((fault.kind, fault.reporter, began, len(times), delay))
    return pl.DataFrame(rows, EPISODES, orient="row")

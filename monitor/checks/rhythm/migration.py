"""Takes over the hourly counts of format 1. The rest is fitted to them at the next record."""

import numpy as np

from oddlot._detectors.state import Array, Snapshot, nested, within
from oddlot._monitor.checks.rhythm.counts import DAYS, HOURS, ROW, SURGE, TOTALS
from oddlot._monitor.checks.rhythm.judging import PROGRESS
from oddlot._monitor.clock import UNSET

BY_OWN_TIME = 1  # Format 1 also counted records by the hour in which they came.


def from_prompt_counts(state: Snapshot) -> Snapshot:
    old, now = within("pulses", state), int(state["hour"][0])
    rows, progress = np.zeros(len(old["taken"]), ROW), np.zeros(1, PROGRESS)
    progress[["hour", "blind_until"]] = now, -1
    for name in ("reporter", "calendar", "taken", "uncounted"):
        rows[name] = old[name]
    if now != UNSET:
        _take_counts(rows, state["counts"][:, :, BY_OWN_TIME], now)
        rows["counting"], rows["silent"] = old["known"], old["silent"]
        rows["newest"] = rows["front"] = old["heard"].clip(0, now)
        rows["silent_from"] = rows["silent_until"] = rows["newest"] + 1
        for name in ("due", "judged", "gap_from", "empty_days_from", "silent_opened", "change_from", "change_until"):
            rows[name] = now
        rows["change"] = np.where(old["unsettled"] > 0, SURGE, 0)  # Either kind ends after an ordinary day.
    members = within("members", state) | {"named": np.zeros(len(state["members.row"]), np.bool_)}
    return (
        nested("members", members) | _columns("rows", rows) | _columns("progress", progress) | {"due": np.zeros(HOURS)}
    )


def _take_counts(rows: Array, counts: Array, now: int) -> None:
    kept = counts.shape[1]
    rows["began"] = now // 24
    for day in range(now // 24, (now - kept) // 24, -1):
        hours = np.arange(24 * day, min(24 * day + 24, now + 1))
        of_day = counts[:, hours % kept]  # NaN where nothing was learned.
        rows["days"][:, day % DAYS] = rows["total_days"][:, day % TOTALS] = day
        rows["counts"][:, hours % HOURS] = np.nan_to_num(of_day)
        rows["totals"][:, day % TOTALS] = np.nansum(of_day, axis=1)
        rows["began"][np.isfinite(of_day).any(axis=1)] = day


def _columns(name: str, array: Array) -> Snapshot:
    return nested(name, {column: array[column] for column in array.dtype.names or ()})

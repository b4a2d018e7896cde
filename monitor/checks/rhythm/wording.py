"""The sentences of silences, surges and drops."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from oddlot._monitor.checks.rhythm.events import SURGE_GOES_ON, RhythmEvent
from oddlot._monitor.checks.rhythm.silence import TOLD_IN_HOURS
from oddlot._monitor.clock import HOUR
from oddlot._monitor.wording import rounded

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(time: int, zone: str) -> str:
    return f"{_date(time, zone)} {_local(time, zone):%H:%M} {zone}"


def duration(seconds: float) -> str:
    """In the largest unit that stays exact enough, rounded down."""
    for unit, length, below in (("second", 1, 120), ("minute", 60, 60), ("hour", 3_600, TOLD_IN_HOURS)):
        if seconds < length * below:
            return _counted(int(seconds // length), unit)
    return _counted(int(seconds // 86_400), "day")


def of_silence(event: RhythmEvent, zone: str) -> str:
    usual = f"about {_about(event.usual)} usually come"
    if event.by_day:
        return f"No records for {_days(event, zone)}, though {usual}."
    return f"No records for {duration(event.hours * 3_600)} from {moment(event.start * HOUR, zone)}, though {usual}."


def of_change(event: RhythmEvent, zone: str) -> str:
    change = "surge" if event.what == SURGE_GOES_ON else "drop"
    if event.hours < event.end - event.start:
        length = _counted(event.hours // 24, "day") if event.by_day else _counted(event.hours, "hour")
        when = f"in {length} between {_date(event.start * HOUR, zone)} and {_date(event.end * HOUR - 1, zone)}"
    elif event.by_day:
        when = f"for {_days(event, zone)}"
    else:
        when = f"in {duration(event.hours * 3_600)} from {moment(event.start * HOUR, zone)}"
    return f"A {change}: {_counted(round(event.records), 'record')} {when}, against a usual {_about(event.usual)}."


def _days(event: RhythmEvent, zone: str) -> str:
    first, last = (_date(hour * HOUR, zone) for hour in (event.start + 12, event.end - 12))
    return first if first == last else f"{first} to {last}"


def _about(records: float) -> str:
    return rounded(round(records), 2)


def _counted(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def _local(time: int, zone: str) -> datetime:
    return (EPOCH + timedelta(microseconds=time)).astimezone(ZoneInfo(zone))


def _date(time: int, zone: str) -> str:
    local = _local(time, zone)
    return f"{local:%a} {local.day} {local:%b %Y}"

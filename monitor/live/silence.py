"""The one check that goes by the wall clock: the whole feed has stopped, though its source answers and all is read."""

import time
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime

from oddlot._monitor.arrivals import Arrivals
from oddlot._monitor.checks.rhythm.wording import duration, moment
from oddlot._monitor.clock import DAY, HOUR
from oddlot._monitor.live.logs import warn
from oddlot._monitor.live.stream import Services, Stream

KEPT_FOR = 28 * DAY
PERIOD = 3 * HOUR  # Of the waits that end in each such period, the longest is kept.
LONGEST_LAG = 7 * DAY  # A feed that is further behind the wall clock is old data, being sent again.


class FeedSilence:
    """The time of the last arrival and the earlier waits are in the store, so a restart changes nothing."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._activity: Hashable = None
        self._received = services.totals["received"]
        self._last_arrival: int | None = None
        self._clocks: dict[Stream, int | None] = {}  # As of the last check, once all that had come was read.
        self._reachable_since = -float("inf")
        self._told: str | None = None  # The open incident's sentence; empty if none is open, None until that is known.

    def interrupt(self) -> None:
        """An outage is not the reporters' silence. They get some time to send what it held up."""
        self._reachable_since = time.monotonic()

    def check(self, streams: Sequence[Stream]) -> None:
        source, now = self._services.source, _wall_clock()
        activity, received, lag = source.activity(), self._services.totals["received"], source.lag()
        has_traffic = lag > 0 or received > self._received or self._activity not in (None, activity)
        self._activity, self._received = activity, received
        if not streams:
            return
        patiently, writer = self._services.retrier.call, streams[0].writer
        if self._last_arrival is None:
            self._last_arrival = _microseconds(patiently(writer.last_arrival)) or now
        if has_traffic:
            for stream in self._clocks.keys() & streams:
                self._note_wait(stream, now)
            self._last_arrival = now
            if self._told != "":
                patiently(writer.close_feed_silence)
                self._told = ""
        elif self._has_stopped(streams, now):
            since = self._last_arrival
            cause = (
                f"No record has reached {source.title} for {duration((now - since) / 1e6)}, "
                f"since {moment(since, 'UTC')}, though some were due."
            )
            if not self._told:
                warn("topic_silent", cause)
            if cause != self._told:
                patiently(writer.report_feed_silence, cause, datetime.fromtimestamp(since / 1e6, UTC))
            self._told = cause
        # What was waiting at the start says nothing of how the feed delivers.
        self._clocks = {s: _microseconds(s.engine.clock) for s in streams if not lag or s in self._clocks}

    def _has_stopped(self, streams: Sequence[Stream], now: int) -> bool:
        config, last = self._services.config, self._last_arrival or now
        quiet = (now - last) / 1e6
        if self._told:
            return True
        wait = config.kafka.silence_after.total_seconds()
        if not config.checks.silence or min(quiet, time.monotonic() - self._reachable_since) < wait:
            return False
        in_batches, is_set = self._services.source.in_batches, "silence_after" in config.kafka.model_fields_set
        return any(
            stream.engine.expects_traffic(
                quiet, Arrivals(_lag(_microseconds(stream.engine.clock), last), stream.writer.waits, in_batches, is_set)
            )
            for stream in streams
        )

    def _note_wait(self, stream: Stream, now: int) -> None:
        clock, last = self._clocks[stream], self._last_arrival or now
        if clock is None:  # The first delivery. If it is a day's file, the day before it had been owed.
            if (clock := _microseconds(stream.engine.clock)) is None:
                return
            clock, last = clock - (DAY if now - clock > HOUR else 0), now
        end = clock + _lag(clock, last) + now - last
        waits = [wait for wait in stream.writer.waits if end - KEPT_FOR < wait[1] <= end]
        if waits and waits[-1][1] // PERIOD == end // PERIOD:
            start, earlier_end = waits.pop()
            if earlier_end - start >= end - clock:
                return
        self._services.retrier.call(stream.writer.keep_waits, [*waits, [clock, end]])


def _wall_clock() -> int:
    return int(time.time() * 1e6)


def _microseconds(at: datetime | None) -> int | None:
    return None if at is None else int(at.timestamp() * 1e6)


def _lag(clock: int | None, arrival: int) -> int:
    return arrival - clock if clock is not None and 0 < arrival - clock <= LONGEST_LAG else 0

"""The one check that goes by the wall clock: the whole feed is silent although its source answers and all is read."""

import time
from collections.abc import Hashable, Sequence

from oddlot._monitor.live.logs import warn
from oddlot._monitor.live.stream import Services, Stream


class TopicSilence:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._activity: Hashable = None
        self._received = 0
        self._quiet_since = time.monotonic()
        self._is_open: bool | None = None  # Unknown at first: an earlier run may have left it open.

    def interrupt(self) -> None:
        """An outage is not the reporters' silence."""
        self._quiet_since = time.monotonic()

    def check(self, streams: Sequence[Stream]) -> None:
        source = self._services.source
        activity, received = source.activity(), self._services.totals["received"]
        has_traffic = source.lag() > 0 or received > self._received or self._activity not in (None, activity)
        self._activity, self._received = activity, received
        if has_traffic:
            self.interrupt()
        if not streams:
            return
        config, patiently, writer = self._services.config, self._services.retrier.call, streams[0].writer
        quiet = time.monotonic() - self._quiet_since
        if has_traffic and self._is_open is not False:
            patiently(writer.close_topic_silence)
            self._is_open = False
        elif (
            config.checks.silence
            and not self._is_open
            and quiet >= config.kafka.silence_after.total_seconds()
            and any(stream.engine.expects_traffic(quiet) for stream in streams)
        ):
            cause = f"No record has reached {source.title} for {_spoken(quiet)}, though some were due."
            patiently(writer.open_topic_silence, cause)
            warn("topic_silent", cause)
            self._is_open = True


def _spoken(seconds: float) -> str:
    return f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"

"""Sends the simulated feed at a pace that a person can follow."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime

import polars as pl

from oddlot._monitor.cells import parse_times
from oddlot._monitor.config.kafka import Kafka
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.client import open_consumer
from oddlot._monitor.kafka.sampling import sample_topic
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.publish import Publisher
from oddlot._replay.simulation import BANKS, PLANTED, faulty_weeks, feed_config

# Records, not hours, set the pace, so nights and weekends pass in a moment and a working day takes 40 seconds.
RECORDS_A_TICK, TICK_SECONDS = 25, 0.25
TIME = "EXECUTION_TIMESTAMP"


def weeks() -> Iterator[pl.DataFrame]:
    return (week.drop(PLANTED) for week in faulty_weeks())


def paced_parts(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for frame in frames:
        for part in frame.iter_slices(RECORDS_A_TICK):
            yield part
            time.sleep(TICK_SECONDS)


def feed_topic(kafka: Kafka, say: Callable[[str], None]) -> None:
    """Send a week at once, to learn from, and then the rest without end. A topic fed before is continued."""
    frames, sent_until = weeks(), newest_trade(kafka)
    with Publisher(feed_config().model_copy(update={"kafka": kafka})) as publisher:
        say(f"Sending simulated trades to {kafka.topic!r} at {kafka.brokers}. Ctrl-C stops.")
        if sent_until is None:
            publisher.send(next(frames))
        else:
            frames = (frame.filter(pl.col(TIME).cum_max() > sent_until) for frame in frames)
        for part in paced_parts(frames):
            publisher.send(part)


def newest_trade(kafka: Kafka) -> datetime | None:
    """Also makes sure that made-up trades never join real ones."""
    with closing(open_consumer(kafka)) as consumer:
        if all(extent.oldest == extent.end for extent in consumer.extents().values()):
            return None
    sample = sample_topic(kafka, most=2_000).records
    if not {TIME, "BANK_NAME"} <= set(sample.columns) or not set(sample["BANK_NAME"]) <= {bank.name for bank in BANKS}:
        raise OddlotError(
            f"The topic {kafka.topic!r} holds records that are not simulated. Set `kafka.topic` to a new topic."
        )
    return parse_times(sample[TIME], Formats()).to_frame().max().item()

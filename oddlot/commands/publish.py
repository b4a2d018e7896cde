"""`oddlot publish`"""

from typing import Annotated

import typer

from oddlot._monitor.errors import OddlotError
from oddlot.commands.options import DEFAULT_CONFIG, ConfigPath, Files, Sort
from oddlot.commands.terminal import printable, progress_bar


def publish(
    files: Files,
    config: ConfigPath = DEFAULT_CONFIG,
    sort: Sort = False,
    speed: Annotated[float | None, typer.Option(metavar="N", help="Send at N times the records' own pace.")] = None,
) -> None:
    """Send files to the Kafka topic as JSON, keyed by reporter."""
    from oddlot._monitor.config import load_config
    from oddlot._replay.publish import Publisher, paced
    from oddlot._replay.reading import FeedFiles

    if speed is not None and not speed > 0:
        raise OddlotError("--speed must be above 0. Leave it out to send flat out.")
    settings = load_config(config)
    settings.require_feed("`oddlot publish`")
    feed = FeedFiles(files, settings, sort=sort, whole=True)
    with Publisher(settings) as publisher, progress_bar("Publishing") as on_progress:
        for frame in feed.frames() if speed is None else paced(feed.frames(), settings.fields.time, speed):
            publisher.send(frame)
            on_progress(feed.progress, publisher.sent)
    for note in feed.notes:
        typer.echo(printable(note), err=True)
    typer.echo(f"Sent {publisher.sent:,} records to {settings.kafka.topic!r} at {settings.kafka.brokers}.")

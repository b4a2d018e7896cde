"""Which source a configuration names."""

from oddlot._monitor.config import Config
from oddlot._monitor.live.source import LiveSource
from oddlot._monitor.live.topic import TopicSource
from oddlot._replay.sources.folder import FolderSource
from oddlot._replay.sources.table import TableSource


def source_type(config: Config) -> type[LiveSource]:
    given = config.kafka.model_fields_set
    names_topic = "topic" in given or ("brokers" in given and "alert_topic" not in given)
    if config.source.folder and not (config.source.unless_topic and names_topic):
        return FolderSource
    return TableSource if config.source.table else TopicSource

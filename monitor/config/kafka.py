"""Where records come from."""

from monitor.config.base import Section


class Kafka(Section):
    brokers: str = "localhost:9092"
    topic: str = "transactions"
    group: str = "oddlot"

"""Avro, Protobuf and JSON Schema messages, whose schemas are in a registry. Importing this needs the extra."""

from oddlot._monitor.kafka.registry.reading import SchemaRegistry

__all__ = ["SchemaRegistry"]

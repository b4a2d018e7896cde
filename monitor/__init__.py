"""Configuration, typing of records, the engine, incidents, the store, Kafka and metrics."""

"""Fixtures that start real services live in tests/services."""

pytest_plugins: list[str] = ["tests.services.kafka", "tests.services.embedded_kafka", "tests.services.postgres"]

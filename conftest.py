"""Fixtures that start real services live in tests/services."""

pytest_plugins: list[str] = ["tests.services.kafka", "tests.services.postgres"]

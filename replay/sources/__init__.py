"""The live sources other than Kafka: a folder, and a database table. They are here because they use the file reader."""

"""Everything that speaks to Kafka: the clients, decoding and the embedded broker."""

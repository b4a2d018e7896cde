"""The live monitor: from the topic, through the engine, to the store. Start reading at `loop`."""

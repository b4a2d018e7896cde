"""The live monitor: from a source, through the engine, to the store. Start reading at `loop`."""

"""`oddlot demo`: the simulated feed through a whole monitor, into a topic, or into files."""

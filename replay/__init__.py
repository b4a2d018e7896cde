"""Files: reading, profiling, replay, publishing, scans and backtests; the simulated feed."""

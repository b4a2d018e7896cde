"""A simulated FX feed, and planters that put known faults into it or into any other feed."""

from oddlot._replay.simulation.errors import PLANTED, RECORD_ERRORS, plant_record_errors
from oddlot._replay.simulation.faults import PLANTERS, Fault, incidents_of, plant, plant_corrections
from oddlot._replay.simulation.market import BANKS, START, simulate
from oddlot._replay.simulation.scenario import CONFIG_TOML, faults_of_week, faulty_feed, faulty_weeks, feed_config

__all__ = [
    "BANKS",
    "CONFIG_TOML",
    "PLANTED",
    "PLANTERS",
    "RECORD_ERRORS",
    "START",
    "Fault",
    "faults_of_week",
    "faulty_feed",
    "faulty_weeks",
    "feed_config",
    "incidents_of",
    "plant",
    "plant_corrections",
    "plant_record_errors",
    "simulate",
]

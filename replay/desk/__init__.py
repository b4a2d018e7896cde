"""The desk, with the files that pass between it and the reporters."""

from oddlot._replay.desk.desk import Desk, open_triage

__all__ = ["Desk", "open_triage"]

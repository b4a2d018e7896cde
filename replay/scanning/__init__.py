"""One classic method over a whole table."""

from oddlot._replay.scanning.options import METHODS, TRANSFORMS
from oddlot._replay.scanning.run import Scan, scan

__all__ = ["METHODS", "TRANSFORMS", "Scan", "scan"]

"""One classic method over a whole table."""

from replay.scanning.options import METHODS, TRANSFORMS
from replay.scanning.run import Scan, scan

__all__ = ["METHODS", "TRANSFORMS", "Scan", "scan"]

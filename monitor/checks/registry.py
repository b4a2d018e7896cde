"""Every check, in the order in which they run."""

from oddlot._monitor.checks.base import Check
from oddlot._monitor.checks.clock_steps import ClockStepCheck
from oddlot._monitor.checks.columns.check import ColumnCheck
from oddlot._monitor.checks.duplicates import DuplicateCheck
from oddlot._monitor.checks.late import LateCheck
from oddlot._monitor.checks.precedent.check import PrecedentCheck
from oddlot._monitor.checks.rejects import RejectCheck
from oddlot._monitor.checks.rhythm.check import RhythmCheck
from oddlot._monitor.checks.rules import RuleCheck
from oddlot._monitor.checks.shift.check import ShiftCheck
from oddlot._monitor.signals import OUTLIERS, Kind

CHECKS: list[type[Check]] = [
    ClockStepCheck,
    RhythmCheck,
    ShiftCheck,
    RejectCheck,
    DuplicateCheck,
    LateCheck,
    ColumnCheck,
    RuleCheck,
    PrecedentCheck,
]

SOURCE = Kind("source", "warning")  # Trouble with a file or a table. The live monitor raises it, not a check.
KINDS = {kind.name: kind for kind in (OUTLIERS, SOURCE, *(kind for check in CHECKS for kind in check.kinds))}
SEVERITY_OF_KIND = {name: kind.severity for name, kind in KINDS.items()}

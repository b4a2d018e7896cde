"""A rule that may be worth drafting."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any

from oddlot._monitor.settings.rules import Rule

# "Nearly always": at most this share of the records that a rule judges may break it.
MOST_BROKEN = 0.01
# Slips of the hand are known by their look, so a dirty column may have more of them.
MOST_MISTYPED = 0.1
FEWEST_JUDGED = 50


class Merit(IntEnum):
    """How surely a breach is an error."""

    LIKELY = 1
    STRONG = 2
    CERTAIN = 3


class Exceptions(Enum):
    """What it means if a rule's breaches gather in some kinds of record."""

    NONE = auto()  # Nothing: no kind of record may break it.
    LISTED = auto()  # Those kinds are exempt.
    FATAL = auto()  # It is no rule. If swaps on one spread have negative prices, so will those on the next.


@dataclass
class Candidate:
    keys: dict[str, Any]  # As they will stand in the configuration.
    merit: Merit
    most_broken: float = MOST_BROKEN
    exceptions: Exceptions = Exceptions.NONE
    # Whether it is worth a place though nothing has broken it yet.
    guards: bool = True

    @property
    def rule(self) -> Rule:
        return Rule.model_validate(self.keys)

    @property
    def field(self) -> str:
        return self.keys["field"]

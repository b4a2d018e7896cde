"""Whether a field is usually positive, negative or zero."""

from oddlot._detectors.arrays import Nodes
from oddlot._detectors.density.context import lift
from oddlot._detectors.density.model import (
    SIGNS,
    Field,
    Local,
    Locals,
    f32,
    kernel,
)

POSITIVE, NEGATIVE, NOUGHT = 0, 1, 2
ROOT_ROWS, PARENT_ROWS = 0.1, 8.0  # Even shares at the root, and a parent's shares below it, count as so many rows.
FLIP_SHARE, ZERO_SHARE = 0.02, 0.002  # Of all errors, those that change a sign and those that leave a zero.
DECAY = f32(0.9995)
LEAST_COUNT = f32(1e-12)  # Keeps counts from decaying into denormal numbers, which are slow.
LEAST_SHARE = 1e-9


@kernel
def sign_of(value: float) -> int:
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else NOUGHT


@kernel
def sign_share(local: Locals, nodes: Nodes, index: int, sign: int) -> float:
    share, prior = 1 / SIGNS, ROOT_ROWS
    for level in range(len(nodes)):
        counts = local[nodes[level], index].signs
        share = (counts[sign] + prior * share) / (counts[POSITIVE] + counts[NEGATIVE] + counts[NOUGHT] + prior)
        prior = PARENT_ROWS
    return share


@kernel
def sign_context(field: Field, value: float, not_positive: int) -> int:
    """The field's last sign, and whether another of the record's values is zero or negative."""
    return field.last_sign + SIGNS * (not_positive > (value <= 0))


@kernel
def sign_odds(field: Field, share: float, context: int, sign: int) -> float:
    errors = ZERO_SHARE if sign == NOUGHT else FLIP_SHARE
    return errors * max(1 - share, 0.0) / (max(share, LEAST_SHARE) * lift(field.sign_runs, context, sign))


@kernel
def count_sign(local: Local, sign: int) -> None:
    for each in range(SIGNS):
        local.signs[each] = local.signs[each] * DECAY + f32(each == sign) + LEAST_COUNT

"""Whether a field is usually positive, negative or zero."""

from detectors.density.model import Desk, Model, f32, kernel

POSITIVE, NEGATIVE, NOUGHT, SIGNS = 0, 1, 2, 3
PARENT_ROWS = 8.0  # A parent's shares count as this many rows.
ERROR_SHARE = 0.05  # Of all errors, those that change a sign or leave a zero.


@kernel
def sign_of(value: float) -> int:
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else NOUGHT


@kernel
def sign_share(model: Model, desk: Desk, field: int, sign: int) -> float:
    share = 1 / SIGNS
    for node in desk.nodes:
        counts = model.signs[node, field]
        share = (counts[sign] + PARENT_ROWS * share) / (counts[0] + counts[1] + counts[2] + PARENT_ROWS)
    return share


@kernel
def sign_odds(model: Model, desk: Desk, field: int, value: float) -> float:
    share = sign_share(model, desk, field, sign_of(value))
    return ERROR_SHARE * max(1 - share, 0.0) / share


@kernel
def count_sign(model: Model, node: int, field: int, value: float) -> None:
    counts = model.signs[node, field]
    for sign in range(SIGNS):
        counts[sign] = counts[sign] * f32(0.999) + f32(1e-12)  # Denormal numbers are slow.
    counts[sign_of(value)] += 1

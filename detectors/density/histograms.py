"""How often each field has taken each magnitude, over the whole feed."""

from detectors.density.model import Model, kernel

REACH = 40.0  # Logs beyond this share the outermost bins.
FINE_PER_UNIT = 1000
FINE_PER_COARSE = 250
FINE_BINS = int(2 * REACH * FINE_PER_UNIT) + 1
COARSE_BINS = FINE_BINS // FINE_PER_COARSE + 1
HALVE_AT = 65_536


@kernel
def _bin(log: float) -> int:
    return int((min(max(log, -REACH), REACH) + REACH) * FINE_PER_UNIT)


@kernel
def roundness(model: Model, field: int, log: float) -> float:
    """How much more common this very value is than those around it."""
    at = _bin(log)
    return (model.fine[field, at] + 1) / (model.coarse[field, at // FINE_PER_COARSE] / FINE_PER_COARSE + 1)


@kernel
def feed_density(model: Model, field: int, log: float) -> float:
    return model.fine[field, _bin(log)] * FINE_PER_UNIT / max(model.totals[field], 1.0)


@kernel
def count_value(model: Model, field: int, log: float) -> None:
    at = _bin(log)
    model.fine[field, at] += 1
    model.coarse[field, at // FINE_PER_COARSE] += 1
    model.totals[field] += 1
    if model.coarse[field, at // FINE_PER_COARSE] >= HALVE_AT:
        for counts in (model.fine[field], model.coarse[field]):
            for i in range(len(counts)):
                counts[i] *= 0.5
        model.totals[field] *= 0.5

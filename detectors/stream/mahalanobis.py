"""Squared Mahalanobis distance from each segment's window of log magnitudes."""

import numpy as np

from oddlot._detectors.compiling import compiled
from oddlot._detectors.contract import Report, Rows, Shape
from oddlot._detectors.mahalanobis import mean_and_covariance
from oddlot._detectors.state import Array
from oddlot._detectors.stream.ratings import abstentions, in_own_units
from oddlot._detectors.stream.summaries import SMALLEST_SPREAD, WindowDetector, WindowModels

FEWEST_ROWS = 32
MATERIAL = 3.0  # Standard deviations.


class Ellipses(WindowModels):
    """Each row of the table is the inverse covariance, and below it the mean, which is NaN for a field left out."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, (shape.fields + 1, shape.fields))

    def fit(self, windows: Array) -> Array:
        points = windows.mT.astype(np.float64)
        present = ~np.isnan(points)
        # Rows must be complete, so a field that is mostly missing would cost too many of them.
        counts = present.sum(axis=1, keepdims=True)
        common = 2 * counts > counts.max(axis=2, keepdims=True)
        complete = (present | ~common).all(axis=2)
        mean, covariance = mean_and_covariance(np.where(common, points, 0), complete)
        # A ridge keeps an exact relation between fields in view, where a pseudo-inverse would drop it.
        inverse = np.linalg.inv(covariance + SMALLEST_SPREAD**2 * np.eye(self.shape.fields))
        enough = complete.sum(axis=1)[:, None, None] >= max(FEWEST_ROWS, 2 * self.shape.fields)
        return np.concatenate([inverse, np.where(common & enough, mean[:, None], np.nan)], axis=1)


class SlidingMahalanobis(WindowDetector):
    """A record with missing values is judged on its others."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, Ellipses(shape))

    def update(self, rows: Rows) -> Report:
        slots = self.models.update(rows)
        ratings = abstentions(len(slots))
        _judge(rows.logs, rows.values, self.models.table, slots, np.empty(self.models.table.shape[1:]), ratings[:5])
        return Report({"mahalanobis": ratings})


@compiled
def _judge(logs: Array, values: Array, table: Array, slots: Array, work: Array, ratings: tuple[Array, ...]) -> None:
    scores, flagged, fields, lows, highs = ratings
    inverse, deviations = work[:-1], work[-1]
    for i in range(len(logs)):
        present = _marginalise(logs[i], table[slots[i]], inverse, deviations) if slots[i] >= 0 else 0
        if not present:
            continue
        distance, largest, blamed, blamed_pull = 0.0, 0.0, 0, 0.0
        for field in range(len(deviations)):
            pull = 0.0
            for other in range(len(deviations)):
                pull += inverse[field, other] * deviations[other]
            distance += pull * deviations[field]
            # To blame is the field whose absence would shorten the distance most.
            saving = pull * pull / inverse[field, field] if inverse[field, field] > 0 else 0.0
            if saving > largest:
                largest, blamed, blamed_pull = saving, field, pull
        scores[i], fields[i] = distance, blamed
        if distance > MATERIAL * MATERIAL + 2 * (present - 1):  # Close to one chi-squared quantile for a few fields.
            # The blamed field's range, given the others.
            expected = logs[i, blamed] - blamed_pull / inverse[blamed, blamed]
            reach = MATERIAL / np.sqrt(inverse[blamed, blamed])
            flagged[i] = True
            lows[i], highs[i] = in_own_units(expected - reach, expected + reach, values[i, blamed])


@compiled
def _marginalise(logs: Array, ellipse: Array, inverse: Array, deviations: Array) -> int:
    """Fill in the deviations and the inverse covariance of the fields that are present, and count those."""
    fields = present = len(logs)
    for field in range(fields):
        deviations[field] = logs[field] - ellipse[fields, field]
        for other in range(fields):
            inverse[field, other] = ellipse[field, other]
    for gone in range(fields):
        if np.isnan(deviations[gone]):
            deviations[gone], present = 0.0, present - 1
            for field in range(fields):
                factor = inverse[field, gone] / inverse[gone, gone] * (field != gone)
                for other in range(fields):
                    inverse[field, other] -= factor * inverse[gone, other]
    return present

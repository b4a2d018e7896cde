"""Squared Mahalanobis distance, dΣ⁻¹dᵀ. It assumes one elliptical cloud, and outliers inflate their own Σ."""

import numpy as np

from oddlot._detectors.state import Array

SMALLEST_EIGENVALUE = 1e-12  # Of the correlation matrix; below it, a direction holds only rounding error.
ORDINARY_SHARE, FITS = 0.975, 3
RIDGE = 1e-10  # Keeps in view a field that varies only in its outliers.


def mean_and_covariance(points: Array, used: Array) -> tuple[Array, Array]:
    """Of the rows marked as used, in one table [row, field] or a stack of them. The divisor is n - 1."""
    count = used.sum(axis=-1)[..., None, None]
    mean = np.where(used[..., None], points, 0).sum(axis=-2, keepdims=True) / np.maximum(count, 1)
    deviations = np.where(used[..., None], points - mean, 0)
    return mean[..., 0, :], deviations.mT @ deviations / np.maximum(count - 1, 1)


def mahalanobis_distances(points: Array) -> tuple[Array, int]:
    """Each row's squared distance, and Σ's rank. Directions without variance are left out."""
    deviations, correlation = _standardised(points)
    variances, directions = np.linalg.eigh(correlation)
    kept = variances > SMALLEST_EIGENVALUE
    return np.square(deviations @ (directions[:, kept] / np.sqrt(variances[kept]))).sum(axis=1), int(kept.sum())


def mahalanobis_shares(points: Array) -> Array:
    """Each field's share of the blame in each row: none is negative, and they sum to 1.

    The field whose absence would shorten the distance most gets that part of it, and all split the rest by how far
    out each lies alone. The textbook's terms, dᵢ(Σ⁻¹d)ᵢ, are huge and of either sign where fields are closely
    tied, as two amounts and their rate are.
    """
    deviations, covariance = _without_farthest(_standardised(points)[0])
    inverse = np.linalg.inv(covariance)
    pulls = deviations @ inverse
    distances, savings = (pulls * deviations).sum(axis=1), np.square(pulls) / inverse.diagonal()
    most = np.arange(len(points)), savings.argmax(axis=1)
    alone = np.square(deviations) / covariance.diagonal()
    with np.errstate(invalid="ignore", divide="ignore"):
        terms = alone / alone.sum(axis=1, keepdims=True) * (distances - savings[most]).clip(0)[:, None]
        terms[most] += savings[most]
        return terms / terms.sum(axis=1, keepdims=True)


def _standardised(points: Array) -> tuple[Array, Array]:
    points = points - points[0]  # A constant field becomes exactly zero.
    mean, covariance = mean_and_covariance(points, np.ones(len(points), np.bool_))
    scales = np.sqrt(covariance.diagonal())
    scales[scales == 0] = 1
    return (points - mean) / scales, covariance / scales / scales[:, None]


def _without_farthest(points: Array) -> tuple[Array, Array]:
    """Deviations and Σ by the ordinary rows: one wild rate would make every other odd rate look ordinary."""
    used = np.ones(len(points), np.bool_)
    for _ in range(FITS):
        mean, covariance = mean_and_covariance(points, used)
        deviations, covariance = points - mean, covariance + RIDGE * np.eye(points.shape[1])
        distances = (deviations @ np.linalg.inv(covariance) * deviations).sum(axis=1)
        used = distances <= np.quantile(distances, ORDINARY_SHARE)
    return deviations, covariance

"""Squared Mahalanobis distance, dΣ⁻¹dᵀ. It assumes one elliptical cloud, and outliers inflate their own Σ."""

import numpy as np

from oddlot._detectors.state import Array

SMALLEST_EIGENVALUE = 1e-12  # Of the correlation matrix; below it, a direction holds only rounding error.


def mean_and_covariance(points: Array, used: Array) -> tuple[Array, Array]:
    """Of the rows marked as used, in one table [row, field] or a stack of them. The divisor is n - 1."""
    count = used.sum(axis=-1)[..., None, None]
    mean = np.where(used[..., None], points, 0).sum(axis=-2, keepdims=True) / np.maximum(count, 1)
    deviations = np.where(used[..., None], points - mean, 0)
    return mean[..., 0, :], deviations.mT @ deviations / np.maximum(count - 1, 1)


def mahalanobis_terms(points: Array) -> tuple[Array, int]:
    """Each field's term of each row's squared distance, and Σ's rank. Directions without variance are left out."""
    points = points - points[0]  # A constant field becomes exactly zero.
    mean, covariance = mean_and_covariance(points, np.ones(len(points), np.bool_))
    scales = np.sqrt(covariance.diagonal())
    scales[scales == 0] = 1
    variances, directions = np.linalg.eigh(covariance / scales / scales[:, None])
    kept = variances > SMALLEST_EIGENVALUE
    whitening = directions[:, kept] / np.sqrt(variances[kept])
    deviations = (points - mean) / scales
    return deviations * (deviations @ whitening @ whitening.T), int(kept.sum())

"""Scans by Mahalanobis distance and by nearest neighbours."""

import numpy as np

from oddlot._detectors.mahalanobis import mahalanobis_terms
from oddlot._replay.scanning.job import Job, Result, explain_shares, ranked


def scan_mahalanobis(job: Job) -> Result:
    terms, rank = mahalanobis_terms(job.points(2))
    distances = terms.sum(axis=1).clip(0)
    result = ranked(job, distances)
    if rank < len(job.fields):
        result.notes.append(
            f"Some fields are constant or follow from others, so distances use {rank} of {len(job.fields)} directions."
        )
    totals = np.where(distances > 0, distances, np.nan)[:, None]
    result.explain = lambda: explain_shares(job.names, job.by_row(terms / totals))
    return result


def scan_neighbours(job: Job) -> Result:
    from oddlot._detectors.neighbours import neighbour_distances  # SciPy is slow to load.

    return ranked(job, neighbour_distances(job.points(job.options.k + 1), job.options.k))

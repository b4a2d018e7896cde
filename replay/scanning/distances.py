"""Scans by Mahalanobis distance and by nearest neighbours."""

from oddlot._detectors.mahalanobis import mahalanobis_distances, mahalanobis_shares
from oddlot._replay.scanning.job import Job, Result, explain_shares, ranked


def scan_mahalanobis(job: Job) -> Result:
    distances, rank = mahalanobis_distances(job.points(2))
    result = ranked(job, distances)
    if rank < len(job.fields):
        result.notes.append(
            f"Some fields are constant or follow from others, so distances use {rank} of {len(job.fields)} directions."
        )
    result.explain = lambda: explain_shares(job.names, job.by_row(mahalanobis_shares(job.points(2))))
    return result


def scan_neighbours(job: Job) -> Result:
    from oddlot._detectors.neighbours import neighbour_distances  # SciPy is slow to load.

    return ranked(job, neighbour_distances(job.points(job.options.k + 1), job.options.k))

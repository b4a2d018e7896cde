"""The stream detectors, by the names that `alerts.detectors` uses. Classes are imported only when needed."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from detectors.contract import Detector

DETECTORS = {
    "density": "detectors.density:DensityScorer",
    "sd": "detectors.stream.fences:Fences",
    "mad": "detectors.stream.fences:Fences",
    "double-mad": "detectors.stream.fences:Fences",
    "iqr": "detectors.stream.fences:Fences",
    "hst": "detectors.stream.half_space:HalfSpaceTrees",
    "bootlier": "detectors.stream.bootlier:BootlierWindows",
    "iforest": "detectors.stream.iforest:SlidingForest",
    "mahalanobis": "detectors.stream.mahalanobis:SlidingMahalanobis",
    "knn": "detectors.stream.knn:SlidingNeighbours",
}

# These run whether or not they raise alerts, so that every alert shows their verdicts.
ALWAYS_ON = ("density", "mad", "double-mad", "iqr", "hst", "bootlier")


def detector_class(name: str) -> "type[Detector]":
    return resolve_name(DETECTORS[name])

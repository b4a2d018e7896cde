"""The stream detectors, by the names that `alerts.detectors` uses. Classes are imported only when needed."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddlot._detectors.contract import Detector

DETECTORS = {
    "density": "oddlot._detectors.density:DensityScorer",
    "sd": "oddlot._detectors.stream.fences:Fences",
    "mad": "oddlot._detectors.stream.fences:Fences",
    "double-mad": "oddlot._detectors.stream.fences:Fences",
    "iqr": "oddlot._detectors.stream.fences:Fences",
    "hst": "oddlot._detectors.stream.half_space:HalfSpaceTrees",
    "bootlier": "oddlot._detectors.stream.bootlier:BootlierWindows",
    "iforest": "oddlot._detectors.stream.iforest:SlidingForest",
    "mahalanobis": "oddlot._detectors.stream.mahalanobis:SlidingMahalanobis",
    "knn": "oddlot._detectors.stream.knn:SlidingNeighbours",
}

# These run whether or not they raise alerts, so that every alert shows their ratings.
ALWAYS_ON = ("density", "mad", "double-mad", "iqr", "hst", "bootlier")


def detector_class(name: str) -> "type[Detector]":
    return resolve_name(DETECTORS[name])

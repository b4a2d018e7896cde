"""The default scorer. `scorer.py` is the place to start reading; docs/methods.md gives the method."""

from oddlot._detectors.density.scorer import DensityScorer

__all__ = ["DensityScorer"]

"""The methods and their options."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from oddlot._monitor.errors import OddlotError, did_you_mean

TRANSFORMS = ("none", "log", "boxcox", "pct-change", "asinh")
SIDES = ("both", "upper", "lower")
_FENCE = ("fences:scan_fences", "alpha", "side", "group")
# Each method's function in this package, and the options that only some methods use.
METHODS = {
    "sd": _FENCE,
    "mad": _FENCE,
    "double-mad": _FENCE,
    "iqr": _FENCE,
    "iforest": ("trees:scan_isolation_forest", "categories", "threshold", "trees", "sample_size"),
    "hst": ("trees:scan_half_space_trees", "threshold"),
    "bootlier": ("bootlier:scan_bootlier", "level", "side", "group", "classic", "resamples", "resample_size", "trim"),
    "mahalanobis": ("distances:scan_mahalanobis", "threshold"),
    "knn": ("distances:scan_neighbours", "threshold", "k"),
    "lstm": ("sequence:scan_sequence", "threshold", "classic", "window", "epochs", "model", "save_model"),
}
_WHOLE_NUMBERS = {
    "k": (1, 1000),
    "trees": (1, 1000),
    "sample_size": (2, 8192),
    "resamples": (100, 1_000_000),
    "resample_size": (3, 1_000_000_000),
    "trim": (1, 1000),
    "window": (2, 100),
    "epochs": (1, 1000),
    "seed": (0, 2**31 - 1),
}
_NUMBERS = {"alpha": (0.0, 1e6), "level": (0.0001, 0.5), "threshold": (-math.inf, math.inf)}


@dataclass(frozen=True)
class Options:
    """docs/methods.md describes each."""

    categories: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    time: str | None = None
    transform: str | None = None
    alpha: float | None = None
    side: str = "both"
    threshold: float | None = None
    k: int = 5
    trees: int = 100
    sample_size: int = 256
    level: float = 0.01
    classic: bool = False
    resamples: int = 1000
    resample_size: int | None = None
    trim: int = 2
    window: int = 10
    epochs: int = 10
    model: Path | str | None = None
    save_model: Path | str | None = None
    seed: int = 0
    progress: Callable[[float], object] = lambda share: None

    def __post_init__(self) -> None:
        check_choice("transform", self.transform or "none", TRANSFORMS)
        check_choice("side", self.side, SIDES)
        for name, (least, most) in (_WHOLE_NUMBERS | _NUMBERS).items():
            value, whole = getattr(self, name), name in _WHOLE_NUMBERS
            number: Any = Integral if whole else Real
            if value is not None and not (isinstance(value, number) and least <= value <= most):
                kind = "a whole number" if whole else "a number"
                raise OddlotError(f"`{name}` must be {kind} from {least:,} to {most:,}, not {value!r}.")

    def unused_by(self, method: str) -> list[str]:
        others = {name for _, *names in METHODS.values() for name in names} - set(METHODS[method])
        return sorted(name for name in others if getattr(self, name) != getattr(Options, name))


def choose_options(method: str, given: dict[str, Any]) -> Options:
    """An option given as None takes its default."""
    check_choice("method", method, tuple(METHODS))
    for name in given:
        check_choice("option", name, tuple(field.name for field in fields(Options)))
    options = {name: value for name, value in given.items() if value is not None}
    options |= {name: column_names(options.get(name, ())) for name in ("categories", "group")}
    return Options(**options)


def column_names(names: Any) -> tuple[str, ...]:
    """One name or several, each once."""
    return (str(names),) if isinstance(names, str | Integral) else tuple(dict.fromkeys(map(str, names)))


def check_choice(what: str, choice: str, choices: tuple[str, ...]) -> None:
    if choice not in choices:
        raise OddlotError(f"There is no {what} {choice!r}. {did_you_mean(str(choice), choices)}")

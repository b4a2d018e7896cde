"""Training and scoring.

An autoencoder that sees a step learns to copy it, anomaly and all. So by default the window slides by one, its newest
step is hidden from the network, and that step alone is scored: an anomaly is dated to its own step. The classic
settings are the write-up's: min-max levels in separate windows, nothing hidden.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from oddlot._detectors.sequence.network import NARROW, Network, Reading
from oddlot._detectors.sequence.series import (
    BATCH,
    MOST_TRAINING_WINDOWS,
    Scaling,
    training_ends,
    training_span,
    window_ends,
    windows_ending,
)
from oddlot._detectors.state import Array, Snapshot, UnreadableStateError

FORMAT = 1
THRESHOLD_QUANTILE = 0.985
WILDEST_INPUT = 10.0  # In robust standard deviations. One absurd value must not swamp the weights.
CORRUPTED_SHARE = 0.08
READ_AT_ONCE = 512

_OPTIMISER = optax.adam(1e-3)


class Scores(NamedTuple):
    """By step of the series, with NaN where no window covers it."""

    score: Array  # The step's own squared error.
    errors: Array  # [step, step of its window]
    attention: Array  # [step, step of its window]; where the network looked to rebuild this step.
    latent: Array


@dataclass
class Autoencoder:
    network: Network
    scaling: Scaling
    window: int
    classic: bool
    threshold: float = np.nan
    losses: Array = field(default_factory=lambda: np.zeros((0, 2)))  # By epoch: in training, and held out.

    @classmethod
    def train(
        cls, series: Array, window: int, epochs: int, classic: bool, seed: int, progress: Callable[[float], object]
    ) -> Self:
        """Fit to the training span of [step, field], in time order."""
        span = training_span(len(series))
        scaling = (Scaling.min_max if classic else Scaling.robust)(series[:span])
        random = np.random.default_rng(seed)
        model = cls(Network(series.shape[1], random), scaling, window, classic)
        scaled = _tamed(scaling.apply(series))
        fitted_ends, held_out_ends = training_ends(len(series), window, not classic)
        fitted = windows_ending(scaled, fitted_ends, window)
        held_out = windows_ending(scaled, held_out_ends[-MOST_TRAINING_WINDOWS:], window)
        batches = fitted.reshape(-1, min(BATCH, len(fitted)), *fitted.shape[1:])
        state = jax.jit(_OPTIMISER.init)(model.network)
        for epoch in range(epochs):
            shown = batches if classic else _corrupted(batches, random)
            model.network, state, loss = _train_epoch(model.network, state, (shown, batches), classic)
            model.losses = np.vstack([model.losses, [loss, _loss(model.network, held_out, held_out, classic)]])
            progress((epoch + 1) / epochs)
        # The write-up takes its threshold from the very errors that it judges.
        unseen = model.score(series).score[span:] if classic else model.score(series[:span]).score[held_out_ends[0] :]
        model.threshold = float(np.nanquantile(unseen, THRESHOLD_QUANTILE))
        return model

    def score(self, series: Array) -> Scores:
        scaled, ends = self.scaling.apply(series), window_ends(len(series), self.window, not self.classic)
        widths = (), (self.window,), (self.window,), (NARROW,)
        scores = Scores(*(np.full((len(series), *width), np.nan, np.float32 if width else float) for width in widths))
        for start in range(0, len(ends), READ_AT_ONCE):
            some = ends[start : start + READ_AT_ONCE]
            windows = windows_ending(scaled, some, self.window)
            # Padding every piece to one size compiles the network once.
            padded = np.resize(_tamed(windows), (READ_AT_ONCE, *windows.shape[1:]))
            rebuilt, attention, latent = (
                np.asarray(part)[: len(some)] for part in _read(self.network, padded, self.classic)
            )
            errors = np.square((windows - rebuilt).clip(-1e18, 1e18)).mean(axis=2)
            for back in range(self.window if self.classic else 1):
                for column, part in zip(
                    scores, (errors[:, -1 - back], errors, attention[:, -1 - back], latent), strict=True
                ):
                    column[some - back] = part
        return scores

    def snapshot(self) -> Snapshot:
        settings = {"format": FORMAT, "window": self.window, "classic": self.classic, "threshold": self.threshold}
        weights = {f"weights.{number}": leaf for number, leaf in enumerate(jax.tree.leaves(self.network))}
        parts = settings | self.scaling._asdict() | weights | {"losses": self.losses}
        return {name: np.asarray(part) for name, part in parts.items()}

    @classmethod
    def restored(cls, state: Mapping[str, Array]) -> Self:
        if (found := int(state["format"])) != FORMAT:
            raise UnreadableStateError(f"it has format {found}, and this release reads {FORMAT}")
        scaling = Scaling(*(state[name] for name in Scaling._fields))
        leaves, structure = jax.tree.flatten(Network(len(scaling.form), np.random.default_rng(0)))
        weights = [jnp.asarray(state[f"weights.{number}"].reshape(leaf.shape)) for number, leaf in enumerate(leaves)]
        settings = int(state["window"]), bool(state["classic"]), float(state["threshold"])
        return cls(jax.tree.unflatten(structure, weights), scaling, *settings, state["losses"])


def _tamed(scaled: Array) -> Array:
    return np.nan_to_num(scaled.clip(-WILDEST_INPUT, WILDEST_INPUT)).astype(np.float32)


def _corrupted(windows: Array, random: np.random.Generator) -> Array:
    """Misplace some values. A network that learns to look past them does not echo an anomaly in the steps after it."""
    others = random.choice(windows.reshape(-1, windows.shape[-1]), windows.shape[:-1])
    return np.where(random.random(windows.shape) < CORRUPTED_SHARE, others, windows)


@eqx.filter_jit
def _read(network: Network, windows: Any, classic: bool) -> Reading:
    return network(windows if classic else windows.at[:, -1].set(0))


@eqx.filter_jit
def _loss(network: Network, shown: Any, windows: Any, classic: bool) -> jax.Array:
    return jnp.square(_read(network, shown, classic).reconstruction - windows).mean()


@eqx.filter_jit
def _train_epoch(network: Network, state: Any, batches: Any, classic: bool) -> tuple[Network, Any, jax.Array]:
    def step(carried: tuple[Network, Any], batch: tuple[jax.Array, jax.Array]) -> tuple[tuple[Network, Any], jax.Array]:
        network, state = carried
        loss, gradient = jax.value_and_grad(_loss)(network, *batch, classic)
        change, state = _OPTIMISER.update(gradient, state)
        return (eqx.apply_updates(network, change), state), loss

    (network, state), losses = jax.lax.scan(step, (network, state), batches)
    return network, state, losses.mean()

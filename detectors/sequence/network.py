"""The network: LSTM 128, LSTM 64, a latent vector, LSTM 64, attention, LSTM 128, attention."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator

WIDE, NARROW = 128, 64


class Reading(NamedTuple):
    reconstruction: Array  # [window, step, field]
    attention: Array  # [window, step, step]; where each output step looks among the encoder's.
    latent: Array  # [window, NARROW]


class Lstm(eqx.Module):
    """A layer over [window, step, feature]. The inputs' part of the gates is one product, outside the loop."""

    from_input: Array
    from_state: Array
    bias: Array

    def __init__(self, inputs: int, units: int, random: Generator) -> None:
        self.from_input, self.from_state = _glorot(inputs, 4 * units, random), _glorot(units, 4 * units, random)
        self.bias = jax.device_put(np.repeat(np.array([0, 1, 0, 0], np.float32), units))  # Start by remembering.

    def __call__(self, steps: Array) -> Array:
        def advance(state: tuple[Array, Array], gates: Array) -> tuple[tuple[Array, Array], Array]:
            hidden, cell = state
            admit, keep, news, show = jnp.split(gates + hidden @ self.from_state, 4, axis=-1)
            cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(news)
            hidden = jax.nn.sigmoid(show) * jnp.tanh(cell)
            return (hidden, cell), hidden

        blank = jnp.zeros((len(steps), len(self.from_state)))
        gates = steps.swapaxes(0, 1) @ self.from_input + self.bias
        return jax.lax.scan(advance, (blank, blank), gates)[1].swapaxes(0, 1)


class Network(eqx.Module):
    encoder: tuple[Lstm, Lstm]
    decoder: tuple[Lstm, Lstm]
    output: Array
    bias: Array

    def __init__(self, fields: int, random: Generator) -> None:
        self.encoder = Lstm(fields, WIDE, random), Lstm(WIDE, NARROW, random)
        self.decoder = Lstm(NARROW, NARROW, random), Lstm(2 * NARROW, WIDE, random)
        self.output, self.bias = _glorot(2 * WIDE, fields, random), jax.device_put(np.zeros(fields, np.float32))

    def __call__(self, windows: Array) -> Reading:
        encoded = self.encoder[0](windows)
        latent = self.encoder[1](encoded)[:, -1:]
        decoded, _ = _attend(self.decoder[0](latent.repeat(windows.shape[1], axis=1)), latent)
        decoded, attention = _attend(self.decoder[1](decoded), encoded)
        return Reading(decoded @ self.output + self.bias, attention, latent[:, 0])


def _attend(queries: Array, values: Array) -> tuple[Array, Array]:
    """Dot-product attention: each query joined to its context, and the weights."""
    weights = jax.nn.softmax(queries @ values.mT)
    return jnp.concatenate([queries, weights @ values], axis=-1), weights


def _glorot(inputs: int, outputs: int, random: Generator) -> Array:
    """Drawn by NumPy, because JAX would compile its generator anew for every shape."""
    limit = np.sqrt(6 / (inputs + outputs))
    return jax.device_put(random.uniform(-limit, limit, (inputs, outputs)).astype(np.float32))

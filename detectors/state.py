"""State as plain arrays: saving it, restoring it and letting it grow."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any  # One element of a structured array. Kernels read and write its columns as attributes.
Snapshot = dict[str, Array]


class IncompatibleStateError(Exception):
    """Saved state has a format that this release does not read."""


class Stateful:
    """Saves every public attribute that is an array or is itself stateful. Other attributes are settings or caches."""

    state_version: ClassVar[int] = 1

    def snapshot(self) -> Snapshot:
        """Copy everything needed to continue with identical results."""
        return copied(self.views())

    def views(self) -> Snapshot:
        """The same without copying, so valid only until the state next changes."""
        state: Snapshot = {"version": np.array(self.state_version)}
        for name, part in self._parts().items():
            if isinstance(part, Stateful):
                state |= nested(name, part.views())
            elif part.dtype.names:
                state |= nested(name, {column: part[column] for column in part.dtype.names})
            else:
                state[name] = part
        return state

    def restore(self, state: Mapping[str, Array]) -> None:
        found = int(state["version"])
        if found != self.state_version:
            raise IncompatibleStateError(
                f"The saved state of {type(self).__name__} has format {found}; this release reads "
                f"{self.state_version}. Run the release that wrote it, or use a new store to relearn the baselines."
            )
        for name, part in self._parts().items():
            if isinstance(part, Stateful):
                part.restore(within(name, state))
            elif part.dtype.names:
                columns = [state[f"{name}.{column}"] for column in part.dtype.names]
                setattr(self, name, np.array(np.rec.fromarrays(columns, part.dtype), part.dtype))
            else:
                setattr(self, name, np.array(state[name]))

    def _parts(self) -> "dict[str, Array | Stateful]":
        public = {name: part for name, part in vars(self).items() if not name.startswith("_")}
        return {name: part for name, part in public.items() if isinstance(part, np.ndarray | Stateful)}


def copied(state: Mapping[str, Array]) -> Snapshot:
    return {name: array.copy() for name, array in state.items()}


def nested(prefix: str, state: Mapping[str, Array]) -> Snapshot:
    return {f"{prefix}.{name}": array for name, array in state.items()}


def within(prefix: str, state: Mapping[str, Array]) -> Snapshot:
    return {name[len(prefix) + 1 :]: array for name, array in state.items() if name.startswith(f"{prefix}.")}


def grown(array: Array, length: int, fill: Any = 0) -> Array:
    """Return the array with at least `length` rows, and some to spare so that growing is rare."""
    if length <= len(array):
        return array
    larger = np.full((length + length // 4, *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger


def to_json_array(plain: Any) -> Array:
    """Hold text or other plain data in a snapshot."""
    return np.frombuffer(json.dumps(plain).encode(), np.uint8)


def from_json_array(array: Array) -> Any:
    return json.loads(array.tobytes())

"""State as plain arrays: saving it, restoring it and letting it grow."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any  # One element of a structured array. Kernels read and write its columns as attributes.
Snapshot = dict[str, Array]


Migration = Callable[[Snapshot], Snapshot]


class FieldSources(NamedTuple):
    """How the value fields have changed since a snapshot."""

    places: list[int | None]  # For each field, its place among the saved ones, or None if it is new.
    saved: int  # How many there were.

    def in_blocks(self, blocks: int) -> list[int | None]:
        """The places, where several blocks of columns each hold every field."""
        return [None if at is None else block * self.saved + at for block in range(blocks) for at in self.places]


class UnreadableStateError(Exception):
    """Saved state is newer than this release, or is not what its version says."""


class ObsoleteStateError(Exception):
    """Saved state is sound, but of no use to the present method or fields. The part must be learned again."""


class Stateful:
    """Saves every public attribute that is an array or is itself stateful. Other attributes are settings or caches.

    To change what is saved, raise `state_version`. Then add the migration from the version before or, if the method
    itself was replaced, raise `oldest_useful_version` too.
    """

    state_version: ClassVar[int] = 1
    oldest_useful_version: ClassVar[int] = 1
    migrations: ClassVar[Mapping[int, Migration]] = {}  # By the version that each starts from.
    growing: ClassVar[tuple[str, ...]] = ()  # Arrays of any length, besides those that begin empty.
    not_by_baseline: ClassVar[tuple[str, ...]] = ()  # Arrays that begin empty, and that a new baseline adds nothing to.

    def snapshot(self) -> Snapshot:
        """Copy everything needed to continue with identical results."""
        return copied(self.views())

    def views(self) -> Snapshot:
        """The same without copying, so valid only until the state next changes."""
        state: Snapshot = {"version": np.array(self.state_version)}
        for name, part in self.parts().items():
            if isinstance(part, Stateful):
                state |= nested(name, part.views())
            elif part.dtype.names:
                state |= nested(name, {column: part[column] for column in part.dtype.names})
            else:
                state[name] = part
        return state

    def restore(self, state: Mapping[str, Array], fields: FieldSources | None = None) -> None:
        """Fill a new object from a snapshot of this or an earlier release. If it raises, nothing has changed."""
        state = self._migrated(dict(state))
        state = state if fields is None else self.with_fields(state, fields)
        # Kernels check no bounds, so a wrong shape must never reach one.
        expected = self.layout()
        for name in sorted(expected.keys() | state.keys()):
            found = _described(state[name], "any" in expected.get(name, "")) if name in state else "nothing"
            if found != expected.get(name):
                raise UnreadableStateError(f"holds {found} in `{name}`, where {expected.get(name, 'nothing')} belongs")
        self.load(state)

    def load(self, state: Snapshot) -> None:
        """Take state that has been migrated and checked. Whoever extends `views` extends this too."""
        for name, part in self.parts().items():
            if isinstance(part, Stateful):
                part.load(within(name, state))
            elif part.dtype.names:
                setattr(self, name, structured(name, state, part.dtype))
            else:
                setattr(self, name, np.array(state[name]))

    def with_fields(self, state: Snapshot, fields: FieldSources) -> Snapshot:
        """The state after value fields were added, removed or reordered."""
        raise ObsoleteStateError("`fields.values` changed")

    def layout(self) -> dict[str, str]:
        """Each saved array's type and shape, as a new object has them."""
        layout = {
            name: _described(array, array.shape[:1] == (0,) or name.partition(".")[0] in self.growing)
            for name, array in self.views().items()
        }
        for name, part in self.parts().items():
            if isinstance(part, Stateful):
                layout |= {f"{name}.{inner}": text for inner, text in part.layout().items()}
        return layout

    def _migrated(self, state: Snapshot) -> Snapshot:
        if "version" not in state:
            raise UnreadableStateError("has no version")
        found = int(state["version"])
        if found < self.oldest_useful_version:
            raise ObsoleteStateError("this release has a new method")
        for version in range(found, self.state_version):
            if version in self.migrations:
                state = self.migrations[version](state) | {"version": np.array(version + 1)}
        if int(state["version"]) != self.state_version:
            raise UnreadableStateError(f"has format {found}, and this release reads {self.state_version}")
        for name, part in self.parts().items():
            if isinstance(part, Stateful):
                state = without(name, state) | nested(name, part._migrated(within(name, state)))
        return state

    def parts(self) -> "dict[str, Array | Stateful]":
        public = {name: part for name, part in vars(self).items() if not name.startswith("_")}
        return {name: part for name, part in public.items() if isinstance(part, np.ndarray | Stateful)}


def _described(array: Array, any_length: bool) -> str:
    sizes = ["any" if any_length and axis == 0 else str(size) for axis, size in enumerate(array.shape)]
    return f"{array.dtype}[{', '.join(sizes)}]"


def structured(name: str, state: Mapping[str, Array], dtype: np.dtype) -> Array:
    """A structured array from its columns, which are saved one by one."""
    return np.array(np.rec.fromarrays([state[f"{name}.{column}"] for column in dtype.names or ()], dtype), dtype)


def renamed(old: str, new: str) -> Migration:
    return lambda state: {new if name == old else name: array for name, array in state.items()}


def rearranged(array: Array, axis: int, fields: FieldSources, fill: Any = 0) -> Array:
    """The array with its axis of value fields in their new order, and `fill` for the new ones."""
    result = array.take([field or 0 for field in fields.places], axis)
    np.moveaxis(result, axis, 0)[[field is None for field in fields.places]] = fill
    return result


def without(prefix: str, state: Mapping[str, Array]) -> Snapshot:
    return {name: array for name, array in state.items() if not name.startswith(f"{prefix}.")}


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
    larger = np.zeros((length + length // 4, *array.shape[1:]), array.dtype)  # Untouched zeros take no memory.
    if not (isinstance(fill, int) and fill == 0):
        larger[len(array) :] = fill
    as_bytes(larger)[: len(array)] = as_bytes(array)
    return larger


def as_bytes(array: Array) -> Array:
    """A view to copy through. NumPy copies a structured array column by column, which is several times slower."""
    return array.view((np.void, array.itemsize)) if array.dtype.names else array


def to_json_array(plain: Any) -> Array:
    """Hold text or other plain data in a snapshot."""
    return np.frombuffer(json.dumps(plain).encode(), np.uint8)


def from_json_array(array: Array) -> Any:
    return json.loads(array.tobytes())

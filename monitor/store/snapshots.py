"""The engine's state in the store.

A stream has two slots, written in turn. They share nothing, so damage to one leaves the other whole. Arrays are
cut into chunks, and a slot is brought up to date by writing only the chunks that differ from what it holds.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from oddlot._detectors.state import Array, Snapshot
from oddlot._monitor.errors import IncompatibleStateError
from oddlot._monitor.store.database import Store
from oddlot._monitor.store.rows import now, replacing
from oddlot._monitor.store.schema import batch_log, chunks, snapshots

FORMAT = 1
CHUNK_BYTES = 1 << 17
CHUNKS_A_STATEMENT = 64
WAY_OUT = "relearn with `oddlot reset all`, which keeps results, decisions and offsets."
Digests = dict[tuple[str, int], bytes]  # By array and first byte.


class DamagedSnapshotError(Exception):
    pass


@dataclass(frozen=True)
class Saved:
    state: Snapshot | None
    slot: int
    sequence: int
    offsets: dict[int, int]
    notes: list[str]


def by_partition(offsets: Mapping[str, int]) -> dict[int, int]:
    """JSON has turned the keys to text."""
    return {int(partition): offset for partition, offset in offsets.items()}


class Image:
    """State cut into chunks. Hashing them takes a while, so it is done before any lock is taken."""

    def __init__(self, state: Mapping[str, Array]) -> None:
        if objects := [name for name, array in state.items() if array.dtype.hasobject]:
            raise TypeError(f"State must be plain arrays, but {objects} hold objects.")
        self.layout = {name: [dtype_to_descr(array.dtype), array.shape] for name, array in state.items()}
        self.state = state
        self.digests: Digests = {key: sha256(data).digest() for key, data in _chunks(state)}
        self.checksum = _checksum(self.digests)


def _checksum(digests: Digests) -> str:
    return sha256(b"".join(digests.values())).hexdigest()


def _chunks(state: Mapping[str, Array]) -> Iterator[tuple[tuple[str, int], memoryview]]:
    for name, array in state.items():
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        for start in range(0, len(data), CHUNK_BYTES):
            yield (name, start), data[start : start + CHUNK_BYTES]


def save(
    connection: sa.Connection,
    stream: str,
    slot: int,
    image: Image,
    sequence: int,
    offsets: Mapping[int, int],
    held: Digests | None = None,
) -> None:
    """Write the slot, whose chunks are `held` if that is known, and drop the log that neither slot needs."""
    if held is not None and not _holds(connection, stream, slot, held):
        held = None  # The store has gone back to before that snapshot.
    _write_chunks(connection, stream, slot, image, held)
    contents = {"arrays": image.layout, "checksum": image.checksum, "sequence": sequence, "offsets": dict(offsets)}
    manifest = json.dumps(contents).encode()
    connection.execute(snapshots.delete().filter_by(stream=stream, slot=slot))
    connection.execute(
        snapshots.insert().values(
            stream=stream,
            slot=slot,
            sequence=sequence,
            format=FORMAT,
            manifest=manifest,
            checksum=sha256(manifest).hexdigest(),
            stored_at=now(),
        )
    )
    previous = sa.select(snapshots.c.sequence).filter_by(stream=stream, slot=1 - slot).scalar_subquery()
    connection.execute(batch_log.delete().where(batch_log.c.stream == stream, batch_log.c.sequence <= previous))


def _holds(connection: sa.Connection, stream: str, slot: int, digests: Digests) -> bool:
    manifest = connection.scalar(sa.select(snapshots.c.manifest).filter_by(stream=stream, slot=slot))
    return isinstance(manifest, bytes) and _checksum(digests).encode() in manifest


def _write_chunks(connection: sa.Connection, stream: str, slot: int, image: Image, held: Digests | None) -> None:
    in_slot = chunks.delete().filter_by(stream=stream, slot=slot)
    if held is None:
        connection.execute(in_slot)
    for name, start in (held or {}).keys() - image.digests.keys():
        connection.execute(in_slot.filter_by(array=name, start=start))
    replace = replacing(connection.dialect.name, chunks)
    # Cut again, an array at a time: one that is not contiguous is copied, and all together would double the memory.
    changed = ((key, data) for key, data in _chunks(image.state) if not held or held.get(key) != image.digests[key])
    while part := list(islice(changed, CHUNKS_A_STATEMENT)):
        rows = [{"array": name, "start": start, "data": data} for (name, start), data in part]
        connection.execute(replace, [{"stream": stream, "slot": slot, **row} for row in rows])


def peek(store: Store, stream: str) -> Saved:
    """Load a stream's snapshot while its owner may be writing the next."""
    with store.reading() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        return load(connection, stream)


def load(connection: sa.Connection, stream: str) -> Saved:
    """The newest snapshot that is whole. Before the first one, the state is None."""
    newest_first = (snapshots.c.sequence.desc(), snapshots.c.stored_at.desc())
    rows = connection.execute(sa.select(snapshots).filter_by(stream=stream).order_by(*newest_first)).all()
    notes: list[str] = []
    for row in rows:
        try:
            return _read(connection, row, notes)
        except DamagedSnapshotError:
            notes.append(
                f"The snapshot of {row.stored_at:%Y-%m-%d %H:%M:%S} UTC is damaged; using the state before it."
            )
    if len(rows) > 1:
        raise IncompatibleStateError(f"Both snapshots in the store are damaged. Restore a backup, or {WAY_OUT}")
    # The log is first shortened by the second snapshot, so here it is still complete.
    return Saved(None, 1 - rows[0].slot if rows else 1, 0, {}, notes)


def _read(connection: sa.Connection, row: sa.Row[Any], notes: list[str]) -> Saved:
    if row.format != FORMAT:
        raise IncompatibleStateError(
            f"The store's snapshot has format {row.format}; this release reads {FORMAT}. "
            f"Run the release that wrote it, or {WAY_OUT}"
        )
    if not isinstance(row.manifest, bytes) or sha256(row.manifest).hexdigest() != row.checksum:
        raise DamagedSnapshotError
    manifest = json.loads(row.manifest)
    state = {name: np.zeros(shape, descr_to_dtype(kind)) for name, (kind, shape) in manifest["arrays"].items()}
    places = dict(_chunks(state))
    query = sa.select(chunks.c.array, chunks.c.start, chunks.c.data).filter_by(stream=row.stream, slot=row.slot)
    with connection.execute(query.execution_options(yield_per=CHUNKS_A_STATEMENT)) as stored:
        for name, start, data in stored:
            place = places.get((name, start))
            if place is None or not isinstance(data, bytes) or len(data) != len(place):
                raise DamagedSnapshotError
            place[:] = data
    if Image(state).checksum != manifest["checksum"]:
        raise DamagedSnapshotError
    return Saved(state, row.slot, manifest["sequence"], by_partition(manifest["offsets"]), notes)

"""What the reporter and feed checks have to say about a chunk."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from oddlot._detectors.state import Array
from oddlot._monitor.checks.columns import EmptyColumns
from oddlot._monitor.checks.rhythm import CALM, GOES_ON, RETURN, SILENCE
from oddlot._monitor.checks.shift import ENDED, MARKET
from oddlot._monitor.config import Config
from oddlot._monitor.engine import wording
from oddlot._monitor.engine.alerts import moved_fields
from oddlot._monitor.engine.chunk import Chunk, Judged, columns_like, identify
from oddlot._monitor.engine.incidents import Signal
from oddlot._monitor.engine.keys import NamedKeys
from oddlot._monitor.records import ORDINARY


def of_rhythm(chunk: Chunk, reporters: NamedKeys, config: Config) -> Iterator[Signal]:
    for beat in chunk.beats:
        kind = "silence" if beat.kind in (SILENCE, RETURN) else "volume"
        if config.checks.silence if kind == "silence" else config.checks.volume:
            reporter = reporters.names(np.array([beat.reporter]))[0] or None if beat.reporter >= 0 else None
            serial, at = int(chunk.serials[beat.row]), int(chunk.ticks.now[beat.row])
            cause = "" if beat.kind == GOES_ON else wording.beat_cause(beat)
            yield Signal(serial, at, kind, reporter, cause, round(beat.actual), ends=beat.kind in (RETURN, CALM))


def of_moves(chunk: Chunk, judged: Judged, fields: list[str]) -> Iterator[Signal]:
    """Market moves, and the ends of shifts. A shift itself is signalled by its records' alerts."""
    kinds = judged.moves["kind"]
    if not len(chosen := np.flatnonzero((kinds == MARKET) | (kinds == ENDED))):
        return
    places = judged.places[chosen]
    for move, place, row in zip(
        judged.moves[chosen], places, identify(chunk.records, chunk.serials, places), strict=True
    ):
        serial, at = row["serial"], int(chunk.ticks.now[place])
        if move["kind"] == ENDED:
            yield Signal(serial, at, "shift", row["reporter"], ends=True)
        else:
            factor, _ = wording.shift_factor(move)
            segment, where = row["segment"], wording.baseline_label(row["levels"], None, len(row["levels"]))
            cause = f"{wording.market_cause(moved_fields(fields, move), where, factor)}. Baselines follow."
            yield Signal(serial, at, "market", None, cause, int(move["values"]), segment, fields[move["field"]])


def of_records(chunk: Chunk, config: Config, empty: EmptyColumns, quiet: Callable[[str], int]) -> Iterator[Signal]:
    """Rejects, duplicates, late reports and columns that have gone empty."""

    def gathered(kind: str, places: Array, topic: pl.Expr) -> Iterator[Signal]:
        return _gathered(chunk, kind, places, topic, quiet(kind)) if len(places) else iter(())

    yield from gathered("rejects", np.flatnonzero(chunk.rejected), pl.col("reason"))
    yield from gathered("duplicates", np.flatnonzero(chunk.duplicate), pl.lit("sent before"))
    accepted = np.flatnonzero(chunk.accepted)
    if not len(accepted):
        return
    if config.fields.reported:
        late = accepted[chunk.records.get_column("late").to_numpy()[accepted]]
        hours = config.checks.late_after.total_seconds() / 3600
        yield from gathered("late", late, pl.lit(f"reported over {hours:.3g} hours after the event"))
    ordinary = accepted[chunk.actions[accepted] == ORDINARY]  # A cancellation need not be filled in.
    for column, (name, filled) in enumerate(zip(config.columns, columns_like(chunk.records, "filled"), strict=True)):
        if (gone := empty.update(column, filled.to_numpy()[ordinary])) is not None:
            yield from gathered("rejects", ordinary[gone], pl.lit(f"nothing in the column {name!r}, once well filled"))


def _gathered(chunk: Chunk, kind: str, places: Array, topic: pl.Expr, quiet: int) -> Iterator[Signal]:
    """One signal for many records. Each spans less than the quiet time, so no incident would have closed within it."""
    records = chunk.records.select("reporter", "reason")[places].with_columns(
        topic=topic, serial=chunk.serials[places], at=chunk.ticks.now[places]
    )
    groups = records.group_by("reporter", "topic", span=pl.col("at") // quiet, maintain_order=True).agg(
        pl.col("serial", "at").min(), until=pl.col("at").max(), records=pl.len()
    )
    for reporter, about, _, serial, at, until, count in groups.iter_rows():
        yield Signal(serial, at, kind, reporter or None, f"1 record: {about}.", count, until=until, topic=about)

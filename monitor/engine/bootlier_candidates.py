"""Ties the findings of whole-window checks to their records, by remembering the few that may yet be named."""

import io

import numpy as np
import polars as pl

from oddlot._detectors.contract import Finding, Report
from oddlot._detectors.state import Array, Snapshot, Stateful
from oddlot._monitor import wording
from oddlot._monitor.chunk import Chunk
from oddlot._monitor.outcome import FINDINGS, table

FEWEST_TO_PRUNE = 20_000
MOST_PARTS = 256
FINDINGS_KEPT = 4_096


class BootlierCandidates(Stateful):
    def __init__(self, fields: list[str], stream: str) -> None:
        self._fields, self._stream = fields, stream
        self._found: dict[int, None] = {}  # Serials, oldest first.
        self._settled: list[pl.DataFrame] = []
        self._recent: list[pl.DataFrame] = []
        self._prune_at = FEWEST_TO_PRUNE

    def update(self, chunk: Chunk, places: Array, reports: list[Report]) -> pl.DataFrame:
        """The FINDINGS table, with each finding's `at`, `low` and `high` too."""
        found = [(name, finding) for report in reports for name, some in report.findings.items() for finding in some]
        found = [pair for pair in sorted(found, key=lambda pair: pair[1].at) if self._is_first(pair[1].serial)]
        findings = self._identified(chunk, found) if found else table([], FINDINGS)
        suspects = [report.suspects for report in reports if report.suspects is not None]
        if suspects and len(kept := places[np.logical_or.reduce(suspects)]):
            self._recent.append(_identities(chunk)[kept])
        if len(self._recent) > MOST_PARTS:
            self._recent = [_copied(self._recent)]
        return findings

    def settle(self, still_suspect: Array) -> None:
        """Let go of the batches behind the recent rows, and now and then of rows that are no longer suspect."""
        if self._recent:
            self._settled.append(_copied(self._recent))
            self._recent = []
        if sum(map(len, self._settled)) > self._prune_at or len(self._settled) > MOST_PARTS:
            self._settled = [_copied([pl.concat(self._settled).filter(pl.col("serial").is_in(still_suspect))])]
            self._prune_at = max(FEWEST_TO_PRUNE, 3 * len(self._settled[0]) // 2)

    def views(self) -> Snapshot:
        parts = self._settled + self._recent
        records = np.frombuffer(_packed(parts) if parts else b"", np.uint8)
        return super().views() | {"records": records, "found": np.array(list(self._found), np.int64)}

    def load(self, state: Snapshot) -> None:
        super().load(state)
        self._found = dict.fromkeys(state["found"].tolist())
        self._settled, self._recent = [pl.read_ipc(state["records"].tobytes())] if len(state["records"]) else [], []

    def _is_first(self, serial: int) -> bool:
        """A record may stand out at several levels, but is reported once."""
        if serial in self._found:
            return False
        self._found[serial] = None
        if len(self._found) > 2 * FINDINGS_KEPT:
            self._found = dict.fromkeys(list(self._found)[-FINDINGS_KEPT:])
        return True

    def _identified(self, chunk: Chunk, found: list[tuple[str, Finding]]) -> pl.DataFrame:
        findings = pl.DataFrame(
            dict(zip(Finding._fields, zip(*(finding for _, finding in found), strict=True), strict=True))
        )
        known = pl.concat([*self._settled, *self._recent, _identities(chunk)], rechunk=False)
        records = known[np.searchsorted(known.get_column("serial").to_numpy(), findings["serial"].to_numpy())]
        rows = [(row[:-1], row[-1] or None) for row in records.select("^level.*$", "reporter").iter_rows()]
        columns: dict[str, list[str | None]] = {
            "finding_id": [f"{self._stream}:{finding.serial}" for _, finding in found],
            "detector": [name for name, _ in found],
            "reporter": [reporter for _, reporter in rows],
            "segment": [wording.segment_label(levels) for levels, _ in rows],
            "baseline": [wording.baseline_label(*row, f.level) for row, (_, f) in zip(rows, found, strict=True)],
            "field": [self._fields[finding.field] for _, finding in found],
        }
        record_ids = records["id"].zip_with(records["id"].is_not_null(), records["serial"].cast(pl.String))
        texts = [pl.Series(name, column, pl.String) for name, column in columns.items()]
        numbers = findings.drop("field").rename({"size": "baseline_size"})
        return numbers.hstack([*texts, record_ids.alias("record_id"), records["time"]])


def _identities(chunk: Chunk) -> pl.DataFrame:
    kept = [column for column in chunk.records if column.name.startswith(("id", "time", "reporter", "level"))]
    return pl.DataFrame([pl.Series("serial", chunk.serials), *kept])


def _copied(parts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.read_ipc(_packed(parts))


def _packed(parts: list[pl.DataFrame]) -> bytes:
    """Arrow's oldest layout copies text, where a gathered column keeps its whole source alive."""
    buffer = io.BytesIO()
    pl.concat(parts, rechunk=True).write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()

"""The configured source as something that the file reader takes, for `init`, `replay` and `backtest`."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from oddlot._monitor.cells import canonical_text
from oddlot._monitor.config.source import SourceSettings
from oddlot._monitor.errors import OddlotError
from oddlot._replay.reading.sources import Source, Sources


def files_of(settings: SourceSettings) -> Sources:
    if settings.folder:
        return settings.path
    if settings.table:
        return copy_table(settings)
    raise OddlotError("No file was given. Name files, folders or globs, or a folder or a table under `[source]`.")


def copy_table(settings: SourceSettings) -> Source:
    """Stream the table to a temporary Parquet file, which can be read many times and stays as it was."""
    from oddlot._replay.sources.database import DatabaseTable  # A folder can do without SQLAlchemy.

    folder = TemporaryDirectory(prefix="oddlot-")
    parts: list[Path] = []
    copy, types = Path(folder.name, "table.parquet"), dict[str, set[pl.DataType]]()
    with closing(DatabaseTable(settings)) as table:
        table.open()
        for frame in table.frames():
            parts.append(Path(folder.name, str(len(parts))))
            frame.write_ipc(parts[-1], compression="lz4")
            for name, kind in frame.schema.items():
                types.setdefault(name, set()).update({kind} - {pl.Null()})
    if not parts:
        raise OddlotError(f"The table {table.name!r} has no rows.")
    common = {name: _common_type(kinds) for name, kinds in types.items()}
    for part in parts:
        frame = pl.read_ipc(part.read_bytes())
        pl.DataFrame([_converted(cells, common[cells.name]) for cells in frame]).write_ipc(part, compression="lz4")
    pl.scan_ipc(parts, glob=False).sink_parquet(copy, compression="lz4")
    for part in parts:
        part.unlink()
    return Source(table.name, copy, copy.stat().st_size, spool=folder)


def _common_type(kinds: set[pl.DataType]) -> pl.DataType:
    if len(kinds) == 1:
        return next(iter(kinds))
    return pl.Float64() if kinds and all(kind.is_numeric() for kind in kinds) else pl.String()


def _converted(cells: pl.Series, kind: pl.DataType) -> pl.Series:
    return canonical_text(cells).alias(cells.name) if kind == pl.String != cells.dtype else cells.cast(kind)

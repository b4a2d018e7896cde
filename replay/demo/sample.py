"""The simulated feed as files, to try the commands on."""

from pathlib import Path

import polars as pl

from oddlot._monitor.errors import OddlotError
from oddlot._replay.simulation import CONFIG_TOML, PLANTED, RECORD_ERRORS, faulty_weeks
from oddlot._replay.writing import replacing, write_table

HISTORY_WEEKS = 3
WRONG_VALUES = (*RECORD_ERRORS, "unit shift", "stale rate", "broken rule", "wrong product")


def write_sample(folder: Path) -> list[Path]:
    """Write some weeks of history, the week after them, and their configuration. KNOWN_ERROR marks wrong records."""
    paths = history, following, config = [folder / name for name in ("history.csv", "next-week.csv", "oddlot.toml")]
    if taken := [path for path in paths if path.exists()]:
        raise OddlotError(f"{taken[0]} is already there. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OddlotError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from None
    is_wrong = pl.col(PLANTED).is_in(WRONG_VALUES).fill_null(False)
    weeks = (week.with_columns(KNOWN_ERROR=is_wrong).drop(PLANTED) for week in faulty_weeks())
    write_table(pl.concat([next(weeks) for _ in range(HISTORY_WEEKS)]), history)
    write_table(next(weeks), following)
    with replacing(config) as file:
        file.write(CONFIG_TOML.encode())
    return paths

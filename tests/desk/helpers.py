from datetime import timedelta

import polars as pl

from tests.monitor.store.outcomes import NOON, commit


def only(desk):
    [item] = desk.worklist(status="all").to_dicts()
    return item


def states(desk):
    return dict(desk.worklist(status="all").select("cause", "status").rows())


def correct(writer, *numbers, status="corrected", at=NOON + timedelta(days=2)):
    commit(writer, corrections=[{"alert_id": f"a{n}", "status": status, "resolved_at": at} for n in numbers])


def answer(path, text):
    """A copy of a CSV file of queries, with every row answered."""
    returned = path.with_name(f"re {path.name}")
    pl.read_csv(path, infer_schema=False).with_columns(pl.lit(text).alias("Your answer")).write_csv(returned)
    return returned

"""How much the shift check says of two real feeds, and how many planted days in the wrong units it finds.

    python -m benchmarks.quality_shifts [--seed 1] [--list]

After the first fifth of a feed, on every fourth day, one of its three largest reporters sends the first value field
multiplied or divided by 1,000. It ends with status 1 if a figure misses its limit.
"""

import argparse
import sys
import tomllib
from typing import Any

import numpy as np
import polars as pl

import oddlot
from benchmarks.quality import show
from benchmarks.quality_errors import Fields
from benchmarks.quality_rules import FEED_NAMES, FEEDS, amount

MOST_SHIFTS, MOST_SHIFTED_PERCENT, MOST_NOTICES, LEAST_FOUND = 12, 0.2, 50, 0.95
FEWEST_RECORDS = 60  # In a planted day.
DAY, FAULT = "day of arrival", "planted fault"


def read(name: str) -> tuple[pl.DataFrame, Fields]:
    """The feed in its order of arrival. Amendments carry old times, so a record's day is that of its neighbours."""
    fields = tomllib.loads((FEEDS / f"{name}.toml").read_text("utf-8"))["fields"]
    day = pl.col(fields["time"]).str.head(10).str.to_date(strict=False).to_physical().fill_null(0)
    feed = pl.read_parquet(FEEDS / f"{name}.parquet")
    return feed.with_columns(day.rolling_median(501, min_samples=1).cum_max().cast(pl.Int64).alias(DAY)), fields


def plant(feed: pl.DataFrame, fields: Fields, seed: int) -> pl.DataFrame:
    reporter, field, random = fields["reporter"], fields["values"][0], np.random.default_rng(seed)
    days = feed[DAY][len(feed) // 5 :].unique().sort().gather_every(4, (seed - 1) % 4)
    largest = feed[reporter].value_counts(sort=True)[reporter]
    faults = pl.DataFrame([days, largest[np.arange(len(days)) % 3]]).with_row_index(FAULT)
    faults = faults.join(feed.group_by(DAY, reporter).len(), [DAY, reporter], maintain_order="left")
    faults = faults.filter(pl.col("len") >= FEWEST_RECORDS).drop("len")
    faults = faults.with_columns(factor=random.choice([0.001, 1_000], len(faults)))
    wrong = (amount(field) * pl.col("factor")).cast(pl.String)
    planted = feed.join(faults, [DAY, reporter], "left", maintain_order="left")
    return planted.with_columns(pl.coalesce(wrong, field).alias(field)).drop("factor")


def replay(feed: pl.DataFrame, fields: Fields) -> oddlot.Replay:
    return oddlot.replay(feed.drop(DAY, FAULT, strict=False), {"fields": fields})


def untouched(feed: pl.DataFrame, fields: Fields) -> tuple[dict[str, Any], pl.DataFrame]:
    """The figures, and the shifts themselves."""
    incidents = replay(feed, fields).incidents
    shifts, notices = incidents.filter(kind="shift"), incidents.filter(kind="market")
    percent = 100 * shifts["records"].sum() / len(feed)
    figures = {"shifts": len(shifts), "records touched, %": percent, "market notices": len(notices)}
    met = len(shifts) <= MOST_SHIFTS and percent <= MOST_SHIFTED_PERCENT and len(notices) <= MOST_NOTICES
    return figures | {"within limits": met}, shifts.select("reporter", "opened_at", "cause")


def found(planted: pl.DataFrame, fields: Fields) -> dict[str, Any]:
    """A day is found if the shift check alerts on its planted field, within an incident of its reporter."""
    result = replay(planted, fields)
    alerts = result.alerts.filter(detector="shift", field=fields["values"][0])
    alerts = alerts.join(result.incidents, ["incident_id", "reporter"], "semi")
    marked = planted.select(FAULT, alerted=pl.int_range(pl.len()).is_in(alerts["serial"].implode())).drop_nulls()
    delays = marked.group_by(FAULT).agg(pl.col("alerted").arg_true().first())["alerted"]
    return {
        "planted days": len(delays),
        "found": delays.count(),
        "median delay, records": delays.median(),
        "their records that alert": marked["alerted"].mean(),
        "within limits": delays.count() >= LEAST_FOUND * len(delays),
    }


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.quality_shifts", description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--seed", type=int, default=1, help="chooses the days and the factors")
    parser.add_argument("--list", action="store_true", help="print each shift of the untouched feeds")
    chosen = parser.parse_args(arguments)
    if not FEEDS.exists():
        parser.error("it needs the real feeds in ../shared/data/feeds")
    quiet, finds = [], []
    for name in FEED_NAMES:
        print(f"Measuring shifts in {name}…", file=sys.stderr)
        feed, fields = read(name)
        figures, shifts = untouched(feed, fields)
        quiet.append({"feed": name} | figures)
        for shift in shifts.rows() if chosen.list else ():
            print(name, *shift)
        streamed = plant(feed, fields, chosen.seed)
        in_files = streamed.sort(DAY, fields["reporter"], maintain_order=True)
        for delivery, planted in (("as it came", streamed), ("a file a reporter a day", in_files)):
            finds.append({"feed": name, "delivery": delivery} | found(planted, fields))
    show("Shifts in the untouched feeds", pl.DataFrame(quiet))
    show("Planted days in the wrong units", pl.DataFrame(finds))
    return not all(row["within limits"] for row in quiet + finds)


if __name__ == "__main__":
    sys.exit(main())

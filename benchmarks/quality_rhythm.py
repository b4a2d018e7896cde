"""The silences and volume incidents that two real feeds open, and how many missed days are found in them.

    python -m benchmarks.quality_rhythm [--list]

Every three weeks, one working day is taken from a reporter that had at least 100 records on it. It counts as found if
an incident of that reporter opens within five days: a silence, or a drop if later files hold a few of that day's
records. `--list` prints the incidents of the untouched feeds.
"""

import sys
import tomllib
from datetime import timedelta
from typing import Any

import polars as pl

import oddlot
from benchmarks.quality import show
from benchmarks.quality_rules import FEED_NAMES, FEEDS

FEWEST_RECORDS, FIRST_WEEK, WEEKS_APART = 100, 6, 3
FOUND_WITHIN = timedelta(days=5)
DATE = pl.col("time").dt.truncate("1d")


def records_of(name: str) -> pl.DataFrame:
    """Only who sent each record, its time, and the day on which it arrived."""
    fields = tomllib.loads((FEEDS / f"{name}.toml").read_text("utf-8"))["fields"]
    time = pl.col(fields["time"]).str.to_datetime(time_zone="UTC", strict=False)
    feed = pl.scan_parquet(FEEDS / f"{name}.parquet").select(time=time, reporter=fields["reporter"], value=1.0)
    return feed.with_columns(arrived=DATE.cum_max()).collect()


def incidents_in(feed: pl.DataFrame) -> pl.DataFrame:
    fields = {"time": "time", "reporter": "reporter", "values": ["value"]}
    found = oddlot.replay(feed.drop("arrived"), {"fields": fields}).incidents
    return found.filter(pl.col("kind").is_in(["silence", "volume", "clock"]))


def days_to_miss(feed: pl.DataFrame) -> pl.DataFrame:
    days = feed.filter(pl.col("arrived") == DATE).group_by("reporter", "arrived").len().drop_nulls()
    days = days.filter(pl.col("len") >= FEWEST_RECORDS, pl.col("arrived").dt.weekday() <= 5).sort("arrived", "reporter")
    week = (pl.col("arrived") - pl.col("arrived").min()).dt.total_days() // 7
    days = days.with_columns(week=week).filter(pl.col("week") >= FIRST_WEEK, pl.col("week") % WEEKS_APART == 0)
    turn = pl.int_range(pl.len()).over("week") == (pl.col("week") * 7 // WEEKS_APART) % pl.len().over("week")
    return days.filter(turn).select("reporter", "arrived")


def judge(name: str, delivery: str, feed: pl.DataFrame) -> tuple[dict[str, Any], pl.DataFrame]:
    untouched, missed = incidents_in(feed), days_to_miss(feed)
    planted = incidents_in(feed.join(missed, ["reporter", "arrived"], "anti", maintain_order="left"))
    in_time = pl.col("opened_at").is_between(pl.col("arrived"), pl.col("arrived") + FOUND_WITHIN)
    found = missed.join(planted, "reporter").filter(in_time)["arrived"].n_unique()
    counts = {kind: len(untouched.filter(kind=kind)) for kind in ("silence", "volume", "clock")}
    return {"feed": name, "delivery": delivery, **counts, "missed days found": f"{found} of {len(missed)}"}, untouched


def main() -> int:
    if not FEEDS.exists():
        sys.exit("It needs the real feeds in ../shared/data/feeds.")
    rows = []
    for name in FEED_NAMES:
        feed = records_of(name)
        in_files = feed.sort("arrived", pl.struct("arrived", "reporter").hash(0), maintain_order=True)
        for delivery, delivered in (("as it came", feed), ("a file a reporter a day", in_files)):
            row, untouched = judge(name, delivery, delivered)
            rows.append(row)
            for incident in untouched.iter_rows(named=True) if "--list" in sys.argv else ():
                print(name, delivery, incident["kind"], incident["reporter"] or "all", incident["cause"], sep=" | ")
    show("Silence and volume: incidents when untouched, and planted days", pl.DataFrame(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""How many of the errors that stand in two real feeds alert, with nothing but what `oddlot init` drafts.

    python -m benchmarks.quality_rules

The draft is made from the first third of each feed, and the whole year is then replayed with it. The errors are
model-labelled, by the queries below. The product knows nothing of these columns.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

import oddlot
from benchmarks.quality import show
from benchmarks.workloads import STREAMS
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling import draft_from_files

FEEDS = STREAMS.with_name("feeds")
FEED_NAMES = ("commodities_2024", "credits_2024")
ID, NOTIONAL = "Dissemination Identifier", "Notional amount-Leg 1"


def amount(name: str) -> pl.Expr:
    return pl.col(name).str.strip_suffix("+").str.replace_all(",", "").cast(pl.Float64, strict=False)


def date(name: str) -> pl.Expr:
    return pl.col(name).str.head(10).str.to_date(strict=False)


ERRORS = {
    "notional of nines": pl.col(NOTIONAL).str.contains(r"^9(?:[,.]?9){8,}\+?$"),
    "negative notional": amount(NOTIONAL) < 0,
    "expired before execution": (date("Execution Timestamp") - date("Expiration Date")).dt.total_days() > 1,
    "notional of 5 for over 10,000": (amount(NOTIONAL) == 5)
    & (amount("Total notional quantity-Leg 1") * amount("Price") > 10_000),
}


def judge(name: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The feed's figures, and those of each kind of error among its new trades."""
    feed = pl.read_parquet(path := FEEDS / f"{name}.parquet")
    with tempfile.TemporaryDirectory() as folder:
        feed.head(len(feed) // 3).write_parquet(third := Path(folder, "third.parquet"))
        config = draft_from_files(third, Formats()).config
    alerts = oddlot.replay(path, config).alerts
    alerted, breaking = alerts["record_id"].unique(), alerts.filter(detector="rule")["record_id"].unique()
    summary = {"feed": name, "rules": len(config.rules)}
    summary |= {"breaking a rule, %": 100 * len(breaking) / len(feed), "alerting, %": 100 * len(alerted) / len(feed)}
    trades, kinds = feed.filter(pl.col("Action type") == "NEWT"), []
    for kind, is_wrong in ERRORS.items():
        if set(is_wrong.meta.root_names()) <= set(feed.columns) and len(wrong := trades.filter(is_wrong)[ID]):
            kinds.append(
                {"feed": name, "error": kind, "trades": len(wrong), "alerted": wrong.is_in(alerted.implode()).sum()}
            )
    return summary, kinds


def main() -> int:
    if not FEEDS.exists():
        print("It needs the real feeds in ../shared/data/feeds.", file=sys.stderr)
        return 2
    summaries, kinds = zip(*map(judge, FEED_NAMES), strict=True)
    show("A year with the drafted configuration", pl.DataFrame(summaries))
    show("Errors that stand in the feeds", pl.DataFrame([kind for own in kinds for kind in own]))
    return 0


if __name__ == "__main__":
    sys.exit(main())

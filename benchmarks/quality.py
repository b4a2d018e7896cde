"""How many planted errors the engine finds within a 1% review budget, beside its peers, and how it explains them.

    python -m benchmarks.quality [--seeds 1 2 3] [--variants standard bursts] [--streams fx] [--no-peers]

The figures depend on the seeds alone. Tune on seeds other than 1 to 5.
"""

import argparse
import sys
import tomllib
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from benchmarks.quality_errors import VARIANTS, Fields, Trial, recall, trials
from benchmarks.quality_peers import peer_scores
from benchmarks.workloads import STREAMS
from oddlot._monitor.config import parse_config
from oddlot._monitor.engine import Engine
from oddlot._monitor.outcome import Original, Outcome
from oddlot._monitor.records import type_records
from oddlot._replay.simulation import PLANTED

STREAM_NAMES = ("fx", "credit_2024", "retail_h1")
CAUSES = {"power of ten": "unit error", "inverted rate": "inverted rate"}  # What an alert should call a kind of error.
BUSY_DAY = 100  # Records. A few stray times do not make a day of the feed.
REVIEW_RATE = 0.01  # Causes are judged on every alert within the budget, not only on the clearest tenth.


def replay(frame: pl.DataFrame, fields: Fields, **alerts: float) -> Outcome:
    config = parse_config({"fields": fields, "alerts": alerts})
    return Engine(config).process(type_records(frame, config, lambda rows: [Original(str(r), None) for r in rows]))


def explained(trial: Trial, fields: Fields, alerts: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """For each planted unit error or inverted rate, what its alert says, if it has one."""
    by_row = {alert["serial"]: alert for alert in alerts.iter_rows(named=True)}
    for row in trial.planted[PLANTED].is_in(list(CAUSES)).arg_true():
        kind, alert = CAUSES[trial.planted[PLANTED][row]], by_row.get(row)
        field = next(name for name in fields["values"] if trial.planted[name][row] != trial.clean[name][row])
        rating = {"kind": kind, "alerted": alert is not None}
        if alert:
            old, new = trial.clean[field][row], trial.planted[field][row]
            rating |= {"right field": alert["field"] == field, "named": alert["cause"] not in ("unusual", "shift")}
            rating["range holds the true value"] = alert["expected_low"] <= old <= alert["expected_high"]
            if rating["named"]:
                rating["right cause"] = alert["cause"].startswith(kind)
                factor_agrees = kind != "unit error" or bool(np.isclose(alert["factor"], new / old, rtol=0.01, atol=0))
                rating["with field and factor"] = rating["right cause"] and rating["right field"] and factor_agrees
        yield rating


def recall_table(recalls: pl.DataFrame) -> pl.DataFrame:
    means = recalls.group_by("variant", "stream", "method", "features", maintain_order=True).mean()
    return means.pivot("method", index=["variant", "stream"], values="recall", aggregate_function="max")


def cause_table(causes: pl.DataFrame) -> pl.DataFrame:
    """Each share is of the errors that reach it: planted, then alerted, then named."""
    both = pl.concat([causes, causes.with_columns(stream=pl.lit("all"), kind=pl.lit("both"))])
    return both.group_by("stream", "kind").agg(pl.len().alias("planted"), pl.all().mean()).sort("kind", "stream")


def untouched(name: str, stream: pl.DataFrame, fields: Fields) -> dict[str, Any]:
    outcome = replay(stream, fields)
    weekdays = stream.group_by(pl.col("time").dt.date()).len().filter(pl.col("time").dt.weekday() <= 5)
    return {
        "stream": name,
        "alerts, % of records": 100 * len(outcome.alerts) / len(stream),
        "incidents a weekday": outcome.incidents["incident_id"].n_unique() / (weekdays["len"] >= BUSY_DAY).sum(),
    }


def show(title: str, table: pl.DataFrame) -> None:
    style: dict[str, Any] = {"tbl_formatting": "MARKDOWN", "tbl_rows": -1, "tbl_cols": -1, "tbl_width_chars": 200}
    with pl.Config(**style, float_precision=3, tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True):
        print(f"\n{title}\n\n{table}")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(1, 6))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--streams", nargs="+", choices=STREAM_NAMES, default=STREAM_NAMES)
    parser.add_argument("--no-peers", action="store_true", help="measure oddlot alone, which is much quicker")
    chosen = parser.parse_args(arguments)
    if not STREAMS.exists():
        parser.error("it needs the real streams in ../shared/data/streams")
    streams = {name: pl.read_parquet(STREAMS / f"{name}.parquet") for name in chosen.streams}
    fields = {name: tomllib.loads((STREAMS / f"{name}.toml").read_text("utf-8"))["fields"] for name in streams}
    recalls, causes = [], []
    for variant, name in product(chosen.variants, streams):
        print(f"Measuring {variant} errors in {name}…", file=sys.stderr)
        for trial in (each for seed in chosen.seeds for each in trials(variant, streams[name], fields[name], seed)):
            outcome = replay(trial.planted, fields[name], rate=REVIEW_RATE)
            scores = {("oddlot", ""): outcome.scores["score"].to_numpy()}
            if not chosen.no_peers:
                scores |= peer_scores(trial.planted, fields[name])
            for (method, features), score in scores.items():
                recalls.append((variant, name, method, features, recall(trial, score)))
            if variant == "standard":
                causes += [{"stream": name} | rating for rating in explained(trial, fields[name], outcome.alerts)]
    columns = ["variant", "stream", "method", "features", "recall"]
    show("Mean recall at a 1% budget", recall_table(pl.DataFrame(recalls, columns, orient="row")))
    if causes:
        show(f"Causes, at alerts.rate = {REVIEW_RATE}", cause_table(pl.DataFrame(causes, infer_schema_length=None)))
    show("Untouched, at the default rate", pl.DataFrame([untouched(n, streams[n], fields[n]) for n in streams]))
    return 0


if __name__ == "__main__":
    sys.exit(main())

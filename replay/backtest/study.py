"""Runs a backtest's replays in turn."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from oddlot._detectors.registry import ALWAYS_ON
from oddlot._monitor.config import ConfigLike, as_config
from oddlot._monitor.errors import OddlotError
from oddlot._replay.backtest import tallies
from oddlot._replay.backtest.evidence import critical_incidents
from oddlot._replay.backtest.history import PastRecords
from oddlot._replay.backtest.planted_faults import episodes, plan_faults
from oddlot._replay.backtest.provenance import describe_inputs
from oddlot._replay.backtest.report import render
from oddlot._replay.backtest.result import Backtest
from oddlot._replay.backtest.trials import Planting, Trials
from oddlot._replay.reading import FeedFiles
from oddlot._replay.reading.sources import Sources
from oddlot._replay.sources.copying import files_of
from oddlot._replay.writing import check_writable, replacing

READING = 0.15  # Its rough share of the work.


def backtest(
    data: Any,
    config: ConfigLike = "oddlot.toml",
    *,
    report: Path | str | None = None,
    against: ConfigLike | None = None,
    label: str | None = None,
    label_value: str | None = None,
    progress: Callable[[float, int], None] = lambda share, records: None,
) -> Backtest:
    """Replay files or a frame in time order, as they are and with planted faults, and write the HTML page `report`.

    `against` is a configuration to compare with. `label` names a column that marks known errors with a yes (1, true),
    or else with `label_value`. `progress` is told the share of the work done, and the records replayed.
    """
    if report is not None and check_writable(report).suffix.lower() not in (".html", ".htm"):
        raise OddlotError(f"The report is a web page. Give it a name that ends in .html, not {report}.")
    if label_value is not None and not label:
        raise OddlotError("--label-value needs --label, which names the column that holds it.")
    config = as_config(config)
    config.require_feed("A backtest")
    sources = files_of(config.source) if data is None else _as_sources(data)
    labelled = [label] if label else []
    files = FeedFiles(sources, config, sort=True, whole=True, also=labelled)
    rival = FeedFiles(files.sources, as_config(against), sort=True, whole=True, also=labelled) if against else None
    with TemporaryDirectory(prefix="oddlot-backtest-") as folder:
        result = _study(files, rival, Path(folder), label, label_value, progress)
    if report is not None:
        with replacing(report) as file:
            file.write(render(result).encode(errors="replace"))
    return result


def _as_sources(data: Any) -> Sources:
    if not hasattr(data, "columns"):
        return data
    table = BytesIO()
    (data if isinstance(data, pl.DataFrame | pl.LazyFrame) else pl.from_pandas(data)).lazy().sink_parquet(table)
    return "table", table.getvalue()


def _study(
    files: FeedFiles,
    rival: FeedFiles | None,
    folder: Path,
    label: str | None,
    label_value: str | None,
    progress: Callable[[float, int], None],
) -> Backtest:
    config, listed = files.config, files.config.alerts.of_values
    history = PastRecords(files, folder / "history", label, lambda share: progress(READING * share, 0))
    is_error = tallies.marks_error(history, label, label_value) if label else None
    planting = Planting.suited_to(history)
    rates, has_actions = planting.rates(history), bool(config.fields.action)
    advance = _meter(progress, history.records * (2 + planting.copies * len(rates) + bool(rival) + has_actions))
    trials = Trials(history, advance)

    results = trials.replay()
    alerts, hourly = results.alerts, tallies.counts_by(history, results, "hour")
    days = tallies.working_days(hourly)
    other = Trials(PastRecords(rival, folder / "rival", label, lambda _: None), advance).replay() if rival else None

    plan = plan_faults(history, days, results.incidents)
    lasting = episodes(history, plan.faults, trials.replay(plan.faults).incidents, anyway=results.incidents)

    # Each detector has a threshold of its own, so one hunt shows what all would catch.
    detectors = list(dict.fromkeys([*listed, *ALWAYS_ON]))
    hunts = {
        rate: trials.hunt(planting, alerts["serial"], detectors if rate == config.alerts.rate else listed, rate)
        for rate in rates
    }
    hunt, hunted_days = hunts[config.alerts.rate], len(days) * planting.copies

    confirmations = None
    if has_actions:  # In time order, a correction would come too soon and flatter `precedent`.
        as_sent = FeedFiles(files.sources, config, whole=True, also=[label] if label else [])
        confirmations = Trials(PastRecords(as_sent, folder / "as sent", label, lambda _: None), advance).confirmations()

    return Backtest(
        config=config,
        against=rival.config if rival else None,
        inputs=describe_inputs(files.sources),
        notes=files.notes,
        summary=results.summary,
        alerts=alerts,
        incidents=results.incidents,
        hourly=hourly,
        reporters=tallies.counts_by(history, results, "reporter"),
        working_days=days,
        confirmations=confirmations,
        critical=critical_incidents(history, results),
        known_errors=tallies.known_errors(history, label, is_error, alerts) if label and is_error is not None else None,
        comparison=tallies.compare(results, other) if other else None,
        planting=planting,
        record_errors=tallies.recall_by_kind(hunt.planted, tallies.raised_by(hunt.alerts, listed)),
        rates=tallies.by_rate(hunts, listed, hunted_days),
        detectors=tallies.by_detector(hunt, detectors, listed, hunted_days),
        lasting_faults=lasting,
        untried=plan.untried,
    )


def _meter(progress: Callable[[float, int], None], total: int) -> Callable[[int], None]:
    done = 0

    def advance(records: int) -> None:
        nonlocal done
        done += records
        progress(min(READING + (1 - READING) * done / total, 1), done)

    return advance

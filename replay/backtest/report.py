"""A backtest as one HTML page that needs nothing else."""

from datetime import datetime, timedelta
from importlib.metadata import version

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from oddlot._monitor.checks.registry import SEVERITY_OF_KIND
from oddlot._replay.backtest import planted_faults, tallies
from oddlot._replay.backtest.charts import Chart, column_chart, share_curve
from oddlot._replay.backtest.conclusion import conclusion, criteria
from oddlot._replay.backtest.provenance import settings_as_toml
from oddlot._replay.backtest.result import Backtest
from oddlot._replay.backtest.trials import WARM_UP

COUNTS = ("incidents", "alerts", "records")
MOST_ROWS, MOST_CRITICAL, MOST_COLUMNS = 12, 200, 130
# Each period's name, its length as Polars spells it and in days, and how a column is labelled.
PERIODS = (
    ("day", "1d", 1, "%d %b"),
    ("week", "1w", 7, "%d %b %y"),
    ("month", "1mo", 31, "%b %Y"),
    ("year", "1y", 366, "%Y"),
)
HOURS = ("hour", "1h", 1 / 24, "%a %H:00")


def render(result: Backtest) -> str:
    pages = Environment(
        loader=PackageLoader("oddlot._replay.backtest"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"count": "{:,}".format, "figure": _figure, "share": _share, "moment": _moment, "span": _span}
    pages.filters |= {"toml": settings_as_toml, "counted": _counted, "day": _day}
    period, timeline = _timeline(result)
    judged = criteria(result)
    return pages.get_template("report.html").render(
        result=result,
        version=version("oddlot"),
        criteria=judged,
        conclusion=conclusion(judged),
        period=period,
        charts={name: column_chart(timeline["label"].to_list(), timeline[name].to_list()) for name in COUNTS},
        uncharted={name: sum(result.reporters[name]) - sum(timeline[name]) for name in COUNTS},
        reporters=result.reporters.sort("incidents", "alerts", "records", descending=True, maintain_order=True),
        kinds=result.incidents.group_by("kind").len().sort("len", "kind", descending=[True, False]),
        incidents=_gravest(result.incidents),
        alerts=tallies.strangest(result.alerts),
        lasting=_lasting_by_kind(result.lasting_faults),
        curve=_curve(result),
        margin=_margin(result.caught, result.planted),
        most=MOST_ROWS,
        most_critical=MOST_CRITICAL,
        warm_up=WARM_UP,
        spell=(planted_faults.LENGTH, planted_faults.FEWEST_RECORDS),
    )


def _timeline(result: Backtest) -> tuple[str, pl.DataFrame]:
    """Counts from the first working day to the last, in the shortest period that fits."""
    first, last = result.working_days[0], result.working_days[-1] + timedelta(hours=23)
    days = (last - first).days + 1
    fitting = (period for period in PERIODS if days / period[2] <= MOST_COLUMNS)
    name, every, _, label = HOURS if days <= 2 else next(fitting, PERIODS[-1])
    counts = tallies.regrouped(result.hourly.filter(pl.col("hour").is_between(first, last)), every)
    starts = pl.select(start=pl.datetime_range(pl.lit(first).dt.truncate(every), last, every))
    timeline = starts.join(counts, "start", "left", maintain_order="left").fill_null(0)
    return name, timeline.with_columns(label=pl.col("start").dt.strftime(label))


def _gravest(incidents: pl.DataFrame) -> pl.DataFrame:
    """The kinds take turns, so that a common one cannot hide the rest."""
    severity = pl.col("kind").replace_strict(SEVERITY_OF_KIND).cast(pl.Enum(["critical", "warning", "info"]))
    turn = pl.col("records").rank("ordinal", descending=True).over("kind")
    return incidents.sort(turn, severity, "opened_at", maintain_order=True)


def _lasting_by_kind(faults: pl.DataFrame) -> pl.DataFrame:
    delay = pl.col("delay")
    return faults.group_by("kind", maintain_order=True).agg(
        planted=pl.len(), caught=delay.count(), typical=delay.median(), longest=delay.max()
    )


def _curve(result: Backtest) -> Chart:
    rates = result.rates
    shares = rates["caught"] / max(result.planted, 1)
    return share_curve([f"{rate:g}" for rate in rates["rate"]], rates["other_alerts_a_day"].to_list(), shares.to_list())


def _margin(caught: int, planted: int) -> float:
    """Half the 95% interval of the recall (Agresti and Coull)."""
    share = (caught + 2) / (planted + 4)
    return 1.96 * (share * (1 - share) / (planted + 4)) ** 0.5


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 or value % 1 == 0 else f"{value:.1f}" if value >= 0.1 else f"{value:.1g}"


def _share(part: float, whole: float = 1) -> str:
    if not whole:
        return "–"
    share = part / whole
    if 0.99 < share < 1:  # Neither 100% nor 0% may stand for "nearly".
        return "over 99%"
    return f"{100 * share:.2g}%" if share < 0.01 else f"{share:.0%}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _day(time: datetime) -> str:
    return f"{time.day} {time:%B %Y}"


def _moment(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if time else "–"


def _span(length: timedelta | None) -> str:
    if length is None:
        return "–"
    minutes = round(length.total_seconds() / 60)
    if minutes >= 90:
        return f"{minutes / 1440:.1f} days" if minutes >= 2 * 1440 else f"{minutes / 60:.2g} hours"
    return _counted(minutes, "minute") if minutes else "under a minute"

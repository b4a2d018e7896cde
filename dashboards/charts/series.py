"""Values in time. A frame's `place` is a time, or a row number where there are no times."""

from collections.abc import Sequence
from datetime import datetime

import altair as alt
import polars as pl

from oddlot._dashboards.charts.base import (
    AnyChart,
    bulk_of,
    coloured,
    commonest,
    count_axis,
    marked_points,
    number_axis,
    number_tip,
    place_axis,
    place_tip,
    thinned,
)
from oddlot._dashboards.theme import BLUE, CATEGORY_COLOURS, GREEN, GREY, VERMILION


def _placed(chart: alt.Chart, places: pl.Series, title: str, log: bool, *tips: alt.Tooltip) -> alt.Chart:
    return chart.encode(
        alt.X("place", **place_axis(places)),
        alt.Y("value", **number_axis(title, log=log, nice=False, padding=14)),
        tooltip=[place_tip(places), number_tip("value", "Value"), *tips],
    )


def _drawable(points: pl.DataFrame, log: bool) -> pl.DataFrame:
    value = pl.col("value").log() if log else pl.col("value")
    points = points.filter(value.is_finite(), pl.col("place").is_not_null())
    bulk = bulk_of(points["place"])
    return thinned(
        points, [pl.col("place").dt.epoch("ms").clip(*bulk) if bulk else pl.col("place").to_physical(), value]
    )


def by_category(points: pl.DataFrame, title: str, *, log: bool) -> alt.Chart:
    """`points` has place, value and category. A click on the legend picks out a category."""
    categories, colours = commonest(points["category"])
    picked = alt.selection_point(name="picked", fields=["category"], bind="legend")
    dots = alt.Chart(_drawable(points.with_columns(categories), log)).mark_circle(size=20).add_params(picked)
    return _placed(dots, points["place"], title, log, alt.Tooltip("category:N", title="Category")).encode(
        color=coloured(colours, "category"), opacity=alt.condition(picked, alt.value(0.7), alt.value(0.05))
    )


def with_flags(points: pl.DataFrame, title: str, *, log: bool = False, size: int = 16) -> alt.Chart:
    """`points` has place, value and flagged."""
    return _placed(marked_points(_drawable(points, log), size=size), points["place"], title, log)


def over_time(points: pl.DataFrame, title: str) -> alt.Chart:
    """`points` has place and value."""
    dots = alt.Chart(_drawable(points, log=False)).mark_circle(size=26, color=BLUE)
    return _placed(dots, points["place"], title, False)


def line_with_flags(points: pl.DataFrame, title: str, threshold: float | None = None) -> AnyChart:
    drawn = _drawable(points, log=False)
    line = _placed(alt.Chart(drawn).mark_line(color=BLUE, strokeWidth=1.2), points["place"], title, False)
    flags = _placed(marked_points(drawn.filter("flagged")), points["place"], title, False)
    if threshold is None:
        return line + flags
    level = alt.Chart(pl.DataFrame({"value": [threshold], "name": "Threshold"})).encode(y="value:Q")
    label = level.mark_text(color=GREY, align="left", dx=4, fontSize=12).encode(text="name:N", x=alt.value("width"))
    return line + level.mark_rule(color=GREY, strokeDash=[5, 4], strokeWidth=1.5) + label + flags


def among_neighbours(points: pl.DataFrame, title: str, low: float | None, high: float | None) -> AnyChart:
    """An alert's value (`flagged`) and its expected range, among its segment's values."""
    shown = pl.concat([points["value"], pl.Series([low, high], dtype=pl.Float64)]).drop_nulls().sort()
    log = shown[0] > 0 and shown[-1] > 30 * shown[0]
    labels = ("Other records", "This record")
    dots = _placed(marked_points(points, labels, size=26), points["place"], title, log)
    if low is None or high is None:
        return alt.layer(dots)
    colour = coloured(dict(zip((*labels, "Expected range"), (BLUE, VERMILION, GREEN), strict=True)))
    band = alt.Chart(pl.DataFrame({"value": [low], "high": high, "kind": "Expected range"}))
    # The edges keep a narrow range visible.
    edges = alt.Chart(pl.DataFrame({"value": [low, high]})).mark_rule(color=GREEN, opacity=0.7).encode(y="value:Q")
    band = band.mark_rect(fillOpacity=0.16).encode(y="value:Q", y2="high", color=colour)
    shape = alt.condition("datum.flagged", alt.value("diamond"), alt.value("circle"))
    return band + edges + dots.encode(color=colour, shape=shape)


def around(places: pl.Series, columns: pl.DataFrame, middle: int, title: str) -> alt.LayerChart:
    """Each column as a line, with a rule at the row `middle`."""
    lines = pl.concat(
        pl.DataFrame({"place": places, "value": column.cast(pl.Float64), "kind": column.name}) for column in columns
    )
    colour = coloured(dict(zip(columns.columns, CATEGORY_COLOURS * len(columns.columns), strict=False)))
    rule = alt.Chart(places[middle : middle + 1].to_frame("place")).mark_rule(color=GREY, strokeDash=[5, 4])
    chart = _placed(alt.Chart(lines).mark_line(point=True), places, title, False).encode(color=colour)
    return rule.encode(alt.X("place", **place_axis(places))) + chart


def hourly(counts: pl.DataFrame, columns: Sequence[str], colours: Sequence[str], title: str) -> alt.Chart:
    """Stacked bars of the named columns, one for each hour in `bucket`."""
    names = [name.capitalize() for name in columns]
    bars = (
        counts.unpivot(list(columns), index="bucket", variable_name="kind")
        .select(pl.col("kind").str.to_titlecase(), "value", place="bucket", end=pl.col("bucket").dt.offset_by("52m"))
        .with_columns(top=pl.col("value").cum_sum().over("place"))
        .with_columns(floor=pl.col("top") - pl.col("value"))
    )
    colour = coloured(dict(zip(names, colours, strict=True)))
    return (
        alt.Chart(bars)
        .mark_rect()
        .encode(
            alt.X("place", **place_axis(bars["place"], "Feed time (UTC)")),
            alt.X2("end"),
            alt.Y("top", **count_axis(title)),
            alt.Y2("floor"),
            colour if len(names) > 1 else colour.legend(None),
            tooltip=[place_tip(bars["place"]), alt.Tooltip("kind:N", title="What"), number_tip("value", "Count")],
        )
    )


def time_mark(time: datetime, label: str) -> alt.LayerChart:
    mark = alt.Chart(pl.DataFrame({"place": [time], "label": label}))
    mark = mark.encode(alt.X("place", **place_axis(mark.data["place"], "Feed time (UTC)")))
    text = mark.mark_text(color=VERMILION, align="right", dx=-5, dy=8, fontSize=12)
    return mark.mark_rule(color=VERMILION, strokeDash=[5, 4]) + text.encode(text="label:N", y=alt.value(0))


def against_rhythm(counts: pl.DataFrame) -> alt.LayerChart:
    """Hourly `received`, and a line for the `usual`."""
    colour = coloured({"Received": BLUE, "Usual for the hour": GREY})
    usual = counts.select(place="bucket", top="usual", kind=pl.lit("Usual for the hour"))
    line = alt.Chart(usual).mark_line(interpolate="step-after", strokeWidth=2)
    bars = hourly(counts, ["received"], [BLUE], "Records an hour").encode(color=colour)
    return bars + line.encode(alt.X("place", **place_axis(usual["place"], "Feed time (UTC)")), y="top:Q", color=colour)

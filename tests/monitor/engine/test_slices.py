import polars as pl

from oddlot._monitor.engine.slices import slice_of_move
from tests.feeds import Run, configured, interrupted, scaled, trades

ROW = pl.int_range(pl.len())


def slices_of(run):
    return dict(run.table("slices").unique("slice_id", keep="first")["slice_id", "values"].rows())


def test_an_alert_in_a_thin_segment_keeps_the_wider_values_that_judged_it():
    config = configured({"segment": ["pair", "product"]})
    product = pl.when(ROW == 2_500).then(pl.lit("rare")).otherwise(pl.lit("spot"))
    feed = scaled(trades(3_000), ROW == 2_500, 1_000, "rate").with_columns(product=product)
    run = Run(feed, config)
    alert = run.alerts.filter(serial=2_500).row(0, named=True)
    assert alert["baseline"] == feed["pair"][2_500]
    values = slices_of(run)[alert["slice_id"]]
    assert len(values) > 100
    assert values == feed[:2_500].filter(pair=alert["baseline"])["rate"].cast(pl.Float32).tail(len(values)).to_list()
    assert slices_of(interrupted(feed, config, seed=1)) == slices_of(run)


def test_a_market_move_keeps_its_values_from_before_and_after():
    run = Run(scaled(trades(8_000), (ROW >= 5_000) & (pl.col("pair") == "USD/ILS"), 1.08, "rate", "leg2"))
    at, cause = run.incidents.filter(kind="market").select(pl.col("updated_at").to_physical(), "cause").row(0)
    values = slices_of(run)[slice_of_move(at, cause)]
    assert 1.06 < values[-1] / values[0] < 1.1

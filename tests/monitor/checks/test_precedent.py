import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlot._monitor.engine import Engine, core
from oddlot._monitor.outcome import Lesson
from tests.feeds import Run, assert_same, configured, interrupted, trades

ROW = pl.int_range(pl.len())
AMENDABLE = {"action": "action", "reference": "original"}
HABIT = (pl.col("bank") == "North") & (pl.col("pair") == "USD/JPY") & (pl.col("package") == "no")


def with_a_habit(count=12_000, share=0.8, fix=None):
    """North's yen trades are all packages, but it often says not, and mostly corrects that 100 records later."""
    random = np.random.default_rng(5)
    feed = trades(count).with_columns(
        package=pl.Series(random.choice(["no", "yes"], count)),
        venue=pl.Series(random.choice(["A", "B", None], count).tolist()),
        event=pl.lit("TRAD"),
        stamp=pl.col("time"),
        action=pl.lit("NEWT"),
        original=pl.lit(None, pl.String),
        place=ROW,
    )
    corrections = feed.filter(HABIT & pl.Series(random.random(count) < share)).with_columns(
        pl.col("place") + 100,
        **(fix or {"package": pl.lit("yes")}),
        id=pl.format("C{}", "id"),
        original="id",
        action=pl.lit("CORR"),
        event=pl.lit(None, pl.String),  # These two describe the message, and so change in every correction.
        stamp=pl.col("time") + timedelta(hours=25),
    )
    return pl.concat([feed, corrections]).sort("place", maintain_order=True).drop("place")


@pytest.fixture(scope="module")
def feed():
    return with_a_habit()


@pytest.fixture(scope="module")
def run(feed):
    return Run(feed, configured(AMENDABLE))


def test_a_habit_alerts_with_its_evidence_and_likely_right_value(feed, run):
    alerts = run.alerts.filter(detector="precedent")
    habitual = feed[4_000:].filter(HABIT, action="NEWT")["id"]
    assert alerts["record_id"].is_in(feed.filter(HABIT)["id"].implode()).all()
    assert habitual.is_in(alerts["record_id"].implode()).mean() > 0.95
    sentence = (
        r"package is no. North later corrected package on (\d+) of (\d+) recent records like this one, usually to yes."
    )
    wrong, seen = map(int, re.fullmatch(sentence, alerts["explanation"][-1]).groups())
    assert wrong / seen == pytest.approx(0.8, abs=0.1)
    assert set(run.table("changes")["field"]) == {"package"}


def test_the_risk_is_a_probability_and_is_null_until_something_is_corrected(feed, run):
    scores = run.table("scores").hstack(feed.select("action", habit=HABIT))
    assert scores[: feed["action"].index_of("CORR")]["risk"].is_null().all()
    late = scores[6_000:].filter(action="NEWT")
    assert late.filter("habit")["risk"].mean() == pytest.approx(0.8, abs=0.1)
    assert set(late.filter("habit")["risk_field"]) == {"package"}
    assert late.filter(~pl.col("habit"))["risk"].mean() < 0.02


def test_its_alerts_page_nobody_and_wait_for_the_senders_usual_time(feed, run):
    alerts = run.alerts.filter(detector="precedent")
    assert alerts["incident_id"].is_null().all()
    corrected = pl.col("record_id").is_in(feed["original"].implode())
    assert alerts.select(((pl.col("status") == "corrected") == corrected).all()).item()
    assert set(alerts["review_at"] - alerts["time"]) == {timedelta(hours=1)}


def test_a_cell_that_is_usually_filled_in_or_emptied_is_learned_too():
    for fix, words in ((pl.lit("Z"), "venue is empty. .* usually to Z"), (pl.lit(None, pl.String), "leaving it empty")):
        alerts = Run(with_a_habit(fix={"venue": fix}), configured(AMENDABLE)).alerts
        assert alerts["explanation"].str.contains(words).sum() > 50


def test_a_rare_habit_raises_nothing():
    assert Run(with_a_habit(share=0.2), configured(AMENDABLE)).alerts.filter(detector="precedent").is_empty()


def test_batches_restarts_evictions_and_the_columns_of_a_batch_change_nothing(feed, monkeypatch):
    monkeypatch.setattr(core, "SWEEP", 512)
    config = configured(AMENDABLE, limits={"ids": 4_000})
    whole = Run(feed, config)
    assert len(whole.alerts.filter(detector="precedent")) > 100
    assert_same(whole, interrupted(feed, config, 4))
    run = Run(feed[:0], config)
    for piece in [*feed[:2_000].iter_slices(40), feed[2_000:]]:
        run.feed(piece.select(name for name in reversed(piece.columns) if piece[name].count()))
    assert_same(whole, run)


def test_without_corrections_it_is_silent_and_keeps_next_to_nothing(feed):
    run = Run(feed.filter(action="NEWT"), configured(AMENDABLE))
    assert run.table("scores")["risk"].is_null().all()
    assert sum(array.nbytes for name, array in run.engine.views().items() if name.startswith("precedent.")) < 1_000


def lessons(alerts, verdict):
    return [Lesson(**row) for row in alerts.with_columns(verdict=pl.lit(verdict)).select(Lesson._fields).to_dicts()]


def taught(state, config, later, *batches):
    engine = Engine(config, context=True)
    engine.restore(state)
    for batch in batches:
        engine.teach(batch)
    return Run(later, engine=engine)


def test_error_verdicts_make_like_records_alert_and_undoing_them_undoes_that():
    """North's shekel rate is now and then tripled, so often that the scorer comes to pass it."""
    is_off = (pl.col("bank") == "North") & (pl.col("pair") == "USD/ILS") & (ROW % 4 == 0) & (ROW > 2_000)
    feed = trades(12_000).with_columns(off=is_off, rate=pl.when(is_off).then(pl.col("rate") * 3).otherwise("rate"))
    config = configured({"values": ["rate"], "ignore": ["off"]})
    past, later = Run(feed[:9_000], config), feed[9_000:]
    first = past.alerts.filter(pl.col("record_id").is_in(feed.filter("off")["id"].implode()))[0]
    state, judged = past.engine.snapshot(), pl.concat(first.with_columns(alert_id=pl.lit(name)) for name in "abc")
    untaught = taught(state, config, later)
    assert len(untaught.alerts) < later["off"].sum() / 2

    alerts = taught(state, config, later, lessons(judged, "error")).alerts.filter(detector="precedent")
    assert alerts["record_id"].to_list() == later.filter("off")["id"].to_list()
    assert "3 records like this one from North were judged errors" in alerts["explanation"][0]
    assert taught(state, config, later, lessons(judged[:2], "error")).alerts.filter(detector="precedent").is_empty()
    assert_same(untaught, taught(state, config, later, lessons(judged, "error"), lessons(judged, None)))


def test_expected_lowers_the_risk_of_like_records(feed):
    config = configured(AMENDABLE)
    past = Run(feed[:9_000], config)
    state, judged = past.engine.snapshot(), past.alerts.filter(detector="precedent")[-1:]
    before, after = (taught(state, config, feed[9_000:], *some) for some in ([], [lessons(judged, "expected")]))
    assert len(before.alerts.filter(detector="precedent")) > 50
    assert after.alerts.filter(detector="precedent").is_empty()
    others = feed[9_000:].select(~HABIT).to_series()
    assert_frame_equal(before.table("scores").filter(others), after.table("scores").filter(others))


def judged_errors(field, value, low, high, **others):
    """Three `error` verdicts on North's shekel trades."""
    cells = {"detector": "density", "reporter": "North", "segment": "USD/ILS", "cause": "unusual", "factor": None}
    cells |= {"field": field, "value": value, "expected_low": low, "expected_high": high, "cell": str(value)}
    return [Lesson(name, "error", **cells | {"explanation": f"{field} is unusual."} | others) for name in "abc"]


@pytest.mark.parametrize(
    "judged",
    [
        judged_errors("rate", 3.9, None, None, detector="precedent"),
        judged_errors("rate", 3.5, 0.1, 100.0, cause="placeholder"),
        judged_errors("rate", 3.7, 30.0, 40.0, explanation="rate: unusual."),
    ],
    ids=["by precedent", "within its range", "abridged"],
)
def test_error_verdicts_never_accuse_ordinary_values(judged):
    engine = Engine(configured(), context=True)
    engine.teach(judged)
    assert Run(trades(600), engine=engine).alerts.filter(detector="precedent").is_empty()


def test_error_verdicts_on_a_habit_accuse_no_record_outside_it_and_keep_its_evidence():
    """Only trades on venue A are corrected. Elsewhere the same cell is right."""
    feed = with_a_habit().filter((pl.col("action") == "NEWT") | (pl.col("venue") == "A"))
    config = configured(AMENDABLE)
    past, later = Run(feed[:9_000], config), feed[9_000:]
    judged = lessons(past.alerts.filter(detector="precedent")[-20:], "error")
    alerts = taught(past.engine.snapshot(), config, later, judged).alerts.filter(detector="precedent")
    assert len(alerts) > 20 and set(alerts.join(later, left_on="record_id", right_on="id")["venue"]) == {"A"}
    assert alerts["explanation"].str.ends_with("usually to yes.").mean() > 0.9


def test_a_small_correction_closes_an_alert_that_verdicts_raised():
    config, feed = configured({"action": "action"}), trades(10).with_columns(action=pl.lit("NEWT"))
    trade = feed[-1].with_columns(bank=pl.lit("North"), pair=pl.lit("USD/ILS"), rate=3.8)
    engine = Engine(config, context=True)
    engine.teach(judged_errors("rate", 3.8, 3.68, 3.72))
    run = Run(pl.concat([feed[:-1], trade, trade.with_columns(action=pl.lit("CORR"), rate=3.7)]), engine=engine)
    assert run.alerts.filter(detector="precedent")["status"].to_list() == ["corrected"]


def test_a_daily_files_date_and_a_messages_own_id_are_not_taken_for_corrections():
    """Each working day's file begins with corrections of the last one's, under their own ids."""
    days, files = pl.date_range(date(2024, 1, 5), date(2024, 1, 31), eager=True), []
    for number, day in enumerate(days.filter(days.dt.weekday() < 6)):
        new = trades(30, prefix=f"{number}-").with_columns(
            time=pl.lit(day), action=pl.lit("NEWT"), book=pl.format("book {}", ROW % 7)
        )
        earlier = [file.tail(2).with_columns(action=pl.lit("CORR"), book=pl.lit("other")) for file in files[-1:]]
        sent = pl.concat([*earlier, new], how="diagonal")
        files.append(sent.with_columns(sent=pl.lit(day), message=pl.format("m{}-{}", pl.lit(number), ROW)))
    changes = Run(pl.concat(files), configured({"action": "action"})).table("changes")
    assert changes["field"].to_list() == ["book"] * 2 * (len(files) - 1)

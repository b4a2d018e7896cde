import csv
import tomllib

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from oddlot._monitor.config import load_config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.kafka.embedded import embedded_broker
from oddlot._monitor.settings.formats import Formats
from oddlot._replay.profiling import draft_from_files
from oddlot._replay.profiling.wording import as_toml
from oddlot._replay.publish import Publisher
from oddlot._replay.reading import FeedFiles
from oddlot._replay.simulation import feed_config, simulate
from oddlot.cli import app
from tests.support import shared

CHANCE = np.random.default_rng(3)
PAYMENTS = pl.DataFrame(
    {"Date": [f"2024-01-{1 + n // 10:02}" for n in range(300)], "Amount": CHANCE.lognormal(5, 1, 300).round(2)}
)

SIMULATED_FIELDS = feed_config().fields.model_copy(update={"ignore": []})


def fields_of(*frames):
    draft = draft_from_files([(f"{n}.csv", frame.write_csv().encode()) for n, frame in enumerate(frames)], Formats())
    return tomllib.loads(as_toml(draft))["fields"]


def init(*arguments):
    return CliRunner().invoke(app, ["init", *map(str, arguments)], catch_exceptions=False).output


def test_every_field_of_the_simulated_feed_is_recognised():
    draft = draft_from_files(("fx.csv", simulate(days=2, per_day=1500).write_csv().encode()), Formats())
    assert draft.config.fields == SIMULATED_FIELDS.model_copy(update={"ignore": []})


def test_ids_and_codes_are_not_amounts():
    codes = {
        "Invoice No": CHANCE.integers(1, 10**6, 300),
        "Cost Centre": CHANCE.integers(1, 900, 300),
        "GL": CHANCE.integers(400_000, 500_000, 300),
        "Year": [2024] * 300,
        "n": range(300),
        "Number of items": CHANCE.integers(1, 9, 300),
    }
    assert fields_of(PAYMENTS.hstack(pl.DataFrame(codes)))["values"] == ["Amount", "Number of items"]


def test_debits_and_credits_are_both_watched():
    amount = pl.col("Amount")
    ledger = PAYMENTS.select(
        "Date", Debit=pl.when(amount < 400).then(amount), Credit=pl.when(amount >= 400).then(amount)
    )
    assert fields_of(ledger)["values"] == ["Debit", "Credit"]


def test_an_id_must_be_unique_in_all_the_files(monkeypatch):
    monkeypatch.setattr("oddlot._replay.reading.whole.SAMPLE_ROWS", 200)
    numbered = PAYMENTS.with_row_index("Payment ID", 7000)
    assert fields_of(numbered)["id"] == "Payment ID"
    assert "id" not in fields_of(numbered, numbered.tail(1))
    assert "id" not in fields_of(numbered.rename({"Payment ID": "Row No"}))


def test_the_segment_is_what_predicts_the_values():
    sizes = CHANCE.integers(0, 3, 300)
    frame = PAYMENTS.with_columns(
        pl.col("Amount") * 100.0**sizes,
        a=pl.Series(CHANCE.choice(list("xyz"), 300)),
        b=pl.Series(list("pqr")).gather(sizes),
    )
    assert fields_of(frame)["segment"] == ["b"]


def test_any_header_makes_valid_toml():
    name = 'Amount "=1+1" \\ [x] \x7f 💷'
    assert fields_of(PAYMENTS.rename({"Amount": name}))["values"] == [name]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (PAYMENTS.drop("Date"), "No column holds dates"),
        (PAYMENTS.drop("Amount"), "amount"),
        (PAYMENTS[:0], "no records"),
    ],
)
def test_data_that_is_no_feed_is_refused(frame, cause):
    with pytest.raises(OddlotError, match=cause):
        fields_of(frame)


def test_init_asks_about_ambiguous_dates_and_never_overwrites(tmp_path):
    data, out = tmp_path / "a.csv", tmp_path / "a.toml"
    data.write_text("Date,Amount\n01/02/2024,5.5\n03/02/2024,7\n")
    with pytest.raises(OddlotError, match=r"'Date'.*--date-order"):
        init(data, "--out", out)
    assert "2024-02-01 to 2024-02-03" in init(data, "--out", out, "--date-order", "day-first")
    with pytest.raises(OddlotError, match="--force"):
        init(data, "--out", out, "--date-order", "month-first")
    assert load_config(out).formats.date_order == "day-first"


@pytest.mark.parametrize("number", range(12))
def test_published_spending_files_add_up(tmp_path, number):
    with shared("data/messy/EXPECTED.tsv").open(encoding="utf-8") as file:
        expected = list(csv.DictReader(file, delimiter="\t"))[number]
    path = shared(f"data/messy/{expected['name']}")
    init(path, "--out", tmp_path / "a.toml")
    config = load_config(tmp_path / "a.toml")
    assert (config.fields.time, config.fields.values) == (expected["time_column"], [expected["amount_column"]])
    records = pl.concat(batch.records for batch in FeedFiles(path, config).batches())
    assert not records["reason"].count()
    assert not records["id"].drop_nulls().is_duplicated().any()
    assert len(records) == int(expected["rows"])
    assert records["value0"].sum() == pytest.approx(float(expected["total"]), abs=0.01)
    assert [f"{records['time'].min():%F}", f"{records['time'].max():%F}"] == [expected["first"], expected["last"]]


def test_the_real_fx_day_gets_its_usual_fields():
    day = "data/raw/CFTC_CUMULATIVE_FOREX_2024_01_22"
    corrections = {"action": "Action type", "reference": "Original Dissemination Identifier"}
    expected = load_config(shared(f"{day}.toml")).fields.model_copy(update=corrections)
    assert draft_from_files(shared(f"{day}.zip"), Formats()).config.fields.model_dump() == expected.model_dump()


def test_a_topic_is_sampled(tmp_path):
    with embedded_broker() as brokers:
        with Publisher(feed_config(kafka={"brokers": brokers, "topic": "trades"})) as publisher:
            publisher.send(simulate(days=2, per_day=1500))
        init("--topic", "trades", "--brokers", brokers, "--out", tmp_path / "a.toml")
    config = load_config(tmp_path / "a.toml")
    assert (config.fields, config.kafka.topic, config.kafka.brokers) == (SIMULATED_FIELDS, "trades", brokers)

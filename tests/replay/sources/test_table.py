"""A database table or view as the source."""

import json
import time
from decimal import Decimal

import polars as pl
import pytest

import oddlot as api
from oddlot._monitor.cells import parse_labels
from oddlot._monitor.config import load_config
from oddlot._monitor.config.source import SourceSettings
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.live.loop import Loop
from oddlot._monitor.live.resetting import reset
from oddlot._replay.sources import database
from oddlot._replay.sources.database import DatabaseTable, _column, split_off_password
from oddlot._replay.sources.table import TableSource
from tests.monitor.live.site import trades
from tests.replay.sources.test_folder import causes
from tests.services.postgres import PASSWORD
from tests.support import oddlot, wait_for

FEED = trades()[:600]


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, open_site):
    return open_site(request.param)


def test_ties_in_a_view_with_no_key_lose_and_double_nothing(site):
    columns = ", ".join(f'"{name}"' for name in FEED.columns)
    site.execute(
        f'CREATE VIEW daily AS SELECT date("{site.config.fields.time}") AS day, {columns} FROM {site.sql_name}'
    )
    site.configure(source={"table": "daily", "cursor": "day"})
    for part in (FEED[:10], FEED[10:30], FEED[29:30], FEED[30:]):
        site.publish(part)
        assert site.run()["received"] == len(part)
    site.execute(f'UPDATE {site.sql_name} SET "AMOUNT1" = 5 WHERE n > 590')
    site.publish(FEED[-1:].with_columns(UTI=pl.lit("new"), AMOUNT1=None, AMOUNT2=None, RATE=None))
    assert site.run()["received"] == 1
    assert site.table("rejects")["record_id"].to_list()[-1] == "new"


def test_a_record_that_is_inserted_again_is_a_duplicate_though_its_cursor_differs(site):
    for _ in range(2):
        site.publish(FEED[:20])
    assert site.run()["duplicate"] == 20


def test_a_transaction_that_stays_open_past_the_overlap_loses_no_row(open_site):
    site = open_site("postgres", source={"overlap": "0.01s"})
    with site.running(), site.connect() as slow:
        site.insert(slow, FEED[:100])
        for end in (200, 300, 400):
            site.publish(FEED[end - 100 : end])
            site.await_received(end - 100)
            time.sleep(0.3)
        slow.commit()
        site.await_received(400, 30)
        wait_for(lambda: len(site.table("source_parts")) == 1)
    assert site.received() == 400


def test_a_late_row_that_a_deletion_hides_from_the_count_is_found_when_its_stretch_closes(site):
    numbered = FEED.with_columns(n=pl.int_range(pl.len()) * 2)
    for part in (numbered[:100], numbered[100:200]):
        site.publish(part)
        site.run()
    site.publish(numbered[200:201].with_columns(n=7))
    site.execute(f"DELETE FROM {site.sql_name} WHERE n = 4")
    site.configure(source={"overlap": "0.01s"})
    assert [site.run()["received"] for _ in range(2)] == [1, 0]
    assert len(site.table("source_parts")) == 1


def test_a_cursor_that_starts_again_is_an_incident_with_a_way_out(site):
    site.configure(source={"overlap": "0.01s"})
    for part in (FEED[:100], FEED[100:200], FEED[:0]):
        site.publish(part)
        site.run()
    site.execute(f"DELETE FROM {site.sql_name}")
    site.publish(FEED[200:250].with_columns(n=pl.int_range(pl.len())))
    assert site.run()["received"] == 0
    assert "oddlot reset source" in causes(site)[0]
    reset(site.config, ["source"], TableSource)
    assert site.run()["received"] == 50 and not causes(site)


def test_rows_without_a_cursor_are_reported(site):
    site.configure(source={"cursor": "AMOUNT1"})
    site.publish(pl.concat([FEED[:10], FEED[10:12].with_columns(AMOUNT1=None)], how="vertical_relaxed"))
    assert site.run()["received"] == 10
    assert "2 rows with no 'AMOUNT1'" in causes(site)[0]


def test_postgresql_types_are_read_and_a_time_can_be_the_cursor(open_site):
    site = open_site(
        "postgres", base='[fields]\nid = "id"\ntime = "at"\nvalues = ["amount"]\n[formats]\ndecimal = ","\n'
    )
    site.execute(
        "CREATE TABLE t (id numeric(30), at timestamptz, amount numeric(9, 3), ends date, more jsonb, l int[])"
    )
    row = "({}, '2024-03-01 12:00:00.25+02', 1.234, 'infinity', '{{\"a\": 1}}', '{{1}}')"
    with site.connect() as database:
        schema = database.execute("SELECT current_schema()").fetchone()[0]
    site.configure(source={"table": f"{schema}.t", "cursor": "at"})
    for number in (1, 2):
        site.execute(f"INSERT INTO t VALUES {row.format(10**25 + number)}")
        totals = site.run()
        assert (totals["received"], totals["rejected"], totals["duplicate"]) == (1, 0, 0)
    scores = api.replay(None, site.config).scores
    assert scores["amount"].to_list() == [1.234] * 2
    assert f"{scores['at'][0]:%H:%M:%S.%f}" == "10:00:00.250000"


@pytest.mark.parametrize("cell", [7, 1.234, Decimal("1.50"), "007", 2**62 + 1, float("nan")])
def test_a_cell_reads_the_same_whatever_shares_its_batch(cell):
    labels = {parse_labels(_column("x", [cell, other]))[0] for other in (None, 1, 2.5, "text", Decimal(3), 2**70)}
    assert len(labels) == 1


def test_the_table_cannot_be_written_to(site):
    table = DatabaseTable(site.config.source)
    with pytest.raises(OddlotError, match=r"read.?only"), table._reading() as connection:
        connection.exec_driver_sql("CREATE TABLE intruder (x int)")
    table.close()


@pytest.mark.parametrize(
    ("sections", "message"),
    [({"source": {"cursor": "N"}}, "Did you mean 'n'"), ({"fields": {"id": "UTIS"}}, "Did you mean 'UTI'")],
)
def test_a_wrong_name_is_one_message(site, sections, message):
    site.configure(**sections)
    with pytest.raises(OddlotError, match=message):
        site.run()


def test_an_outage_is_waited_for_and_the_password_is_never_shown(open_site, postgres, logged, caplog, monkeypatch):
    site = open_site("postgres")
    site.publish(FEED[:100])
    with site.running():
        site.await_received(100)
        postgres.stop("immediate")
        try:
            wait_for(lambda: logged("source_unavailable"))
        finally:
            postgres.start()
        site.publish(FEED[100:])
        site.await_received(600)
    assert site.received() == 600
    assert PASSWORD not in caplog.text + repr(site.config) + site.config.model_dump_json()
    monkeypatch.setenv("SOURCE_PASSWORD", "mistaken")
    site.configure(source={"password": {"env": "SOURCE_PASSWORD"}})
    with pytest.raises(OddlotError, match="authentication failed") as refusal:
        site.run()
    assert "mistaken" not in str(refusal.value)


def test_init_replay_and_backtest_read_a_table(open_site, tmp_path, monkeypatch):
    site, drafted = open_site("postgres"), tmp_path / "drafted.toml"
    site.publish(trades())
    said = oddlot("init", "--url", site.url, "--table", site.NAME, "--out", drafted).stdout
    assert PASSWORD not in said + drafted.read_text()
    config = load_config(drafted)
    assert (config.source.cursor, config.fields.time) == ("n", site.config.fields.time)
    assert "n" in config.fields.ignore
    monkeypatch.setenv(config.source.password.env, PASSWORD)
    assert json.loads(oddlot("replay", "--config", drafted, "--json").stdout)["received"] == len(trades())

    monkeypatch.setattr("oddlot._replay.sources.database.ROWS_AT_ONCE", 1000)
    from_table, from_frame = (api.replay(data, site.config).alerts["alert_id", "p_value"] for data in (None, trades()))
    assert len(from_table) and from_table.equals(from_frame)
    assert f"{len(trades()):,}" in oddlot("backtest", "--config", site.path, "--report", tmp_path / "a.html").stdout


def test_no_query_stays_open_on_sqlite_while_the_monitor_does_other_work(open_site, monkeypatch):
    site, read = open_site("sqlite"), Loop._read
    site.publish(FEED)

    def read_then_lock(loop):
        read(loop)
        with site.connect() as writer:
            writer.executescript("PRAGMA busy_timeout = 0; BEGIN EXCLUSIVE; ROLLBACK")

    monkeypatch.setattr(database, "ROWS_AT_ONCE", 100)
    monkeypatch.setattr(Loop, "_read", read_then_lock)
    assert site.run()["received"] == 600


@pytest.mark.parametrize("url", ["postgresql://u:hunter2@db/d?port=x", "postgresql+a+b://u:hunter2@db/d"])
def test_a_url_that_sqlalchemy_refuses_gets_one_message_without_its_password(url):
    with pytest.raises(OddlotError, match="wrong driver, host or port") as error:
        DatabaseTable(SourceSettings(url=url, table="t", cursor="n"))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("option", ["odbc_connect=UID%3Du%3BPWD%3Dhunter2", "access_token=hunter2"])
def test_a_secret_among_the_options_stays_out_of_the_draft(option):
    assert split_off_password("mysql://u@db/d?passwd=hunter2") == ("mysql://u@db/d", True)
    with pytest.raises(OddlotError, match="--password-env"):
        split_off_password(f"mssql+pyodbc:///?{option}")

"""What the first release stored appears on the worklist in the right states."""

import lzma
from datetime import timedelta

import sqlalchemy as sa
from alembic import command, config

from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.store import StreamWriter
from oddlot._monitor.store.connecting import create_engine, resolve_url
from oddlot._monitor.store.database import MIGRATIONS
from oddlot._replay.desk import open_triage
from tests.monitor.store.outcomes import NOON, alert, commit, incident
from tests.monitor.store.releases.write import FOLDER

RULE = {"detector": "rule", "cause": "broken rule"}


def write_as_first_release(url, **tables):
    engine = create_engine(resolve_url(StoreSettings(url=url)))
    with engine.execution_options(writes=True).begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(settings, "0001")
        shared = {"stream": "", "historical": False, "wall_clock": False, "summary": ""}
        shared |= dict.fromkeys(("at", "stored_at", "first_stored_at"), NOON)
        for name, rows in tables.items():
            table = sa.Table(name, sa.MetaData(), autoload_with=connection)
            for row in rows:
                connection.execute(
                    table.insert(), {key: value for key, value in (shared | row).items() if key in table.c}
                )
    engine.dispose()


def test_each_kind_of_decision(url):
    write_as_first_release(
        url,
        alerts=[
            alert(1, field="unjudged", factor=0.0),
            alert(2, field="wrong", verdict="error", note="in thousands", factor=0.001),
            alert(3, field="right", verdict="expected", mute_id=1),
            alert(4, field="right", mute_id=1),
            alert(5, field="corrected", verdict="error", status="corrected"),
            alert(6, field="rule", explanation="rule must be filled in.", incident_id="i2", verdict="unsure", **RULE),
        ],
        incidents=[
            incident(1, closed_at=NOON),
            incident(2, "rule", verdict="unsure"),
            incident(3, "silence", field="outage", verdict="expected", closed_at=NOON),
        ],
        actions=[
            {"kind": "verdict", "verdict": "error", "note": "in thousands"},
            {"kind": "verdict", "verdict": "expected"},
            {"kind": "verdict", "verdict": "unsure", "incident_id": "i2"},
        ],
        judged_alerts=[{"alert_id": f"a{n}", "action_id": action} for n, action in ((2, 1), (5, 1), (3, 2), (6, 3))],
        mutes=[{"action_id": 2, "reporter": "Alder", "field": "right", "expires_at": NOON + timedelta(days=30)}],
    )
    with open_triage(url) as desk:
        assert desk.worklist(status="all").select("field", "status", "verdict", "note").rows()[:3] == [
            ("wrong", "new", "error", "in thousands"),
            ("rule", "new", "unsure", None),
            ("unjudged", "new", None, None),
        ]
        over = desk.worklist(status="fixed,dismissed").select("field", "status")
        assert dict(over.rows()) == {"corrected": "fixed", "right": "dismissed", "outage": "dismissed"}

        commit(StreamWriter(desk.store), alerts=[alert(7, field="rule", rule="rule must be filled in", **RULE)])
        assert desk.worklist().filter(field="rule")["records"].to_list() == [2]
        desk.undo(3)
        assert desk.incidents(kind="rule")["verdict"].item() is None


def test_the_first_releases_own_store(tmp_path):
    (tmp_path / "store.db").write_bytes(lzma.decompress((FOLDER / "0.1.0.db.xz").read_bytes()))
    with open_triage(f"sqlite:///{tmp_path}/store.db") as desk:
        first = desk.worklist().row(0, named=True)
        assert (first["reporter"], first["severity"], first["status"]) == ("North", "critical", "new")
        assert "error" in desk.worklist()["verdict"] and desk.alerts(limit=10_000)["item_id"].null_count() == 0


def test_a_query_names_the_records_that_were_rejected_before_the_upgrade(url, tmp_path):
    sent = [("x1", "Alder", NOON), ("x2", "Alder", NOON), ("x3", "Birch", NOON), ("x4", "Alder", NOON.replace(day=1))]
    rejects = [{"record_id": name, "reporter": reporter, "time": time} for name, reporter, time in sent]
    write_as_first_release(url, rejects=rejects, incidents=[incident(1, "rejects")])
    with open_triage(url) as desk:
        [file] = desk.queries(tmp_path, format="csv")
    assert '"x1, x2"' in file.path.read_text()

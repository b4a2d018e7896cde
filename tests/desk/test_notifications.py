"""Against a real mail server and web server on this machine."""

import json
from datetime import time
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from aiosmtpd.controller import Controller

from oddlot import OddlotError
from oddlot._monitor.config import parse_config
from oddlot._monitor.notifications import sending
from oddlot._monitor.notifications.sending import Notifier
from tests import support
from tests.monitor.store.outcomes import NOON, alert, commit, incident, stored

SECRET = "s3cret-token"
SHIFT = {"alerts": [alert(1)], "incidents": [incident(1, "shift", cause="AMOUNT is 12.5 in USD/ILS")]}


@pytest.fixture
def hook():
    seen = SimpleNamespace(posts=[], status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.posts += [post] if seen.status == 200 else []
            self.send_response(seen.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        seen.url = f"json://127.0.0.1:{server.server_port}/{SECRET}"
        yield seen
        server.shutdown()


@pytest.fixture
def mailbox():
    seen = SimpleNamespace(mails=[])

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            seen.mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    server = Controller(Handler(), "127.0.0.1", support.free_port())
    server.start()
    seen.url = f"mailto://127.0.0.1:{server.port}?from=oddlot@example.org&to=desk@example.org"
    yield seen
    server.stop()


def notifier(store, *urls, retrier=None, **settings):
    table = {"fields": {"time": "t", "values": ["v"]}, "notifications": {"urls": urls, "digest_at": time(0)} | settings}
    return Notifier(parse_config(table), store, retrier or Mock())


def test_a_critical_incident_is_told_once_and_without_its_records(store, writer, hook, mailbox):
    commit(writer, **SHIFT)
    commit(writer, incidents=[incident(2, "late")])
    for _ in range(2):  # A second monitor, or a restart.
        notifier(store, hook.url, mailbox.url).send_due(with_digest=False)
        commit(writer, incidents=[incident(1, "shift", records=2)])
    [post], [mail] = hook.posts, mailbox.mails
    assert post["title"] == mail["Subject"] == "oddlot, critical: shift at Alder"
    assert "incident i1" in post["message"] and "12.5" not in post["message"] + mail.get_body().get_content()


def test_an_address_that_is_down_gets_its_own_later(store, writer, hook, mailbox, monkeypatch, caplog):
    monkeypatch.setattr(sending, "FIRST_RETRY_SECONDS", 0)
    commit(writer, **SHIFT)
    hook.status, retrier = 500, Mock()
    sender = notifier(store, hook.url, mailbox.url, retrier=retrier, record_contents=True)
    sender.send_due(with_digest=False)
    trouble = retrier.report.call_args.args[1]
    assert "address 1 (JSON)" in trouble and SECRET not in trouble + caplog.text + str(stored(store, "outbox").rows())
    hook.status = 200
    sender.send_due(with_digest=False)
    assert len(hook.posts) == len(mailbox.mails) == 1 and "12.5 in USD/ILS" in hook.posts[0]["message"]


def test_what_is_muted_waits_for_the_mutes_end(desk, store, writer, hook):
    mute = desk.mute("1h", reporter="Alder")
    commit(writer, **SHIFT)
    commit(writer, incidents=[incident(2, "silence", closed_at=NOON)])
    notifier(store, hook.url).send_due(with_digest=True)
    assert not hook.posts
    desk.undo(mute)
    notifier(store, hook.url).send_due(with_digest=False)
    assert [post["title"] for post in hook.posts] == ["oddlot, critical: 2 incidents"]


def test_the_digest_leaves_out_older_items_of_a_muted_reporter(desk, store, writer, hook):
    commit(writer, alerts=[alert(1, incident_id=None), alert(2, reporter="Birch", incident_id=None)])
    desk.mute("7d", reporter="Alder")
    notifier(store, hook.url).send_due(with_digest=True)
    [post] = hook.posts
    assert "Birch" in post["message"] and "Alder" not in post["message"]


def test_the_digest_comes_once_a_day(store, writer, hook):
    commit(writer, alerts=[alert(1), alert(2)], incidents=[incident()])
    for settings in ({"digest_at": False}, {"digest_at": time.max}, {}, {}):
        assert len(hook.posts) <= (not settings)
        notifier(store, hook.url, **settings).send_due(with_digest=True)
    [post] = hook.posts
    assert "Alder: AMOUNT: unit error; 2 records (new;" in post["message"] and "too small" not in post["message"]


def test_a_wrong_address_is_refused_without_being_shown(sqlite_url):
    with pytest.raises(OddlotError, match="address 1") as refusal:
        notifier(None, f"nonsense://{SECRET}")
    config = parse_config({"fields": {"time": "t", "values": ["v"]}, "notifications": {"urls": [SECRET]}})
    assert SECRET not in f"{refusal.value} {config!r} {config.model_dump_json()}"


def test_a_monitor_on_a_folder_notifies(tmp_path, hook, monkeypatch):
    from oddlot._replay.simulation import CONFIG_TOML, PLANTED, faulty_feed

    (tmp_path / "in").mkdir()
    faulty_feed(per_day=1_000)[0].drop(PLANTED).write_csv(tmp_path / "in" / "feed.csv")
    sections = f'[source]\nfolder = "in"\nsettle = "0.01s"\n[metrics]\nlisten = "127.0.0.1:{support.free_port()}"\n'
    (tmp_path / "oddlot.toml").write_text(
        f'{CONFIG_TOML}\n{sections}[notifications]\nurls_env = "HOOK"\ndigest_at = "00:00"'
    )
    monkeypatch.setenv("HOOK", hook.url)
    done = support.oddlot("run", "--stop-at-end", cwd=tmp_path)
    titles = [post["title"] for post in hook.posts]
    assert titles[0].startswith("oddlot, critical") and titles[-1].endswith("on the worklist")
    assert SECRET not in done.stdout + done.stderr
    assert "address 1" in support.oddlot("notify", "--test", cwd=tmp_path).stdout and "test" in hook.posts[-1]["title"]

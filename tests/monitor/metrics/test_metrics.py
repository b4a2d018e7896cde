import dataclasses
import subprocess
from datetime import timedelta
from urllib.error import HTTPError
from urllib.request import urlopen

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from oddlot._monitor.config import parse_config
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.metrics import MonitorMetrics, monitor
from oddlot._monitor.store import Store, StreamWriter
from oddlot._monitor.store.history import HistoryWriter
from oddlot._monitor.store.triage import Triage
from tests.monitor.store.outcomes import NOON, alert, incident, outcome
from tests.monitor.store.test_history import Tally
from tests.support import program


class Engine:
    memory_used = 0.25

    def gauges(self, most):
        rows = [("USD/ILS", "RATE", "iqr_high", 3.9), ("USD/ILS", "RATE", "hst_score", float("nan"))]
        return pl.DataFrame(rows, ["segment", "field", "name", "value"], orient="row")


def configured(**metrics):
    return parse_config({"fields": {"time": "t", "values": ["v"]}, "metrics": {"listen": "127.0.0.1:0", **metrics}})


class Watched:
    """Metrics, served, and fed as the live loop feeds them."""

    def __init__(self, store, metrics, url):
        self.store, self.metrics, self.url, self.writer = store, metrics, url, StreamWriter(store)

    def take(self, writer=None, **rows):
        writer, batch = writer or self.writer, outcome(**rows)
        self.metrics.observe(batch, writer.commit(batch, {0: 1}, b""), seconds=0.02, latency=0.2)
        self.metrics.refresh(writer, Engine())

    def get(self, path="metrics"):
        try:
            with urlopen(self.url.removesuffix("metrics") + path) as answer:
                return answer.status, answer.read().decode()
        except HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def samples(self):
        return [sample for family in text_string_to_metric_families(self.get()[1]) for sample in family.samples]

    def above_zero(self, name, *labels):
        found = [sample for sample in self.samples() if sample.name == f"oddlot_{name}" and sample.value]
        return {" ".join(sample.labels[label] for label in labels): sample.value for sample in found}


@pytest.fixture
def watched(tmp_path, request):
    metrics = MonitorMetrics(configured(**getattr(request, "param", {})))
    with Store(f"sqlite:///{tmp_path}/store.db", create=True) as store, metrics.serving() as url:
        yield Watched(store, metrics, url)


def test_a_batch_is_counted_in_metrics_that_follow_the_naming_rules(watched):
    watched.take(alerts=[alert(1), alert(2, detector="hst")], incidents=[incident()], rejects=[{"reason": "no time"}])
    watched.metrics.beat(lag=7)
    assert watched.above_zero("baseline_memory_ratio") == {"": 0.25}
    assert watched.above_zero("records_total", "status") == {"scored": 10, "rejected": 1}
    assert watched.above_zero("rejects_total", "reason") == {"no time": 1}
    assert watched.above_zero("alerts_total", "detector") == {"density": 1, "hst": 1}
    assert watched.above_zero("reporter_alerts_total", "kind", "reporter") == {"outliers Alder": 2}
    assert watched.above_zero("open_incidents", "kind", "reporter", "severity") == {"outliers Alder warning": 1}
    assert watched.above_zero("estimator_state", "segment", "name") == {"USD/ILS iqr_high": 3.9}
    assert watched.above_zero("consumer_lag_records") == {"": 7}
    text = watched.get()[1]
    assert "NaN" not in text
    lint = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert lint.returncode == 0, lint.stderr


@pytest.mark.parametrize(
    ("watched", "active"), [({}, {"New": 1}), ({"hold": timedelta(microseconds=1)}, {})], indirect=["watched"]
)
def test_an_incident_that_closes_between_scrapes_is_held_long_enough_to_page(watched, active):
    watched.take(alerts=[alert(1, reporter="New")], incidents=[incident(reporter="New", closed_at=NOON)])
    assert watched.above_zero("open_incidents") == {}
    assert watched.above_zero("active_incidents", "reporter") == active


def test_muted_and_historical_incidents_do_not_page(watched):
    watched.writer.release()
    with HistoryWriter(watched.store.settings, Tally()) as history:
        history.write(outcome(incidents=[incident(9, "shift", reporter="Past")]))
    watched.writer = StreamWriter(watched.store)
    watched.take(incidents=[incident(1, "shift")])
    assert watched.above_zero("active_incidents", "reporter") == {"Alder": 1}
    Triage(watched.store).mute("1h", reporter="Alder")
    watched.take(alerts=[alert(1)])
    assert watched.above_zero("active_incidents") == watched.above_zero("reporter_alerts_total") == {}
    assert watched.above_zero("muted_incidents") == watched.above_zero("muted_alerts_total") == {"": 1}


def test_a_hundred_thousand_reporters_make_a_capped_number_of_series(watched):
    numbers = pl.int_range(100_000, eager=True).cast(pl.String)
    batch = outcome(alerts=[alert(1)] * 100).alerts.sample(100_000, with_replacement=True, seed=0)
    many = dataclasses.replace(outcome(), alerts=batch.with_columns(reporter=numbers))
    watched.metrics.observe(many, seconds=1)
    crowd = [incident(number, reporter=str(number)) for number in range(3000)]
    watched.take(incidents=[*crowd, incident(-1, "shift", reporter="zzz")])
    assert len(watched.samples()) < 1000
    assert watched.above_zero("reporter_alerts_total", "reporter")["(other)"] == 99_800
    active = watched.above_zero("active_incidents", "reporter")
    assert (len(active), sum(active.values()), active["zzz"]) == (201, 3001, 1)


def test_reporters_stay_text_in_labels(watched):
    names = ["=1+1", "<b>x</b>", "![x](y)", "a'b", 'a"} 1\\']
    odd = [incident(number, reporter=name) for number, name in enumerate([*names, "two\nlines", "x" * 500, "x" * 501])]
    watched.take(incidents=odd)
    expected = dict.fromkeys([*names, "two lines"], 1) | {"x" * 120: 2}
    assert watched.above_zero("open_incidents", "reporter") == expected


def test_partitions_add_up_until_they_are_given_away(watched):
    for number in (1, 2):
        watched.take(StreamWriter(watched.store, str(number)), incidents=[incident(number)])
    assert watched.above_zero("open_incidents", "reporter") == {"Alder": 2}
    watched.metrics.forget("1")
    assert watched.above_zero("open_incidents", "reporter") == {"Alder": 1}


def test_an_outage_is_unready_but_only_a_stuck_loop_is_unhealthy(watched, monkeypatch):
    watched.metrics.beat(store_up=True)
    assert (watched.get("healthz")[0], watched.get("readyz")) == (200, (503, "Waiting for the source.\n"))
    watched.metrics.beat(broker_up=True)
    assert (watched.get("readyz")[0], watched.get("elsewhere")[0]) == (200, 404)
    monkeypatch.setattr(monitor, "STUCK_AFTER_SECONDS", 0)
    assert watched.get("healthz")[0] == watched.get("readyz")[0] == 503


def test_a_busy_port_and_a_wrong_address_are_explained(watched):
    second = MonitorMetrics(configured(listen=watched.url.split("/")[2]))
    with pytest.raises(OddlotError, match=r"in use.*metrics\.listen"), second.serving():
        pass
    with pytest.raises(OddlotError, match="a host and a port"):
        configured(listen="9464")

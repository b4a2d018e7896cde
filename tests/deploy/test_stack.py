"""From a wrong unit in the feed to a webhook, through Apache Kafka, the monitor, Prometheus and Alertmanager."""

import json
import re
import socket
from datetime import timedelta

import polars as pl
import pytest

from oddlot._monitor.config import load_config
from oddlot._replay.publish import Publisher
from oddlot._replay.simulation import BANKS, PLANTED, START, Fault, plant, simulate
from tests.deploy.native import Stack
from tests.services.prometheus import ask, query, webhook
from tests.support import ROOT

BEGINS = START + timedelta(days=2, hours=9)
FAULT = Fault("unit shift", BEGINS, BEGINS + timedelta(hours=3), BANKS[0].name, ("AMOUNT1", "AMOUNT2"), 0.001)
SHIFT = {"alertname": "OddlotCriticalIncident", "kind": "shift", "reporter": FAULT.reporter}


@pytest.fixture
def hook():
    with webhook() as server:
        yield server


@pytest.fixture
def stack(tmp_path, hook):
    stack = Stack(tmp_path, hook.url)
    yield stack
    stack.close()


def test_the_compose_stack_pages_and_resolves(stack, hook):
    """One story, because starting the stack is most of its cost."""
    for name in ("prometheus", "alertmanager", "monitor", "dashboard", "kafka"):
        stack.start(name)
    for name in ("prometheus", "alertmanager", "dashboard", "monitor"):
        stack.wait_until_healthy(name)
    stack.stop("dashboard")
    stack.wait_for(lambda: listens(stack.address(9092)))

    config = load_config(stack.folder / "etc/oddlot/oddlot.toml")
    feed = plant(simulate(days=3), config, [FAULT]).drop(PLANTED)
    so_far = pl.col(config.fields.time) < FAULT.end
    with Publisher(config) as publisher:
        publisher.send(pl.concat([feed.filter(so_far), feed.clear(1)]))  # With one record to reject.
    (page, *_) = stack.wait_for(lambda: hook.got("firing", **SHIFT))
    assert page["annotations"]["summary"] == f"{FAULT.reporter}: shift incident"
    check_grafana_queries(stack)

    assert not hook.got("resolved", **SHIFT)
    with Publisher(config) as publisher:
        publisher.send(feed.filter(~so_far))
    stack.wait_for(lambda: hook.got("resolved", **SHIFT))

    hook.alerts.clear()
    assert stack.stop("monitor") == 0
    stack.wait_for(lambda: hook.got("firing", alertname="OddlotDown"))
    stack.start("monitor")
    stack.start("feed")
    stack.wait_for(lambda: hook.got("resolved", alertname="OddlotDown"))
    stack.wait_for(lambda: query(stack.address(9090), "sum(oddlot_records_total) > 1000"))
    assert stack.stop("feed") == 0


def listens(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def check_grafana_queries(stack):
    """Every query must give data, so that a misspelt metric or label cannot pass."""
    address = stack.address(9090)
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/oddlot.json").read_text())
    judged = 'oddlot_estimator_state{name="bootlier_p_value"}'
    (series, *_) = stack.wait_for(lambda: ask(address, "query", query=judged)["result"])
    variables = {"__rate_interval": "5m"}
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
            variables[variable["name"]] = series["metric"][label]
            assert series["metric"][label] in ask(address, f"label/{label}/values", **{"match[]": metric})
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            expression = re.sub(r"\$(\w+)", lambda name: variables[name[1]], target["expr"])
            stack.wait_for(lambda expression=expression: query(address, expression))
    for metric in set(re.findall(r"\b(?:oddlot|process)_\w+", (ROOT / "deploy/prometheus/rules.yml").read_text())):
        assert query(address, metric), metric

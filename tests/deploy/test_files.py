"""What can be checked of deploy/ and docker-compose.yml without starting them."""

import json
import re
import shlex
import subprocess
import tomllib

import pytest
import yaml

from oddlot._monitor.config import load_config, parse_config
from oddlot._replay.simulation import CONFIG_TOML
from tests.support import ROOT, program

DEPLOY = ROOT / "deploy"
GROUPS = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"]
RULES = [rule for group in GROUPS for rule in group["rules"]]


def run(name, *arguments):
    done = subprocess.run([program(name), *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_rules_pass_their_cases():
    run("promtool", "check", "config", "deploy/prometheus/prometheus.yml")
    run("promtool", "test", "rules", "deploy/prometheus/rules_test.yml")


def test_every_rule_has_a_runbook_entry_and_a_firing_and_a_quiet_case():
    cases = yaml.safe_load((DEPLOY / "prometheus/rules_test.yml").read_text())["tests"]
    tried = {(check["alertname"], bool(check["exp_alerts"])) for case in cases for check in case["alert_rule_test"]}
    assert tried == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}
    entries = re.findall(r"^### (Oddlot\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert entries == [rule["alert"] for rule in RULES]
    assert {rule["labels"]["severity"] for rule in RULES} == {"critical", "warning", "info"}


@pytest.mark.parametrize(
    ("values", "minute", "shown"), [("_x69 40x99", 75, 40), ("_x69 40x99", 140, 0), ("7x69 47x99", 75, 40)]
)
def test_grafana_counts_a_reporters_first_alerts_too(tmp_path, values, minute, shown):
    counter = "oddlot_reporter_alerts_total"
    panels = (DEPLOY / "grafana/dashboards/oddlot.json").read_text()
    [expression] = re.findall(rf'"expr": "(.*{counter}.*)"', panels)
    expected = [{"labels": '{reporter="Alder"}', "value": shown}]
    case = {
        "interval": "1m",
        "input_series": [{"series": f'{counter}{{kind="shift", reporter="Alder"}}', "values": values}],
        "promql_expr_test": [{"expr": f"floor({expression})", "eval_time": f"{minute}m", "exp_samples": expected}],
    }
    (tmp_path / "case.yml").write_text(yaml.safe_dump({"tests": [case]}))
    run("promtool", "test", "rules", tmp_path / "case.yml")


@pytest.mark.parametrize(("severity", "receiver"), [("critical", "pager"), ("warning", "desk"), ("info", "nobody")])
def test_alertmanager_routes_by_severity(severity, receiver):
    file = "--config.file=deploy/alertmanager/alertmanager.yml"
    assert run("amtool", "config", "routes", "test", file, f"severity={severity}").strip() == receiver


def test_compose_is_valid_pinned_unprivileged_and_on_loopback():
    services = json.loads(run("docker-compose", "config", "--format", "json"))["services"]
    assert set(services) == {"kafka", "feed", "monitor", "dashboard", "prometheus", "alertmanager", "grafana"}
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert service["user"] not in ("0", "root")
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert "healthcheck" in service or name == "feed"
        binds = [volume for volume in service["volumes"] if volume["type"] == "bind"]
        assert all(volume["read_only"] and (ROOT / volume["source"]).exists() for volume in binds)
        assert len(binds) < len(service["volumes"])


def test_the_image_gets_every_package_and_nothing_else():
    lines = [shlex.split(line) for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line.startswith("COPY")]
    copied = {source for line in lines if "--from=build" not in line for source in line[1:-1]}
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert copied >= set(wheel["only-include"]) and all((ROOT / source).exists() for source in copied)
    assert copied == set(re.findall(r"^!(.+)$", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE))


def test_the_stack_is_configured_for_the_simulated_feed():
    sections = {"fields", "rules", "reporters", "calendar", "corrections"}
    simulated = parse_config(tomllib.loads(CONFIG_TOML))
    assert load_config(DEPLOY / "oddlot.toml").model_dump(include=sections) == simulated.model_dump(include=sections)

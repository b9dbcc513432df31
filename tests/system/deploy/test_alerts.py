"""The alert and dashboard files, without a running service."""

import re
import runpy
import subprocess

import yaml

from tests.harness import ROOT
from tests.system.deploy.files import GRAFANA, K8S, PROMETHEUS, alerts, dashboards
from tests.system.deploy.programs import output_of

CASES = ROOT / "tests/system/deploy/alerts.test.yml"


def test_promtool_accepts_the_configuration_and_passes_every_case():
    assert f"{len(alerts())} rules found" in output_of(
        "promtool", "check", "config", PROMETHEUS / "prometheus.yml"
    )
    assert "SUCCESS" in output_of("promtool", "test", "rules", CASES)


def test_each_alert_has_a_firing_and_a_quiet_case():
    cases = [case for test in yaml.safe_load(CASES.read_text())["tests"] for case in test["alert_rule_test"]]
    covered = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert covered == {(name, fires) for name in alerts() for fires in (True, False)}


def test_each_alert_links_to_its_runbook_entry():
    entries = re.findall(
        r"^### (\w+)\n\n\*\*(\w+)\.\*\*", (ROOT / "docs/operations/runbook.md").read_text(), re.M
    )
    assert {
        name: (rule["annotations"]["runbook_url"], rule["labels"]["severity"])
        for name, rule in alerts().items()
    } == {
        name: (f"docs/operations/runbook.md#{name.lower()}", severity.lower()) for name, severity in entries
    }


def test_the_prometheus_operator_gets_the_same_rules():
    resource = yaml.safe_load(subprocess.check_output([K8S / "components/monitoring/rules.sh"]))
    assert resource["kind"] == "PrometheusRule"
    assert resource["spec"] == yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())


def test_the_dashboards_are_built_from_the_current_panels():
    built = runpy.run_path(str(GRAFANA / "build.py"))["dashboards"]()
    assert built == dashboards(), "Run deploy/observability/grafana/build.py"


def test_grafana_is_pointed_at_the_dashboards_and_at_prometheus(compose):
    grafana = compose["grafana"]
    mounts = {volume["target"]: volume["source"] for volume in grafana["volumes"]}
    [provider] = yaml.safe_load((GRAFANA / "dashboards.yml").read_text())["providers"]
    [source] = yaml.safe_load((GRAFANA / "datasources.yml").read_text())["datasources"]
    folder, _, home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"].rpartition("/")

    assert mounts[provider["options"]["path"]] == mounts[folder] == str(GRAFANA / "dashboards")
    assert home in dashboards()
    assert source["url"] == f"http://prometheus:{compose['prometheus']['ports'][0]['target']}"

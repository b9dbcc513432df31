"""The manifests, as Kustomize builds them."""

import copy
import os
import re

import kubernetes_validate
import pytest
import yaml

from sureloop.database.engine import _LANES, Database
from sureloop.process import _CLOSING_SECONDS
from sureloop.tools.runner.calls import needs_database
from sureloop.tools.runner.resources import CONNECTIONS
from sureloop_cli.project.folders import bundled_toolsets
from sureloop_gateway.routes.runs import MAX_RUN_BYTES
from sureloop_platform.settings import Settings
from tests.harness import ROOT
from tests.system.deploy.files import K8S, LONGEST_WRITE_SECONDS, SERVICES, build, containers, of_kind

OLDEST, NEWEST = "1.30", "1.37"
# Their schemas come with KEDA and the Prometheus Operator, not with Kubernetes.
CUSTOM = {"ScaledObject", "TriggerAuthentication", "PodMonitor"}


@pytest.fixture(scope="module")
def platform():
    return build(K8S / "production")


@pytest.fixture(scope="module")
def team():
    return build(K8S / "tool-team")


def production_with(folder, *options):
    production, *components = (
        os.path.relpath(K8S / name, folder)
        for name in ("production", *(f"components/{option}" for option in options))
    )
    (folder / "kustomization.yaml").write_text(
        yaml.safe_dump({"resources": [production], "components": components})
    )
    return build(folder)


@pytest.fixture(scope="module")
def with_options(tmp_path_factory):
    return production_with(tmp_path_factory.mktemp("overlay"), "keda", "monitoring")


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_the_manifests_pass_strict_validation(platform, team, version):
    # A route's schema comes with the Gateway API.
    built_in = [item for item in platform + team if item["kind"] != "HTTPRoute"]
    assert {kubernetes_validate.validate(item, version, strict=True) for item in built_in} == {version}


def test_validation_catches_a_misspelt_field(platform):
    deployment = copy.deepcopy(of_kind(platform, "Deployment")["sureloop-gateway"])
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    container["readinessProbe"]["timeoutSecond"] = 5
    with pytest.raises(kubernetes_validate.ValidationError, match="timeoutSecond"):
        kubernetes_validate.validate(deployment, NEWEST, strict=True)


def test_with_keda_each_deployment_still_has_one_autoscaler(platform, with_options):
    assert {item["kind"] for item in with_options if item not in platform} == CUSTOM
    scalers = [item for item in with_options if item["kind"] in ("HorizontalPodAutoscaler", "ScaledObject")]
    targets = [scaler["spec"]["scaleTargetRef"]["name"] for scaler in scalers]
    assert sorted(targets) == sorted(of_kind(platform, "Deployment"))


def test_with_a_role_only_storage_and_the_migration_have_it_and_nobody_has_keys(tmp_path):
    built = production_with(tmp_path, "s3-role")
    for name, pod in containers(built).items():
        has_it = name in ("storage", "migrate")
        spec = of_kind(built, "Deployment", "Job")[f"sureloop-{name}"]["spec"]["template"]["spec"]
        assert (spec.get("serviceAccountName") in of_kind(built, "ServiceAccount")) == has_it
        given = {key for key in pod["environment"] if key.startswith("SURELOOP_S3_")} - {"SURELOOP_S3_URL"}
        assert given == ({"SURELOOP_S3_ROLE"} if has_it else set())


def test_kubernetes_runs_the_commands_and_gives_the_settings_that_compose_does(platform, compose):
    """Compose's are the ones that test_running.py starts."""
    pods = containers(platform)
    assert pods.keys() == {*SERVICES, "migrate"}
    shared = next(iter(of_kind(platform, "ConfigMap").values()))["data"].keys()
    # Only Compose opts out of TLS.
    shared |= {"SURELOOP_KAFKA_SECURITY_PROTOCOL"}
    for name, pod in pods.items():
        settings = compose[name]["environment"]
        assert pod["command"] == compose[name]["command"]
        assert pod["environment"].keys() - shared == settings.keys() - shared, name
        for key, value in pod["environment"].items():
            if key not in shared and value != "secret":
                assert value.replace("sureloop-", "") == settings[key]


def test_the_settings_are_valid(platform, team):
    for config in of_kind(platform + team, "ConfigMap").values():
        values = {key.removeprefix("SURELOOP_").lower(): value for key, value in config["data"].items()}
        settings = Settings(**values)
        assert (settings.model_fields_set, settings.unsafe()) == (values.keys(), [])


def test_the_manual_lists_the_keys_of_the_secret(platform):
    pods = containers(platform).values()
    needed = {key for pod in pods for key, value in pod["environment"].items() if value == "secret"}
    section = (
        (ROOT / "docs/operations/deployment.md").read_text().partition("### Secrets")[2].partition("\n#")[0]
    )
    assert [key for key in needed if key not in section] == []


def test_the_manual_and_compose_allow_for_every_database_connection(platform, compose):
    # Each `Database` holds one more, for its checks.
    pool = Database("postgresql://db/name").engine.pool.size() + 1
    # The ledger has five of its own. Only the thread log and profiles use the lanes.
    runner = (CONNECTIONS + 5 + 2) * len(
        [toolset for toolset in bundled_toolsets() if needs_database(toolset)]
    )
    each = {"gateway": pool + _LANES, "agent-loop": pool + _LANES, "storage": pool, "tool-runner": runner}
    scalers, manual = (
        of_kind(platform, "HorizontalPodAutoscaler"),
        (ROOT / "docs/operations/deployment.md").read_text(),
    )
    for name, count in each.items():
        replicas = scalers[f"sureloop-{name}"]["spec"]["maxReplicas"]
        assert f"| {name} | {count} | {replicas} | {count * replicas} |" in manual
    allowed = int(compose["postgres"]["command"][-1].removeprefix("max_connections="))
    assert f"makes {sum(each.values())}, and allows {allowed}." in manual
    assert sum(each.values()) < allowed


def test_a_pod_has_time_to_drain(platform, team):
    for name, deployment in of_kind(platform + team, "Deployment").items():
        pod = deployment["spec"]["template"]["spec"]
        drain = containers(platform + team)[name.removeprefix("sureloop-")]["environment"][
            "SURELOOP_DRAIN_SECONDS"
        ]
        pause = pod["containers"][0].get("lifecycle", {"preStop": {"sleep": {"seconds": 0}}})["preStop"][
            "sleep"
        ]
        work = max(int(drain), LONGEST_WRITE_SECONDS)
        assert pod["terminationGracePeriodSeconds"] > pause["seconds"] + work + _CLOSING_SECONDS


def test_every_pod_runs_as_the_images_user_without_privileges(platform, team):
    user = re.search(r"^USER (\d+)", (ROOT / "Dockerfile").read_text(), re.M)[1]
    for workload in of_kind(platform + team, "Deployment", "Job").values():
        pod = workload["spec"]["template"]["spec"]
        assert (pod["securityContext"]["runAsUser"], pod["automountServiceAccountToken"]) == (
            int(user),
            False,
        )
        assert pod["containers"][0]["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }


def test_the_ingress_routes_the_documented_api_and_not_metrics(platform):
    [rule] = of_kind(platform, "HTTPRoute")["sureloop"]["spec"]["rules"]

    def routed(path):
        return any(
            path == entry["value"]
            or (entry["type"] == "PathPrefix" and path.startswith(entry["value"].rstrip("/") + "/"))
            for entry in (match["path"] for match in rule["matches"])
        )

    inside = {"/metrics", "/healthz", "/readyz"}
    paths = set(
        re.findall(r"`(?:GET|POST|PUT|DELETE|WS) (/[^`? ]*)", (ROOT / "docs/reference/http.md").read_text())
    )
    assert len(paths) > 15
    assert {path for path in paths | inside if not routed(path)} == inside
    [backend] = rule["backendRefs"]
    [port] = of_kind(platform, "Service")[backend["name"]]["spec"]["ports"]
    assert (backend["port"], rule["timeouts"]) == (port["port"], {"request": "0s"})


def test_the_manual_tells_a_proxy_to_allow_the_largest_body():
    manual = (ROOT / "docs/operations/deployment.md").read_text()
    assert int(re.search(r"allow bodies of (\d+) MB", manual)[1]) * 10**6 > MAX_RUN_BYTES


def test_the_network_policies_allow_the_calls_that_services_make_and_no_others(platform, team):
    resources = platform + team
    namespaces = {name: item["metadata"]["labels"] for name, item in of_kind(resources, "Namespace").items()}
    pods = {
        name.removeprefix("sureloop-"): (
            item["metadata"]["namespace"],
            item["spec"]["template"]["metadata"]["labels"],
        )
        for name, item in of_kind(resources, "Deployment").items()
    }

    def selects(peer, home, pod):
        def matches(selector, labels):
            return peer.get(selector, {}).get("matchLabels", {}).items() <= labels.items()

        namespace, labels = pods[pod]
        there = (
            matches("namespaceSelector", namespaces[namespace])
            if "namespaceSelector" in peer
            else namespace == home
        )
        return there and matches("podSelector", labels) and "ipBlock" not in peer

    def allows(pod, direction, peers, other):
        return any(
            selects(peer, home, other)
            for policy in resources
            if policy["kind"] == "NetworkPolicy"
            and selects(policy["spec"], home := policy["metadata"]["namespace"], pod)
            for rule in policy["spec"].get(direction, ())
            if "ports" not in rule or 8000 in [port["port"] for port in rule["ports"]]
            for peer in rule[peers]
        )

    allowed = {
        (a, b)
        for a in pods
        for b in pods
        if a != b and allows(a, "egress", "to", b) and allows(b, "ingress", "from", a)
    }
    assert allowed == {("gateway", "asr"), *((name, "storage") for name in pods if name != "storage")}

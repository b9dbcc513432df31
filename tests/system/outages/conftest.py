import pytest

from tests.system.proof.chaos.audit import audit
from tests.system.proof.chaos.rig import open_rig, servers_for_tests
from tests.system.proof.chaos.users import say_a_last_word

QUICK = {
    "SURELOOP_LEASE_SECONDS": "2",
    "SURELOOP_ACCEPT_SECONDS": "3",
    "SURELOOP_CALL_ALLOWANCE_SECONDS": "2",
    # Longer than a request waits to be accepted.
    "SURELOOP_DRAIN_SECONDS": "5",
}


@pytest.fixture(scope="package")
def servers():
    yield from servers_for_tests()


@pytest.fixture(scope="package")
def shared_rig(servers, tmp_path_factory):
    with open_rig(tmp_path_factory.mktemp("outages"), servers, QUICK) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    """After each test all is started again, each thread gets one more message, and the checker judges."""
    rig = shared_rig
    rig.clients.clear()
    rig.witnessed.broken.clear()
    read_from = {service: service.log.stat().st_size for service in rig.site.services}
    yield rig
    for service, start in read_from.items():
        print(f"--- {service.name}\n{service.log.read_bytes()[start:].decode()}")
    for server in rig.servers.values():
        server.start()
    for service in rig.site.services:
        service.resume()
    rig.site.start()
    for client in rig.clients:
        rig.site.open_gate(client.user)
    for last_word in say_a_last_word(rig, [client for client in rig.clients if client.messages]):
        last_word.result()
    assert audit(rig).violations == {}

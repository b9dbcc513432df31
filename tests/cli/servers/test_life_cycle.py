"""What all servers share, shown on Redis because it starts fastest."""

import socket
import subprocess
import sys
import time

import pytest
from redis import Redis as Client

from sureloop.runtime.child import living_processes
from sureloop_cli.servers import Redis, ServerFailed, free_port
from sureloop_cli.servers._ports import _ephemeral_ports

pytestmark = pytest.mark.usefixtures("redis")


def test_redis_returns_what_was_set(redis):
    with Client.from_url(redis.url) as client:
        client.set("round-trip", "value")
        assert client.getdel("round-trip") == b"value"


@pytest.mark.parametrize("end", [Redis.stop, Redis.kill])
def test_a_restart_keeps_the_address_and_the_data(end):
    with Redis() as server:
        url = server.url
        with Client.from_url(url) as client:
            client.set("key", "kept")

        end(server)
        assert server.pid is None
        server.start()

        with Client.from_url(url) as client:
            assert client.get("key") == b"kept"
    assert not server.directory.exists()


def test_a_failed_start_shows_the_end_of_the_log(tmp_path):
    journal = tmp_path / "data/appendonlydir"
    journal.mkdir(parents=True)
    (journal / "appendonly.aof.manifest").write_text("nonsense\n")

    with pytest.raises(ServerFailed, match=r"(?s)Redis exited with code 1.*manifest"):
        Redis(tmp_path).start()


def test_a_stranger_on_the_port_is_not_taken_for_the_server(tmp_path):
    server = Redis(tmp_path)
    with socket.create_server(("127.0.0.1", server.port)), pytest.raises(ServerFailed, match="is taken"):
        server.start()


def test_a_server_does_not_outlive_a_killed_parent(tmp_path):
    script = (
        "import sys; from sureloop_cli.servers import Redis\n"
        "with Redis(sys.argv[1]) as server: print(server.pid, flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        assert pid in living_processes()
        parent.kill()

    while pid in living_processes():
        time.sleep(0.01)


def test_free_ports_differ_and_are_never_lent_to_outgoing_connections():
    ports = {free_port() for _ in range(20)}

    assert len(ports) == 20
    assert ports.isdisjoint(_ephemeral_ports())

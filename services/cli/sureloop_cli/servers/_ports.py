"""Loopback ports that stay free while their server is down."""

import os
import secrets
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

HOST = "127.0.0.1"

_handed_out: set[int] = set()
_lock = threading.Lock()


def free_port() -> int:
    """A free loopback port that this process has not been given before.

    It lies outside the range that the kernel lends to outgoing connections. Otherwise a client that is
    reconnecting could take the port of the very server it is waiting for.
    """
    ephemeral = _ephemeral_ports()
    # Parallel test workers start together, so their ids differ here, and they cannot pick the same port.
    ours = range(12000 + os.getpid() % 17, 65536, 17)
    candidates = [port for port in ours if port not in ephemeral] or list(ephemeral)
    with _lock:
        for _ in range(1000):
            # Not `random`: processes that seed it alike would all choose the same port.
            port = secrets.choice(candidates)
            if port not in _handed_out and is_free(port):
                _handed_out.add(port)
                return port
    raise OSError(f"Found no free port on {HOST}. Stop the servers that you no longer need.")


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def answers_ok(port: int, path: str) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


def _ephemeral_ports() -> range:
    try:
        low, high = Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()
    except OSError:
        return range(32768, 65536)  # covers the defaults of macOS and the BSDs
    return range(int(low), int(high) + 1)

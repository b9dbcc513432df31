"""Real Apache Kafka, PostgreSQL, Redis and MinIO for `make cluster`, tests and benchmarks, without Docker.

    with Postgres() as postgres:
        url = postgres.create_database("orders")

The first use downloads each program into `$SURELOOP_SERVERS_CACHE` (default: `sureloop` in the XDG cache
folder), which needs the `servers` extra. The servers listen on loopback only and trust whoever connects
there, so keep real data out of them.
"""

from sureloop_cli.servers._kafka import Kafka
from sureloop_cli.servers._minio import Minio
from sureloop_cli.servers._ports import free_port
from sureloop_cli.servers._postgres import Postgres
from sureloop_cli.servers._programs import ServerUnavailable
from sureloop_cli.servers._redis import Redis
from sureloop_cli.servers._redis_cluster import RedisCluster
from sureloop_cli.servers._server import ServerFailed

__all__ = [
    "Kafka",
    "Minio",
    "Postgres",
    "Redis",
    "RedisCluster",
    "ServerFailed",
    "ServerUnavailable",
    "free_port",
]

"""Redis, the bucket, and the data folder of `dev`."""

import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sureloop.runtime.errors import Outage
from sureloop_cli.ops.doctor.findings import Findings, failed, ok, unreachable, warning
from sureloop_platform.settings import Settings
from sureloop_storage.objects import create_objects

_EVICT = "Set maxmemory-policy to allkeys-lru: nothing that we keep there needs to last."
_COVERAGE = "cluster-require-full-coverage"


async def check_redis(url: str, ca_file: Path | None) -> Findings:
    from redis.exceptions import AuthenticationError, OutOfMemoryError, RedisError, ResponseError

    from sureloop_platform.live.redis_layout import NAMED, read_layout, url_at
    from sureloop_platform.live.redis_node import redis_client

    address = NAMED
    servers: list[Mapping[str, Any]] = []
    try:
        async with redis_client(url, ca_file) as redis:
            layout = await read_layout(redis)
        if layout.is_cluster and NAMED in layout.tags:
            yield failed("Some of the cluster's slots have no server.", "Run redis-cli --cluster check.")
            return
        for address, tag in layout.tags.items():
            async with redis_client(url_at(url, address), ca_file) as redis:
                servers.append(await _try_redis(redis, tag, layout.is_cluster))
    except AuthenticationError:
        yield failed("It refused our credentials.", "Check the user and the password in SURELOOP_REDIS_URL.")
    except OutOfMemoryError:
        yield failed("Its memory is full, so it takes no writes.", _EVICT)
    except ResponseError as error:
        yield failed(
            f"It said: {str(error).rstrip('.')}.",
            "Use Redis 7 or later: a primary, or database 0 of a cluster. "
            "Allow keys and channels sureloop:*, sharded pub/sub and, on a cluster, CLUSTER SLOTS.",
        )
    except (RedisError, OSError, TypeError, ValueError) as error:
        yield unreachable(
            error, f"the address that the cluster announces, {address}" if address else "SURELOOP_REDIS_URL"
        )
    else:
        shards = f"It is a cluster, and each of its shards ({len(servers)})" if layout.is_cluster else "It"
        yield ok(f"{shards} takes writes and messages.")
        if any(it.get("maxmemory") == 0 for it in servers):
            yield warning("Its memory has no limit.", f"Set maxmemory below what its machine has. {_EVICT}")
        elif any(it.get("maxmemory_policy") == "noeviction" for it in servers):
            yield warning("When its memory is full, answers will stop streaming.", _EVICT)
        if any(it.get(_COVERAGE) == "yes" for it in servers):
            yield warning("The loss of one shard would stop them all.", f"Set {_COVERAGE} to no.")


async def _try_redis(redis: Any, tag: str, is_cluster: bool) -> Mapping[str, Any]:
    """Use one primary as the services do, and return what it tells of its settings."""
    from redis.exceptions import ResponseError

    key = f"sureloop:doctor:{tag}:{secrets.token_hex(8)}"
    await redis.set(key, "", ex=10)
    await redis.expire(key, 10, nx=True)
    await redis.spublish(key, "")
    async with redis.pubsub() as pubsub:
        await pubsub.ssubscribe(key)
        await pubsub.get_message(timeout=5)
    told: dict[str, Any] = {}
    # An ACL or a provider may withhold INFO and CONFIG.
    with suppress(ResponseError):
        told |= await redis.info("memory")
        if is_cluster:
            told |= await redis.config_get(_COVERAGE)
    return told


async def bucket_without_keys() -> Findings:
    yield warning("It was not tried, since no keys are set.", "Run this with the settings of storage.")


async def check_bucket(settings: Settings) -> Findings:
    from sureloop_storage.objects.s3 import Refused

    objects, path = create_objects(settings, None), f"doctor/{secrets.token_hex(8)}"
    try:
        await objects.read(path)
        await objects.write(path, b"doctor")
        try:
            read = await objects.read(path)
        finally:
            await objects.delete(path)
    except Refused as refusal:
        if refusal.code == "NoSuchBucket":
            yield failed(f"There is no bucket {objects.bucket}.", "Run: sureloop migrate")
        else:
            yield failed(f"It answered {refusal.code}.", refusal.remedy)
        return
    except Outage as outage:
        yield unreachable(outage, "SURELOOP_S3_URL")
        return
    finally:
        await objects.close()
    if read == b"doctor":
        yield ok(f"An object was written to the bucket {objects.bucket}, read and deleted.")
    else:
        yield failed("An object was not read back as it was written.", "Put no cache before SURELOOP_S3_URL.")


async def check_data_folder(data: Path) -> Findings:
    nearest = next(path for path in (data, *data.absolute().parents) if path.exists())  # noqa: ASYNC240
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield failed(f"`sureloop dev` cannot keep data in {data}.", "Choose another folder with --data.")
    elif nearest == data and nearest.stat().st_mode & 0o007:
        yield warning(f"Other users of this machine can enter {data}.", "Close it with chmod 700.")
    else:
        yield ok(f"`sureloop dev` can keep data in {data}.")

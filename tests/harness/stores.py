"""Looking behind a site's API, at what it really keeps."""

import asyncio
import base64
from contextlib import suppress

from minio import Minio
from redis import Redis
from sqlalchemy import inspect, text

from sureloop.database.engine import Database
from sureloop.protocol.values import Thread
from tests.harness.waiting import until


def run_sql(site, statement, **values):
    """On the platform's database. Gives the first column, if there is one."""

    async def run():
        database = Database(
            site.env.get("SURELOOP_DATABASE_URL", f"sqlite:///{site.folder}/.sureloop/sureloop.db")
        )
        try:
            async with database.connect() as connection:
                result = await connection.execute(text(statement), values)
                return result.scalars().all() if result.returns_rows else None
        finally:
            await database.close()

    return asyncio.run(run())


def log_of(chat):
    """The thread's rows, entries and state alike, as stored."""
    query = (
        "SELECT body || coalesce(app_data, '') FROM entries WHERE thread = :key "
        "UNION ALL SELECT state FROM threads WHERE key = :key"
    )
    return "\n".join(run_sql(chat.site, query, key=Thread(user_id=chat.user, id=chat.thread).key))


def holders_of(site, word):
    """The stores, other than Kafka, that hold the word. Under `dev` that is every byte of its data folder."""
    env = site.storage.env
    if "SURELOOP_DATABASE_URL" not in env:
        return files_holding(word, (site.folder / ".sureloop").rglob("*"))
    client, bucket = _bucket(env)
    stores = {
        "platform": asyncio.run(_all_rows(env["SURELOOP_DATABASE_URL"])),
        "tools": asyncio.run(_all_rows(env["SURELOOP_TOOLS_DATABASE_URL"])),
        "redis": _all_values(env["SURELOOP_REDIS_URL"]),
        "bucket": b"".join(client.get_object(bucket, path).data for path in objects_of(site)),
    }
    return {name for name, data in stores.items() if _holds(data, word)}


def until_gone(site, word):
    try:
        until(lambda: not holders_of(site, word))
    except AssertionError:
        raise AssertionError(f"{word!r} is still in {holders_of(site, word)}") from None


def files_holding(word, paths):
    found = set()
    for path in paths:
        with suppress(FileNotFoundError, IsADirectoryError):
            if _holds(path.read_bytes(), word):
                found.add(path.name)
    return found


def _holds(data, word):
    """A ledger keeps a file in base64."""
    return word.encode() in data or base64.b64encode(word.encode())[:-4] in data


async def _all_rows(url):
    database = Database(url)
    try:
        async with database.connect() as connection:
            names = await connection.run_sync(lambda sync: inspect(sync).get_table_names())
            return repr(
                [(await connection.execute(text(f'TABLE "{name}"'))).all() for name in names]
            ).encode()
    finally:
        await database.close()


def _all_values(url):
    with Redis.from_url(url) as client:
        streams = [client.xrange(key) for key in client.scan_iter(_type="stream")]
        return repr([streams, client.mget(client.keys() or ["none"])]).encode()


def objects_of(site):
    """Every stored object's path and size."""
    env = site.storage.env
    if "SURELOOP_S3_URL" not in env:
        root = site.folder / ".sureloop" / "files"
        return {
            str(path.relative_to(root)): path.stat().st_size for path in root.rglob("*") if path.is_file()
        }
    client, bucket = _bucket(env)
    return {found.object_name: found.size for found in client.list_objects(bucket, recursive=True)}


def _bucket(env):
    address = env["SURELOOP_S3_URL"].removeprefix("http://")
    keys = env["SURELOOP_S3_ACCESS_KEY"], env["SURELOOP_S3_SECRET_KEY"]
    return Minio(address, *keys, secure=False, region="us-east-1"), env["SURELOOP_S3_BUCKET"]

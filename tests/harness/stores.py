"""Looking behind a site's API, at what it really keeps."""

import asyncio

from minio import Minio
from sqlalchemy import text

from sureloop.database import Database
from sureloop.facts import Thread


def log_of(chat):
    """The thread's rows, entries and state alike, as stored."""

    async def read():
        site = chat.site
        database = Database(
            site.env.get("SURELOOP_DATABASE_URL", f"sqlite:///{site.folder}/.sureloop/sureloop.db")
        )
        query = text(
            "SELECT body FROM entries WHERE thread = :key "
            "UNION ALL SELECT state FROM threads WHERE key = :key"
        )
        try:
            async with database.connect() as connection:
                return "\n".join(
                    await connection.scalars(query, {"key": Thread(user_id=chat.user, id=chat.thread).key})
                )
        finally:
            await database.close()

    return asyncio.run(read())


def objects_of(site):
    """Every stored object's path and size."""
    env = site.storage.env
    if "SURELOOP_S3_URL" not in env:
        root = site.folder / ".sureloop" / "files"
        return {
            str(path.relative_to(root)): path.stat().st_size for path in root.rglob("*") if path.is_file()
        }
    address = env["SURELOOP_S3_URL"].removeprefix("http://")
    client = Minio(
        address,
        env["SURELOOP_S3_ACCESS_KEY"],
        env["SURELOOP_S3_SECRET_KEY"],
        secure=False,
        region="us-east-1",
    )
    return {
        found.object_name: found.size
        for found in client.list_objects(env["SURELOOP_S3_BUCKET"], recursive=True)
    }

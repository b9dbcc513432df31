"""Loads what the release stored as if it had been killed a moment ago, so that nothing has expired."""

import asyncio
import json
import re
import shutil
import sqlite3
import time
import uuid
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import asyncpg
from minio import Minio

HERE = Path(__file__).parent
PROJECT = HERE / "project"
# The latest stored time is an expiry, one day after the recording.
NEAR = 2 * 86400


class Stored:
    def __init__(self, name):
        self.folder = HERE / "recorded" / name
        answers = (self.folder / "answers.json").read_text()
        self._recorded_at = json.loads(answers)["at"]
        self._shift = int(time.time()) - self._recorded_at
        self.answers = json.loads(re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}(?=\.\d{3}Z)", self._shift_date, answers))

    def load_folder(self, data):
        shutil.copytree(self.folder / "files", data / "files")
        for dump in self.folder.glob("*.sql"):
            with closing(sqlite3.connect(data / f"{dump.stem}.db")) as database:
                database.executescript(f"PRAGMA journal_mode=WAL;\n{self._sql(dump.stem)}")

    def load_databases(self, postgres):
        """Gives the settings that name them."""

        async def load(url, script):
            connection = await asyncpg.connect(url)
            await connection.execute(script)
            await connection.close()

        env = {}
        for name, setting in {"sureloop": "DATABASE_URL", "tools": "TOOLS_DATABASE_URL"}.items():
            url = env[f"SURELOOP_{setting}"] = postgres.create_database(f"{name}_{uuid.uuid4().hex}")
            asyncio.run(load(url, self._sql(name)))
        return env

    def load_bucket(self, minio, bucket):
        address = minio.url.removeprefix("http://")
        client = Minio(address, minio.access_key, minio.secret_key, secure=False, region="us-east-1")
        for path in self.folder.glob("files/*/*"):
            client.fput_object(bucket, f"{path.parent.name}/{path.name}", str(path))

    def _sql(self, name):
        script = (self.folder / f"{name}.sql").read_text(encoding="utf-8")
        return re.sub(r"(?<![\w.-])\d{10}\b", self._shift_seconds, script)

    def _shift_seconds(self, found):
        seconds = int(found[0])
        return str(seconds + self._shift if abs(seconds - self._recorded_at) < NEAR else seconds)

    def _shift_date(self, found):
        return (datetime.fromisoformat(found[0]) + timedelta(seconds=self._shift)).isoformat()

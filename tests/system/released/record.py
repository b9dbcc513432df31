"""Runs release d0377f9, kills it, and saves what it stored and answered. See the README.

This runs on the release's Python, so every import below is the release's and must not follow today's layout.
"""

import asyncio
import base64
import hashlib
import io
import json
import re
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import asyncpg
import httpx
from minio import Minio as Bucket
from PIL import Image
from sureloop.testing.servers import Kafka, Minio, Postgres, Redis

from sureloop.testing import Call, Hold, HttpError, Reply, ScriptedModel
from tests.harness.client import Chat, approve
from tests.harness.sites import BUNDLED, SECRET, Cluster, Dev
from tests.harness.waiting import until

HERE = Path(__file__).resolve().parent
PROJECTS = (BUNDLED, HERE / "project")
LOCATE = {"name": "locate", "description": "Where the phone is.", "parameters": {"type": "object"}}
# All but the memos of the threads that are being deleted, which are longer.
KEPT_FILES = "SELECT id FROM files WHERE name IS NULL OR name != 'memo.txt' OR size = 13 ORDER BY id"
# Each deletion is held before one of its steps, by a trigger that fails that step until the kill.
HELD_DELETIONS = {
    "deletion-asked": ("DELETE ON entries", "OLD.thread = '{key}'"),
    "log-erased": ("INSERT ON entries", "NEW.thread = '{key}' AND NEW.body LIKE '%thread_deleted%'"),
    "files-left": ("INSERT ON folders", "NEW.name LIKE '{key}%' AND NEW.erased"),
}


def attachment(kind, data, mime_type, name):
    source = {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": mime_type}
    return {"type": kind, "source": source, "metadata": {"filename": name}}


def with_a_file(text):
    return [{"type": "text", "text": text}, attachment("document", text.encode(), "text/plain", "memo.txt")]


def converse(site, model):
    def say(thread, message, *replies, **fields):
        model.add(*replies)
        chat = Chat(site, "clerk", "ada", thread)
        return chat, chat.say(message, **fields)

    def delete(chat, **options):
        return chat.request("DELETE", f"/v1/threads/{chat.thread}", **options)

    stock = Call("list_stock", {"lines": 260})
    chat, _ = say("finished", "Show order 7", Call("show_order", {"order": 7}), "Here it is.")
    say("finished", "What is in stock? 茶", stock, "Mostly tea.")
    profile = {"name": "Ada", "timezone": "Europe/Oslo", "locale": "en"}
    chat.request("PUT", "/v1/me", json=profile).raise_for_status()

    Image.new("RGB", (48, 32), "teal").save(image := io.BytesIO(), "PNG")
    picture = attachment("image", image.getvalue(), "image/png", "teal.png")
    say("files", [*with_a_file("Look at these"), picture], "A memo and a teal picture.")
    chat.request("POST", "/v1/files", files={"file": ("spare.txt", b"Not used yet", "text/plain")})

    table = {"name": "teas", "columns": ["tea", "boxes"], "rows": [["Assam", "12"], ["Sencha", "30"]]}
    say("table", "Save the teas", Call("save_table", table), "Saved.")
    tasting = Call("create_calendar_event", {"title": "Tasting", "start_at": "2035-03-01T15:00"})
    chat, run = say("booked", "Book the tasting", tasting, "Booked.")
    chat.resume(approve(run.interrupts[0]))
    say("failed", "Fail", HttpError(400, "No."))

    audit = Call("create_calendar_event", {"title": "Audit", "start_at": "2035-03-02T09:00"})
    say("asks-calendar", "Book the audit", audit)
    say("asks-function", "Refund 500 cents", Call("refund", {"cents": 500}))
    say("asks-always", "Pay 5 cents", Call("pay", {"cents": 5}))
    say("asks-frontend", "Where am I?", Call("locate"), tools=[LOCATE])
    say("tainted", "Read the page", Call("fetch_page"), "It is odd.")

    chat, _ = say("reused", with_a_file("erase-me-reused"), Call("fetch_page"), "Read.")
    assert delete(chat).status_code == 204
    say("reused", "A second life", "Welcome back.")
    chat, _ = say("deleted", with_a_file("erase-me-deleted"), "Read.")
    assert delete(chat).status_code == 204

    for thread, (event, condition) in HELD_DELETIONS.items():
        chat, _ = say(thread, with_a_file(f"erase-me-{thread}"), "Read.")
        [key] = sql(site, f"SELECT key FROM threads WHERE thread_id = '{thread}'")
        trigger = f'CREATE TRIGGER "{thread}" BEFORE {event} FOR EACH ROW WHEN ({condition.format(key=key)})'
        if isinstance(site, Dev):
            sql(site, f"{trigger} BEGIN SELECT RAISE(ABORT, 'held'); END")
        else:
            body = "$$BEGIN RAISE 'held'; END$$"
            sql(site, f"CREATE OR REPLACE FUNCTION held() RETURNS trigger LANGUAGE plpgsql AS {body}")
            sql(site, f"{trigger} EXECUTE FUNCTION held()")
        with suppress(httpx.TimeoutException):
            assert delete(chat, timeout=3).status_code == 202

    model.add(Call("ship"), Reply("Half an", Hold()))
    Chat(site, "clerk", "ada", "cut-write").start("Ship it")
    until(lambda: "ship" in site.effects("ada"))
    Chat(site, "clerk", "ada", "cut-answer").start("Tell me a story").wait_for_text("Half an")
    Chat(site, "clerk", "ada", "cut-answer").start("And then another").wait_for("RUN_STARTED")


def answers(site):
    def get(path):
        return Chat(site, "clerk", "ada").request("GET", path).raise_for_status()

    threads = get("/v1/threads").json()["threads"]
    histories = {thread["id"]: get(f"/v1/threads/{thread['id']}/history").json() for thread in threads}
    files = {id_: get(f"/v1/files/{id_}") for id_ in sql(site, KEPT_FILES)}
    found = {
        "at": int(time.time()),
        "profile": get("/v1/me").json(),
        "threads": threads,
        "histories": histories,
        "files": {
            id_: {"type": file.headers["content-type"], "sha256": hashlib.sha256(file.content).hexdigest()}
            for id_, file in files.items()
        },
    }
    # A link is signed anew at each read.
    return re.sub(r'http://[\d.:]+(/v1/files/[^?"]+)\?[^"]+', r"\1", json.dumps(found, indent=1)) + "\n"


def sql(site, statement):
    async def on_postgres():
        connection = await asyncpg.connect(site.env["SURELOOP_DATABASE_URL"])
        try:
            return await connection.fetch(statement)
        finally:
            await connection.close()

    if isinstance(site, Cluster):
        return [row[0] for row in asyncio.run(on_postgres())]
    with closing(sqlite3.connect(site.folder / ".sureloop/sureloop.db", isolation_level=None)) as database:
        return [row[0] for row in database.execute(statement)]


def run_and_kill(site, model, into):
    shutil.rmtree(into, ignore_errors=True)
    (into / "files").mkdir(parents=True)
    with site:
        converse(site, model)
        (into / "answers.json").write_text(answers(site))
    model.verify()
    model.reset()


def record_dev(model, folder, into):
    site = Dev(folder, model.env | {"SURELOOP_SERVICE_SECRET": SECRET[::-1]}, PROJECTS)
    run_and_kill(site, model, into)
    for thread in HELD_DELETIONS:
        sql(site, f'DROP TRIGGER "{thread}"')
    for path in (folder / ".sureloop").glob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            dump = "\n".join(database.iterdump())
        # Some SQLite versions write a time with an exponent.
        dump = re.sub(r"\b1\.\d+e\+09\b", lambda time: repr(float(time[0])), dump)
        (into / f"{path.stem}.sql").write_text(dump + "\n")
    for path in (folder / ".sureloop/files").glob("*/*"):
        keep(into, path.relative_to(folder / ".sureloop/files"), path.read_bytes())


def record_cluster(model, folder, into):
    with ExitStack() as stack:
        kafka, postgres, redis, minio = (
            stack.enter_context(kind()) for kind in (Kafka, Postgres, Redis, Minio)
        )
        site = Cluster(folder, model.env, kafka, postgres, redis, PROJECTS, replicas=1, minio=minio)
        run_and_kill(site, model, into)
        sql(site, "DROP FUNCTION held CASCADE")
        for name, setting in {"sureloop": "DATABASE_URL", "tools": "TOOLS_DATABASE_URL"}.items():
            command = [postgres._bin / "pg_dump", "--inserts", "--no-owner", site.env[f"SURELOOP_{setting}"]]
            dump = subprocess.check_output(command, text=True)
            # Without its comments, and the commands that only psql knows.
            (into / f"{name}.sql").write_text(re.sub(r"(?m)^(--.*|\\(un)?restrict .*|)\n", "", dump))
        client = Bucket(minio.url.removeprefix("http://"), minio.access_key, minio.secret_key, secure=False)
        bucket = site.storage.env["SURELOOP_S3_BUCKET"]
        for found in client.list_objects(bucket, recursive=True):
            keep(into, found.object_name, client.get_object(bucket, found.object_name).data)


def keep(into, name, data):
    (into / "files" / name).parent.mkdir(exist_ok=True)
    (into / "files" / name).write_bytes(data)


if __name__ == "__main__":
    assert subprocess.check_output(["git", "-C", BUNDLED, "rev-parse", "HEAD"]).startswith(b"d0377f9")
    for name, record in {"dev": record_dev, "cluster": record_cluster}.items():
        with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
            record(model, Path(folder), HERE / "recorded" / name)

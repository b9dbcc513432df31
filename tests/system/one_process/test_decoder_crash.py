import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sureloop.runtime.child import living_processes
from sureloop.testing import Hold, Reply, ScriptedModel
from tests.harness.client import Chat
from tests.harness.sites import PROJECT, Dev
from tests.harness.waiting import until
from tests.storage.images.samples import photo
from tests.storage.images.workers import LARGE, status


def test_a_decoder_killed_in_mid_upload_harms_nothing_else_even_in_one_process(tmp_path):
    pause = Hold()
    with (
        ScriptedModel(Reply("Still", pause, " going.")) as model,
        Dev(tmp_path, model.env, [PROJECT]) as site,
        ThreadPoolExecutor() as background,
    ):
        chat = Chat(site, "probe")

        def upload(data):
            return chat.request("POST", "/v1/files", files={"file": ("picture", data)})

        def decoders_at_work():
            children = [
                pid for pid, parent in living_processes().items() if parent == site.storage.process.pid
            ]
            return [pid for pid in children if is_decoder(pid) and int(status(pid, "VmRSS") or 0) > 70_000]

        run = chat.start("talk").wait_for_text("Still")
        doomed = background.submit(upload, LARGE)
        os.kill(until(decoders_at_work)[0], signal.SIGKILL)

        assert doomed.result().json()["code"] == "decoder_failed"
        assert upload(photo("JPEG")).json()["mimeType"] == "image/jpeg"
        pause.release()
        assert run.finish().text == "Still going."


def is_decoder(pid):
    return b"decoders.worker" in Path(f"/proc/{pid}/cmdline").read_bytes()

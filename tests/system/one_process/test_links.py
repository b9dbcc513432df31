"""Signed links, on sites with settings of their own."""

from sureloop.testing import Call, ScriptedModel
from tests.harness.client import Chat
from tests.harness.sites import HTTP, PROJECT, Dev
from tests.harness.waiting import until


def test_history_gives_a_fresh_link_after_one_has_expired_and_zero_stores_every_result(tmp_path):
    settings = {"SURELOOP_LINK_SECONDS": "1", "SURELOOP_INLINE_RESULT_BYTES": "0"}
    with (
        ScriptedModel(Call("ping"), "Pong.") as model,
        Dev(tmp_path, model.env | settings, [PROJECT]) as site,
    ):
        chat = Chat(site, "probe")
        chat.say("ping")

        def link():
            return chat.history()["messages"][2]["metadata"]["url"]

        old = link()
        until(lambda: HTTP.get(old).status_code == 403)
        assert HTTP.get(old).json()["code"] == "link_expired"
        until(lambda: HTTP.get(link()).text == "pong")
        assert model.requests[1].last["content"] == "pong"


def test_links_can_point_at_the_bucket(tmp_path, minio):
    settings = {
        "SURELOOP_S3_URL": minio.url,
        "SURELOOP_S3_PUBLIC_URL": minio.url,
        "SURELOOP_S3_ACCESS_KEY": minio.access_key,
        "SURELOOP_S3_SECRET_KEY": minio.secret_key,
        "SURELOOP_S3_BUCKET": "links",
    }
    with ScriptedModel("A file.") as model, Dev(tmp_path, model.env | settings, [PROJECT]) as site:
        chat = Chat(site, "probe")
        url = chat.request("POST", "/v1/files", files={"file": ("a.txt", b"hello")}).json()["url"]
        assert (url.startswith(minio.url), HTTP.get(url).text) == (True, "hello")
        assert chat.say([{"type": "document", "source": {"type": "url", "value": url}}]).text == "A file."

from sureloop.protocol.events import CancelRun, UserMessage
from sureloop.protocol.values import FileRef, Outcome
from sureloop_gateway.views.messages import messages_of
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import THREAD, Table

STORED = FileRef(id="file_" + "0" * 24, mime_type="text/plain", size=99_999, sha256="a", bucket="b", path="c")
PHOTO = STORED.model_copy(update={"id": "file_" + "1" * 24, "width": 40, "height": 20})


def send_photo(table):
    table.request(messages=(UserMessage(id="photo", text="", files=(PHOTO,)),))


def test_answering_again_shows_the_turns_image_again():
    t = Table()
    send_photo(t)
    t.fail("rejected", had_images=True)
    t.request(repeats="photo")
    assert t.prompt().images == (PHOTO,)


def test_an_image_whose_turn_was_cancelled_in_the_queue_is_seen_by_the_next():
    t = Table()
    t.say()
    send_photo(t)
    t.take(CancelRun(thread=THREAD, run_id=t.state.queue[0].run_id))
    t.reply("Hello.")
    t.say("what is in the photo?")
    assert t.prompt().images == (PHOTO,)


def test_a_stored_result_that_comes_late_can_still_be_read_by_the_model_and_the_client():
    t = Table()
    t.say()
    t.reply("", "save")
    t.take(CancelRun(thread=THREAD, run_id=t.state.turn.run_id))
    t.wait(5)
    t.answer(t.of(e.CallSent)[0].call_id, Outcome(content="the start", stored=STORED, files=(PHOTO,)))
    metadata = messages_of(t.log)[-1].metadata
    assert (metadata["lateResult"], len(metadata["_files"])) == ("the start", 2)
    t.say("and?")
    assert t.state.tainted
    assert t.prompt().tools[-1]["function"]["name"] == "read_result"
    assert PHOTO.id in t.prompt().messages[-2]["content"]

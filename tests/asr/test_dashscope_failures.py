"""What is tried again when DashScope fails, and what the user and the operator are each told."""

import pytest

from benchmarks.speech import clips
from benchmarks.speech.service import running
from benchmarks.speech.stand_in import KEY
from sureloop_asr.fun_asr.engine import DashScopeEngine
from sureloop_platform.http.problems import Problem
from tests.asr.support import rest

SOUND = clips.pcm()[:16_000]
PASSING = "Speech recognition failed for the moment. Try again shortly."
LASTING = "Speech recognition is out of service, through no fault of your audio. Type instead for now."


@pytest.fixture
async def engine(dashscope):
    engine = DashScopeEngine(KEY, None, dashscope.url)
    await engine.prepare()
    yield engine
    await engine.close()


async def refusal(engine):
    with pytest.raises(Problem) as raised:
        await engine.transcribe(SOUND, None)
    return raised.value.status, str(raised.value)


@pytest.mark.parametrize(
    "fault",
    [
        "InternalError",
        "InternalError.Algo",
        "ServiceUnavailable",
        "GatewayTimeout",
        "ModelUnavailable",
        "SERVER_ERROR",
        "Throttling.RateQuota",
        ("Throttling.AllocationQuota", "Allocated quota exceeded, please increase your quota limit."),
        ("CLIENT_ERROR", "request timeout after 23 seconds."),
        "drop",
    ],
)
async def test_a_passing_fault_is_tried_again_at_a_files_start_and_at_its_end(engine, dashscope, fault):
    dashscope.refusals.append(fault)
    dashscope.endings.append(fault)
    dashscope.hears("Lost.", "Heard.")
    assert [sentence.text for sentence in await engine.transcribe(SOUND, None)] == ["Heard."]


@pytest.mark.parametrize("status", [408, 429, 500, 504])
async def test_a_handshake_is_tried_three_times(engine, dashscope, status):
    dashscope.rejections.extend([(status, "<html>")] * 4)
    assert (await refusal(engine), dashscope.handshakes) == ((503, PASSING), 3)


async def test_a_live_start_is_tried_three_times(asr, dashscope, caplog):
    dashscope.refusals.extend(["InternalError", "drop"])
    await asr.open()
    dashscope.refusals.extend(["Throttling.RateQuota"] * 4)
    [error] = await rest(await asr.connect())
    assert (error["text"], len(dashscope.refusals)) == (PASSING, 1)
    assert "limiting" in caplog.text


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ("Arrearage", "account has an unpaid bill"),
        ("PostpaidBillOverdue", "account has an unpaid bill"),
        ("AllocationQuota.FreeTierOnly", "account has used up"),
        (("Throttling.AllocationQuota", "Free allocated quota exceeded."), "account has used up"),
        ("AccessDenied", "account or its workspace may not use"),
        ("AccessDenied.Unpurchased", "account or its workspace may not use"),
        ("Model.AccessDenied", "account or its workspace may not use"),
        ("InvalidApiKey", "DASHSCOPE_API_KEY"),
        ("ModelNotFound", "SURELOOP_ASR_MODEL"),
        ("Model.NotExist", "SURELOOP_ASR_MODEL"),
        ("InvalidParameter", "SURELOOP_ASR_MODEL"),
        ("CLIENT_ERROR", "SURELOOP_ASR_MODEL"),
    ],
)
async def test_a_lasting_fault_is_tried_once_and_named_only_in_the_log(
    engine, dashscope, caplog, fault, advice
):
    dashscope.refusals.append(fault)
    assert (await refusal(engine), dashscope.handshakes) == ((502, LASTING), 1)
    [error] = [record.message for record in caplog.records if record.levelname == "ERROR"]
    assert advice in error


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (400, '{"code": "Arrearage", "message": "Access denied."}', "account has an unpaid bill"),
        (429, '{"code": "PrepaidBillOverdue"}', "account has an unpaid bill"),
        (403, '{"code": "AllocationQuota.FreeTierOnly"}', "account has used up"),
        (403, "", "account or its workspace may not use"),
        (401, "[]", "DASHSCOPE_API_KEY"),
        (404, "<html>", "SURELOOP_ASR_BASE_URL"),
    ],
)
async def test_a_refused_handshake_is_judged_by_its_body_first(
    engine, dashscope, caplog, status, body, advice
):
    dashscope.rejections.append((status, body))
    assert (await refusal(engine), dashscope.handshakes) == ((502, LASTING), 1)
    assert advice in caplog.text


async def test_the_audio_is_blamed_when_the_content_filter_refuses_it(engine, dashscope):
    dashscope.endings.append("DataInspectionFailed")
    assert await refusal(engine) == (422, "The speech provider's content filter refused this audio.")
    assert dashscope.handshakes == 1


async def test_a_wrong_key_fails_files_and_streams_alike_and_is_never_logged(dashscope, monkeypatch, caplog):
    monkeypatch.setenv("DASHSCOPE_API_KEY", "sk-of-another-region")
    async with running() as asr:
        [error] = await rest(await asr.connect())
        status, problem = await asr.post(clips.spoken("wav"))
    assert (status, problem["code"], problem["detail"]) == (502, "speech_failed", LASTING)
    assert error == {"type": "error", "code": "speech_failed", "text": LASTING}
    assert "the key's region" in caplog.text
    assert "sk-of-another-region" not in caplog.text


@pytest.mark.parametrize(
    ("fault", "told", "logged"),
    [
        (lambda task: task.fail("Arrearage", "account 42 owes"), LASTING, "account 42 owes"),
        (lambda task: task.fail("InternalError"), PASSING, "InternalError"),
        (lambda task: task.drop(), PASSING, "connection to DashScope failed"),
        (lambda task: task.send("task-finished"), PASSING, "ended the task early"),
    ],
)
async def test_a_fault_in_mid_session_is_reported_after_what_was_heard(
    asr, dashscope, caplog, fault, told, logged
):
    live = await asr.open()
    dashscope.tasks[0].final("So far so good.")
    fault(dashscope.tasks[0])
    heard, error = await rest(live)
    assert (heard["text"], error["code"], error["text"]) == ("So far so good.", "speech_failed", told)
    assert logged in caplog.text

from sureloop.testing import Call
from tests.harness.stores import log_of
from tests.harness.waiting import until


def test_a_runner_that_is_stopped_in_a_write_waits_for_it_and_the_log_gets_the_result(site, model, chat):
    [runner] = site.runners
    model.add(Call("ship"))
    model.respond = lambda _: "Shipped."
    chat.start("ship it", stop_after=1).closed()
    until(lambda: site.effects(chat.user))
    before = runner.log.stat().st_size
    runner.process.terminate()
    until(lambda: b"for probe.ship to finish" in runner.log.read_bytes()[before:])
    site.open_gate(chat.user)
    assert runner.process.wait(60) == 0
    until(lambda: '"content":"shipped"' in log_of(chat))
    site.start()
    chat.wait_for_status("completed")
    assert site.effects(chat.user) == ["ship"]

"""What `make cluster` runs."""

import os
import re
import shlex
import signal
import sys

import pytest

from sureloop.runtime.child import living_processes
from sureloop.runtime.errors import SetupError
from sureloop.testing import Call, ScriptedModel
from sureloop_cli.serve.cluster.services import Service, show_logs
from sureloop_cli.servers import free_port
from tests.cli.support import Program
from tests.harness.needs import unobtainable

BOOK = Call("create_calendar_event", {"title": "Sam", "start_at": "tomorrow at 3pm"})


@pytest.mark.timeout(900)
@pytest.mark.thorough
def test_the_printed_command_books_a_meeting_and_sigterm_leaves_nothing_running(cli, tmp_path):
    command = [sys.executable, "-m", "sureloop_cli.serve.cluster", "--port", str(free_port())]
    with ScriptedModel() as model, Program(command, tmp_path, model.env) as cluster:
        cluster.wait_for_end_or("Talk to it", 800)
        if missing := re.search(r"A server could not be obtained\. (.*)", cluster.output, re.DOTALL):
            unobtainable("a server", missing[1])
        [printed] = re.findall(r"from another terminal: (.*)", cluster.output)

        model.add(BOOK, "Booked.")
        chat = cli(*shlex.split(printed)[1:], input="book Sam\ny\n")
        assert "/calendar/events/" in chat.output
        assert "Booked." in chat.output
        cluster.wait_for("The gateway is serving")
        assert re.search(r"^gateway +\| .*serving", cluster.output, re.MULTILINE)

        children = {pid for pid, parent in living_processes().items() if parent == cluster.process.pid}
        assert len(children) >= 6
        cluster.process.send_signal(signal.SIGTERM)
        assert cluster.process.wait(120) == 0
        assert not children & living_processes().keys()
        assert (tmp_path / ".sureloop/cluster/postgres/data/PG_VERSION").exists()


def test_a_service_that_dies_is_reported_with_its_last_words(tmp_path, capsys):
    service = Service("gateway", ["nonsense"], free_port(), os.environ, tmp_path)
    with pytest.raises(SetupError, match=r"gateway ended \(exit code 2\)"):
        show_logs([service], [], until=lambda: False)
    service.stop()
    assert re.search(r"^gateway +\| .*nonsense", capsys.readouterr().out, re.MULTILINE)

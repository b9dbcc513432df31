"""`sureloop tools`."""

import socket

import pytest
from alembic import command
from sqlalchemy import MetaData, insert, select

from sureloop.database import migrate
from sureloop.database.engine import Database
from sureloop.runtime.errors import SetupError
from sureloop.testing import Call
from sureloop_platform.catalog.switches import Switches
from sureloop_platform.db.migrate import PLATFORM, require_platform, upgrade_platform
from tests.harness.client import Chat, approve
from tests.harness.sites import PROJECT
from tests.harness.waiting import until
from tests.system.operations.support import as_env, cli, listing, unavailable


def test_a_switch_stops_new_approved_and_direct_calls(laptop, model):
    def tools(*arguments):
        return cli("tools", *arguments, *laptop.data)

    chat, payer = Chat(laptop, "probe", scope="orders:read"), Chat(laptop, "probe")
    model.add(Call("pay", {"cents": 5}))
    [interrupt] = payer.say("pay").interrupts
    assert tools("off", "probe.pay", "--reason", "doubles\x1b[2J", "--dir", PROJECT).exit_code == 0
    assert until(lambda: unavailable(chat)) == {"pay"}
    model.add("It is off.", Call("ping"), "Pong.")
    assert payer.resume(approve(interrupt)).error_codes == ["unavailable"]
    assert chat.say("ping").results == ["pong"]

    assert tools("off", "probe", "--dir", PROJECT).exit_code == 0
    until(lambda: "add" in unavailable(chat))
    model.add(Call("add", {"a": 1, "b": 2}), "It is off.")
    assert chat.say("add").errors == [
        {"code": "unavailable", "message": "add has been switched off for now."}
    ]
    assert chat.request("POST", "/v1/tools/probe/get_order", json={"id": 1}).status_code == 503
    assert laptop.effects(chat.user) == laptop.effects(payer.user) == []
    assert "doubles\\x1b[2J" in tools("list").stdout

    refused = tools("on", "probe.add")
    assert (refused.exit_code, "sureloop tools on probe" in refused.output) == (1, True)
    assert "Still off: probe.pay" in tools("on", "probe").stdout
    assert tools("on", "probe.pay").stdout == "probe.pay is on.\n"
    until(lambda: not unavailable(chat))
    assert chat.request("POST", "/v1/tools/probe/get_order", json={"id": 1}).status_code == 200


def test_on_a_cluster_names_come_from_the_runners_and_a_typo_switches_nothing(secured):
    def row():
        rows = listing("tools", "list", env=secured.env)
        return next((r["runner"], r["switch"], r["reason"]) for r in rows if r["tool"] == "shop.refund")

    for typo, message in (("shop.refunds", "Did you mean shop.refund?"), ("shop refund", "Expected TOOLSET")):
        result = cli("tools", "off", typo, env=secured.env)
        assert (result.exit_code, message in result.output) == (1, True)
    assert row() == ("up", "on", None)

    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        without_kafka = secured.env | as_env(kafka_servers=f"127.0.0.1:{held.getsockname()[1]}")
        assert cli("tools", "off", "shop.refund", "--reason", "why", env=without_kafka).exit_code == 0
    assert cli("tools", "off", "shop.refund", env=secured.env).exit_code == 0
    assert row() == ("up", "off", "why")
    assert cli("tools", "on", "shop.refund", env=secured.env).exit_code == 0
    until(lambda: "refund" not in unavailable(Chat(secured, "support")))


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_url(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/old.db"
        if request.param == "sqlite"
        else request.getfixturevalue("new_database")()
    )


async def test_a_database_from_before_the_switches_upgrades_whole(empty_url):
    def upgrade_to_0002(connection):
        config = migrate._config(PLATFORM.folder)
        config.attributes.update(connection=connection, version_table=PLATFORM.version_table)
        command.upgrade(config, "0002")

    names = ("threads", "entries", "agent_versions", "profiles", "folders", "objects", "files")
    database, old = Database(empty_url), MetaData()
    async with database.transaction() as connection:
        await connection.run_sync(upgrade_to_0002)
        await connection.run_sync(old.reflect)
        rows = {name: {c.name: c.type.python_type(1) for c in old.tables[name].c} for name in names}
        for name, row in rows.items():
            await connection.execute(insert(old.tables[name]).values(row))
    with pytest.raises(SetupError, match="sureloop migrate"):
        await require_platform(database)

    await upgrade_platform(database)
    await require_platform(database)
    async with database.connect() as connection:
        # Its state is no state, so it is made due, for a sweeper to rebuild.
        rows["threads"]["due_at"] = 0
        for name, row in rows.items():
            assert (await connection.execute(select(old.tables[name]))).mappings().all() == [row]
    await Switches(database).off("shop", "*", "")
    assert [switch.name for switch in await Switches(database).all()] == ["shop.*"]
    await database.close()

"""Applies `kafka-acls.sh` commands, whose own program would cost a JVM for each."""

import argparse
import asyncio
import re
import shlex

from aiokafka.conn import create_conn
from aiokafka.protocol.admin import CreateAclsRequest

from tests.harness import ROOT

PAGE = ROOT / "docs/operations/security.md"
GUIDE = ROOT / "docs/guides/background.md"
OPERATIONS = {"Read": 3, "Write": 4, "Create": 5, "Describe": 8, "DescribeConfigs": 10, "AlterConfigs": 11}
PATTERNS = {"literal": 3, "prefixed": 4}
TOPIC, GROUP, ALLOW = 2, 3, 3


def documented(heading, page=PAGE):
    block = re.search(rf"### {heading}\n.*?```sh\n(.*?)```", page.read_text(), re.S)[1]
    return block.replace("\\\n", "").splitlines()


def apply(kafka, commands):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("program", choices=["kafka-acls.sh"])
    parser.add_argument("--add", action="store_true", required=True)
    parser.add_argument("--allow-principal", required=True)
    parser.add_argument("--resource-pattern-type", choices=PATTERNS, default="literal")
    parser.add_argument("--operation", choices=OPERATIONS, action="append", required=True)
    resource = parser.add_mutually_exclusive_group(required=True)
    resource.add_argument("--topic")
    resource.add_argument("--group")

    async def send():
        broker = await create_conn("127.0.0.1", kafka.port)
        try:
            for command in commands:
                acl = parser.parse_args(shlex.split(command))
                for operation in acl.operation:
                    request = CreateAclsRequest(
                        *(TOPIC if acl.topic else GROUP, acl.topic or acl.group),
                        *(PATTERNS[acl.resource_pattern_type], acl.allow_principal, "*"),
                        *(OPERATIONS[operation], ALLOW),
                    )
                    assert (await broker.send(request)).creation_responses[0][0] == 0
        finally:
            broker.close()

    asyncio.run(send())

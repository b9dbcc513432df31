"""What triggers need of the gateway's environment."""

import os
from collections.abc import Iterator, Mapping

from sureloop.runtime.errors import SetupError
from sureloop_platform.agents.spec import Agent
from sureloop_platform.settings import Settings
from sureloop_platform.signing import fault_in_secrets


def faults_of(agent: Agent, settings: Settings) -> Iterator[str]:
    ours = settings.jwt_secret, settings.service_secret
    for trigger in agent.triggers:
        variable = trigger.secret_env
        if variable and (fault := fault_in_secrets(variable, os.environ.get(variable, ""), ours)):
            yield f"the trigger {trigger.name} needs a secret, and {fault.what} {fault.remedy}"
        if settings.jwt_tenant_claim and not trigger.tenant:
            yield (
                f"the trigger {trigger.name} needs `tenant`, since SURELOOP_JWT_TENANT_CLAIM is set. "
                """For one tenant alone, write: tenant: "'acme'\""""
            )


def require_triggers(agents: Mapping[str, Agent], settings: Settings) -> None:
    if faults := [f"In {name}, {it}" for name, agent in agents.items() for it in faults_of(agent, settings)]:
        raise SetupError("\n".join(faults))

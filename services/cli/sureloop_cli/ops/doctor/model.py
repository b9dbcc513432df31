"""The model's settings. No completion is asked for, since that costs money."""

import os
from collections.abc import Mapping
from importlib.util import find_spec

from sureloop_agent_loop.effects.providers import Providers, require_one_destination
from sureloop_agent_loop.models.endpoints import endpoint_for, speaks_openai
from sureloop_agent_loop.models.port import ModelError, ModelRequest
from sureloop_agent_loop.models.routing import RoutedModel
from sureloop_agent_loop.service import model_names
from sureloop_cli.ops.doctor.endpoints import Unanswered, ask
from sureloop_cli.ops.doctor.findings import Finding, Findings, failed, ok, warning
from sureloop_cli.serve.models import LOCAL, PROVIDER_MODELS, with_a_model
from sureloop_platform.agents.spec import Agent, ModelChoice
from sureloop_platform.settings import Settings

_KEYS = {model.partition("/")[0]: variable for variable, model in PROVIDER_MODELS.items()}


async def check_models(
    settings: Settings, agents: Mapping[str, Agent], *, chooses: bool, needed: bool
) -> Findings:
    """Only `dev` chooses a model where none is set."""
    if chooses or settings.model_base_url or settings.model_api_key:
        settings = with_a_model(settings, agents, lambda _: None)
    require_one_destination(model_names(agents), settings)
    if None in model_names(agents) and not settings.model:
        report = failed if needed else warning
        yield report("No model is set, and an agent loop needs one.", "Set SURELOOP_MODEL for it.")
    providers = Providers(RoutedModel(), settings)
    requests = {}
    for choice in _choices(agents):
        if name := choice.name or settings.model:
            request = providers.request(name, choice, (), 0)
            requests[name, request.base_url, request.api_key] = request
    for request in requests.values():
        try:
            yield _local(settings) if request.model == LOCAL else await _remote(request)
        except Unanswered as unanswered:
            yield failed(f"{request.model}: {unanswered.finding.detail}", unanswered.finding.remedy or "")


def _choices(agents: Mapping[str, Agent]) -> list[ModelChoice]:
    return [choice for agent in agents.values() for choice in agent.models]


def _local(settings: Settings) -> Finding:
    if find_spec("xllamacpp") is None:
        return failed("The local model is not installed.", "Set SURELOOP_MODEL, or install sureloop[local].")
    if settings.local_model_file and not settings.local_model_file.is_file():
        return failed("The local model's file is missing.", "Check SURELOOP_LOCAL_MODEL_FILE.")
    return ok("The local model is used.")


async def _remote(request: ModelRequest) -> Finding:
    name = request.model
    if not speaks_openai(name):
        variable = _KEYS.get(name.partition("/")[0])
        if request.api_key or os.environ.get(variable or ""):
            return ok(f"{name} has a key. `sureloop try-model` tries it.")
        remedy = f"Set {variable or 'the variables that litellm reads for it'}, or SURELOOP_MODEL_API_KEY."
        return warning(f"{name} has no key that we know of.", remedy)
    try:
        endpoint = endpoint_for(request)
    except ModelError:
        variable = _KEYS[name.partition("/")[0]]
        return failed(f"{name} has no API key.", f"Set {variable} or SURELOOP_MODEL_API_KEY.")
    if not request.base_url:
        return ok(f"{name} has its settings. `sureloop try-model` tries them.")
    key = {"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
    where = "SURELOOP_MODEL_BASE_URL or the agent's base_url"
    status, _ = await ask(
        f"{endpoint.base_url}/models",
        where,
        None,
        key | endpoint.headers,
        by_proxy=True,
        authority="SSL_CERT_FILE",
    )
    if status == 401:
        return failed(
            f"The server of {name} refused the key.", "Check SURELOOP_MODEL_API_KEY or the agent's key."
        )
    if status >= 500:
        return failed(f"The server of {name} answered {status}.", f"See its log, and check {where}.")
    return ok(f"The server of {name} answers.")

"""The JSON Schema of an agent file, for editors. Its keys and bounds come from the loader's own models."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sureloop_platform.agents import spec

_MEANINGS = {
    "Agent": {
        "description": "Shown in the list of agents.",
        "instructions": "The system text. `role`, `goal` and `backstory` may stand with it, or for it.",
        "role": "Who the agent is.",
        "goal": "What the agent works towards.",
        "backstory": "What the agent knows and how it behaves.",
        "model": "A litellm name, or a name with parameters. By default SURELOOP_MODEL.",
        "vision_model": "The model for steps that have images.",
        "tools": "Whole toolsets (shop.*) or single tools (shop.refund, or refund).",
        "tool_search": "Whether the model searches for its tools. auto: only if they are too many to list.",
        "skills": "The skills that it may load, each from skills/NAME/SKILL.md. By default, all.",
        "trusted": "What of the frontend's holds no outside text: context, state, or its tools' names.",
        "scopes": "What a user must hold to use this agent.",
        "agents": "Agents that it may give a task to. Each is a tool of that name.",
        "handoffs": "Agents that it may pass the conversation to. Each is a tool, transfer_to_NAME.",
        "claims": "The user's claims that the model is given. Each must be in SURELOOP_JWT_CLAIMS.",
        "context": "Read tools without required arguments. They run as each turn begins, for the model.",
        "checks": "Read tools that pass, replace or refuse what is said.",
        "input": "A JSON Schema for a run's forwardedProps.input, which tools get as ctx.input.",
        "output": "A JSON Schema that each answer must fit. The answer is also the run's result.",
        "summary": "Whether old turns are summarised as they leave the prompt: true, or {model: …}.",
        "on_busy": "What a message does while a run is active.",
        "on_disconnect": "What a run does once its client has left: ask before a write, continue, or cancel.",
        "notices": "Your own words for an ending, such as model_failed: a text, or one for each locale.",
        "limits": "The budgets of one turn.",
        "guards": "How faults and repeated calls are handled.",
        "stages": "Steps that run in order. The user sees text only from the last.",
        "finish": "Calls that must succeed before the agent may answer.",
        "triggers": "Events that open a run: signed webhooks, or the records of a Kafka topic.",
    },
    "Summary": {"model": "The model that writes summaries. By default the agent's own."},
    "Trigger": {
        "name": "Unique among all agents' triggers. A webhook is sent to /v1/triggers/NAME.",
        "secret_env": "For a webhook: the environment variable that holds its Standard Webhooks secret.",
        "topic": "In place of secret_env: the Kafka topic to read, by its full name.",
        "user": "JMESPath over the payload. It gives the `sub` of the user whose run this is.",
        "tenant": "JMESPath that gives the user's tenant. Needed where there are tenants.",
        "thread": "JMESPath that gives the thread's id. By default each event gets a new thread.",
        "id": "JMESPath that gives the event's id. An id that comes again starts nothing.",
        "scopes": "All the scopes that the run has.",
        "message": "What the agent is told. The payload follows it, as outside content.",
    },
    "ModelChoice": {
        "name": "A litellm name, such as openai/gpt-5.4-mini. By default SURELOOP_MODEL.",
        "temperature": "Sent to the provider. Higher is more random.",
        "top_p": "Sent to the provider. Lower is less random.",
        "max_tokens": "The longest reply.",
        "parameters": "Anything else that the provider takes.",
        "base_url": "Another address for the provider.",
        "api_key_env": "The environment variable that holds the key.",
        "vision": "Whether it sees images, where litellm's table does not know or is wrong.",
        "fallbacks": "Models to try in order when this one fails. They inherit nothing.",
    },
    "Limits": {
        "steps": "Model calls.",
        "tool_calls": "Tool calls.",
        "tokens": "Tokens in and out, over all model calls.",
        "seconds": "Time, apart from waiting for a person.",
        "context_tokens": "How much one prompt may hold.",
        "approval_seconds": "How long a call waits for approval.",
        "staff_seconds": "How long staff may be silent before the thread comes back to the agent.",
        "images": "How many of the latest images the model sees.",
        "unattended_runs": "How many runs in a row the platform may open, until the user writes again.",
    },
    "Checks": {
        "input": "Each gets a user's message as `text`, before any model does.",
        "output": "Each gets a reply as `text`, before the user does. Replies are then not streamed.",
    },
    "Guards": {
        "retries": "How often a failed model call is tried again.",
        "stall_seconds": "How long the model may be silent.",
        "identical_failures": "How often the same call may fail before it is refused.",
        "identical_successes": "How often the same call may succeed before it is refused.",
        "repair_arguments": "Whether to mend arguments that are nearly right.",
        "circuit_breaker": "Whether to rest a tool or model that keeps failing.",
    },
    "Stage": {
        "name": "The step's name, which the frontend sees.",
        "instructions": "Added to the agent's instructions.",
        "task": "What this stage is to do.",
        "expected_output": "What this stage is to hand on.",
        "model": "Replaces the agent's. Without a name, it changes only the parameters that it gives.",
        "tools": "Replaces the agent's tools. [] means none, not even the frontend's.",
        "may_answer": "Whether this stage may answer the user and end the turn.",
        "images": "Whether this stage sees the thread's images.",
        "finish": "Calls that must succeed before this stage ends.",
    },
    "Finish": {
        "within": "Whether only this turn's calls count (run), or earlier turns' too (thread).",
        "requires": "Successful calls, in this order.",
        "give_up": "An answer that contains this text ends the run as task_failed.",
        "refusals": "How often an early answer is sent back, before the run ends as incomplete.",
    },
    "Requirement": {
        "tool": "A tool, or a list of which any one will do.",
        "where": "JMESPath that must be true of the result. For a card, begin with `data.`.",
        "voided_by": "Once one of these tools has run, this step must be done again.",
    },
}
_PATTERNS = {
    spec._tool_pattern: r"^([^.*]+\.\*|([^.*]*\.)?[^.*]+)$",
    spec._one_tool: r"^([^.*]*\.)?[^.*]+$",
}


class _AsTheLoaderReads(GenerateJsonSchema):
    """Pydantic describes a value as it is after its validators, which hides the short forms."""

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        long = super().function_before_schema(schema)
        if schema["function"]["function"] is not spec._listed:
            return long
        one = long["items"] if long["items"].get("type") == "string" else {"type": "string"}
        return {"anyOf": [long, one, *([] if long.get("minItems") else [{"type": "null"}])]}

    def function_after_schema(self, schema: core_schema.AfterValidatorFunctionSchema) -> JsonSchemaValue:
        pattern = _PATTERNS.get(schema["function"]["function"])  # type: ignore[arg-type]
        return super().function_after_schema(schema) | ({"pattern": pattern} if pattern else {})

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def agent_schema() -> dict[str, Any]:
    # Draft 7 is what editors know best.
    agent = spec.Agent.model_json_schema(
        ref_template="#/definitions/{model}", schema_generator=_AsTheLoaderReads
    )
    sections = agent.pop("$defs")
    sections.pop("Skill", None)
    sections["ModelChoice"]["type"] = ["object", "string"]
    sections["Trigger"]["oneOf"] = [
        {"required": [key], "properties": {key: {"type": "string"}}} for key in ("secret_env", "topic")
    ]
    # The loader takes a top-level key with no value as left out.
    for key, value in agent["properties"].items():
        default = {"default": value.pop("default")} if "default" in value else {}
        choices = value.get("anyOf", [value])
        agent["properties"][key] = default | {
            "anyOf": choices if {"type": "null"} in choices else [*choices, {"type": "null"}]
        }
    for name, section in {"Agent": agent, **sections}.items():
        for key, meaning in _MEANINGS.get(name, {}).items():
            if key in section["properties"]:
                section["properties"][key]["description"] = meaning
    said = {"type": "string", "minLength": 1}
    purposes = [
        {"required": [key], "properties": {key: said}}
        for key in ("instructions", "role", "goal", "backstory")
    ]
    header = {"$schema": "http://json-schema.org/draft-07/schema#"}
    return header | agent | {"title": "Sureloop agent", "anyOf": purposes, "definitions": sections}


def agent_schema_text() -> str:
    return json.dumps(agent_schema(), indent=2) + "\n"

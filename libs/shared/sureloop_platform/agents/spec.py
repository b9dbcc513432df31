"""What an agent file may say."""

import hashlib
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from sureloop.protocol.failures import StopCode
from sureloop.protocol.values import RESERVED, CleanText, OnDisconnect, ToolSpec, holds
from sureloop_platform.agents.own_tools import HAND_TO_STAFF, subagent_tool, transfer_tool
from sureloop_platform.locales import Locale


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or []


def _compiles(expression: str) -> str:
    try:
        _require_known_functions(jmespath.compile(expression).parsed)
    except JMESPathError:
        examples = 'order.id, "order-id" or count > `0`'
        raise ValueError(f"this is not a JMESPath expression, such as {examples}") from None
    return expression


def _require_known_functions(node: Any) -> None:
    """JMESPath would notice only when a result reaches the function, and the rule could never be met."""
    if isinstance(node, dict):
        if node["type"] == "function_expression" and not hasattr(Functions, f"_func_{node['value']}"):
            raise ValueError(f"JMESPath has no function {node['value']}")
        for child in node["children"]:
            _require_known_functions(child)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("give the words that the model should say")
    return text.strip()


def _one_tool(name: str) -> str:
    if "*" in name:
        raise ValueError("name each tool, without *")
    return _tool_pattern(name)


def _tool_pattern(pattern: str) -> str:
    toolset, _, tool = pattern.rpartition(".")
    if "*" in toolset or "." in toolset or ("*" in tool and not (toolset and tool == "*")) or not tool:
        raise ValueError("name a tool (add or shop.add), or a whole toolset (shop.*)")
    return pattern


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
ToolPatterns = Annotated[tuple[Annotated[str, AfterValidator(_tool_pattern)], ...], BeforeValidator(_listed)]
ToolNames = Annotated[tuple[Annotated[str, AfterValidator(_one_tool)], ...], BeforeValidator(_listed)]
Expression = Annotated[str, AfterValidator(_compiles)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=366 * 86400)]


class ModelChoice(Section):
    name: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: Count | None = None
    # Anything else that the provider takes.
    parameters: dict[str, Any] = {}
    base_url: str | None = Field(default=None, pattern=r"^https?://")
    api_key_env: str | None = None
    # Whether it sees images, where litellm's table does not know or is wrong.
    vision: bool | None = None
    fallbacks: Annotated[tuple["ModelChoice", ...], BeforeValidator(_listed)] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @property
    def chain(self) -> tuple["ModelChoice", ...]:
        return (self, *(choice for fallback in self.fallbacks for choice in fallback.chain))

    @property
    def all_parameters(self) -> dict[str, Any]:
        named = self.model_dump(include={"temperature", "top_p", "max_tokens"}, exclude_none=True)
        return self.parameters | named


class Limits(Section):
    steps: Count = 50
    tool_calls: int = Field(default=200, ge=0)
    tokens: Count = 3_000_000
    seconds: Seconds = 900
    context_tokens: Count = 100_000
    approval_seconds: Seconds = 86_400
    staff_seconds: Seconds = 3600
    images: int = Field(default=3, ge=0, le=20)
    unattended_runs: Count = 20


class Guards(Section):
    retries: int = Field(default=2, ge=0, le=10)
    stall_seconds: Seconds = 60
    identical_failures: Count = 2
    identical_successes: Count = 3
    repair_arguments: bool = True
    circuit_breaker: bool = True


class Checks(Section):
    input: ToolNames = ()
    output: ToolNames = ()


class Summary(Section):
    model: ModelChoice | None = None


def _as_summary(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


class Requirement(Section):
    tool: ToolNames = Field(min_length=1)
    where: Expression | None = None
    voided_by: ToolNames = ()


class Finish(Section):
    within: Literal["run", "thread"] = "run"
    requires: tuple[Requirement, ...] = ()
    give_up: Annotated[CleanText, AfterValidator(_not_blank)] | None = None
    refusals: int = Field(default=3, ge=0)


class Stage(Section):
    name: CleanText = Field(min_length=1, max_length=64)
    instructions: CleanText = ""
    task: CleanText = ""
    expected_output: CleanText = ""
    model: ModelChoice | None = None
    tools: ToolPatterns | None = None
    may_answer: bool = False
    images: bool = True
    finish: Finish | None = None


class Skill(Section):
    name: str
    description: str
    body: str
    # The other files in its folder, by path. None for one that is too large or not text.
    files: dict[str, str | None] = {}


class Colleague(Section):
    """What an agent knows of one that it names in `agents` or `handoffs`."""

    description: str = ""
    scopes: tuple[str, ...] = ()


NoticeCode = Literal[StopCode, "approval_expired", "with_staff", "staff_released", "staff_expired"]
Words = Annotated[CleanText, Field(min_length=1, max_length=2000)]


class Trigger(Section):
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    secret_env: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    topic: str | None = Field(default=None, pattern=r"^[A-Za-z0-9._-]{1,249}$")
    user: Expression
    tenant: Expression | None = None
    thread: Expression | None = None
    id: Expression | None = None
    scopes: Names = ()
    message: Words

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if (self.secret_env is None) == (self.topic is None):
            raise ValueError("give either `secret_env`, for a webhook, or `topic`, to read Kafka")
        if any(scope.startswith(RESERVED) for scope in self.scopes):
            raise ValueError(f"nothing that runs unattended may have a scope that begins with {RESERVED}")
        return self


class Agent(Section):
    description: CleanText = ""
    instructions: CleanText = ""
    role: CleanText = ""
    goal: CleanText = ""
    backstory: CleanText = ""
    model: ModelChoice = ModelChoice()
    vision_model: ModelChoice | None = None
    tools: ToolPatterns = ()
    tool_search: bool | Literal["auto"] = "auto"
    # None stands for all in the project's `skills/`.
    skills: Names | None = None
    # Not a key of the file. Being part of the agent, they are part of the version that a run keeps.
    loaded_skills: SkipJsonSchema[tuple[Skill, ...]] = ()
    agents: Names = ()
    handoffs: Names = ()
    # By name. Like `loaded_skills`, it is not a key of the file.
    colleagues: SkipJsonSchema[dict[str, Colleague]] = {}
    scopes: Names = ()
    # What of the frontend's is not outside content: `context`, `state`, and its tools' results, by name.
    trusted: Names = ()
    # Those of the user's verified claims that the model is given.
    claims: Names = ()
    # Reads that run as each turn begins.
    context: ToolNames = ()
    checks: Checks = Checks()
    # A JSON Schema for a run's `forwardedProps.input`.
    input: dict[str, Any] | None = None
    # A JSON Schema that its answers must fit.
    output: dict[str, Any] | None = None
    summary: Annotated[
        Summary | None, BeforeValidator(_as_summary, json_schema_input_type=Summary | bool | None)
    ] = None
    on_busy: Literal["queue", "interrupt", "reject", "steer"] = "queue"
    on_disconnect: OnDisconnect = "ask"
    # Its own words for an ending: a text, or one for each locale.
    notices: dict[NoticeCode, Words | dict[Locale, Words]] = {}
    limits: Limits = Limits()
    guards: Guards = Guards()
    stages: tuple[Stage, ...] = ()
    finish: Finish | None = None
    triggers: tuple[Trigger, ...] = ()

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not (self.instructions or self.role or self.goal or self.backstory):
            raise ValueError(
                "say what the agent does, in `instructions` or in `role`, `goal` and `backstory`"
            )
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError("give each of the `stages` a name of its own")
        if self.finish and (ruled := self.plan[self._ruled_stage]).finish != self.finish:
            raise ValueError(
                f"the stage `{ruled.name}` has its own `finish`, so the agent's would not hold. Keep one"
            )
        if self.checks.output and self.lists("ask_user"):
            raise ValueError(
                "a question from `ask_user` would reach the user without its `checks.output`. "
                "Leave that tool out, and the model asks in its reply"
            )
        if self.output is not None and self.lists(HAND_TO_STAFF.name):
            raise ValueError("what staff say would not fit its `output`. Leave `hand_to_staff` out")
        for trigger in self.triggers:
            if lacking := [scope for scope in self.scopes if not holds(trigger.scopes, scope)]:
                raise ValueError(
                    f"add {', '.join(lacking)} to the `scopes` of the trigger `{trigger.name}`, "
                    "or it could not use this agent"
                )
        return self

    def lists(self, tool: str) -> bool:
        return any(tool in (stage.tools or ()) for stage in self.plan)

    @cached_property
    def colleague_tools(self) -> tuple[ToolSpec, ...]:
        return tuple(
            tool(name, self.colleagues[name].description, self.colleagues[name].scopes)
            for tool, names in ((subagent_tool, self.agents), (transfer_tool, self.handoffs))
            for name in dict.fromkeys(names)
            if name in self.colleagues
        )

    @property
    def _ruled_stage(self) -> int:
        """The agent's own `finish` binds the last stage that has tools, since no later one could meet it."""
        able = [
            i for i, stage in enumerate(self.stages) if (self.tools if stage.tools is None else stage.tools)
        ]
        return able[-1] if able else max(0, len(self.stages) - 1)

    @property
    def hooks(self) -> tuple[str, ...]:
        """The tools that the platform calls for it. The model is not offered them on that account."""
        return (*self.context, *self.checks.input, *self.checks.output)

    @property
    def summary_model(self) -> ModelChoice:
        return _inheriting(self.summary.model if self.summary else None, self.model)

    @property
    def models(self) -> list[ModelChoice]:
        """All that it may call, fallbacks included."""
        firsts = [
            self.vision_model,
            *(stage.model for stage in self.plan),
            self.summary and self.summary_model,
        ]
        return [choice for model in firsts if model for choice in model.chain]

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    @cached_property
    def for_throwaway_runs(self) -> "Agent":
        """The same voice, model and checks, with no server tool, and so no stage or rule that needs one."""
        without = {
            "tools": (),
            "agents": (),
            "handoffs": (),
            "context": (),
            "stages": (),
            "finish": None,
            "tool_search": False,
            "summary": None,
        }
        return Agent.model_validate(self.model_dump(exclude_unset=True) | without)

    @cached_property
    def plan(self) -> tuple[Stage, ...]:
        """The stages, with all that they inherit. An agent without stages has one."""
        stages = self.stages or (Stage(name="main"),)
        return tuple(
            stage.model_copy(
                update={
                    "model": _inheriting(stage.model, self.model),
                    "tools": self.tools if stage.tools is None else stage.tools,
                    "finish": stage.finish or (self.finish if index == self._ruled_stage else None),
                }
            )
            for index, stage in enumerate(stages)
        )


def _inheriting(model: ModelChoice | None, agents: ModelChoice) -> ModelChoice:
    if model is None or model.name:
        return model or agents
    # Only parameters are given, as in `model: {temperature: 0}`.
    changed = {key: value for key, value in model if value not in (None, {}, ())}
    return agents.model_copy(update=changed | {"parameters": agents.parameters | model.parameters})

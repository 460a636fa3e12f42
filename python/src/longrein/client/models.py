# Generated from the routes by `npm run reference`.
# fmt: off
"""The server's shapes."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any, Literal, TypedDict

from pydantic import Field

from ..call import Artifact, User
from ..wire import Wire

RunStatus = Literal["queued", "running", "waiting", "completed", "stopped", "failed", "cancelled"]
WaitKind = Literal["approval", "unknown-outcome", "limit", "review", "escalation", "authorization", "input", "callback", "timer", "transfer"]
Action = Literal["approve", "deny", "retry", "resolve"]


class Attachment(TypedDict):
    data: bytes
    media_type: str
    name: str


class Task(TypedDict, total=False):
    """What a task has besides its input."""

    agent: str
    workflow: str
    session: str
    idempotency_key: str
    scenario: str
    session_prompt: str
    attachments: list[Attachment]
    when_busy: Literal["queue", "join", "interrupt", "reject"]
    self_approval: bool
    delay: timedelta | str
    at: datetime | str


class Run(Wire):
    id: str
    session: str
    agent: str | None = None
    workflow: str | None = None
    user: User
    input: Any = None
    text: str
    output: Any = None
    status: RunStatus
    steps: int
    waits: list[Wait]
    artifacts: list[Artifact]
    sources: list[Source]
    error: RunError | None = None
    usage: Usage
    trace_id: str
    version: str | float | None = None
    revision: str | None = None
    starts_at: datetime | None = None
    parent_run_id: str | None = None
    joined_run_id: str | None = None
    held: Literal[True] | None = None
    sensitive: Literal[True] | None = None
    stage: str | None = None
    progress: RunProgress | None = None
    created_at: datetime
    ended_at: datetime | None = None


class Wait(Wire):
    id: str
    run_id: str
    session: str
    user: User
    kind: WaitKind
    message: str
    actions: list[Action]
    call_id: str | None = None
    background: Literal[True] | None = None
    reason: WaitReason | None = None
    since: list[WaitSinceItem] | None = None
    related: list[WaitRelatedItem] | None = None
    version: int | None = None
    count: int | None = None
    approvals: list[WaitApprovalsItem] | None = None
    reminders: int | None = None
    escalated_to: str | None = None
    closed: WaitClosed | None = None
    outcome: WaitOutcome | None = None
    created_at: datetime
    tool: str | None = None
    args: Any = None
    expires_at: datetime | None = None
    by: str | None = None
    confirm: Literal["user", "staff"] | None = None
    details: Any = None
    idempotency_key: str | None = None
    credential: str | None = None
    schema_: dict[str, Any] | None = Field(default=None, alias="schema")
    url: str | None = None
    signal: str | None = None


class WaitReason(Wire):
    user: str
    agent: str | None = None
    files: list[Artifact] | None = None


class WaitSinceItem(Wire):
    text: str
    at: datetime


class WaitRelatedItem(Wire):
    id: str
    args: Any = None


class WaitApprovalsItem(Wire):
    by: User | Literal["operator", "clock", "late-result", "callback", "child", "model", "newer-call", "run"]
    at: datetime
    note: str | None = None


class WaitClosed(Wire):
    action: Literal["approve", "deny", "retry", "resolve", "withdraw", "expire"]
    by: User | Literal["operator", "clock", "late-result", "callback", "child", "model", "newer-call", "run"]
    at: datetime
    note: str | None = None


class WaitOutcome(Wire):
    status: Literal["pending", "succeeded", "failed", "not-run", "unknown"]
    run_id: str


class Source(Wire):
    title: str
    file: str | None = None
    page: int | None = None
    url: str | None = None
    quote: str | None = None
    mark: str | None = None


class RunError(Wire):
    code: str
    message: str
    hint: str | None = None


class Usage(Wire):
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None = None


class RunProgress(Wire):
    done: list[str]
    pending: list[str]
    variables: dict[str, Any]
    errors: int
    deadline: datetime | None = None
    moves: list[RunProgressMovesItem]


class RunProgressMovesItem(Wire):
    from_: str | None = Field(default=None, alias="from")
    to: str
    reason: str
    at: datetime


class RunJournalResultItem(Wire):
    type: str
    seq: int
    at_ms: float


class CallbackResult(Wire):
    accepted: bool


class ListSessionsResultItem(Wire):
    id: str
    session: str
    user: User
    created_at: str
    updated_at: str


class SessionMessagesResultItem(Wire):
    role: Literal["user", "assistant", "tool"]
    content: str


class SessionSayResult(Wire):
    id: str


class OpenaiModelsResult(Wire):
    object: Literal["list"]
    data: list[OpenaiModelsResultDataItem]


class OpenaiModelsResultDataItem(Wire):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str = Field(alias="owned_by")


class UiHistoryResultItem(Wire):
    id: str | None = None
    role: str
    parts: list[UiHistoryResultItemPartsItem]


class UiHistoryResultItemPartsItem(Wire):
    type: str


class McpMetadataResult(Wire):
    resource: str
    authorization_servers: list[str] = Field(alias="authorization_servers")
    bearer_methods_supported: list[str] = Field(alias="bearer_methods_supported")


class HealthResult(Wire):
    status: Literal["ok"]


class MeResult(Wire):
    id: str
    tenant: str | None = None
    roles: list[str]
    permissions: list[str]
    session: str | None = None


class TelemetryOverviewResult(Wire):
    runs: TelemetryOverviewResultRuns
    open_waits: dict[str, float]
    alerts: list[TelemetryOverviewResultAlertsItem] | None = None
    process: dict[str, Any] | None = None


class TelemetryOverviewResultRuns(Wire):
    by_status: dict[str, float]
    by_hour: list[TelemetryOverviewResultRunsByHourItem]


class TelemetryOverviewResultRunsByHourItem(Wire):
    at: str
    total: float
    failed: float


class TelemetryOverviewResultAlertsItem(Wire):
    at: str
    code: str
    message: str


class Feedback(Wire):
    run_id: str
    score: float
    comment: str | None = None
    from_: Literal["user", "staff"] = Field(alias="from")
    created_at: str


class ReplayResult(Wire):
    run_id: str
    same: bool
    steps: int


class StateAtResult(Wire):
    step: int
    steps: int
    instructions: str


class CompareResult(Wire):
    prompt: str
    worse_on: list[str]


class EvalReport(Wire):
    id: str
    name: str
    created_at: str
    pass_rate: float
    pass_k: list[float] = Field(alias="passK")


class AuditRecordsResultItem(Wire):
    id: str
    at: str
    action: str
    object: str
    verdict: str


class AuditLatestResult(Wire):
    records: list[AuditRecordsResultItem]
    next: str | None = None


class VerifyAuditResult(Wire):
    ok: bool
    problems: list[Any]


class EraseResult(Wire):
    journals: int


class ListToolsResultItem(Wire):
    name: str
    description: str
    input_schema: dict[str, Any]
    effect: Literal["read", "idempotent", "write"]


class SearchToolsResultItem(Wire):
    name: str
    score: float


class Memory(Wire):
    id: str
    version: int
    tier: str
    text: str
    at: str
    recorded_at: str
    source: dict[str, Any]


class FoundMemory(Memory):
    score: float


class MemoryGraphResultItem(Wire):
    from_: str = Field(alias="from")
    type: str
    to: str
    hops: int
    memory: Memory


class ForgetMemoriesResult(Wire):
    forgotten: int


class Prompt(Wire):
    name: str
    stable: int
    canary: PromptCanary | None = None
    versions: list[PromptVersionsItem]


class PromptCanary(Wire):
    version: int
    share: float


class PromptVersionsItem(Wire):
    version: int
    origin: Literal["config", "api"]
    created_at: str


class GetPromptResult(Wire):
    name: str
    stable: int
    canary: PromptCanary | None = None
    versions: list[PromptVersionsItem]
    version: int
    text: str


class PromptHistoryResultItem(Wire):
    number: int
    action: Literal["file", "publish", "promote", "rollback"]
    at: str
    by: str | None = None
    stable: int
    canary: PromptCanary | None = None


class EffectEntry(Wire):
    id: str
    tool: str
    args: Any = None
    outcome: Literal["running", "unknown", "succeeded", "failed"]
    at: str
    user: User | None = None
    run_id: str | None = None
    approved_by: list[User | Literal["operator"]]
    released_at: str | None = None


class UsageTotal(Wire):
    tenant: str | None = None
    user: str | None = None
    agent: str | None = None
    model: str | None = None
    day: str | None = None
    month: str | None = None
    runs: float
    input_tokens: float
    output_tokens: float
    cached_tokens: float
    cost: float


class ListAgentsResultItem(Wire):
    name: str
    tools: list[str]


class RunRequestResult(Wire):
    instructions: str
    tools: list[RunRequestResultToolsItem]
    messages: list[RunRequestResultMessagesItem]
    settings: dict[str, Any]
    output_schema: dict[str, Any] | None = None
    inexact: list[Literal["definitions", "hook"]]


class RunRequestResultToolsItem(Wire):
    name: str


class RunRequestResultMessagesItem(Wire):
    role: str


class ListDeclarationsResult(Wire):
    hosts: list[str]
    secrets: list[str]
    declarations: list[ListDeclarationsResultDeclarationsItem]


class ListDeclarationsResultDeclarationsItem(Wire):
    name: str
    version: str
    yaml: str
    agents: list[str]
    tools: list[str]


class DeclarationPreviewResult(Wire):
    operations: list[DeclarationPreviewResultOperationsItem] | None = None
    choices: DeclarationPreviewResultChoices | None = None
    tools: list[DeclarationPreviewResultToolsItem]


class DeclarationPreviewResultOperationsItem(Wire):
    name: str
    method: str
    path: str
    is_write: bool


class DeclarationPreviewResultChoices(Wire):
    base_url: str | None = None
    secret: str | None = None
    operations: list[str] | None = None
    prefix: str | None = None
    permissions: list[str] | None = None
    write_permissions: list[str] | None = None


class DeclarationPreviewResultToolsItem(Wire):
    name: str
    description: str
    input_schema: dict[str, Any]
    effect: Literal["read", "idempotent", "write"]
    permissions: list[str]


class DeclarationTrialResult(Wire):
    result: Any = None

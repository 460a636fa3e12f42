"""The server's shapes. The tests hold them to its OpenAPI document."""

from datetime import datetime, timedelta
from typing import Any, Literal, TypedDict

from ..call import Artifact, User
from ..wire import Wire

Action = Literal["approve", "deny", "retry", "resolve"]
RunStatus = Literal["queued", "running", "waiting", "completed", "stopped", "failed", "cancelled"]
WaitKind = Literal["approval", "unknown-outcome", "limit", "review", "escalation", "authorization", "callback", "timer"]


class ApiError(Exception):
    def __init__(self, status: int, code: str, detail: str, hint: str) -> None:
        super().__init__(status, code, detail, hint)
        self.status, self.code, self.detail, self.hint = status, code, detail, hint

    def __str__(self) -> str:
        return f"{self.detail}\nHint: {self.hint}"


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
    when_busy: Literal["queue", "interrupt", "reject"]
    delay: timedelta | str
    at: datetime


class Page(TypedDict, total=False):
    limit: int
    before: str


class RunFilter(Page, total=False):
    session: str
    status: RunStatus
    agent: str
    workflow: str
    user: str


class WaitFilter(Page, total=False):
    session: str
    run_id: str
    kind: WaitKind
    decidable: bool


class Decision(TypedDict, total=False):
    args: object
    result: object
    note: str


class MemoryFilter(TypedDict, total=False):
    tier: str
    field: str
    session: str
    since: str
    until: str
    as_of: str
    limit: int


class MemoryPage(MemoryFilter, total=False):
    after: str


class NewMemory(TypedDict, total=False):
    id: str
    tier: Literal["session", "profile", "event", "knowledge"]
    field: str
    verified: bool
    session: str
    roles: list[str]
    relations: list[dict[str, str]]
    at: str
    until: str
    lifetime: str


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


class Wait(Wire):
    id: str
    run_id: str
    session: str
    user: User
    kind: WaitKind
    message: str
    actions: list[Action]
    tool: str | None = None
    args: Any = None
    expires_at: datetime | None = None
    created_at: datetime


class Usage(Wire):
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None = None


class RunError(Wire):
    code: str
    message: str
    hint: str | None = None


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
    error: RunError | None = None
    usage: Usage
    trace_id: str
    revision: str | None = None
    created_at: datetime
    ended_at: datetime | None = None


class Event(Wire):
    """A live event, such as `text.delta`. Only the fields of its `type` are set."""

    type: str
    text: str = ""
    run_id: str | None = None
    session: str | None = None
    step: int | None = None
    usage: Usage | None = None
    call_id: str | None = None
    tool: str | None = None
    args: Any = None
    result: str | None = None
    is_error: bool = False
    wait: Wait | None = None
    run: Run | None = None

"""What a tool is given, and how it says that it did nothing."""

from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import Field

from .wire import Wire


class ToolError(Exception):
    """The call surely had no effect. After any other exception, a write's outcome is unknown."""

    def __init__(self, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable


class User(Wire):
    id: str
    tenant: str | None = None
    roles: list[str] = Field(default_factory=list)
    claims: dict[str, Any] = Field(default_factory=dict)


class Artifact(Wire):
    id: str
    name: str
    media_type: str
    bytes: int


class Artifacts(Protocol):
    def put(self, name: str, data: str | bytes, media_type: str | None = None) -> Artifact: ...

    def get(self, id: str) -> bytes: ...


@dataclass(frozen=True)
class Call:
    """A parameter of this type gets the call's context, and is no part of the schema."""

    user: User
    run_id: str
    session: str
    idempotency_key: str
    """The same for every try of one call. Pass it to the receiver."""
    deadline_ms: float
    """When this try is given up, in milliseconds since 1970."""
    artifacts: Artifacts

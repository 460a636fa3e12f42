"""Each request and how its answer is read, with no input or output, so that both clients share them."""

import json
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Generic, TypeVar
from urllib.parse import quote
from uuid import uuid4

from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel

from ..call import Artifact
from .models import (
    Action,
    Decision,
    FoundMemory,
    Memory,
    MemoryFilter,
    MemoryPage,
    NewMemory,
    Run,
    RunFilter,
    Task,
    Wait,
    WaitFilter,
)

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Route(Generic[T_co]):
    method: str
    path: str
    read: Callable[[bytes], T_co]
    query: Mapping[str, object] = field(default_factory=dict)
    body: Mapping[str, object] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    is_keyed: bool = False

    @property
    def is_repeatable(self) -> bool:
        return self.is_keyed or self.method == "GET"


def _camel(fields: Mapping[str, object]) -> dict[str, object]:
    """Only our own keys are respelled, never those in a user's value."""
    return {to_camel(key): value for key, value in fields.items() if value is not None or key == "result"}


def _at(template: str, id: str) -> str:
    if id in ("", ".", ".."):
        raise ValueError(f"{id!r} is no id.")
    return template.format(quote(id, safe=""))


_run = Run.model_validate_json


def start(input: object, task: Task) -> Route[Run]:
    # With a key, a request whose answer was lost can be sent again without starting a second run.
    body = {"idempotencyKey": str(uuid4())} | _camel({"input": input, **task})
    if isinstance(delay := task.get("delay"), timedelta):
        body["delay"] = round(delay.total_seconds() * 1000)
    if files := task.get("attachments"):
        body["attachments"] = [_camel({**each, "data": b64encode(each["data"]).decode()}) for each in files]
    return Route("POST", "/v1/runs", _run, body=body, is_keyed=True)


def submit(input: object, task: Task) -> Route[Run]:
    return replace(start(input, task), headers={"prefer": "respond-async"})


def events(run_id: str) -> Route[bytes]:
    return Route("GET", _at("/v1/runs/{}/events", run_id), bytes)


def get_run(run_id: str) -> Route[Run]:
    return Route("GET", _at("/v1/runs/{}", run_id), _run)


def list_runs(filter: RunFilter) -> Route[list[Run]]:
    return Route("GET", "/v1/runs", TypeAdapter(list[Run]).validate_json, _camel(filter))


def cancel(run_id: str) -> Route[Run]:
    return Route("POST", _at("/v1/runs/{}/cancel", run_id), _run, body={})


def resume(run_id: str) -> Route[Run]:
    return Route("POST", _at("/v1/runs/{}/resume", run_id), _run, body={})


def list_waits(filter: WaitFilter) -> Route[list[Wait]]:
    return Route("GET", "/v1/waits", TypeAdapter(list[Wait]).validate_json, _camel(filter))


def decide(wait_id: str, action: Action, decision: Decision) -> Route[Run]:
    return Route("POST", _at("/v1/waits/{}", wait_id), _run, body=_camel({"action": action, **decision}))


def add_memory(text: str, memory: NewMemory) -> Route[Memory]:
    return Route("POST", "/v1/memory", Memory.model_validate_json, body=_camel({"text": text, **memory}))


def search_memory(query: str, filter: MemoryFilter) -> Route[list[FoundMemory]]:
    body = _camel({"query": query, **filter})
    return Route("POST", "/v1/memory/search", TypeAdapter(list[FoundMemory]).validate_json, body=body)


def list_memory(filter: MemoryPage) -> Route[list[Memory]]:
    return Route("GET", "/v1/memory", TypeAdapter(list[Memory]).validate_json, _camel(filter))


def correct_memory(memory_id: str, text: str, shared: bool) -> Route[Memory]:
    body = {"text": text, "shared": shared}
    return Route("PATCH", _at("/v1/memory/{}", memory_id), Memory.model_validate_json, body=body)


def forget_memory(memory_id: str, shared: bool) -> Route[int]:
    path = _at("/v1/memory/{}", memory_id)
    return Route("DELETE", path, lambda data: int(json.loads(data)["forgotten"]), {"shared": shared})


def list_artifacts(session: str) -> Route[list[Artifact]]:
    return Route("GET", "/v1/artifacts", TypeAdapter(list[Artifact]).validate_json, {"session": session})


def get_artifact(artifact_id: str) -> Route[bytes]:
    return Route("GET", _at("/v1/artifacts/{}", artifact_id), bytes)


def other(
    method: str, path: str, query: Mapping[str, object] | None, body: Mapping[str, object] | None
) -> Route[object]:
    return Route(method.upper(), path, lambda data: json.loads(data or b"null"), query or {}, body)

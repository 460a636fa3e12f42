"""A request and how its answer is read, with no input or output, so that both clients share them."""

import json
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Generic, TypeVar
from urllib.parse import quote
from uuid import uuid4

from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel

from .models import Run, Task

T_co = TypeVar("T_co", covariant=True)

# The default of an option for which `None` is a value.
UNSET = object()


@dataclass(frozen=True)
class Route(Generic[T_co]):
    method: str
    path: str
    read: Callable[[bytes], T_co]
    query: Mapping[str, object] = field(default_factory=dict)
    body: object = None
    headers: Mapping[str, str] = field(default_factory=dict)
    is_keyed: bool = False

    @property
    def is_repeatable(self) -> bool:
        return self.is_keyed or self.method == "GET"


def given(fields: Mapping[str, object]) -> dict[str, Any]:
    """Without the options that were left out."""
    return {
        key: value.isoformat() if isinstance(value, datetime) else value
        for key, value in fields.items()
        if value is not UNSET and (value is not None or key == "result")
    }


def _camel(fields: Mapping[str, object]) -> dict[str, object]:
    """Only our own keys are respelled, never those in a user's value."""
    return {to_camel(key): value for key, value in given(fields).items()}


def path_to(template: str, *ids: object) -> str:
    for id in ids:
        if id in ("", ".", ".."):
            raise ValueError(f"{id!r} is no id.")
    return template.format(*(quote(str(id), safe="") for id in ids))


@cache
def read_json(shape: Any) -> Callable[[bytes], Any]:
    adapter = TypeAdapter(shape)
    return lambda data: adapter.validate_json(data or b"null")


def read_field(name: str) -> Callable[[bytes], Any]:
    return lambda data: json.loads(data)[name]


def read_nothing(_: bytes) -> None:
    return None


def start(input: object, task: Task) -> Route[Run]:
    # With a key, a request whose answer was lost can be sent again without starting a second run.
    body = {"idempotencyKey": str(uuid4())} | _camel({"input": input, **task})
    if isinstance(delay := task.get("delay"), timedelta):
        body["delay"] = round(delay.total_seconds() * 1000)
    if files := task.get("attachments"):
        body["attachments"] = [_camel({**each, "data": b64encode(each["data"]).decode()}) for each in files]
    return Route("POST", "/v1/runs", Run.model_validate_json, body=body, is_keyed=True)


def submit(input: object, task: Task) -> Route[Run]:
    return replace(start(input, task), headers={"prefer": "respond-async"})


def events(run_id: str) -> Route[bytes]:
    return Route("GET", path_to("/v1/runs/{}/events", run_id), bytes)


def session_events(session: str, user: str | None, after: str | None, follow: bool) -> Route[bytes]:
    query = given({"user": user, "after": after, "follow": follow})
    return Route("GET", path_to("/v1/sessions/{}/events", session), bytes, query)


def other(
    method: str, path: str, query: Mapping[str, object] | None, body: Mapping[str, object] | None
) -> Route[object]:
    return Route(method.upper(), path, lambda data: json.loads(data or b"null"), query or {}, body)

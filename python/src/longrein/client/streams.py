"""A run's or a session's events, read over any number of connections."""

import json
from collections.abc import Iterator
from dataclasses import replace

from . import routes
from .connection import Connection, problem_error
from .errors import ApiError
from .events import Event


class Reader:
    def __init__(self, first: routes.Route[object]) -> None:
        self.is_finished = False
        self._route, self._last_id, self._failures = first, "", 0
        self._seen: set[str] = set()
        self._unread = bytearray()
        self._fields: dict[bytes, bytes] = {}

    def reconnect(self) -> routes.Route[object]:
        """Drops the half of an event that a broken connection left."""
        self._unread, self._fields = bytearray(), {}
        place = {"last-event-id": self._last_id} if self._last_id else {}
        return replace(self._route, headers={"accept": "text/event-stream", **place})

    def has_caught_up(self, error: Exception | None) -> bool:
        """Whether the connection ended as it was asked to."""
        return error is None and self._route.query.get("follow") is False

    def pause(self, connection: Connection, error: Exception | None) -> float:
        if isinstance(error, ApiError) and error.status != 503:
            raise error
        self._failures += 1
        cause = error or ConnectionError("The stream of events ended before its run did.")
        return connection.pause(self._failures, cause)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        # As bytes, since httpx's lines also end at U+2028, which JSON leaves bare.
        self._unread += chunk
        if b"\n" not in chunk:
            return
        *lines, self._unread = self._unread.split(b"\n")
        for line in lines:
            if text := bytes(line).removesuffix(b"\r"):
                name, _, value = text.partition(b":")
                self._fields[name] = value.removeprefix(b" ")
            else:
                fields, self._fields = self._fields, {}
                if b"data" in fields and (event := self._take(fields)):
                    yield event

    def _take(self, fields: dict[bytes, bytes]) -> Event | None:
        sent = json.loads(fields[b"data"])
        if sent["type"] == "error":
            raise problem_error(sent)
        event = Event.model_validate(sent)
        # A server that stops hands its runs back, and another takes them up.
        if event.type == "run.finished" and event.run and event.run.status in ("queued", "running"):
            return None
        self._last_id, self._failures = fields.get(b"id", b"").decode() or self._last_id, 0
        if event.type == "run.started" and event.run_id and not event.cursor:
            self._route = routes.events(event.run_id)
        # Sources and waits have no place of their own in a stream, and so come again after a reconnection.
        key = event.wait.id if event.wait else event.source and event.source.model_dump_json()
        if key:
            if key in self._seen:
                return None
            self._seen.add(key)
        self.is_finished = event.type == "run.finished"
        return event

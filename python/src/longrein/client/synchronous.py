import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, TypeVar

import httpx
from typing_extensions import Self, Unpack

from . import routes
from .connection import Connection, Token
from .errors import ApiError
from .events import Event
from .methods import Methods
from .models import Run, Task
from .streams import Reader

T = TypeVar("T")


class Client(Methods):
    """A `token` that is a function is asked before every request. `retries` are for what is safe to repeat."""

    def __init__(self, url: str, token: Token = None, *, retries: int = 4, http: httpx.Client | None = None) -> None:
        self._connection = Connection(url, token, retries)
        self._http, self._owns_http = http or httpx.Client(), http is None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def _send(self, route: routes.Route[object], *, stream: bool = False) -> httpx.Response:
        failures = 0
        while True:
            outcome: httpx.Response | httpx.TransportError
            try:
                outcome = self._http.send(self._connection.request(self._http, route), stream=stream)
                if outcome.is_success:
                    return outcome
                outcome.read()
            except httpx.TransportError as error:
                outcome = error
            failures += 1
            time.sleep(self._connection.pause_after(outcome, route, failures))

    def _ask(self, route: routes.Route[T]) -> T:
        response = self._send(route)
        return route.read(response.content)

    def _follow(self, first: routes.Route[object]) -> Iterator[Event]:
        reader = Reader(first)
        while True:
            cause = None
            with closing(self._send(reader.reconnect(), stream=True)) as response:
                try:
                    for chunk in response.iter_bytes():
                        yield from reader.feed(chunk)
                        if reader.is_finished:
                            return
                except (httpx.TransportError, ApiError) as error:
                    cause = error
            if reader.has_caught_up(cause):
                return
            time.sleep(reader.pause(self._connection, cause))

    def execute(self, input: object = None, **task: Unpack[Task]) -> Run:
        """Returns when the run ends or waits."""
        # A stream has heartbeats, where a proxy would cut a long silent request.
        return [event.run for event in self.stream(input, **task) if event.run][-1]

    def stream(self, input: object = None, **task: Unpack[Task]) -> Iterator[Event]:
        """Live events, up to `run.finished`. After a broken connection it goes on where it was."""
        return self._follow(routes.start(input, task))

    def events(self, run_id: str) -> Iterator[Event]:
        return self._follow(routes.events(run_id))

    def session_events(
        self, session: str, *, user: str | None = None, after: str | None = None, follow: bool = True
    ) -> Iterator[Event]:
        """The whole conversation and then, unless `follow` is false, what follows."""
        return self._follow(routes.session_events(session, user, after, follow))

    def submit(self, input: object = None, **task: Unpack[Task]) -> Run:
        return self._ask(routes.submit(input, task))

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> Any:
        """A route that has no method, such as one of your own plug-in, as JSON."""
        return self._ask(routes.other(method, path, query, body))

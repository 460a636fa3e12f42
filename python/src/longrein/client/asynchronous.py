import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from typing import Any, TypeVar

import httpx
from typing_extensions import Self, Unpack

from . import routes
from .connection import Connection, Token
from .errors import ApiError
from .events import Event
from .methods import AsyncMethods
from .models import Run, Task
from .streams import Reader

T = TypeVar("T")


class AsyncClient(AsyncMethods):
    """A `token` that is a function is asked before every request. `retries` are for what is safe to repeat."""

    def __init__(
        self, url: str, token: Token = None, *, retries: int = 4, http: httpx.AsyncClient | None = None
    ) -> None:
        self._connection = Connection(url, token, retries)
        self._http, self._owns_http = http or httpx.AsyncClient(), http is None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def _send(self, route: routes.Route[object], *, stream: bool = False) -> httpx.Response:
        failures = 0
        while True:
            outcome: httpx.Response | httpx.TransportError
            try:
                outcome = await self._http.send(self._connection.request(self._http, route), stream=stream)
                if outcome.is_success:
                    return outcome
                await outcome.aread()
            except httpx.TransportError as error:
                outcome = error
            failures += 1
            await asyncio.sleep(self._connection.pause_after(outcome, route, failures))

    async def _ask(self, route: routes.Route[T]) -> T:
        response = await self._send(route)
        return route.read(response.content)

    async def _follow(self, first: routes.Route[object]) -> AsyncIterator[Event]:
        reader = Reader(first)
        while True:
            cause = None
            async with aclosing(await self._send(reader.reconnect(), stream=True)) as response:
                try:
                    async for chunk in response.aiter_bytes():
                        for event in reader.feed(chunk):
                            yield event
                        if reader.is_finished:
                            return
                except (httpx.TransportError, ApiError) as error:
                    cause = error
            if reader.has_caught_up(cause):
                return
            await asyncio.sleep(reader.pause(self._connection, cause))

    async def execute(self, input: object = None, **task: Unpack[Task]) -> Run:
        """Returns when the run ends or waits."""
        # A stream has heartbeats, where a proxy would cut a long silent request.
        return [event.run async for event in self.stream(input, **task) if event.run][-1]

    def stream(self, input: object = None, **task: Unpack[Task]) -> AsyncIterator[Event]:
        """Live events, up to `run.finished`. After a broken connection it goes on where it was."""
        return self._follow(routes.start(input, task))

    def events(self, run_id: str) -> AsyncIterator[Event]:
        return self._follow(routes.events(run_id))

    def session_events(
        self, session: str, *, user: str | None = None, after: str | None = None, follow: bool = True
    ) -> AsyncIterator[Event]:
        """The whole conversation and then, unless `follow` is false, what follows."""
        return self._follow(routes.session_events(session, user, after, follow))

    async def submit(self, input: object = None, **task: Unpack[Task]) -> Run:
        return await self._ask(routes.submit(input, task))

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> Any:
        """A route that has no method, such as one of your own plug-in, as JSON."""
        return await self._ask(routes.other(method, path, query, body))

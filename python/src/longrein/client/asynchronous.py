import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from typing import Any, TypeVar

import httpx
from typing_extensions import Self, Unpack

from ..call import Artifact
from . import routes
from .connection import Connection, Token
from .models import (
    Action,
    ApiError,
    Decision,
    Event,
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
from .streams import Reader

T = TypeVar("T")


class AsyncClient:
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

    async def submit(self, input: object = None, **task: Unpack[Task]) -> Run:
        return await self._ask(routes.submit(input, task))

    async def get_run(self, run_id: str) -> Run:
        return await self._ask(routes.get_run(run_id))

    async def list_runs(self, **filter: Unpack[RunFilter]) -> list[Run]:
        return await self._ask(routes.list_runs(filter))

    async def cancel(self, run_id: str) -> Run:
        return await self._ask(routes.cancel(run_id))

    async def resume(self, run_id: str) -> Run:
        return await self._ask(routes.resume(run_id))

    async def list_waits(self, **filter: Unpack[WaitFilter]) -> list[Wait]:
        return await self._ask(routes.list_waits(filter))

    async def decide(self, wait_id: str, action: Action, **decision: Unpack[Decision]) -> Run:
        return await self._ask(routes.decide(wait_id, action, decision))

    async def add_memory(self, text: str, **memory: Unpack[NewMemory]) -> Memory:
        return await self._ask(routes.add_memory(text, memory))

    async def search_memory(self, query: str, **filter: Unpack[MemoryFilter]) -> list[FoundMemory]:
        return await self._ask(routes.search_memory(query, filter))

    async def list_memory(self, **filter: Unpack[MemoryPage]) -> list[Memory]:
        return await self._ask(routes.list_memory(filter))

    async def correct_memory(self, memory_id: str, text: str, *, shared: bool = False) -> Memory:
        return await self._ask(routes.correct_memory(memory_id, text, shared))

    async def forget_memory(self, memory_id: str, *, shared: bool = False) -> int:
        return await self._ask(routes.forget_memory(memory_id, shared))

    async def list_artifacts(self, session: str) -> list[Artifact]:
        return await self._ask(routes.list_artifacts(session))

    async def get_artifact(self, artifact_id: str) -> bytes:
        return await self._ask(routes.get_artifact(artifact_id))

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> Any:
        """Any other route, as JSON."""
        return await self._ask(routes.other(method, path, query, body))

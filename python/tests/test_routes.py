"""The clients against the OpenAPI document."""

import asyncio
import inspect
import json
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import httpx
import pytest

from longrein.client import ApiError, AsyncClient, Client

PATHS = json.loads((Path(__file__).parents[2] / "docs/reference/openapi.json").read_bytes())["paths"]


async def settle(outcome: object) -> None:
    if isinstance(outcome, AsyncIterator):
        await anext(outcome)
    elif isinstance(outcome, Iterator):
        next(outcome)
    elif inspect.isawaitable(outcome):
        await outcome


@pytest.mark.parametrize("is_async", [False, True])
def test_every_route_has_a_method(is_async: bool) -> None:
    reached = set()

    def refuse(request: httpx.Request) -> httpx.Response:
        reached.add((request.method, request.url.path))
        return httpx.Response(404)

    url, transport = "http://longrein.test", httpx.MockTransport(refuse)
    client = (
        AsyncClient(url, http=httpx.AsyncClient(transport=transport))
        if is_async
        else Client(url, http=httpx.Client(transport=transport))
    )
    for name, method in inspect.getmembers(client, inspect.ismethod):
        if name.startswith("_") or name in ("close", "aclose", "request"):
            continue
        parameters = inspect.signature(method).parameters.values()
        needed = ["x" for each in parameters if each.default is each.empty and each.kind is not each.VAR_KEYWORD]
        with pytest.raises(ApiError):
            asyncio.run(settle(method(*needed)))
    assert reached == {(verb.upper(), re.sub(r"\{\w+\}", "x", path)) for path in PATHS for verb in PATHS[path]}

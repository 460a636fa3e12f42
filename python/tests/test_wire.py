"""The examples that the TypeScript client passes too."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import httpx
import pytest
from pydantic import TypeAdapter
from pydantic.alias_generators import to_snake

from longrein.client import ApiError, AsyncClient, Client

EXAMPLES = json.loads((Path(__file__).parents[2] / "test/python/wire-examples.json").read_bytes())


async def settle(outcome: Any) -> object:
    if isinstance(outcome, AsyncIterator):
        return [each async for each in outcome]
    if isinstance(outcome, Iterator):
        return list(outcome)
    return await outcome if asyncio.iscoroutine(outcome) else outcome


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["title"])
def test_example(example: dict[str, Any], is_async: bool) -> None:
    left = list(example["exchanges"])

    def answer(request: httpx.Request) -> httpx.Response:
        exchange = left.pop(0)
        wanted, response = exchange["request"], exchange["response"]
        assert (request.method, request.url.raw_path.decode()) == (wanted["method"], wanted["url"])
        assert json.loads(request.content or "null") == wanted.get("body")
        assert wanted.get("headers", {}).items() <= dict(request.headers).items()
        text = response.get("text") or json.dumps(response["json"])
        return httpx.Response(
            response.get("status", 200), text=text, headers={"content-type": response.get("type", "")}
        )

    url, transport = "http://longrein.test", httpx.MockTransport(answer)
    client = (
        AsyncClient(url, "t", http=httpx.AsyncClient(transport=transport))
        if is_async
        else Client(url, "t", http=httpx.Client(transport=transport))
    )
    ids = [each for each in example["args"] if isinstance(each, str)]
    fields = {to_snake(key): each[key] for each in example["args"] if isinstance(each, dict) for key in each}
    try:
        result = asyncio.run(settle(getattr(client, to_snake(example["call"]))(*ids, **fields)))
    except ApiError as error:
        assert example["error"].items() <= vars(error).items()
    else:
        assert TypeAdapter(Any).dump_python(result, mode="json", exclude_unset=True) == example["result"]
    assert not left

"""Against the real server that test/python/clients.test.ts starts."""

import asyncio
import os
from datetime import timedelta
from typing import Any, get_args

import pytest
from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from longrein.client import ApiError, Artifact, AsyncClient, Client, Memory, Run, Task, Wait
from longrein.client.models import (
    Action,
    MemoryFilter,
    MemoryPage,
    NewMemory,
    RunFilter,
    RunStatus,
    WaitFilter,
    WaitKind,
)

URL, TOKEN = os.environ.get("LONGREIN_TEST_URL", ""), os.environ.get("LONGREIN_TEST_TOKEN")
pytestmark = pytest.mark.skipif(not URL, reason="needs the server of `npx vitest run test/python`")


def test_a_run_waits_and_leaves_a_file() -> None:
    with Client(URL, lambda: str(TOKEN)) as client:
        run = client.execute("Refund", session="a/b ü")
        [wait] = client.list_waits(run_id=run.id)
        assert client.list_waits(run_id=run.id, decidable=True) == [wait]
        assert (run.status, wait.tool) == ("waiting", "refund")
        assert client.decide(wait.id, "approve").text == "Paid."
        with pytest.raises(ApiError) as refusal:
            client.decide(wait.id, "approve")
        assert refusal.value.status == 409
        [file] = client.list_artifacts("a/b ü")
        assert client.get_artifact(file.id).decode() == "Paid: 5 €"
        assert "".join(event.text for event in client.events(run.id)) == "Paid."
        assert client.list_runs(session="a/b ü") == [client.get_run(run.id)]


def test_a_memory_is_added_found_corrected_and_forgotten() -> None:
    with Client(URL, TOKEN) as client:
        added = client.add_memory("The lift is broken.")
        assert [found.id for found in client.search_memory("lift")] == [added.id]
        assert client.correct_memory(added.id, "The lift works.").version == added.version + 1
        assert [memory.text for memory in client.list_memory(limit=5)] == ["The lift works."]
        assert client.forget_memory(added.id) > 0
        assert client.list_memory() == []


def test_async_code_streams_queues_and_cancels() -> None:
    async def main() -> None:
        async with AsyncClient(URL, TOKEN) as client:
            stream = client.stream("Refund", attachments=[{"data": b"7", "media_type": "text/plain", "name": "a.txt"}])
            assert "wait.opened" in [event.type async for event in stream]
            queued = await client.submit("Later", delay=timedelta(hours=1))
            assert (await client.cancel(queued.id)).status == "cancelled"

    asyncio.run(main())


@pytest.fixture(scope="module")
def document() -> Any:
    with Client(URL, TOKEN) as client:
        return client.request("GET", "/openapi.json")


@pytest.fixture
def schemas(document: Any) -> Any:
    return document["components"]["schemas"]


@pytest.mark.parametrize(
    ("method", "path", "options", "others"),
    [
        ("get", "/v1/runs", RunFilter, []),
        ("get", "/v1/waits", WaitFilter, []),
        ("get", "/v1/memory", MemoryPage, []),
        ("post", "/v1/memory", NewMemory, ["text"]),
        ("post", "/v1/memory/search", MemoryFilter, ["query"]),
    ],
)
def test_options_are_those_of_the_route(
    document: Any, method: str, path: str, options: type, others: list[str]
) -> None:
    operation = document["paths"][path][method]
    if method == "get":
        theirs = {each["name"] for each in operation["parameters"]}
    else:
        theirs = set(operation["requestBody"]["content"]["application/json"]["schema"]["properties"])
    assert {*others, *map(to_camel, options.__annotations__)} == theirs


@pytest.mark.parametrize("model", [Run, Wait, Artifact, Memory])
def test_models_have_the_fields_of_the_openapi_document(schemas: Any, model: type[BaseModel]) -> None:
    ours, theirs = model.model_json_schema(), schemas[model.__name__]
    assert ours["properties"].keys() == theirs["properties"].keys()
    assert set(ours["required"]) == set(theirs["required"])
    for name, field in ours["properties"].items():
        assert "type" not in field or field["type"] == theirs["properties"][name]["type"]


def test_tasks_and_choices_are_those_of_the_openapi_document(schemas: Any) -> None:
    assert {"input", *map(to_camel, Task.__annotations__)} == schemas["Task"]["properties"].keys()
    assert set(get_args(RunStatus)) == set(schemas["Run"]["properties"]["status"]["enum"])
    assert set(get_args(WaitKind)) == set(schemas["Wait"]["properties"]["kind"]["enum"])
    assert set(get_args(Action)) == set(schemas["Wait"]["properties"]["actions"]["items"]["enum"])

"""Against the real server that test/python/clients.test.ts starts."""

import asyncio
import os
from datetime import timedelta

import pytest

from longrein.client import ApiError, AsyncClient, Client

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


def test_sessions_feedback_prompts_tools_and_the_audit() -> None:
    with Client(URL, TOKEN) as client:
        run = client.decide(client.execute("Refund", session="tour").waits[0].id, "approve")
        assert client.give_feedback(run.id, 1, comment="Quick.").comment == "Quick."
        assert [each.score for each in client.list_feedback(run.id)] == [1]
        assert "tour" in [each.session for each in client.list_sessions()]
        assert client.session_messages("tour")[0].role == "user"
        replies = [event for event in client.session_events("tour", follow=False) if event.type == "reply"]
        assert (replies[-1].from_, replies[-1].text) == ("agent", "Paid.")
        assert next(client.session_events("tour", after=replies[-1].cursor)).type == "run.ended"
        assert client.run_journal(run.id)[-1].type == "run.ended"
        assert client.replay(run.id).same
        assert "refund" in [tool.name for tool in client.list_tools()]
        client.publish_prompt("greeting", "Be kind.")
        assert client.get_prompt("greeting").text == "Be kind."
        assert client.audit_records(limit=1)[0].action
        assert client.export_audit(format="csv").count("\n") > 1
        assert client.verify_audit().ok
        assert client.me().id == "sam"
        client.delete_session("tour")
        assert "tour" not in [each.session for each in client.list_sessions()]

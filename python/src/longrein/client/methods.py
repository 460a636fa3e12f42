# Generated from the routes by `npm run reference`.
# fmt: off
"""One method for each route."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

from ..call import Artifact
from .models import AuditLatestResult, AuditRecordsResultItem, CallbackResult, CompareResult, DeclarationPreviewResult, DeclarationTrialResult, EffectEntry, EraseResult, EvalReport, Feedback, ForgetMemoriesResult, FoundMemory, GetPromptResult, HealthResult, ListAgentsResultItem, ListDeclarationsResult, ListDeclarationsResultDeclarationsItem, ListSessionsResultItem, ListToolsResultItem, McpMetadataResult, Memory, MemoryGraphResultItem, MeResult, OpenaiModelsResult, OpenaiModelsResultDataItem, Prompt, PromptHistoryResultItem, ReplayResult, Run, RunJournalResultItem, RunRequestResult, SearchToolsResultItem, SessionMessagesResultItem, SessionSayResult, StateAtResult, TelemetryOverviewResult, UiHistoryResultItem, UsageTotal, VerifyAuditResult, Wait
from .routes import UNSET, Route, given, path_to, read_field, read_json, read_nothing

T = TypeVar("T")


class Methods(ABC):
    @abstractmethod
    def _ask(self, route: Route[T]) -> T: ...

    def list_runs(
        self,
        *,
        limit: int | None = None,
        before: str | None = None,
        session: str | None = None,
        status: Literal["queued", "running", "waiting", "completed", "stopped", "failed", "cancelled"] | None = None,
        agent: str | None = None,
        workflow: str | None = None,
        since: str | None = None,
        until: str | None = None,
        user: str | None = None,
    ) -> list[Run]:
        """List your runs, newest first. With `runs:read`, those of your tenant."""
        route: Route[list[Run]] = Route(
            "GET",
            "/v1/runs",
            read_json(list[Run]),
            query=given({"limit": limit, "before": before, "session": session, "status": status, "agent": agent, "workflow": workflow, "since": since, "until": until, "user": user}),
        )
        return self._ask(route)

    def get_run(self, run_id: str) -> Run:
        """Read a run."""
        route: Route[Run] = Route("GET", path_to("/v1/runs/{}", run_id), read_json(Run))
        return self._ask(route)

    def run_journal(self, run_id: str) -> list[RunJournalResultItem]:
        """A run's part of the journal, oldest first. It holds the agent's instructions. Needs `runs:read`."""
        route: Route[list[RunJournalResultItem]] = Route(
            "GET",
            path_to("/v1/runs/{}/journal", run_id),
            read_json(list[RunJournalResultItem]),
        )
        return self._ask(route)

    def cancel(self, run_id: str) -> Run:
        """Cancel a run. Answers when it has ended."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/runs/{}/cancel", run_id),
            read_json(Run),
            body={},
        )
        return self._ask(route)

    def resume(self, run_id: str, *, limits: Mapping[str, object] | None = None) -> Run:
        """Let a failed or stopped run go on. Answers when it ends or waits."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/runs/{}/resume", run_id),
            read_json(Run),
            body=given({"limits": limits}),
        )
        return self._ask(route)

    def signal(
        self,
        run_id: str,
        signal: str,
        *,
        data: object = None,
        signal_id: str | None = None,
    ) -> Run:
        """Send a signal to a workflow's run. If the run waits for it, answers when it ends or waits again. Needs `runs:signal`."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/runs/{}/signals", run_id),
            read_json(Run),
            body=given({"signal": signal, "data": data, "signalId": signal_id}),
        )
        return self._ask(route)

    def emit(
        self,
        type: str,
        *,
        id: str | None = None,
        data: object = None,
        session: str | None = None,
        attachments: Sequence[Mapping[str, object]] | None = None,
    ) -> list[Run]:
        """Queue the tasks that the config lists for an event. Needs `events:emit`."""
        route: Route[list[Run]] = Route(
            "POST",
            "/v1/events",
            read_json(list[Run]),
            body=given({"type": type, "id": id, "data": data, "session": session, "attachments": attachments}),
        )
        return self._ask(route)

    def list_waits(
        self,
        *,
        limit: int | None = None,
        before: str | None = None,
        session: str | None = None,
        run_id: str | None = None,
        kind: Literal["approval", "unknown-outcome", "limit", "review", "escalation", "authorization", "input", "callback", "timer", "transfer"] | None = None,
        decidable: bool | None = None,
        order: Literal["newest", "oldest"] | None = None,
    ) -> list[Wait]:
        """List your open waits. With `waits:decide`, those of your tenant."""
        route: Route[list[Wait]] = Route(
            "GET",
            "/v1/waits",
            read_json(list[Wait]),
            query=given({"limit": limit, "before": before, "session": session, "runId": run_id, "kind": kind, "decidable": decidable, "order": order}),
        )
        return self._ask(route)

    def get_wait(self, wait_id: str) -> Wait:
        """Read a wait. A closed one says who closed it, and what became of its call."""
        route: Route[Wait] = Route("GET", path_to("/v1/waits/{}", wait_id), read_json(Wait))
        return self._ask(route)

    def decide(
        self,
        wait_id: str,
        action: Literal["approve", "deny", "retry", "withdraw", "resolve"],
        *,
        args: object = None,
        note: str | None = None,
        version: int | None = None,
        result: object = UNSET,
    ) -> Run:
        """Decide a wait. Answers when its run ends or waits again."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/waits/{}", wait_id),
            read_json(Run),
            body=given({"action": action, "args": args, "note": note, "version": version, "result": result}),
        )
        return self._ask(route)

    def callback(self, token: str, *, error: str | None = None, result: object = UNSET) -> CallbackResult:
        """Settle a call that returned `later()`. The call's own token is the only sign-in."""
        route: Route[CallbackResult] = Route(
            "POST",
            path_to("/v1/callbacks/{}", token),
            read_json(CallbackResult),
            body=given({"error": error, "result": result}),
        )
        return self._ask(route)

    def list_sessions(
        self,
        *,
        limit: int | None = None,
        before: str | None = None,
        user: str | None = None,
    ) -> list[ListSessionsResultItem]:
        """List your sessions, newest first. With `sessions:read` or `sessions:hold`, those of your tenant."""
        route: Route[list[ListSessionsResultItem]] = Route(
            "GET",
            "/v1/sessions",
            read_json(list[ListSessionsResultItem]),
            query=given({"limit": limit, "before": before, "user": user}),
        )
        return self._ask(route)

    def session_messages(self, session: str, *, user: str | None = None) -> list[SessionMessagesResultItem]:
        """A session's conversation, oldest first. Another user's needs `sessions:read`."""
        route: Route[list[SessionMessagesResultItem]] = Route(
            "GET",
            path_to("/v1/sessions/{}/messages", session),
            read_json(list[SessionMessagesResultItem]),
            query=given({"user": user}),
        )
        return self._ask(route)

    def import_session(self, session: str, messages: Sequence[Mapping[str, object]]) -> None:
        """Append OpenAI or AI SDK messages to a session, and run nothing. Needs `sessions:import`."""
        route: Route[None] = Route(
            "POST",
            path_to("/v1/sessions/{}/messages", session),
            read_nothing,
            body=given({"messages": messages}),
        )
        return self._ask(route)

    def session_hold(self, session: str, user: str) -> None:
        """Take a user's conversation over from the agent. Needs `sessions:hold`."""
        route: Route[None] = Route(
            "POST",
            path_to("/v1/sessions/{}/hold", session),
            read_nothing,
            body=given({"user": user}),
        )
        return self._ask(route)

    def session_say(self, session: str, user: str, text: str) -> SessionSayResult:
        """Write to the user of a conversation that you hold."""
        route: Route[SessionSayResult] = Route(
            "POST",
            path_to("/v1/sessions/{}/say", session),
            read_json(SessionSayResult),
            body=given({"user": user, "text": text}),
        )
        return self._ask(route)

    def session_release(self, session: str, user: str, *, seen: str | None = None) -> None:
        """Hand a conversation back. Answers when the agent has answered what was left unanswered."""
        route: Route[None] = Route(
            "POST",
            path_to("/v1/sessions/{}/release", session),
            read_nothing,
            body=given({"user": user, "seen": seen}),
        )
        return self._ask(route)

    def delete_session(self, session: str) -> None:
        """Cancel a session's runs and delete it."""
        route: Route[None] = Route("DELETE", path_to("/v1/sessions/{}", session), read_nothing)
        return self._ask(route)

    def openai_complete(
        self,
        body: object,
        *,
        session: str | None = None,
        idempotency_key: str | None = None,
    ) -> str:
        """Ask an agent as if it were a model of OpenAI's."""
        route: Route[str] = Route(
            "POST",
            "/v1/chat/completions",
            bytes.decode,
            body=body,
            headers=given({"X-Session": session, "Idempotency-Key": idempotency_key, "accept": "application/json, text/event-stream"}),
        )
        return self._ask(route)

    def openai_models(self) -> OpenaiModelsResult:
        """List the agents, as models."""
        route: Route[OpenaiModelsResult] = Route("GET", "/v1/models", read_json(OpenaiModelsResult))
        return self._ask(route)

    def openai_model(self, agent: str) -> OpenaiModelsResultDataItem:
        """One agent, as a model."""
        route: Route[OpenaiModelsResultDataItem] = Route(
            "GET",
            path_to("/v1/models/{}", agent),
            read_json(OpenaiModelsResultDataItem),
        )
        return self._ask(route)

    def ui_send(self, agent: str, body: object) -> str:
        """Send `useChat`'s last message, or its answers to approvals."""
        route: Route[str] = Route(
            "POST",
            path_to("/v1/ui/{}", agent),
            bytes.decode,
            body=body,
            headers=given({"accept": "text/event-stream"}),
        )
        return self._ask(route)

    def ui_history(
        self,
        agent: str,
        chat: str,
        *,
        limit: int | None = None,
        before: str | None = None,
    ) -> list[UiHistoryResultItem]:
        """A chat's history as UI messages, oldest first. `limit` counts turns, and `before` is a run's id."""
        route: Route[list[UiHistoryResultItem]] = Route(
            "GET",
            path_to("/v1/ui/{}/{}", agent, chat),
            read_json(list[UiHistoryResultItem]),
            query=given({"limit": limit, "before": before}),
        )
        return self._ask(route)

    def ui_stream(self, agent: str, chat: str) -> str:
        """The answer in progress, from its start. A 204 if there is none."""
        route: Route[str] = Route(
            "GET",
            path_to("/v1/ui/{}/{}/stream", agent, chat),
            bytes.decode,
            headers=given({"accept": "text/event-stream"}),
        )
        return self._ask(route)

    def ui_stop(self, agent: str, chat: str) -> list[Run]:
        """Cancel a chat's runs that have not ended. Closing a stream does not."""
        route: Route[list[Run]] = Route(
            "POST",
            path_to("/v1/ui/{}/{}/stop", agent, chat),
            read_json(list[Run]),
            body={},
        )
        return self._ask(route)

    def ag_ui_run(self, agent: str, body: object) -> str:
        """Run an agent on an AG-UI thread's last message, or answer its interrupts."""
        route: Route[str] = Route(
            "POST",
            path_to("/v1/ag-ui/{}", agent),
            bytes.decode,
            body=body,
            headers=given({"accept": "text/event-stream"}),
        )
        return self._ask(route)

    def mcp(self, body: object) -> str:
        """The agents and your tools over MCP (Streamable HTTP, with no sessions)."""
        route: Route[str] = Route(
            "POST",
            "/mcp",
            bytes.decode,
            body=body,
            headers=given({"accept": "application/json, text/event-stream"}),
        )
        return self._ask(route)

    def mcp_metadata(self) -> McpMetadataResult:
        """Where an MCP client gets its token. Not found unless `auth.issuer` is set."""
        route: Route[McpMetadataResult] = Route(
            "GET",
            "/.well-known/oauth-protected-resource/mcp",
            read_json(McpMetadataResult),
        )
        return self._ask(route)

    def health(self) -> HealthResult:
        """The process is alive."""
        route: Route[HealthResult] = Route("GET", "/healthz", read_json(HealthResult))
        return self._ask(route)

    def ready(self) -> HealthResult:
        """The store answers, and the server is not stopping."""
        route: Route[HealthResult] = Route("GET", "/readyz", read_json(HealthResult))
        return self._ask(route)

    def me(self) -> MeResult:
        """Who you are, and what your roles permit."""
        route: Route[MeResult] = Route("GET", "/v1/me", read_json(MeResult))
        return self._ask(route)

    def revoke(self, *, token: str | None = None, user: str | None = None) -> None:
        """Revoke one token, or all of a user's. Those of another user of your tenant need `tokens:revoke`."""
        route: Route[None] = Route(
            "POST",
            "/v1/revocations",
            read_nothing,
            body=given({"token": token, "user": user}),
        )
        return self._ask(route)

    def openapi(self) -> dict[str, Any]:
        """This document."""
        route: Route[dict[str, Any]] = Route("GET", "/openapi.json", read_json(dict[str, Any]))
        return self._ask(route)

    def telemetry_metrics(self) -> str:
        """This process's metrics, for Prometheus. Needs `metrics:read`, and a user with no tenant."""
        route: Route[str] = Route("GET", "/metrics", bytes.decode)
        return self._ask(route)

    def telemetry_overview(self) -> TelemetryOverviewResult:
        """Your tenant's runs of the last 24 hours, and its open waits, without evals and forks. Needs `runs:read`."""
        route: Route[TelemetryOverviewResult] = Route("GET", "/v1/overview", read_json(TelemetryOverviewResult))
        return self._ask(route)

    def give_feedback(self, run_id: str, score: float, *, comment: str | None = None) -> Feedback:
        """Score a run from 0 (bad) to 1 (good)."""
        route: Route[Feedback] = Route(
            "POST",
            path_to("/v1/runs/{}/feedback", run_id),
            read_json(Feedback),
            body=given({"score": score, "comment": comment}),
        )
        return self._ask(route)

    def list_feedback(self, run_id: str) -> list[Feedback]:
        """List a run's feedback."""
        route: Route[list[Feedback]] = Route(
            "GET",
            path_to("/v1/runs/{}/feedback", run_id),
            read_json(list[Feedback]),
        )
        return self._ask(route)

    def replay(self, run_id: str) -> ReplayResult:
        """Run it again with no model call and no effect, and give the first difference. Needs `evals:run`."""
        route: Route[ReplayResult] = Route(
            "POST",
            path_to("/v1/runs/{}/replay", run_id),
            read_json(ReplayResult),
            body={},
        )
        return self._ask(route)

    def fork(
        self,
        run_id: str,
        *,
        at: int | str | None = None,
        instructions: str | None = None,
        model: str | None = None,
        results: Mapping[str, object] | None = None,
    ) -> Run:
        """Go on from a step in a new session, with no real write. Gives the new run. Needs `evals:run`."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/runs/{}/fork", run_id),
            read_json(Run),
            body=given({"at": at, "instructions": instructions, "model": model, "results": results}),
        )
        return self._ask(route)

    def state_at(self, run_id: str, step: int) -> StateAtResult:
        """Read what a run held when it asked the model for a step. Needs `evals:read`."""
        route: Route[StateAtResult] = Route(
            "GET",
            path_to("/v1/runs/{}/steps/{}", run_id, step),
            read_json(StateAtResult),
        )
        return self._ask(route)

    def compare(self, name: str) -> CompareResult:
        """Compare a prompt's canary with its stable version. Needs `evals:read`."""
        route: Route[CompareResult] = Route(
            "GET",
            path_to("/v1/prompts/{}/comparison", name),
            read_json(CompareResult),
        )
        return self._ask(route)

    def list_evals(self, *, before: str | None = None) -> list[EvalReport]:
        """List the saved eval reports, newest first and 50 at a time. Needs `evals:read`."""
        route: Route[list[EvalReport]] = Route(
            "GET",
            "/v1/evals",
            read_json(list[EvalReport]),
            query=given({"before": before}),
        )
        return self._ask(route)

    def get_eval(self, eval_id: str) -> EvalReport:
        """Read an eval report with its cases. Needs `evals:read`."""
        route: Route[EvalReport] = Route("GET", path_to("/v1/evals/{}", eval_id), read_json(EvalReport))
        return self._ask(route)

    def audit_records(
        self,
        *,
        user: str | None = None,
        actor: str | None = None,
        words: str | None = None,
        since: str | None = None,
        until: str | None = None,
        arguments: bool | None = None,
        limit: int | None = None,
    ) -> list[AuditRecordsResultItem]:
        """Your tenant's audit records, oldest first within each session, up to `limit`. Needs `audit:read`."""
        route: Route[list[AuditRecordsResultItem]] = Route(
            "GET",
            "/v1/audit",
            read_json(list[AuditRecordsResultItem]),
            query=given({"user": user, "actor": actor, "words": words, "since": since, "until": until, "arguments": arguments, "limit": limit}),
        )
        return self._ask(route)

    def audit_latest(
        self,
        *,
        user: str | None = None,
        actor: str | None = None,
        words: str | None = None,
        since: str | None = None,
        until: str | None = None,
        arguments: bool | None = None,
        limit: int | None = None,
        before: str | None = None,
    ) -> AuditLatestResult:
        """A page of your tenant's audit records, newest first. Needs `audit:read`."""
        route: Route[AuditLatestResult] = Route(
            "GET",
            "/v1/audit/latest",
            read_json(AuditLatestResult),
            query=given({"user": user, "actor": actor, "words": words, "since": since, "until": until, "arguments": arguments, "limit": limit, "before": before}),
        )
        return self._ask(route)

    def export_audit(
        self,
        *,
        user: str | None = None,
        actor: str | None = None,
        words: str | None = None,
        since: str | None = None,
        until: str | None = None,
        arguments: bool | None = None,
        format: Literal["jsonl", "csv"] | None = None,
        order: Literal["journal", "time"] | None = None,
    ) -> str:
        """All of your tenant's audit records, as JSON Lines or CSV. Needs `audit:read`."""
        route: Route[str] = Route(
            "GET",
            "/v1/audit/export",
            bytes.decode,
            query=given({"user": user, "actor": actor, "words": words, "since": since, "until": until, "arguments": arguments, "format": format, "order": order}),
        )
        return self._ask(route)

    def verify_audit(self, *, full: bool | None = None, part: str | None = None) -> VerifyAuditResult:
        """Check that nothing in the store was changed or removed. Needs `audit:verify`."""
        route: Route[VerifyAuditResult] = Route(
            "GET",
            "/v1/audit/verify",
            read_json(VerifyAuditResult),
            query=given({"full": full, "part": part}),
        )
        return self._ask(route)

    def erase(self, user_id: str) -> EraseResult:
        """Erase a user of your tenant, with all that is theirs. Needs `users:erase`."""
        route: Route[EraseResult] = Route("DELETE", path_to("/v1/users/{}", user_id), read_json(EraseResult))
        return self._ask(route)

    def list_tools(
        self,
        *,
        search: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[ListToolsResultItem]:
        """List the tools that you may call. With `limit` or `after`, a page of them by name."""
        route: Route[list[ListToolsResultItem]] = Route(
            "GET",
            "/v1/tools",
            read_json(list[ListToolsResultItem]),
            query=given({"search": search, "after": after, "limit": limit}),
        )
        return self._ask(route)

    def search_tools(self, query: str, *, limit: int | None = None) -> list[SearchToolsResultItem]:
        """Find tools that you may call, best first."""
        route: Route[list[SearchToolsResultItem]] = Route(
            "GET",
            "/v1/tools/search",
            read_json(list[SearchToolsResultItem]),
            query=given({"query": query, "limit": limit}),
        )
        return self._ask(route)

    def tool_openapi(self) -> dict[str, Any]:
        """The tools that you may call, as an OpenAPI document with their own schemas."""
        route: Route[dict[str, Any]] = Route("GET", "/v1/tools/openapi.json", read_json(dict[str, Any]))
        return self._ask(route)

    def call_tool(
        self,
        name: str,
        body: object,
        *,
        session: str | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """Call a tool with the body as its arguments. Answers its result."""
        route: Route[Any] = Route(
            "POST",
            path_to("/v1/tools/{}", name),
            read_json(Any),
            query=given({"session": session}),
            body=body,
            headers=given({"Idempotency-Key": idempotency_key}),
        )
        return self._ask(route)

    def list_memory(
        self,
        *,
        since: str | None = None,
        until: str | None = None,
        as_of: str | None = None,
        limit: int | None = None,
        tier: Literal["session", "profile", "event", "knowledge", "lesson"] | None = None,
        field: str | None = None,
        session: str | None = None,
        after: str | None = None,
        user: str | None = None,
    ) -> list[Memory]:
        """List your memories or, with `sessions:read`, another user's, newest first."""
        route: Route[list[Memory]] = Route(
            "GET",
            "/v1/memory",
            read_json(list[Memory]),
            query=given({"since": since, "until": until, "asOf": as_of, "limit": limit, "tier": tier, "field": field, "session": session, "after": after, "user": user}),
        )
        return self._ask(route)

    def add_memory(
        self,
        text: str,
        *,
        id: str | None = None,
        tier: Literal["session", "profile", "event", "knowledge"] | None = None,
        field: str | None = None,
        verified: bool | None = None,
        session: str | None = None,
        roles: Sequence[str] | None = None,
        relations: Sequence[Mapping[str, object]] | None = None,
        at: object = None,
        until: object = None,
        lifetime: str | float | None = None,
    ) -> Memory:
        """Add a memory. Shared knowledge needs `memory:share`."""
        route: Route[Memory] = Route(
            "POST",
            "/v1/memory",
            read_json(Memory),
            body=given({"text": text, "id": id, "tier": tier, "field": field, "verified": verified, "session": session, "roles": roles, "relations": relations, "at": at, "until": until, "lifetime": lifetime}),
        )
        return self._ask(route)

    def search_memory(
        self,
        query: str,
        *,
        since: object = None,
        until: object = None,
        as_of: object = None,
        limit: int | None = None,
        tier: Literal["session", "profile", "event", "knowledge", "lesson"] | None = None,
        field: str | None = None,
        session: str | None = None,
        user: str | None = None,
    ) -> list[FoundMemory]:
        """Search your memories and the knowledge that your roles may read. Another user's need `sessions:read`."""
        route: Route[list[FoundMemory]] = Route(
            "POST",
            "/v1/memory/search",
            read_json(list[FoundMemory]),
            body=given({"since": since, "until": until, "asOf": as_of, "limit": limit, "tier": tier, "field": field, "session": session, "query": query, "user": user}),
        )
        return self._ask(route)

    def memory_graph(
        self,
        from_: str,
        *,
        since: object = None,
        until: object = None,
        as_of: object = None,
        limit: int | None = None,
        hops: int | None = None,
        types: Sequence[str] | None = None,
        user: str | None = None,
    ) -> list[MemoryGraphResultItem]:
        """Follow the dated relations of an entity."""
        route: Route[list[MemoryGraphResultItem]] = Route(
            "POST",
            "/v1/memory/graph",
            read_json(list[MemoryGraphResultItem]),
            body=given({"since": since, "until": until, "asOf": as_of, "limit": limit, "from": from_, "hops": hops, "types": types, "user": user}),
        )
        return self._ask(route)

    def forget_memories(
        self,
        *,
        shared: bool | None = None,
        id: str | None = None,
        field: str | None = None,
        all: Literal[True] | None = None,
        version: int | None = None,
    ) -> ForgetMemoriesResult:
        """Delete one of your memories, a field of your profile, or all."""
        route: Route[ForgetMemoriesResult] = Route(
            "POST",
            "/v1/memory/forget",
            read_json(ForgetMemoriesResult),
            body=given({"shared": shared, "id": id, "field": field, "all": all, "version": version}),
        )
        return self._ask(route)

    def export_memory(self) -> Any:
        """Export every version of your memories as JSON-LD."""
        route: Route[Any] = Route("GET", "/v1/memory/export", read_json(Any))
        return self._ask(route)

    def memory_history(self, memory_id: str, *, shared: bool | None = None) -> list[Memory]:
        """Read a memory's versions, oldest first."""
        route: Route[list[Memory]] = Route(
            "GET",
            path_to("/v1/memory/{}", memory_id),
            read_json(list[Memory]),
            query=given({"shared": shared}),
        )
        return self._ask(route)

    def correct_memory(
        self,
        memory_id: str,
        text: str,
        *,
        shared: bool | None = None,
        relations: Sequence[Mapping[str, object]] | None = None,
        version: int | None = None,
    ) -> Memory:
        """Correct a memory."""
        route: Route[Memory] = Route(
            "PATCH",
            path_to("/v1/memory/{}", memory_id),
            read_json(Memory),
            body=given({"shared": shared, "text": text, "relations": relations, "version": version}),
        )
        return self._ask(route)

    def forget_memory(
        self,
        memory_id: str,
        *,
        shared: bool | None = None,
        version: int | None = None,
    ) -> int:
        """Delete a memory with all its versions."""
        route: Route[int] = Route(
            "DELETE",
            path_to("/v1/memory/{}", memory_id),
            read_field("forgotten"),
            query=given({"shared": shared, "version": version}),
        )
        return self._ask(route)

    def list_prompts(self) -> list[Prompt]:
        """List the prompts and their versions. Needs `prompts:read`."""
        route: Route[list[Prompt]] = Route("GET", "/v1/prompts", read_json(list[Prompt]))
        return self._ask(route)

    def get_prompt(self, name: str, *, version: int | None = None) -> GetPromptResult:
        """Read a prompt's stable version, or another. Needs `prompts:read`."""
        route: Route[GetPromptResult] = Route(
            "GET",
            path_to("/v1/prompts/{}", name),
            read_json(GetPromptResult),
            query=given({"version": version}),
        )
        return self._ask(route)

    def publish_prompt(
        self,
        name: str,
        text: str,
        *,
        canary: bool | float | str | None = None,
        seen: Mapping[str, object] | None = None,
    ) -> Prompt:
        """Publish a version to all sessions or, with `canary`, to a share of them. Needs `prompts:write`."""
        route: Route[Prompt] = Route(
            "POST",
            path_to("/v1/prompts/{}", name),
            read_json(Prompt),
            body=given({"text": text, "canary": canary, "seen": seen}),
        )
        return self._ask(route)

    def prompt_history(
        self,
        name: str,
        *,
        limit: int | None = None,
        before: int | None = None,
    ) -> list[PromptHistoryResultItem]:
        """A prompt's changes, oldest first, each with its author and the versions that it left in use. Needs `prompts:read`."""
        route: Route[list[PromptHistoryResultItem]] = Route(
            "GET",
            path_to("/v1/prompts/{}/history", name),
            read_json(list[PromptHistoryResultItem]),
            query=given({"limit": limit, "before": before}),
        )
        return self._ask(route)

    def promote_prompt(self, name: str, *, seen: Mapping[str, object] | None = None) -> Prompt:
        """Give the canary to all sessions. Needs `prompts:write`."""
        route: Route[Prompt] = Route(
            "POST",
            path_to("/v1/prompts/{}/promote", name),
            read_json(Prompt),
            body=given({"seen": seen}),
        )
        return self._ask(route)

    def rollback_prompt(
        self,
        name: str,
        *,
        to: int | None = None,
        seen: Mapping[str, object] | None = None,
    ) -> Prompt:
        """Withdraw the canary or, if there is none, go back to an earlier version. Needs `prompts:write`."""
        route: Route[Prompt] = Route(
            "POST",
            path_to("/v1/prompts/{}/rollback", name),
            read_json(Prompt),
            body=given({"to": to, "seen": seen}),
        )
        return self._ask(route)

    def list_artifacts(self, session: str, *, user: str | None = None) -> list[Artifact]:
        """List a session's files, newest first."""
        route: Route[list[Artifact]] = Route(
            "GET",
            "/v1/artifacts",
            read_json(list[Artifact]),
            query=given({"session": session, "user": user}),
        )
        return self._ask(route)

    def get_artifact(self, artifact_id: str, *, user: str | None = None) -> bytes:
        """Download one of your files or, with `sessions:read`, another user's."""
        route: Route[bytes] = Route(
            "GET",
            path_to("/v1/artifacts/{}", artifact_id),
            bytes,
            query=given({"user": user}),
        )
        return self._ask(route)

    def list_effects(
        self,
        *,
        limit: int | None = None,
        before: str | None = None,
        user: str | None = None,
        tool: str | None = None,
        since: str | None = None,
        until: str | None = None,
    ) -> list[EffectEntry]:
        """Your tenant's writes, newest first. Needs `effects:read`."""
        route: Route[list[EffectEntry]] = Route(
            "GET",
            "/v1/effects",
            read_json(list[EffectEntry]),
            query=given({"limit": limit, "before": before, "user": user, "tool": tool, "since": since, "until": until}),
        )
        return self._ask(route)

    def effect_release(self, effect_id: str) -> EffectEntry:
        """Free a write's `once` key, so that it may be made again. Needs `effects:release`."""
        route: Route[EffectEntry] = Route(
            "POST",
            path_to("/v1/effects/{}/release", effect_id),
            read_json(EffectEntry),
            body={},
        )
        return self._ask(route)

    def usage(
        self,
        *,
        by: str | None = None,
        since: str | None = None,
        until: str | None = None,
    ) -> list[UsageTotal]:
        """Your tenant's runs, tokens and cost. Needs `usage:read`."""
        route: Route[list[UsageTotal]] = Route(
            "GET",
            "/v1/usage",
            read_json(list[UsageTotal]),
            query=given({"by": by, "since": since, "until": until}),
        )
        return self._ask(route)

    def export_user(self, user_id: str) -> bytes:
        """Download all the data of a user of your tenant, as a zip. Needs `users:export`."""
        route: Route[bytes] = Route("GET", path_to("/v1/users/{}/export", user_id), bytes)
        return self._ask(route)

    def list_agents(self) -> list[ListAgentsResultItem]:
        """List the agents, each with those of its tools that you may call."""
        route: Route[list[ListAgentsResultItem]] = Route("GET", "/v1/agents", read_json(list[ListAgentsResultItem]))
        return self._ask(route)

    def run_request(self, run_id: str, number: int) -> RunRequestResult:
        """A run's request to a model, as the model got it. Needs `runs:read`."""
        route: Route[RunRequestResult] = Route(
            "GET",
            path_to("/v1/runs/{}/requests/{}", run_id, number),
            read_json(RunRequestResult),
        )
        return self._ask(route)

    def list_declarations(self) -> ListDeclarationsResult:
        """List your tenant's tools that were added over HTTP, and the hosts and secrets that they may use. Needs `tools:write`."""
        route: Route[ListDeclarationsResult] = Route("GET", "/v1/declarations", read_json(ListDeclarationsResult))
        return self._ask(route)

    def put_declaration(
        self,
        name: str,
        text: str,
        *,
        base_url: str | None = None,
        secret: str | None = None,
        operations: Sequence[str] | None = None,
        prefix: str | None = None,
        permissions: Sequence[str] | None = None,
        write_permissions: Sequence[str] | None = None,
        version: str | None = None,
    ) -> ListDeclarationsResultDeclarationsItem:
        """Add or replace HTTP tools. `text` is their YAML or, with `baseUrl`, an OpenAPI document. Needs `tools:write`."""
        route: Route[ListDeclarationsResultDeclarationsItem] = Route(
            "PUT",
            path_to("/v1/declarations/{}", name),
            read_json(ListDeclarationsResultDeclarationsItem),
            body=given({"baseUrl": base_url, "secret": secret, "operations": operations, "prefix": prefix, "permissions": permissions, "writePermissions": write_permissions, "text": text, "version": version}),
        )
        return self._ask(route)

    def assign_declaration(self, name: str, agents: Sequence[str], *, version: str | None = None) -> ListDeclarationsResultDeclarationsItem:
        """Set the agents that get a declaration's tools. Needs `tools:write`."""
        route: Route[ListDeclarationsResultDeclarationsItem] = Route(
            "PATCH",
            path_to("/v1/declarations/{}", name),
            read_json(ListDeclarationsResultDeclarationsItem),
            body=given({"agents": agents, "version": version}),
        )
        return self._ask(route)

    def delete_declaration(self, name: str, *, version: str | None = None) -> None:
        """Remove a declaration, and its tools. Needs `tools:write`."""
        route: Route[None] = Route(
            "DELETE",
            path_to("/v1/declarations/{}", name),
            read_nothing,
            query=given({"version": version}),
        )
        return self._ask(route)

    def declaration_preview(
        self,
        name: str,
        text: str,
        *,
        base_url: str | None = None,
        secret: str | None = None,
        operations: Sequence[str] | None = None,
        prefix: str | None = None,
        permissions: Sequence[str] | None = None,
        write_permissions: Sequence[str] | None = None,
    ) -> DeclarationPreviewResult:
        """The tools that a declaration would add, and an OpenAPI document's operations. Nothing is changed. Needs `tools:write`."""
        route: Route[DeclarationPreviewResult] = Route(
            "POST",
            path_to("/v1/declarations/{}/preview", name),
            read_json(DeclarationPreviewResult),
            body=given({"baseUrl": base_url, "secret": secret, "operations": operations, "prefix": prefix, "permissions": permissions, "writePermissions": write_permissions, "text": text}),
        )
        return self._ask(route)

    def declaration_trial(
        self,
        name: str,
        text: str,
        tool: str,
        args: Mapping[str, object],
        *,
        base_url: str | None = None,
        secret: str | None = None,
        operations: Sequence[str] | None = None,
        prefix: str | None = None,
        permissions: Sequence[str] | None = None,
        write_permissions: Sequence[str] | None = None,
        writes: bool | None = None,
    ) -> DeclarationTrialResult:
        """Call a tool of a declaration that has not been added. A write needs `writes`, and really runs. Needs `tools:write`."""
        route: Route[DeclarationTrialResult] = Route(
            "POST",
            path_to("/v1/declarations/{}/trial", name),
            read_json(DeclarationTrialResult),
            body=given({"baseUrl": base_url, "secret": secret, "operations": operations, "prefix": prefix, "permissions": permissions, "writePermissions": write_permissions, "text": text, "tool": tool, "args": args, "writes": writes}),
        )
        return self._ask(route)


class AsyncMethods(ABC):
    @abstractmethod
    async def _ask(self, route: Route[T]) -> T: ...

    async def list_runs(
        self,
        *,
        limit: int | None = None,
        before: str | None = None,
        session: str | None = None,
        status: Literal["queued", "running", "waiting", "completed", "stopped", "failed", "cancelled"] | None = None,
        agent: str | None = None,
        workflow: str | None = None,
        since: str | None = None,
        until: str | None = None,
        user: str | None = None,
    ) -> list[Run]:
        """List your runs, newest first. With `runs:read`, those of your tenant."""
        route: Route[list[Run]] = Route(
            "GET",
            "/v1/runs",
            read_json(list[Run]),
            query=given({"limit": limit, "before": before, "session": session, "status": status, "agent": agent, "workflow": workflow, "since": since, "until": until, "user": user}),
        )
        return await self._ask(route)

    async def get_run(self, run_id: str) -> Run:
        """Read a run."""
        route: Route[Run] = Route("GET", path_to("/v1/runs/{}", run_id), read_json(Run))
        return await self._ask(route)

    async def run_journal(self, run_id: str) -> list[RunJournalResultItem]:
        """A run's part of the journal, oldest first. It holds the agent's instructions. Needs `runs:read`."""
        route: Route[list[RunJournalResultItem]] = Route(
            "GET",
            path_to("/v1/runs/{}/journal", run_id),
            read_json(list[RunJournalResultItem]),
        )
        return await self._ask(route)

    async def cancel(self, run_id: str) -> Run:
        """Cancel a run. Answers when it has ended."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/runs/{}/cancel", run_id),
            read_json(Run),
            body={},
        )
        return await self._ask(route)

    async def resume(self, run_id: str, *, limits: Mapping[str, object] | None = None) -> Run:
        """Let a failed or stopped run go on. Answers when it ends or waits."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/runs/{}/resume", run_id),
            read_json(Run),
            body=given({"limits": limits}),
        )
        return await self._ask(route)

    async def signal(
        self,
        run_id: str,
        signal: str,
        *,
        data: object = None,
        signal_id: str | None = None,
    ) -> Run:
        """Send a signal to a workflow's run. If the run waits for it, answers when it ends or waits again. Needs `runs:signal`."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/runs/{}/signals", run_id),
            read_json(Run),
            body=given({"signal": signal, "data": data, "signalId": signal_id}),
        )
        return await self._ask(route)

    async def emit(
        self,
        type: str,
        *,
        id: str | None = None,
        data: object = None,
        session: str | None = None,
        attachments: Sequence[Mapping[str, object]] | None = None,
    ) -> list[Run]:
        """Queue the tasks that the config lists for an event. Needs `events:emit`."""
        route: Route[list[Run]] = Route(
            "POST",
            "/v1/events",
            read_json(list[Run]),
            body=given({"type": type, "id": id, "data": data, "session": session, "attachments": attachments}),
        )
        return await self._ask(route)

    async def list_waits(
        self,
        *,
        limit: int | None = None,
        before: str | None = None,
        session: str | None = None,
        run_id: str | None = None,
        kind: Literal["approval", "unknown-outcome", "limit", "review", "escalation", "authorization", "input", "callback", "timer", "transfer"] | None = None,
        decidable: bool | None = None,
        order: Literal["newest", "oldest"] | None = None,
    ) -> list[Wait]:
        """List your open waits. With `waits:decide`, those of your tenant."""
        route: Route[list[Wait]] = Route(
            "GET",
            "/v1/waits",
            read_json(list[Wait]),
            query=given({"limit": limit, "before": before, "session": session, "runId": run_id, "kind": kind, "decidable": decidable, "order": order}),
        )
        return await self._ask(route)

    async def get_wait(self, wait_id: str) -> Wait:
        """Read a wait. A closed one says who closed it, and what became of its call."""
        route: Route[Wait] = Route("GET", path_to("/v1/waits/{}", wait_id), read_json(Wait))
        return await self._ask(route)

    async def decide(
        self,
        wait_id: str,
        action: Literal["approve", "deny", "retry", "withdraw", "resolve"],
        *,
        args: object = None,
        note: str | None = None,
        version: int | None = None,
        result: object = UNSET,
    ) -> Run:
        """Decide a wait. Answers when its run ends or waits again."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/waits/{}", wait_id),
            read_json(Run),
            body=given({"action": action, "args": args, "note": note, "version": version, "result": result}),
        )
        return await self._ask(route)

    async def callback(self, token: str, *, error: str | None = None, result: object = UNSET) -> CallbackResult:
        """Settle a call that returned `later()`. The call's own token is the only sign-in."""
        route: Route[CallbackResult] = Route(
            "POST",
            path_to("/v1/callbacks/{}", token),
            read_json(CallbackResult),
            body=given({"error": error, "result": result}),
        )
        return await self._ask(route)

    async def list_sessions(
        self,
        *,
        limit: int | None = None,
        before: str | None = None,
        user: str | None = None,
    ) -> list[ListSessionsResultItem]:
        """List your sessions, newest first. With `sessions:read` or `sessions:hold`, those of your tenant."""
        route: Route[list[ListSessionsResultItem]] = Route(
            "GET",
            "/v1/sessions",
            read_json(list[ListSessionsResultItem]),
            query=given({"limit": limit, "before": before, "user": user}),
        )
        return await self._ask(route)

    async def session_messages(self, session: str, *, user: str | None = None) -> list[SessionMessagesResultItem]:
        """A session's conversation, oldest first. Another user's needs `sessions:read`."""
        route: Route[list[SessionMessagesResultItem]] = Route(
            "GET",
            path_to("/v1/sessions/{}/messages", session),
            read_json(list[SessionMessagesResultItem]),
            query=given({"user": user}),
        )
        return await self._ask(route)

    async def import_session(self, session: str, messages: Sequence[Mapping[str, object]]) -> None:
        """Append OpenAI or AI SDK messages to a session, and run nothing. Needs `sessions:import`."""
        route: Route[None] = Route(
            "POST",
            path_to("/v1/sessions/{}/messages", session),
            read_nothing,
            body=given({"messages": messages}),
        )
        return await self._ask(route)

    async def session_hold(self, session: str, user: str) -> None:
        """Take a user's conversation over from the agent. Needs `sessions:hold`."""
        route: Route[None] = Route(
            "POST",
            path_to("/v1/sessions/{}/hold", session),
            read_nothing,
            body=given({"user": user}),
        )
        return await self._ask(route)

    async def session_say(self, session: str, user: str, text: str) -> SessionSayResult:
        """Write to the user of a conversation that you hold."""
        route: Route[SessionSayResult] = Route(
            "POST",
            path_to("/v1/sessions/{}/say", session),
            read_json(SessionSayResult),
            body=given({"user": user, "text": text}),
        )
        return await self._ask(route)

    async def session_release(self, session: str, user: str, *, seen: str | None = None) -> None:
        """Hand a conversation back. Answers when the agent has answered what was left unanswered."""
        route: Route[None] = Route(
            "POST",
            path_to("/v1/sessions/{}/release", session),
            read_nothing,
            body=given({"user": user, "seen": seen}),
        )
        return await self._ask(route)

    async def delete_session(self, session: str) -> None:
        """Cancel a session's runs and delete it."""
        route: Route[None] = Route("DELETE", path_to("/v1/sessions/{}", session), read_nothing)
        return await self._ask(route)

    async def openai_complete(
        self,
        body: object,
        *,
        session: str | None = None,
        idempotency_key: str | None = None,
    ) -> str:
        """Ask an agent as if it were a model of OpenAI's."""
        route: Route[str] = Route(
            "POST",
            "/v1/chat/completions",
            bytes.decode,
            body=body,
            headers=given({"X-Session": session, "Idempotency-Key": idempotency_key, "accept": "application/json, text/event-stream"}),
        )
        return await self._ask(route)

    async def openai_models(self) -> OpenaiModelsResult:
        """List the agents, as models."""
        route: Route[OpenaiModelsResult] = Route("GET", "/v1/models", read_json(OpenaiModelsResult))
        return await self._ask(route)

    async def openai_model(self, agent: str) -> OpenaiModelsResultDataItem:
        """One agent, as a model."""
        route: Route[OpenaiModelsResultDataItem] = Route(
            "GET",
            path_to("/v1/models/{}", agent),
            read_json(OpenaiModelsResultDataItem),
        )
        return await self._ask(route)

    async def ui_send(self, agent: str, body: object) -> str:
        """Send `useChat`'s last message, or its answers to approvals."""
        route: Route[str] = Route(
            "POST",
            path_to("/v1/ui/{}", agent),
            bytes.decode,
            body=body,
            headers=given({"accept": "text/event-stream"}),
        )
        return await self._ask(route)

    async def ui_history(
        self,
        agent: str,
        chat: str,
        *,
        limit: int | None = None,
        before: str | None = None,
    ) -> list[UiHistoryResultItem]:
        """A chat's history as UI messages, oldest first. `limit` counts turns, and `before` is a run's id."""
        route: Route[list[UiHistoryResultItem]] = Route(
            "GET",
            path_to("/v1/ui/{}/{}", agent, chat),
            read_json(list[UiHistoryResultItem]),
            query=given({"limit": limit, "before": before}),
        )
        return await self._ask(route)

    async def ui_stream(self, agent: str, chat: str) -> str:
        """The answer in progress, from its start. A 204 if there is none."""
        route: Route[str] = Route(
            "GET",
            path_to("/v1/ui/{}/{}/stream", agent, chat),
            bytes.decode,
            headers=given({"accept": "text/event-stream"}),
        )
        return await self._ask(route)

    async def ui_stop(self, agent: str, chat: str) -> list[Run]:
        """Cancel a chat's runs that have not ended. Closing a stream does not."""
        route: Route[list[Run]] = Route(
            "POST",
            path_to("/v1/ui/{}/{}/stop", agent, chat),
            read_json(list[Run]),
            body={},
        )
        return await self._ask(route)

    async def ag_ui_run(self, agent: str, body: object) -> str:
        """Run an agent on an AG-UI thread's last message, or answer its interrupts."""
        route: Route[str] = Route(
            "POST",
            path_to("/v1/ag-ui/{}", agent),
            bytes.decode,
            body=body,
            headers=given({"accept": "text/event-stream"}),
        )
        return await self._ask(route)

    async def mcp(self, body: object) -> str:
        """The agents and your tools over MCP (Streamable HTTP, with no sessions)."""
        route: Route[str] = Route(
            "POST",
            "/mcp",
            bytes.decode,
            body=body,
            headers=given({"accept": "application/json, text/event-stream"}),
        )
        return await self._ask(route)

    async def mcp_metadata(self) -> McpMetadataResult:
        """Where an MCP client gets its token. Not found unless `auth.issuer` is set."""
        route: Route[McpMetadataResult] = Route(
            "GET",
            "/.well-known/oauth-protected-resource/mcp",
            read_json(McpMetadataResult),
        )
        return await self._ask(route)

    async def health(self) -> HealthResult:
        """The process is alive."""
        route: Route[HealthResult] = Route("GET", "/healthz", read_json(HealthResult))
        return await self._ask(route)

    async def ready(self) -> HealthResult:
        """The store answers, and the server is not stopping."""
        route: Route[HealthResult] = Route("GET", "/readyz", read_json(HealthResult))
        return await self._ask(route)

    async def me(self) -> MeResult:
        """Who you are, and what your roles permit."""
        route: Route[MeResult] = Route("GET", "/v1/me", read_json(MeResult))
        return await self._ask(route)

    async def revoke(self, *, token: str | None = None, user: str | None = None) -> None:
        """Revoke one token, or all of a user's. Those of another user of your tenant need `tokens:revoke`."""
        route: Route[None] = Route(
            "POST",
            "/v1/revocations",
            read_nothing,
            body=given({"token": token, "user": user}),
        )
        return await self._ask(route)

    async def openapi(self) -> dict[str, Any]:
        """This document."""
        route: Route[dict[str, Any]] = Route("GET", "/openapi.json", read_json(dict[str, Any]))
        return await self._ask(route)

    async def telemetry_metrics(self) -> str:
        """This process's metrics, for Prometheus. Needs `metrics:read`, and a user with no tenant."""
        route: Route[str] = Route("GET", "/metrics", bytes.decode)
        return await self._ask(route)

    async def telemetry_overview(self) -> TelemetryOverviewResult:
        """Your tenant's runs of the last 24 hours, and its open waits, without evals and forks. Needs `runs:read`."""
        route: Route[TelemetryOverviewResult] = Route("GET", "/v1/overview", read_json(TelemetryOverviewResult))
        return await self._ask(route)

    async def give_feedback(self, run_id: str, score: float, *, comment: str | None = None) -> Feedback:
        """Score a run from 0 (bad) to 1 (good)."""
        route: Route[Feedback] = Route(
            "POST",
            path_to("/v1/runs/{}/feedback", run_id),
            read_json(Feedback),
            body=given({"score": score, "comment": comment}),
        )
        return await self._ask(route)

    async def list_feedback(self, run_id: str) -> list[Feedback]:
        """List a run's feedback."""
        route: Route[list[Feedback]] = Route(
            "GET",
            path_to("/v1/runs/{}/feedback", run_id),
            read_json(list[Feedback]),
        )
        return await self._ask(route)

    async def replay(self, run_id: str) -> ReplayResult:
        """Run it again with no model call and no effect, and give the first difference. Needs `evals:run`."""
        route: Route[ReplayResult] = Route(
            "POST",
            path_to("/v1/runs/{}/replay", run_id),
            read_json(ReplayResult),
            body={},
        )
        return await self._ask(route)

    async def fork(
        self,
        run_id: str,
        *,
        at: int | str | None = None,
        instructions: str | None = None,
        model: str | None = None,
        results: Mapping[str, object] | None = None,
    ) -> Run:
        """Go on from a step in a new session, with no real write. Gives the new run. Needs `evals:run`."""
        route: Route[Run] = Route(
            "POST",
            path_to("/v1/runs/{}/fork", run_id),
            read_json(Run),
            body=given({"at": at, "instructions": instructions, "model": model, "results": results}),
        )
        return await self._ask(route)

    async def state_at(self, run_id: str, step: int) -> StateAtResult:
        """Read what a run held when it asked the model for a step. Needs `evals:read`."""
        route: Route[StateAtResult] = Route(
            "GET",
            path_to("/v1/runs/{}/steps/{}", run_id, step),
            read_json(StateAtResult),
        )
        return await self._ask(route)

    async def compare(self, name: str) -> CompareResult:
        """Compare a prompt's canary with its stable version. Needs `evals:read`."""
        route: Route[CompareResult] = Route(
            "GET",
            path_to("/v1/prompts/{}/comparison", name),
            read_json(CompareResult),
        )
        return await self._ask(route)

    async def list_evals(self, *, before: str | None = None) -> list[EvalReport]:
        """List the saved eval reports, newest first and 50 at a time. Needs `evals:read`."""
        route: Route[list[EvalReport]] = Route(
            "GET",
            "/v1/evals",
            read_json(list[EvalReport]),
            query=given({"before": before}),
        )
        return await self._ask(route)

    async def get_eval(self, eval_id: str) -> EvalReport:
        """Read an eval report with its cases. Needs `evals:read`."""
        route: Route[EvalReport] = Route("GET", path_to("/v1/evals/{}", eval_id), read_json(EvalReport))
        return await self._ask(route)

    async def audit_records(
        self,
        *,
        user: str | None = None,
        actor: str | None = None,
        words: str | None = None,
        since: str | None = None,
        until: str | None = None,
        arguments: bool | None = None,
        limit: int | None = None,
    ) -> list[AuditRecordsResultItem]:
        """Your tenant's audit records, oldest first within each session, up to `limit`. Needs `audit:read`."""
        route: Route[list[AuditRecordsResultItem]] = Route(
            "GET",
            "/v1/audit",
            read_json(list[AuditRecordsResultItem]),
            query=given({"user": user, "actor": actor, "words": words, "since": since, "until": until, "arguments": arguments, "limit": limit}),
        )
        return await self._ask(route)

    async def audit_latest(
        self,
        *,
        user: str | None = None,
        actor: str | None = None,
        words: str | None = None,
        since: str | None = None,
        until: str | None = None,
        arguments: bool | None = None,
        limit: int | None = None,
        before: str | None = None,
    ) -> AuditLatestResult:
        """A page of your tenant's audit records, newest first. Needs `audit:read`."""
        route: Route[AuditLatestResult] = Route(
            "GET",
            "/v1/audit/latest",
            read_json(AuditLatestResult),
            query=given({"user": user, "actor": actor, "words": words, "since": since, "until": until, "arguments": arguments, "limit": limit, "before": before}),
        )
        return await self._ask(route)

    async def export_audit(
        self,
        *,
        user: str | None = None,
        actor: str | None = None,
        words: str | None = None,
        since: str | None = None,
        until: str | None = None,
        arguments: bool | None = None,
        format: Literal["jsonl", "csv"] | None = None,
        order: Literal["journal", "time"] | None = None,
    ) -> str:
        """All of your tenant's audit records, as JSON Lines or CSV. Needs `audit:read`."""
        route: Route[str] = Route(
            "GET",
            "/v1/audit/export",
            bytes.decode,
            query=given({"user": user, "actor": actor, "words": words, "since": since, "until": until, "arguments": arguments, "format": format, "order": order}),
        )
        return await self._ask(route)

    async def verify_audit(self, *, full: bool | None = None, part: str | None = None) -> VerifyAuditResult:
        """Check that nothing in the store was changed or removed. Needs `audit:verify`."""
        route: Route[VerifyAuditResult] = Route(
            "GET",
            "/v1/audit/verify",
            read_json(VerifyAuditResult),
            query=given({"full": full, "part": part}),
        )
        return await self._ask(route)

    async def erase(self, user_id: str) -> EraseResult:
        """Erase a user of your tenant, with all that is theirs. Needs `users:erase`."""
        route: Route[EraseResult] = Route("DELETE", path_to("/v1/users/{}", user_id), read_json(EraseResult))
        return await self._ask(route)

    async def list_tools(
        self,
        *,
        search: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[ListToolsResultItem]:
        """List the tools that you may call. With `limit` or `after`, a page of them by name."""
        route: Route[list[ListToolsResultItem]] = Route(
            "GET",
            "/v1/tools",
            read_json(list[ListToolsResultItem]),
            query=given({"search": search, "after": after, "limit": limit}),
        )
        return await self._ask(route)

    async def search_tools(self, query: str, *, limit: int | None = None) -> list[SearchToolsResultItem]:
        """Find tools that you may call, best first."""
        route: Route[list[SearchToolsResultItem]] = Route(
            "GET",
            "/v1/tools/search",
            read_json(list[SearchToolsResultItem]),
            query=given({"query": query, "limit": limit}),
        )
        return await self._ask(route)

    async def tool_openapi(self) -> dict[str, Any]:
        """The tools that you may call, as an OpenAPI document with their own schemas."""
        route: Route[dict[str, Any]] = Route("GET", "/v1/tools/openapi.json", read_json(dict[str, Any]))
        return await self._ask(route)

    async def call_tool(
        self,
        name: str,
        body: object,
        *,
        session: str | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """Call a tool with the body as its arguments. Answers its result."""
        route: Route[Any] = Route(
            "POST",
            path_to("/v1/tools/{}", name),
            read_json(Any),
            query=given({"session": session}),
            body=body,
            headers=given({"Idempotency-Key": idempotency_key}),
        )
        return await self._ask(route)

    async def list_memory(
        self,
        *,
        since: str | None = None,
        until: str | None = None,
        as_of: str | None = None,
        limit: int | None = None,
        tier: Literal["session", "profile", "event", "knowledge", "lesson"] | None = None,
        field: str | None = None,
        session: str | None = None,
        after: str | None = None,
        user: str | None = None,
    ) -> list[Memory]:
        """List your memories or, with `sessions:read`, another user's, newest first."""
        route: Route[list[Memory]] = Route(
            "GET",
            "/v1/memory",
            read_json(list[Memory]),
            query=given({"since": since, "until": until, "asOf": as_of, "limit": limit, "tier": tier, "field": field, "session": session, "after": after, "user": user}),
        )
        return await self._ask(route)

    async def add_memory(
        self,
        text: str,
        *,
        id: str | None = None,
        tier: Literal["session", "profile", "event", "knowledge"] | None = None,
        field: str | None = None,
        verified: bool | None = None,
        session: str | None = None,
        roles: Sequence[str] | None = None,
        relations: Sequence[Mapping[str, object]] | None = None,
        at: object = None,
        until: object = None,
        lifetime: str | float | None = None,
    ) -> Memory:
        """Add a memory. Shared knowledge needs `memory:share`."""
        route: Route[Memory] = Route(
            "POST",
            "/v1/memory",
            read_json(Memory),
            body=given({"text": text, "id": id, "tier": tier, "field": field, "verified": verified, "session": session, "roles": roles, "relations": relations, "at": at, "until": until, "lifetime": lifetime}),
        )
        return await self._ask(route)

    async def search_memory(
        self,
        query: str,
        *,
        since: object = None,
        until: object = None,
        as_of: object = None,
        limit: int | None = None,
        tier: Literal["session", "profile", "event", "knowledge", "lesson"] | None = None,
        field: str | None = None,
        session: str | None = None,
        user: str | None = None,
    ) -> list[FoundMemory]:
        """Search your memories and the knowledge that your roles may read. Another user's need `sessions:read`."""
        route: Route[list[FoundMemory]] = Route(
            "POST",
            "/v1/memory/search",
            read_json(list[FoundMemory]),
            body=given({"since": since, "until": until, "asOf": as_of, "limit": limit, "tier": tier, "field": field, "session": session, "query": query, "user": user}),
        )
        return await self._ask(route)

    async def memory_graph(
        self,
        from_: str,
        *,
        since: object = None,
        until: object = None,
        as_of: object = None,
        limit: int | None = None,
        hops: int | None = None,
        types: Sequence[str] | None = None,
        user: str | None = None,
    ) -> list[MemoryGraphResultItem]:
        """Follow the dated relations of an entity."""
        route: Route[list[MemoryGraphResultItem]] = Route(
            "POST",
            "/v1/memory/graph",
            read_json(list[MemoryGraphResultItem]),
            body=given({"since": since, "until": until, "asOf": as_of, "limit": limit, "from": from_, "hops": hops, "types": types, "user": user}),
        )
        return await self._ask(route)

    async def forget_memories(
        self,
        *,
        shared: bool | None = None,
        id: str | None = None,
        field: str | None = None,
        all: Literal[True] | None = None,
        version: int | None = None,
    ) -> ForgetMemoriesResult:
        """Delete one of your memories, a field of your profile, or all."""
        route: Route[ForgetMemoriesResult] = Route(
            "POST",
            "/v1/memory/forget",
            read_json(ForgetMemoriesResult),
            body=given({"shared": shared, "id": id, "field": field, "all": all, "version": version}),
        )
        return await self._ask(route)

    async def export_memory(self) -> Any:
        """Export every version of your memories as JSON-LD."""
        route: Route[Any] = Route("GET", "/v1/memory/export", read_json(Any))
        return await self._ask(route)

    async def memory_history(self, memory_id: str, *, shared: bool | None = None) -> list[Memory]:
        """Read a memory's versions, oldest first."""
        route: Route[list[Memory]] = Route(
            "GET",
            path_to("/v1/memory/{}", memory_id),
            read_json(list[Memory]),
            query=given({"shared": shared}),
        )
        return await self._ask(route)

    async def correct_memory(
        self,
        memory_id: str,
        text: str,
        *,
        shared: bool | None = None,
        relations: Sequence[Mapping[str, object]] | None = None,
        version: int | None = None,
    ) -> Memory:
        """Correct a memory."""
        route: Route[Memory] = Route(
            "PATCH",
            path_to("/v1/memory/{}", memory_id),
            read_json(Memory),
            body=given({"shared": shared, "text": text, "relations": relations, "version": version}),
        )
        return await self._ask(route)

    async def forget_memory(
        self,
        memory_id: str,
        *,
        shared: bool | None = None,
        version: int | None = None,
    ) -> int:
        """Delete a memory with all its versions."""
        route: Route[int] = Route(
            "DELETE",
            path_to("/v1/memory/{}", memory_id),
            read_field("forgotten"),
            query=given({"shared": shared, "version": version}),
        )
        return await self._ask(route)

    async def list_prompts(self) -> list[Prompt]:
        """List the prompts and their versions. Needs `prompts:read`."""
        route: Route[list[Prompt]] = Route("GET", "/v1/prompts", read_json(list[Prompt]))
        return await self._ask(route)

    async def get_prompt(self, name: str, *, version: int | None = None) -> GetPromptResult:
        """Read a prompt's stable version, or another. Needs `prompts:read`."""
        route: Route[GetPromptResult] = Route(
            "GET",
            path_to("/v1/prompts/{}", name),
            read_json(GetPromptResult),
            query=given({"version": version}),
        )
        return await self._ask(route)

    async def publish_prompt(
        self,
        name: str,
        text: str,
        *,
        canary: bool | float | str | None = None,
        seen: Mapping[str, object] | None = None,
    ) -> Prompt:
        """Publish a version to all sessions or, with `canary`, to a share of them. Needs `prompts:write`."""
        route: Route[Prompt] = Route(
            "POST",
            path_to("/v1/prompts/{}", name),
            read_json(Prompt),
            body=given({"text": text, "canary": canary, "seen": seen}),
        )
        return await self._ask(route)

    async def prompt_history(
        self,
        name: str,
        *,
        limit: int | None = None,
        before: int | None = None,
    ) -> list[PromptHistoryResultItem]:
        """A prompt's changes, oldest first, each with its author and the versions that it left in use. Needs `prompts:read`."""
        route: Route[list[PromptHistoryResultItem]] = Route(
            "GET",
            path_to("/v1/prompts/{}/history", name),
            read_json(list[PromptHistoryResultItem]),
            query=given({"limit": limit, "before": before}),
        )
        return await self._ask(route)

    async def promote_prompt(self, name: str, *, seen: Mapping[str, object] | None = None) -> Prompt:
        """Give the canary to all sessions. Needs `prompts:write`."""
        route: Route[Prompt] = Route(
            "POST",
            path_to("/v1/prompts/{}/promote", name),
            read_json(Prompt),
            body=given({"seen": seen}),
        )
        return await self._ask(route)

    async def rollback_prompt(
        self,
        name: str,
        *,
        to: int | None = None,
        seen: Mapping[str, object] | None = None,
    ) -> Prompt:
        """Withdraw the canary or, if there is none, go back to an earlier version. Needs `prompts:write`."""
        route: Route[Prompt] = Route(
            "POST",
            path_to("/v1/prompts/{}/rollback", name),
            read_json(Prompt),
            body=given({"to": to, "seen": seen}),
        )
        return await self._ask(route)

    async def list_artifacts(self, session: str, *, user: str | None = None) -> list[Artifact]:
        """List a session's files, newest first."""
        route: Route[list[Artifact]] = Route(
            "GET",
            "/v1/artifacts",
            read_json(list[Artifact]),
            query=given({"session": session, "user": user}),
        )
        return await self._ask(route)

    async def get_artifact(self, artifact_id: str, *, user: str | None = None) -> bytes:
        """Download one of your files or, with `sessions:read`, another user's."""
        route: Route[bytes] = Route(
            "GET",
            path_to("/v1/artifacts/{}", artifact_id),
            bytes,
            query=given({"user": user}),
        )
        return await self._ask(route)

    async def list_effects(
        self,
        *,
        limit: int | None = None,
        before: str | None = None,
        user: str | None = None,
        tool: str | None = None,
        since: str | None = None,
        until: str | None = None,
    ) -> list[EffectEntry]:
        """Your tenant's writes, newest first. Needs `effects:read`."""
        route: Route[list[EffectEntry]] = Route(
            "GET",
            "/v1/effects",
            read_json(list[EffectEntry]),
            query=given({"limit": limit, "before": before, "user": user, "tool": tool, "since": since, "until": until}),
        )
        return await self._ask(route)

    async def effect_release(self, effect_id: str) -> EffectEntry:
        """Free a write's `once` key, so that it may be made again. Needs `effects:release`."""
        route: Route[EffectEntry] = Route(
            "POST",
            path_to("/v1/effects/{}/release", effect_id),
            read_json(EffectEntry),
            body={},
        )
        return await self._ask(route)

    async def usage(
        self,
        *,
        by: str | None = None,
        since: str | None = None,
        until: str | None = None,
    ) -> list[UsageTotal]:
        """Your tenant's runs, tokens and cost. Needs `usage:read`."""
        route: Route[list[UsageTotal]] = Route(
            "GET",
            "/v1/usage",
            read_json(list[UsageTotal]),
            query=given({"by": by, "since": since, "until": until}),
        )
        return await self._ask(route)

    async def export_user(self, user_id: str) -> bytes:
        """Download all the data of a user of your tenant, as a zip. Needs `users:export`."""
        route: Route[bytes] = Route("GET", path_to("/v1/users/{}/export", user_id), bytes)
        return await self._ask(route)

    async def list_agents(self) -> list[ListAgentsResultItem]:
        """List the agents, each with those of its tools that you may call."""
        route: Route[list[ListAgentsResultItem]] = Route("GET", "/v1/agents", read_json(list[ListAgentsResultItem]))
        return await self._ask(route)

    async def run_request(self, run_id: str, number: int) -> RunRequestResult:
        """A run's request to a model, as the model got it. Needs `runs:read`."""
        route: Route[RunRequestResult] = Route(
            "GET",
            path_to("/v1/runs/{}/requests/{}", run_id, number),
            read_json(RunRequestResult),
        )
        return await self._ask(route)

    async def list_declarations(self) -> ListDeclarationsResult:
        """List your tenant's tools that were added over HTTP, and the hosts and secrets that they may use. Needs `tools:write`."""
        route: Route[ListDeclarationsResult] = Route("GET", "/v1/declarations", read_json(ListDeclarationsResult))
        return await self._ask(route)

    async def put_declaration(
        self,
        name: str,
        text: str,
        *,
        base_url: str | None = None,
        secret: str | None = None,
        operations: Sequence[str] | None = None,
        prefix: str | None = None,
        permissions: Sequence[str] | None = None,
        write_permissions: Sequence[str] | None = None,
        version: str | None = None,
    ) -> ListDeclarationsResultDeclarationsItem:
        """Add or replace HTTP tools. `text` is their YAML or, with `baseUrl`, an OpenAPI document. Needs `tools:write`."""
        route: Route[ListDeclarationsResultDeclarationsItem] = Route(
            "PUT",
            path_to("/v1/declarations/{}", name),
            read_json(ListDeclarationsResultDeclarationsItem),
            body=given({"baseUrl": base_url, "secret": secret, "operations": operations, "prefix": prefix, "permissions": permissions, "writePermissions": write_permissions, "text": text, "version": version}),
        )
        return await self._ask(route)

    async def assign_declaration(self, name: str, agents: Sequence[str], *, version: str | None = None) -> ListDeclarationsResultDeclarationsItem:
        """Set the agents that get a declaration's tools. Needs `tools:write`."""
        route: Route[ListDeclarationsResultDeclarationsItem] = Route(
            "PATCH",
            path_to("/v1/declarations/{}", name),
            read_json(ListDeclarationsResultDeclarationsItem),
            body=given({"agents": agents, "version": version}),
        )
        return await self._ask(route)

    async def delete_declaration(self, name: str, *, version: str | None = None) -> None:
        """Remove a declaration, and its tools. Needs `tools:write`."""
        route: Route[None] = Route(
            "DELETE",
            path_to("/v1/declarations/{}", name),
            read_nothing,
            query=given({"version": version}),
        )
        return await self._ask(route)

    async def declaration_preview(
        self,
        name: str,
        text: str,
        *,
        base_url: str | None = None,
        secret: str | None = None,
        operations: Sequence[str] | None = None,
        prefix: str | None = None,
        permissions: Sequence[str] | None = None,
        write_permissions: Sequence[str] | None = None,
    ) -> DeclarationPreviewResult:
        """The tools that a declaration would add, and an OpenAPI document's operations. Nothing is changed. Needs `tools:write`."""
        route: Route[DeclarationPreviewResult] = Route(
            "POST",
            path_to("/v1/declarations/{}/preview", name),
            read_json(DeclarationPreviewResult),
            body=given({"baseUrl": base_url, "secret": secret, "operations": operations, "prefix": prefix, "permissions": permissions, "writePermissions": write_permissions, "text": text}),
        )
        return await self._ask(route)

    async def declaration_trial(
        self,
        name: str,
        text: str,
        tool: str,
        args: Mapping[str, object],
        *,
        base_url: str | None = None,
        secret: str | None = None,
        operations: Sequence[str] | None = None,
        prefix: str | None = None,
        permissions: Sequence[str] | None = None,
        write_permissions: Sequence[str] | None = None,
        writes: bool | None = None,
    ) -> DeclarationTrialResult:
        """Call a tool of a declaration that has not been added. A write needs `writes`, and really runs. Needs `tools:write`."""
        route: Route[DeclarationTrialResult] = Route(
            "POST",
            path_to("/v1/declarations/{}/trial", name),
            read_json(DeclarationTrialResult),
            body=given({"baseUrl": base_url, "secret": secret, "operations": operations, "prefix": prefix, "permissions": permissions, "writePermissions": write_permissions, "text": text, "tool": tool, "args": args, "writes": writes}),
        )
        return await self._ask(route)

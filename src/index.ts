/// <reference lib="es2024" preserve="true" />
import './supported-node.ts';
// Each feature adds its keys and members to the public types, which a program sees only through these imports.
import './features/audit.ts';
import './features/console.ts';
import './features/context.ts';
import './features/evals.ts';
import './features/gateway.ts';
import './features/guards.ts';
import './features/masking.ts';
import './features/memory.ts';
import './features/processes.ts';
import './features/kafka.ts';
import './features/redis.ts';
import './features/sandbox.ts';
import './features/server.ts';
import './features/telemetry.ts';
import './features/toolbox.ts';

export type { Harness } from './api/harness.ts';
export type { ListFilter } from './api/lists.ts';
export type { Artifacts, NewArtifact, OpenedArtifact } from './artifacts/artifact.ts';
export type { AgentConfig } from './config/agents.ts';
export { type Config, defineConfig } from './config/config.ts';
export type { EmbedderConfig } from './config/embedder.ts';
export type { Guardrail, GuardrailReply, Guardrails, GuardrailSubject } from './config/guards.ts';
export type { PiiConfig } from './config/guards.ts';
export type { ModelConfig } from './config/models.ts';
export type { ReloadReport } from './config/tools/catalog.ts';
export type { ToolConfig, ToolDeclaration } from './config/tools/types.ts';
export type { Summarize } from './context/compaction/strategies.ts';
export type { ContextSettings } from './context/settings.ts';
export { type CsvOptions, type CsvRow, type CsvTable, parseCsv } from './csv.ts';
export { LongreinError, ToolError } from './errors.ts';
export type { Comparison } from './evals/canary.ts';
export type { EvalCase } from './evals/cases.ts';
export type { Feedback } from './evals/feedback.ts';
export type { ForkOptions } from './evals/fork.ts';
export type { Replay } from './evals/replay.ts';
export type { Difference } from './evals/tape.ts';
export type { EvalReport, Trial } from './evals/report.ts';
export type { Tuning } from './evals/tune.ts';
export type { AlertsConfig } from './features/audit/alerts.ts';
export type { AuditFilter } from './features/audit/api.ts';
export type { ConsoleConfig } from './features/console.ts';
export type { AttachmentRule } from './features/context/attachments.ts';
export type { PromptInfo } from './features/context/prompts-api.ts';
export type { SessionVariables } from './features/context/state.ts';
export type { Budget } from './features/gateway/budgets.ts';
export type { TierFacts, Tiers } from './features/gateway/tiers.ts';
export type { AgentMemory, MemoryConfig, Neo4jConfig } from './features/memory/keys.ts';
export type { MemoryApi, NewMemory } from './features/memory/api.ts';
export type { SystemEvent } from './features/processes/events.ts';
export type { ScheduleConfig } from './features/processes/schedules.ts';
export type { KafkaConfig } from './features/kafka.ts';
export type { RedisConfig } from './features/redis/keys.ts';
export type { Caller, Handler, HandlerOptions, ServeOptions, Serving } from './features/server.ts';
export type { AuthConfig, ServerConfig } from './features/server/keys.ts';
export type { TelemetryConfig } from './features/telemetry.ts';
export type { TelemetryApi } from './features/telemetry/api.ts';
export type { Overview } from './features/telemetry/overview.ts';
export type { ToolInfo, ToolsApi } from './features/toolbox/api.ts';
export type { Probe } from './features/toolbox/probes.ts';
export { createHarness } from './harness.ts';
export { type Checkpoint, verifyCheckpoint } from './journal/checkpoint.ts';
export type { AuditProblem, Verification } from './journal/verify.ts';
export type { Log, LogEntry } from './log.ts';
export type { MemoryExport } from './memory/json-ld.ts';
export type { Memory, MemorySource, Relation } from './memory/memory.ts';
export type { Message, ToolCall } from './messages/message.ts';
export type { Embedder } from './models/embedder.ts';
export {
  type Model,
  type ModelAnswer,
  ModelError,
  type ModelRequest,
  type ModelSettings,
  type Usage,
} from './models/model.ts';
export type { Price } from './models/prices.ts';
export type { Attachment } from './runtime/fold/context.ts';
export type { HookInput, Hooks } from './runtime/hooks.ts';
export type { RunEvent, SessionInfo } from './runtime/records.ts';
export type { Artifact, Decision, Limits, LiveEvent, Run, RunStatus, Task, Wait } from './runtime/run.ts';
export type { RunStream } from './runtime/stream.ts';
export type { Alert } from './security/alerts/alert.ts';
export type { AuditRecord } from './security/audit/entry.ts';
export type { User } from './security/identity.ts';
export { detectPii, type PiiOptions } from './security/sensitive/detect.ts';
export type { PiiKind, PiiSpan } from './security/sensitive/span.ts';
export { later, withFiles } from './tools/outcomes.ts';
export { type CallContext, defineTool, type Effect, type RunContext, type ToolDefinition } from './tools/tool.ts';
export type { Duration } from './units.ts';
export { StepFailed } from './workflows/flow.ts';
export { defineWorkflow, type Flow, type StepOptions, type WorkflowDefinition } from './workflows/workflow.ts';
export type { AskOptions, Compensation, Recovery, Reply, ToolOptions } from './workflows/workflow.ts';

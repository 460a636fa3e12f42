/// <reference lib="es2024" preserve="true" />
import './base/supported-node.ts';

export type { Harness, RunEvent, Task } from './app/api.ts';
export type { ListFilter } from './kernel/api/lists.ts';
export type { Artifacts, Attachment, NewArtifact } from './base/artifact.ts';
export { type AgentConfig, type Config, defineConfig } from './app/config/config.ts';
export type { EmbedderConfig } from './models/embedders/config.ts';
export type { Guardrail, GuardrailReply, GuardrailSubject } from './tools/rules/types.ts';
export type { Guardrails } from './plugins/guardrails/config.ts';
export type { PiiConfig } from './plugins/masking/config.ts';
export type { ModelConfig } from './models/config.ts';
export type { ReloadReport } from './tools/config/catalog.ts';
export type { ToolConfig, ToolDeclaration } from './tools/config/types.ts';
export type { Summarize } from './plugins/context/compaction/strategies.ts';
export type { ContextSettings } from './plugins/context/config.ts';
export { type CsvOptions, type CsvRow, type CsvTable, parseCsv } from './base/csv.ts';
export { ToolError } from './base/errors.ts';
export type { Comparison } from './plugins/evals/canary.ts';
export type { EvalCase } from './plugins/evals/cases.ts';
export type { Feedback } from './plugins/evals/feedback.ts';
export type { ForkOptions } from './plugins/evals/fork.ts';
export type { Replay } from './plugins/evals/replay.ts';
export type { Difference } from './plugins/evals/tape.ts';
export type { EvalReport, Trial } from './plugins/evals/report.ts';
export type { Tuning } from './plugins/evals/tune.ts';
export type { AlertsConfig } from './plugins/audit/alerts.ts';
export type { AuditFilter } from './plugins/audit/filter.ts';
export type { ConsoleConfig } from './app/console/config.ts';
export type { AttachmentRule } from './plugins/context/config.ts';
export type { PromptInfo } from './plugins/prompts/api.ts';
export type { Budget } from './plugins/budgets/config.ts';
export type { TierFacts, Tiers } from './plugins/gateway/tiers.ts';
export type { AgentMemory, MemoryConfig, Neo4jConfig } from './plugins/memory/config.ts';
export type { MemoryApi, NewMemory } from './plugins/memory/api.ts';
export type { SystemEvent } from './plugins/scheduling/emit.ts';
export type { ScheduleConfig } from './plugins/scheduling/schedules.ts';
export type { KafkaConfig } from './plugins/kafka/config.ts';
export type { RedisConfig } from './plugins/redis/config.ts';
export type { Caller, Handler, HandlerOptions, ServeOptions, Serving } from './app/server/api.ts';
export type { AuthConfig, ServerConfig } from './app/server/config.ts';
export type { TelemetryConfig } from './plugins/telemetry/config.ts';
export type { TelemetryApi } from './plugins/telemetry/api.ts';
export type { Overview } from './plugins/telemetry/overview.ts';
export type { ToolInfo, ToolsApi } from './plugins/toolbox/api.ts';
export type { Probe } from './plugins/toolbox/probes.ts';
export { createHarness } from './app/harness.ts';
export { type Checkpoint, verifyCheckpoint } from './kernel/journal/checkpoint.ts';
export type { AuditProblem, Verification } from './kernel/journal/verify.ts';
export type { Log, LogEntry } from './base/log.ts';
export type { MemoryExport } from './plugins/memory/store/json-ld.ts';
export type { Memory, MemorySource, Relation } from './plugins/memory/store/memory.ts';
export type { Message, ToolCall } from './base/messages/message.ts';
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
export type { SessionEvent } from './kernel/runtime/talk/stream.ts';
export type { HookInput, Hooks } from './kernel/runtime/hooks.ts';
export type { SessionInfo } from './kernel/runtime/records.ts';
export type { Artifact, Limits, LiveEvent, RunStatus, Source } from './kernel/runtime/run.ts';
export type { RunStream } from './kernel/runtime/stream.ts';
export type { Alert } from './plugins/audit/alerts/alert.ts';
export type { EffectEntry } from './plugins/effects/api.ts';
export type { AuditRecord } from './kernel/runtime/audit-entry.ts';
export { detectPii, type PiiOptions } from './plugins/masking/detection/detect.ts';
export type { PiiKind, PiiSpan } from './plugins/masking/detection/span.ts';
export { type McpSignIn, mcpSignIn, type McpSignInOptions } from './tools/kinds/mcp/sign-in.ts';
export { later, withFiles } from './tools/outcomes.ts';
export {
  type CallContext,
  defineTool,
  type Effect,
  type RunContext,
  type SessionVariables,
  type ToolDefinition,
  type ToolName,
} from './tools/tool.ts';
export type { Reader } from './readers/document.ts';
export type { Duration } from './base/units.ts';
export { StepFailed } from './kernel/workflows/flow.ts';
export { defineWorkflow, type Flow, type StepOptions, type WorkflowDefinition } from './kernel/workflows/workflow.ts';
export type { AskOptions, Compensation, Recovery, Reply, ToolOptions } from './kernel/workflows/workflow.ts';
export * from './kernel/plugin/public.ts';
export { defineEvents } from './app/plugins/events.ts';
export type { Cli } from './kernel/cli/cli.ts';
export { type Events, recordOnly } from './kernel/runtime/fold/plugin-events.ts';
export type { Middleware, RunScope } from './kernel/runtime/scope.ts';
export type { Implementation, ToolKinds } from './tools/kinds/kind.ts';

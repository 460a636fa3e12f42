export type { ListFilter } from './api/lists.ts';
export type { AgentConfig } from './config/agents.ts';
export { type Config, defineConfig } from './config/config.ts';
export type { ModelConfig } from './config/models.ts';
export { LongreinError, ToolError } from './errors.ts';
export type { Harness } from './api/harness.ts';
export { createHarness } from './harness.ts';
export * from './features/audit.exports.ts';
export * from './features/context.exports.ts';
export * from './features/gateway.exports.ts';
export * from './features/guards.exports.ts';
export * from './features/masking.exports.ts';
export * from './features/processes.exports.ts';
export * from './features/sandbox.exports.ts';
export * from './features/toolbox.exports.ts';
export type { Log, LogEntry } from './log.ts';
export type { Message, ToolCall } from './messages/message.ts';
export {
  type Model,
  type ModelAnswer,
  ModelError,
  type ModelRequest,
  type ModelSettings,
  type Usage,
} from './models/model.ts';
export type { HookInput, Hooks } from './runtime/hooks.ts';
export type { RunEvent, SessionInfo } from './runtime/records.ts';
export type { Artifact, Decision, Limits, LiveEvent, Run, RunStatus, Task, Wait } from './runtime/run.ts';
export type { RunStream } from './runtime/stream.ts';
export type { User } from './security/identity.ts';
export { type CallContext, defineTool, type Effect, type RunContext, type ToolDefinition } from './tools/tool.ts';
export { later, withFiles } from './tools/outcomes.ts';
export type { Duration } from './units.ts';
export { defineWorkflow, type Flow, type StepOptions, type WorkflowDefinition } from './workflows/workflow.ts';
export * from './features/server.exports.ts';
export * from './features/telemetry.exports.ts';
export * from './features/evals.exports.ts';
export * from './features/memory.exports.ts';
export type { ConsoleConfig } from './features/console.ts';

// What the examples of the docs take as given: Longrein's names with their real types, and the reader's own code.
import type * as Longrein from 'longrein';
import type * as Zod from 'zod';

declare global {
  const createHarness: typeof Longrein.createHarness;
  const defineConfig: typeof Longrein.defineConfig;
  const defineTool: typeof Longrein.defineTool;
  const z: typeof Zod;

  const harness: Longrein.Harness;
  const config: Longrein.Config;
  const call: Longrein.CallContext;
  const flow: Longrein.Flow;
  const run: Longrein.Run;
  const user: Longrein.User;
  const wait: Longrein.Wait;
  const refundV1: Longrein.WorkflowDefinition, refundV2: Longrein.WorkflowDefinition;
  const otherFields: { description: string; effect: 'write'; execute(): string };
  const approver: Longrein.User, signal: AbortSignal;
  let cursor: string | undefined;
  const session: string, token: string, csv: string;

  type Context = import('hono').Context;
  type SignedInRequest = import('node:http').IncomingMessage & { user?: Longrein.User };
  const DefaultChatTransport: typeof import('ai').DefaultChatTransport;
  const lastAssistantMessageIsCompleteWithApprovalResponses: typeof import('ai').lastAssistantMessageIsCompleteWithApprovalResponses;
  const PeriodicExportingMetricReader: typeof import('@opentelemetry/sdk-metrics').PeriodicExportingMetricReader;
  const exporter: import('@opentelemetry/sdk-metrics').PushMetricExporter;
  const spanProcessor: import('@opentelemetry/sdk-trace').SpanProcessor;
  const logProcessor: import('@opentelemetry/sdk-logs').LogRecordProcessor;
  const refund: import('ai').Tool, weather: import('ai').Tool;
  const vertex: (id: string) => import('@ai-sdk/provider').LanguageModelV4;

  // oxlint-disable-next-line typescript/no-explicit-any -- the reader's, of any shape
  const bank: any, ocr: any, slidesAsText: any;
  // oxlint-disable-next-line typescript/no-explicit-any -- as above
  const app: any, shop: any, jobs: any, vault: any, blocked: any, complaint: any, auth: any, show: any, useChat: any;
}

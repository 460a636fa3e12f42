import type { ToolDefinition } from '../../tools/tool.ts';

export type ToolConfig = ToolDefinition | string;

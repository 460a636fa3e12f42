import { isRecord } from '../../base/json.ts';
import type { ToolSpec } from '../../models/model.ts';
import { DEFAULT_TIMEOUT_MS, type Tool } from '../../tools/tool.ts';

/** The spec of a tool whose arguments are all required text. */
export function textSpec(name: string, description: string, fields: Record<string, object>): ToolSpec {
  const properties = Object.fromEntries(
    Object.entries(fields).map(([field, more]) => [field, { type: 'string', ...more }]),
  );
  return { name, description, inputSchema: { type: 'object', properties, required: Object.keys(fields) } };
}

/** A tool that Longrein gives an agent, for a `textSpec`. It acts on the journal only, so it is safe to run again. */
export function ownTool<Field extends string>(
  spec: ToolSpec,
  execute: (args: Record<Field, string>, call: Parameters<Tool['execute']>[1]) => unknown,
): Tool {
  const fields = spec.inputSchema.required as string[];
  return {
    name: spec.name,
    spec,
    effect: 'read',
    keepsPlaceholders: true,
    timeoutMs: DEFAULT_TIMEOUT_MS,
    retry: { attempts: 0, delayMs: 0 },
    execute,
    validate(value) {
      const missing = fields.filter(
        (field) => !isRecord(value) || typeof value[field] !== 'string' || value[field] === '',
      );
      return missing.length > 0 ? { issues: missing.map((field) => `${field}: must be text`) } : { value };
    },
  };
}

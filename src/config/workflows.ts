import * as z from 'zod';
import type { WorkflowDefinition } from '../workflows/workflow.ts';
import * as field from './fields.ts';
import { configError, type Source } from './source.ts';

export const workflowSchema = z.strictObject({
  name: field.name,
  version: z.union([z.string(), z.number()]).optional(),
  run: field.fn<WorkflowDefinition['run']>(),
});

export function buildWorkflows(
  entries: z.output<typeof workflowSchema>[],
  source: Source,
): Map<string, WorkflowDefinition> {
  const workflows = new Map<string, WorkflowDefinition>();
  for (const [index, workflow] of entries.entries()) {
    if (workflows.has(workflow.name)) {
      throw configError(
        source,
        ['workflows', index],
        `two workflows are named "${workflow.name}".`,
        'Rename one of them.',
      );
    }
    workflows.set(workflow.name, workflow);
  }
  return workflows;
}

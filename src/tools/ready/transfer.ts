import * as z from 'zod';
import { Parked } from '../outcomes.ts';
import { defineTool } from '../tool.ts';

const DEFAULT_WITHIN_MS = 900_000;

export const transferTool = ({ within = DEFAULT_WITHIN_MS }: { within?: number }) =>
  defineTool({
    name: 'transfer_to_person',
    description:
      'Passes the conversation to a member of staff. Use it when the user asks for a person, or when you cannot help. ' +
      'The user is told, and you stay silent until the conversation is handed back.',
    // It changes nothing outside the session's journal, so it is safe to run again.
    effect: 'read',
    inputSchema: z.strictObject({
      reason: z.string().min(1).max(2000).describe('For the member of staff: what the user needs, and what is done.'),
    }),
    execute: ({ reason }) => new Parked({ kind: 'transfer', message: reason, withinMs: within }),
  });

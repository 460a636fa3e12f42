// Runs what a model wrote, in a sandbox that serves no other call.
import * as z from 'zod';
import { guestScript } from '../../sandbox/guests.ts';
import { isSealed, policyOf } from '../../sandbox/policy.ts';
import type { KindContext } from '../kinds/kind.ts';
import { implementModule } from '../kinds/module.ts';
import type { ConfinedTool } from '../kinds/process/supervise.ts';
import { defineTool } from '../tool.ts';
import { keepingFolder } from './kept-folder.ts';

const inputSchema = z.strictObject({
  code: z
    .string()
    .min(1)
    .max(200_000)
    .describe('A JavaScript module for Node.js. It can import built-in modules only.'),
  files: z.array(z.string()).max(20).optional().describe('The ids of artifacts to put into the working folder.'),
});

export async function runCodeTool(
  { name = 'run_code', sandbox = true, timeout }: Partial<ConfinedTool>,
  { keep }: { keep?: boolean },
  context: KindContext,
) {
  if (sandbox === false)
    throw context.wrong(
      `${name} cannot do without the sandbox: a model's code is not trusted.`,
      'Widen the limits that it needs.',
    );
  const policy = policyOf(sandbox === true ? {} : sandbox, context.folder);
  const hosts = [...new Set(policy.network.map(({ host }) => host))];
  const tool = { name, inputSchema: {}, effect: isSealed(policy) ? 'read' : 'write', sandbox, timeout } as const;
  const implementation = await implementModule({ path: guestScript('run-code'), once: true }, tool, context);
  const execute: typeof implementation.execute = (args, call) => implementation.execute(args, call);
  const definition = defineTool({
    name,
    description:
      'Runs JavaScript in a fresh sandbox, for sums and for work on data. You get back what it prints, and the files ' +
      `that it writes into its working folder. It can reach ${hosts.join(', ') || 'no network'}.` +
      (keep ? ' The working folder is kept for later calls in this conversation.' : '') +
      (policy.read.length > 0 ? ` It can read ${JSON.stringify(policy.read)}.` : '') +
      (policy.write.length > 0 ? ` It can read and change ${JSON.stringify(policy.write)}.` : ''),
    inputSchema,
    effect: implementation.effect,
    timeout: implementation.timeoutMs,
    // The code is what fails, and its failures must not shut the tool for other users.
    breaker: false,
    ...(hosts.length > 0 && { outgoing: true, untrusted: true }),
    execute: keep ? keepingFolder(name, execute) : execute,
  });
  return { ...definition, close: async () => implementation.close?.() };
}
